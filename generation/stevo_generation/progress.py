"""One line for each finished video, which reads as well in a cluster's log as on a terminal."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from stevo_plugin.text import printable


class Progress:
    def __init__(self, output: IO[str], clock: Callable[[], float] = time.monotonic) -> None:
        self._output = output
        self._clock = clock
        self._lock = threading.RLock()
        self.start(0)

    def start(self, total: int) -> None:
        self._total = total
        self._finished = self._made = 0
        self._started = self._clock()

    def say(self, text: str, *, indent: int = 0) -> None:
        line = " " * indent + printable(text)
        # A closed terminal or pipe must not cost the videos that are being made.
        with self._lock, suppress(OSError):
            encoding = getattr(self._output, "encoding", None) or "utf-8"
            print(line.encode(encoding, "backslashreplace").decode(encoding), file=self._output, flush=True)

    def finished(self, order_id: str, outcome: str, *, made: bool = False) -> None:
        """Only videos that were `made` set the pace: failures and finds take no time."""
        with self._lock:
            self._finished += 1
            self._made += made
            left = self._total - self._finished
            pace = (self._clock() - self._started) / self._made if self._made else 0
            remaining = f" (about {_duration(pace * left)} left)" if pace and left > 0 else ""
            self.say(f"[{self._finished}/{self._total}] {order_id}: {outcome}{remaining}")


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
