"""How the commands that judge start pytest, so that there is one code path."""

import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO


def run_pytest(arguments: Sequence[str], *, cwd: Path | None = None, output: IO[str] | None = None) -> int:
    """Run pytest to its end, also after Ctrl-C, since it still has a summary to write."""
    command = [sys.executable, "-m", "pytest", *arguments]
    with subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output) as process:
        if in_main_thread := threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            while process.returncode is None:
                try:
                    process.wait()
                except KeyboardInterrupt:
                    # A terminal sends it to pytest too, which then ignores this. `kill -INT` does not.
                    process.terminate()
        finally:
            if in_main_thread:
                signal.signal(signal.SIGTERM, earlier)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
