"""Timing a command and watching its memory. Linux only: it reads /proc."""

import os
import re
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.samples import CHECKOUT

PYTEST = (sys.executable, "-m", "pytest")


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest process."""
    output: str


def environment(services: Mapping[str, str]) -> dict[str, str]:
    """With no key or address of the user's own, so that only the stand-in can be reached."""
    own = ("GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_", "PYTHONDONTWRITEBYTECODE")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(own) and not k.lower().endswith("_proxy")}
    return {**kept, "PYTHONPATH": str(CHECKOUT), **services}


def measure(
    command: Sequence[str], folder: Path, services: Mapping[str, str], exit_codes: Sequence[int] = (0, 1)
) -> Measured:
    cpu_before, started = _children_cpu(), time.perf_counter()
    process = subprocess.Popen(
        command,
        cwd=folder,
        # Another version's Python must not find this checkout.
        env=environment(services) | ({} if command[0] == sys.executable else {"PYTHONPATH": ""}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    peaks, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            peaks[0] = max(peaks[0], _peak_kilobytes(process.pid))

    threading.Thread(target=watch, daemon=True).start()
    output, _ = process.communicate()
    seconds = time.perf_counter() - started
    done.set()
    if process.returncode not in exit_codes:
        raise SystemExit(f"{' '.join(command)} exited {process.returncode}:\n{output[-3000:]}")
    return Measured(seconds, _children_cpu() - cpu_before, peaks[0] / 1024, output)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peak_kilobytes(pid: int) -> int:
    with suppress(OSError, TypeError):
        own = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return max([own, *(_peak_kilobytes(int(child)) for child in children)])
    return 0
