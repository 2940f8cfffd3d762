"""Opening a run folder, and changing its summary without losing anyone else's change."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.runs.failure_modes import adopt_reported_modes
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.reference import adopt_reference_reports
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary import damaged, parse_summary, summary_of
from stevo_plugin.runs.summary_format import fault_in
from stevo_plugin.storage import leased, write_json, write_once

REFERENCE_BACKUP = "summary.reference.json"
_LOCK_WAIT = 120


def load_run(path: Path, *, check: bool = True) -> Run:
    """Read a run folder or a summary file, ours or the reference's. Nothing is written.

    `check` holds every stored value to its type. It is for a run that will not be judged again.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow the user's links
    summary = path / SUMMARY if path.is_dir() else path
    if not summary.is_file():
        inside = sorted(str(found.parent) for found in path.glob(f"*/{SUMMARY}"))
        hint = f"Did you mean {inside[0]}?" if inside else "Give a run folder, such as runs/NAME."
        raise SetupError(f"There is no {SUMMARY} at {path}. {hint}")
    run = _parse(content := _read(summary), summary)
    if check and "schema_version" in content and (fault := fault_in(content)):
        raise damaged(summary, fault)
    # A folder that holds more than its last command's sample is no sample, and must not be gated as one.
    if run.sample is not None and any(map(run.verdicts, run.tasks.keys() - set(run.sample))):
        run.sample = None
    return run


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


@contextmanager
def editing(folder: Path) -> Iterator[Run]:
    """Lock the folder, give its run (a new one if it has none), and write the summary back.

    Keep the block short, since other processes wait for it. If it raises, nothing is written.
    """
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    summary = folder / SUMMARY
    with leased(folder / ".summary.lock", wait=_LOCK_WAIT, flag="--stevo-run-dir"):
        content = _read(summary) if summary.exists() else None
        run = Run(folder, folder.name) if content is None else _parse(content, summary)
        yield run
        if content is not None and "schema_version" not in content:
            write_once(folder / REFERENCE_BACKUP, summary.read_bytes())
        if (updated := summary_of(run)) != content:
            write_json(summary, updated, durable=True)


def _parse(content: Any, summary: Path) -> Run:
    run = parse_summary(content, summary)
    if "schema_version" not in content and summary.name == SUMMARY:
        adopt_reference_reports(run)
    if "failure_modes" not in content and summary.name == SUMMARY:
        adopt_reported_modes(run)
    return run


def _read(summary: Path) -> Any:
    try:
        return json.loads(summary.read_bytes())
    except OSError as error:
        raise SetupError(f"Cannot read {summary}: {error.strerror}. Check its permissions.") from error
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"{summary} is not valid JSON ({error}). Restore it, or move it away and judge again: "
            "stored votes are not paid for twice."
        ) from error
