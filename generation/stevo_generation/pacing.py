"""Time, which a run can be stopped in, and the limit on starts in any minute."""

import threading
import time
from collections import deque


class Stopped(Exception):
    """The run was stopped while this thread waited."""


class Clock:
    def __init__(self) -> None:
        self.stopped = threading.Event()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(max(seconds, 0)):
            raise Stopped


class RateLimit:
    """A sliding window, as the services count. Below one a minute, the window grows instead."""

    def __init__(self, per_minute: float | None, clock: Clock) -> None:
        self._clock = clock
        self._window = 60 / min(per_minute, 1) if per_minute else 0
        self._starts: deque[float] = deque(maxlen=max(int(per_minute or 0), 1))
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        with self._lock:
            full = len(self._starts) == self._starts.maxlen
            self._clock.sleep(self._starts[0] + self._window - self._clock.now() if full else 0)
            self._starts.append(self._clock.now())
