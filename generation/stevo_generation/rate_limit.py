"""The limit on how many videos a model starts in a minute."""

import threading
from collections import deque

from stevo_plugin.clock import Clock


class RateLimit:
    """A sliding window, as the services count. Below one a minute, the window grows instead."""

    def __init__(self, per_minute: float | None, clock: Clock) -> None:
        self._clock = clock
        self._window_seconds = 60 / min(per_minute, 1) if per_minute else 0
        starts_in_window = max(int(per_minute or 0), 1)
        self._starts: deque[float] = deque(maxlen=starts_in_window)
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        """Raises Stopped if the clock has been stopped, even where there is nothing to wait for."""
        with self._lock:
            wait = 0.0
            if len(self._starts) == self._starts.maxlen:
                wait = self._starts[0] + self._window_seconds - self._clock.monotonic()
            self._clock.sleep(wait)
            self._starts.append(self._clock.monotonic())
