"""Changing a run folder's summary without losing anyone else's change."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stevo_plugin.recording.summary import summary_of
from stevo_plugin.runs.folder import read_summary, run_in
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.storage import leased, write_json, write_once

REFERENCE_BACKUP = "summary.reference.json"
_LOCK_WAIT = 120


@contextmanager
def editing(folder: Path) -> Iterator[Run]:
    """Lock the folder, give its run (a new one if it has none), and write the summary back.

    Keep the block short, since other processes wait for it. If it raises, nothing is written.
    """
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    summary = folder / SUMMARY
    with leased(folder / ".summary.lock", wait=_LOCK_WAIT, flag="--stevo-run-dir"):
        content = read_summary(summary) if summary.exists() else None
        run = Run(folder, folder.name) if content is None else run_in(content, summary)
        yield run
        if content is not None and "schema_version" not in content:
            write_once(folder / REFERENCE_BACKUP, summary.read_bytes())
        if (updated := summary_of(run)) != content:
            write_json(summary, updated, durable=True)
