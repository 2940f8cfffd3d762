"""Running pytest on a command's own videos, out of reach of the user's pytest set-up."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stevo_plugin.harness.launch import run_pytest
from stevo_plugin.storage import write_bytes


def run_isolated(arguments: Sequence[str], log: Path) -> int:
    """A conftest.py could swap the judge, and an ini file could add a gate. The output goes to `log`."""
    config = log.absolute().with_name("isolated.ini")
    write_bytes(config, b"[pytest]\n")
    write_bytes(log, b"")
    isolation = [f"--config-file={config}", "--noconftest", "-p", "no:cacheprovider", "--color=no"]
    with log.open("a", encoding="utf-8") as output, _without_ambient_settings():
        return run_pytest([*isolation, *arguments], output=output)


def log_lines(log: Path) -> list[str]:
    return [line for line in log.read_text(encoding="utf-8", errors="replace").splitlines() if line.strip()]


@contextmanager
def _without_ambient_settings() -> Iterator[None]:
    """Scores of videos with planted faults do not belong in a CI job's summary."""
    names = [name for name in os.environ if name.startswith("PYTEST_") or name == "GITHUB_STEP_SUMMARY"]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
