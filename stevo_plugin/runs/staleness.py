"""Verdicts whose votes an overwrite has discarded, from whichever run folder. They count nowhere."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stevo_plugin.runs.layout import STORE
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.voting.discards import DiscardLog, subjects_of
from stevo_plugin.voting.store import VoteStore

_OVERWRITTEN = "Its votes have been overwritten. Run the command that judged it again, to take the new ones."


def mark_stale(run: Run, offered: Path | None = None) -> None:
    """By the store that the run names, if that is there. For a summary that was moved, by one at hand."""
    stores = (run.store, offered, run.folder.parent / STORE, Path("runs", STORE))
    store = next((each for each in stores if each and each.is_dir()), None)
    if store is None:
        return
    log = VoteStore(store).discards
    if not log.records:
        return
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            if result.has_votes and set(overwrites_of(run, judging, task_id, log)) - set(result.overwrites):
                judging.results[task_id] = replace(result.with_error(_OVERWRITTEN), cut_off=True)
                judging.unfinished[task_id] = "stale"


def mark_stale_together(runs: Sequence[Run]) -> None:
    """The store that one run names is at hand for the others, such as a baseline kept in a repository."""
    offered = next((run.store for run in runs if run.store and run.store.is_dir()), None)
    for run in runs:
        if offered and run.store != offered:
            mark_stale(run, offered)


def overwrites_of(run: Run, judging: Judging, task_id: str, log: DiscardLog) -> list[str]:
    """The names of the overwrites that have discarded votes of this item."""
    task = run.tasks.get(task_id)
    if not log.records or task is None or task.video_sha256 is None or judging.settings is None:
        return []
    criterion = run.criteria[judging.criterion]
    return log.overwrites_of(subjects_of(task.video_sha256, criterion, judging.settings))
