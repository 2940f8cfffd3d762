"""The one clock for code that waits. Tests put one in its place that takes no time."""

import asyncio
import threading
import time


class Stopped(Exception):
    """The clock was stopped while this thread slept."""


class Clock:
    def __init__(self) -> None:
        self.stopped = threading.Event()
        """Setting it wakes every thread that sleeps on this clock."""

    def now(self) -> float:
        """The time of day, for records that are compared across machines."""
        return time.time()

    def monotonic(self) -> float:
        """For lengths of time within one process."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(max(seconds, 0)):
            raise Stopped

    async def asleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
