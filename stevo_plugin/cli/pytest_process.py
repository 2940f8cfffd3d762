"""Starting pytest for a command: as the user would, or out of reach of their pytest set-up."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stevo_plugin.interrupts import sigterm_as_interrupt
from stevo_plugin.storage import write_bytes


def run_pytest(arguments: Sequence[str], *, output: IO[str] | None = None) -> int:
    """Run pytest to its end, also after Ctrl-C, since it still has a summary to write."""
    command = [sys.executable, "-m", "pytest", *arguments]
    with subprocess.Popen(command, stdout=output, stderr=output) as process, sigterm_as_interrupt():
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                # A terminal sends Ctrl-C to pytest too, which then ignores this. `kill` reaches only us.
                process.terminate()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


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
