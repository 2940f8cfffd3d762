"""A model's process and its log. The process, and those that it starts, end when ours does."""

import io
import os
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import LocalModel
from generation.stevo_generation.records import now
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import staged

# torchrun's workers have groups of their own, and it gives them 30 s before it kills them.
GRACE_SECONDS = 40
# Waits for the end of a pipe that only we hold, so that it acts even if we are killed outright.
_WATCHDOG = """
read -r _
kill -s TERM -- "-$1" || exit
for _ in $(seq "$2"); do sleep 1; kill -s 0 -- "-$1" || exit; done
kill -s KILL -- "-$1"
"""


class ModelProcess:
    def __init__(
        self,
        command: Sequence[str],
        model: LocalModel,
        collector: VideoCollector,
        log: Path,
        environment: Mapping[str, str],
    ) -> None:
        self.log = log
        self._collector = collector
        self._verbose = model.verbose
        self._tail: deque[str] = deque(maxlen=1)
        with staged(log):
            self._file = log.open("a", encoding="utf-8", errors="backslashreplace", buffering=1)
        # Quoting can change a key, so it is hidden first.
        self._write(f"--- {now()} {shlex.join(map(collector.redact, command))}\n")
        try:
            self._process = subprocess.Popen(
                command,
                cwd=model.repo_path,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._file.close()
            raise SetupError(f"Model {model.name!r}: cannot start {command[0]} ({error}).") from error
        self._groups = {self._process.pid}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(self._process.pid), str(GRACE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._copy_output, daemon=True)
        self._reader.start()

    def has_ended(self, within: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(within)
        return self._process.returncode is not None

    @property
    def succeeded(self) -> bool:
        return self._process.returncode == 0

    def how_it_ended(self) -> str:
        code = self._process.returncode
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"{ending} (last output: {self._tail[0][:200]})" if self._tail else ending

    def signal(self, number: int) -> None:
        # Once the group has been cleared away, its number may be another's.
        if self._watchdog.returncode is not None:
            return
        if not self.is_quiet(0):
            self._groups |= _groups_under(self._process.pid)
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    def is_quiet(self, within: float) -> bool:
        """The process has ended, and so has every child that shared its output."""
        deadline = time.monotonic() + within
        if self.has_ended(within):
            self._reader.join(max(deadline - time.monotonic(), 0))
        return self.has_ended() and not self._reader.is_alive()

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self._process.wait()
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()

    def _copy_output(self) -> None:
        assert self._process.stdout is not None
        with (
            suppress(OSError),
            self._file,
            io.TextIOWrapper(self._process.stdout, "utf-8", "replace") as lines,
        ):
            for line in lines:
                self._write(line)
                if text := self._collector.redact(line).strip():
                    self._tail.append(text)
                    if self._verbose:
                        self._collector.progress.say(f"{self.log.stem}| {text}")

    def _write(self, text: str) -> None:
        # The output must be drained even onto a full disk, or the model would block.
        with suppress(OSError):
            self._file.write(self._collector.redact(text))


def end_all(processes: Iterable[ModelProcess]) -> None:
    """Ask every group to end, and kill what is left after the grace period or a second Ctrl-C."""
    processes = list(processes)
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for process in processes:
            process.signal(signal.SIGTERM)
        for process in processes:
            process.is_quiet(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()


def _groups_under(leader: int) -> set[int]:
    """The process groups in the session that `leader` leads, and those of their descendants."""
    groups = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                for member in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
                    with suppress(OSError):
                        groups.add(os.getpgid(member.pid))
    return groups
