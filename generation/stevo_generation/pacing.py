"""A run's pace: a clock that can be stopped, the limit on starts in a minute, and the progress lines."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from stevo_plugin.text import duration_text, printable


class Stopped(Exception):
    """The run was stopped while this thread waited."""


class StoppableClock:
    def __init__(self) -> None:
        self.stopped = threading.Event()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(max(seconds, 0)):
            raise Stopped


class RateLimit:
    """A sliding window, as the services count. Below one a minute, the window grows instead."""

    def __init__(self, per_minute: float | None, clock: StoppableClock) -> None:
        self._clock = clock
        self._window = 60 / min(per_minute, 1) if per_minute else 0
        self._starts: deque[float] = deque(maxlen=max(int(per_minute or 0), 1))
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        with self._lock:
            full = len(self._starts) == self._starts.maxlen
            self._clock.sleep(self._starts[0] + self._window - self._clock.now() if full else 0)
            self._starts.append(self._clock.now())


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
            self._made += made
            left = self._total - self._finished
            pace = (self._clock() - self._started) / self._made if self._made else 0
            remaining = f" (about {duration_text(pace * left)} left)" if pace and left > 0 else ""
            self.say(f"[{self._finished}/{self._total}] {order_id}: {outcome}{remaining}")
