"""The lines that a run prints as it goes."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from stevo_plugin.text import duration_text, printable


class ProgressLines:
    """One line for each finished video, which reads as well in a cluster's log as on a terminal."""

    def __init__(self, output: IO[str] | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._output = output
        self._clock = clock
        self._lock = threading.RLock()
        self.start(0)

    def start(self, total: int) -> None:
        self._total = total
        self._finished = self._made = 0
        self._started = self._clock()

    def say(self, text: str, *, indent: int = 0) -> None:
        if self._output is None:
            return
        line = " " * indent + printable(text)
        # A closed terminal or pipe must not cost the videos that are being made.
        with self._lock, suppress(OSError):
            encoding = getattr(self._output, "encoding", None) or "utf-8"
            print(line.encode(encoding, "backslashreplace").decode(encoding), file=self._output, flush=True)

    def finished(self, order_id: str, outcome: str, *, made: bool = False) -> None:
        """Only videos that were `made` set the pace: failures and finds take no time."""
        with self._lock:
            self._finished += 1
            if made:
                self._made += 1
            self.say(f"[{self._finished}/{self._total}] {order_id}: {outcome}{self._time_left()}")

    def _time_left(self) -> str:
        videos_left = self._total - self._finished
        if not self._made or videos_left <= 0:
            return ""
        seconds_each = (self._clock() - self._started) / self._made
        return f" (about {duration_text(seconds_each * videos_left)} left)" if seconds_each else ""
