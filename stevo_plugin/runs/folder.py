"""Finding and opening run folders."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.records import read_stored
from stevo_plugin.runs.failure_modes import adopt_reported_modes
from stevo_plugin.runs.garbled import doubt_garbled_verdicts
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.reference import adopt_reference_reports
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.staleness import mark_stale
from stevo_plugin.runs.summary import damaged, parse_summary
from stevo_plugin.runs.summary_format import fault_in


def load_run(path: Path, *, check: bool = True) -> Run:
    """Read a run folder or a summary file, ours or the reference's. Nothing is written.

    Verdicts whose votes have been overwritten are marked stale, where the store is at hand.
    `check` holds every stored value to its type. It is for a run that will not be judged again.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow the user's links
    summary = path / SUMMARY if path.is_dir() else path
    if not summary.is_file():
        inside = sorted(str(found.parent) for found in path.glob(f"*/{SUMMARY}"))
        hint = f"Did you mean {inside[0]}?" if inside else "Give a run folder, such as runs/NAME."
        raise SetupError(f"There is no {SUMMARY} at {path}. {hint}")
    run = run_in(content := read_summary(summary), summary)
    if check and "schema_version" in content and (fault := fault_in(content)):
        raise damaged(summary, fault)
    # A folder that holds more than its last command's sample is no sample, and must not be gated as one.
    if run.sample is not None and any(_was_judged(run, each) for each in run.tasks.keys() - set(run.sample)):
        run.sample = None
    return run


def _was_judged(run: Run, task_id: str) -> bool:
    stale = any(judging.unfinished.get(task_id) == "stale" for judging in run.active.values())
    return stale or bool(run.verdicts(task_id))


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """Each run folder once. A path is a run folder, its summary, or a folder of runs."""
    found: dict[Path, Path] = {}
    for path in paths:
        folder = path.parent if path.name == SUMMARY else path
        inside = sorted(each.parent for each in folder.glob(f"*/{SUMMARY}"))
        runs = [folder] if (folder / SUMMARY).is_file() else inside
        if not runs:
            raise SetupError(
                f"There is no run in {folder}. Give a run folder or a folder of them. To label videos that "
                "no judge has seen, make one with `python -m eval.eval_cli --outputs FOLDER --init`."
            )
        for run in runs:
            found.setdefault(run.resolve(), run)
    return list(found.values())


def run_in(content: Any, summary: Path) -> Run:
    run = parse_summary(content, summary)
    if "schema_version" not in content and summary.name == SUMMARY:
        adopt_reference_reports(run)
    if "failure_modes" not in content and summary.name == SUMMARY:
        adopt_reported_modes(run)
    if "stevo_version" not in content:
        doubt_garbled_verdicts(run)
    mark_stale(run)
    return run


def read_summary(summary: Path) -> Any:
    try:
        return json.loads(read_stored(summary))
    except OSError as error:
        raise SetupError(f"Cannot read {summary}: {error.strerror}. Check its permissions.") from error
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"{summary} is not valid JSON ({error}). Restore it, or move it away and judge again: "
            "stored votes are not paid for twice."
        ) from error
