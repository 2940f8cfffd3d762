"""A model's process and its log. The process, and those that it starts, end when ours does."""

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
from stevo_plugin.liveness import process_lives
from stevo_plugin.storage import staged

# torchrun's workers have groups of their own, and it gives them 30 s before it kills them.
GRACE_SECONDS = 40
# What a model leaves running when it has itself ended has no work to save.
_LEFTOVER_SECONDS = 1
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
        output, self._own_end = os.pipe()
        try:
            self._process = subprocess.Popen(
                command,
                cwd=model.repo_path,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=self._own_end,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._file.close()
            os.close(output)
            os.close(self._own_end)
            raise SetupError(f"Model {model.name!r}: cannot start {command[0]} ({error}).") from error
        self._groups = {self._process.pid}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(self._process.pid), str(GRACE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._end_mark = f"{os.urandom(16).hex()}\n"
        self._marked, self._read_to_mark = False, threading.Event()
        self._reader = threading.Thread(target=self._copy_output, args=(output,), daemon=True)
        self._reader.start()

    def has_ended(self, within: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(within)
        return self._process.returncode is not None

    @property
    def succeeded(self) -> bool:
        return self._process.returncode == 0

    @property
    def last_output(self) -> str:
        return self._tail[0][:200] if self._tail else ""

    def how_it_ended(self) -> str:
        code = self._process.returncode
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"{ending} (last output: {self.last_output})" if self.last_output else ending

    def signal(self, number: int) -> None:
        # Once the group has been cleared away, its number may be another's.
        if self._watchdog.returncode is not None:
            return
        if not self._has_closed_output():
            self._groups |= _groups_under(self._process.pid, self._groups)
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    def wait_for_all(self, deadline: float) -> None:
        """Until the process has ended, and so has every child that shares its output and can be signalled."""
        self.has_ended(within=max(deadline - time.monotonic(), 0))
        while (
            time.monotonic() < deadline
            and not self._has_closed_output()
            and _groups_under(self._process.pid, self._groups)
        ):
            self._reader.join(0.05)

    def _has_closed_output(self) -> bool:
        if not self.has_ended():
            return False
        if not self._marked:
            # A detached child can hold the pipe open for good, so a mark shows where the model's output ends.
            self._marked = True
            with suppress(OSError), os.fdopen(self._own_end, "w", encoding="ascii") as pipe:
                pipe.write(self._end_mark)
            self._read_to_mark.wait()
            self._reader.join(0.02)
        return not self._reader.is_alive()

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self._process.wait()
        self._has_closed_output()
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()

    def _copy_output(self, output: int) -> None:
        try:
            with (
                suppress(OSError),
                self._file,
                os.fdopen(output, encoding="utf-8", errors="replace") as lines,
            ):
                for line in lines:
                    hidden = self._collector.redact(line.removesuffix(self._end_mark))
                    self._write(hidden)
                    if text := hidden.strip():
                        self._tail.append(text)
                        if self._verbose:
                            self._collector.progress.say(f"{self.log.stem}| {text}")
                    if line.endswith(self._end_mark):
                        self._read_to_mark.set()
        finally:
            self._read_to_mark.set()

    def _write(self, text: str) -> None:
        # The output must be drained even onto a full disk, or the model would block.
        with suppress(OSError):
            self._file.write(text)


def end_all(processes: Iterable[ModelProcess]) -> None:
    """Ask every group to end, and kill what is left after the grace period or a second Ctrl-C."""
    graces = {process: _LEFTOVER_SECONDS if process.has_ended() else GRACE_SECONDS for process in processes}
    started = time.monotonic()
    try:
        for process in graces:
            process.signal(signal.SIGTERM)
        for process, grace in graces.items():
            process.wait_for_all(started + grace)
    finally:
        for process in graces:
            process.kill()


def _groups_under(leader: int, known: set[int]) -> set[int]:
    """The groups with a living process, among those `known`, the session of `leader` and its descendants."""
    groups = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader or os.getpgid(pid) in known:
                for member in (process := psutil.Process(pid), *process.children(recursive=True)):
                    with suppress(OSError, psutil.Error):
                        if process_lives(member.pid):
                            groups.add(os.getpgid(member.pid))
    return groups
