"""Verdicts whose votes an overwrite has discarded, from whichever run folder. They count nowhere."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from stevo_plugin.runs.layout import STORE
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.voting.discards import DiscardLog, subjects_of
from stevo_plugin.voting.store import VoteStore

_OVERWRITTEN = "Its votes have been overwritten. Run the command that judged it again, to take the new ones."


def mark_stale(run: Run, offered: Path | None = None) -> None:
    """By the run's own store, if that is there. For a summary that was moved, by another that is at hand."""
    store = _first_at_hand([_store_of(run), offered, run.folder.parent / STORE, Path("runs", STORE)])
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
                run.gate = None  # it was decided on those votes


def mark_stale_together(runs: Sequence[Run]) -> None:
    """The store that one run names is at hand for the others, such as a baseline kept in a repository."""
    offered = _first_at_hand(map(_store_of, runs))
    for run in runs:
        if _first_at_hand([_store_of(run)]) is None:
            mark_stale(run, offered)


def overwrites_of(run: Run, judging: Judging, task_id: str, log: DiscardLog) -> list[str]:
    """The names of the overwrites that have discarded votes of this item."""
    task = run.tasks.get(task_id)
    if not log.records or task is None or task.video_sha256 is None or judging.settings is None:
        return []
    criterion = run.criteria[judging.criterion]
    return log.overwrites_of(subjects_of(task.video_sha256, criterion, judging.settings))


def _store_of(run: Run) -> Path:
    return run.store or run.folder.parent / STORE


def _first_at_hand(stores: Iterable[Path | None]) -> Path | None:
    # Unlike Path.is_dir, this does not raise for a folder that may not be entered.
    return next((store for store in stores if store and os.path.isdir(store)), None)  # noqa: PTH112
