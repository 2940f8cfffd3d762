"""A line now and then for a long run: items done, time left and cost so far. It suits a CI log too."""

import threading
import time
from collections.abc import Callable, Iterable

from stevo_plugin.reporting.session_opening import batch_progress_line, progress_line
from stevo_plugin.voting.governor import Governor

Say = Callable[[Iterable[str]], None]

_FIRST_SECONDS = 5
_UNCHANGED_SECONDS = 600


class Progress:
    def __init__(self, governor: Governor) -> None:
        self._governor = governor
        self._stopped = threading.Event()
        self._done = self._called = 0

    def start(self, total: int, say: Say, seconds: float = 30) -> None:
        threading.Thread(target=self._report, args=(total, say, seconds), daemon=True).start()

    def advance(self, *, called: bool) -> None:
        self._done += 1
        if called:
            self._called += 1

    def stop(self) -> None:
        self._stopped.set()

    def _report(self, total: int, say: Say, seconds: float) -> None:
        started = time.monotonic()
        pause: float = _FIRST_SECONDS
        last_note, last_note_at = "", started
        while not self._stopped.wait(pause):
            pause, now = seconds, time.monotonic()
            note = self._governor.batch_note
            if not note:
                say([self._line(total, now - started)])
            elif note != last_note or now - last_note_at > _UNCHANGED_SECONDS:
                last_note, last_note_at = note, now
                say([batch_progress_line(note, now - started)])

    def _line(self, total: int, seconds: float) -> str:
        governor = self._governor
        # Items that came out of the store say nothing about the pace.
        seconds_each = seconds / self._called if self._called else None
        return progress_line(
            self._done, total, seconds_each, governor.total(), governor.paused_for(), governor.throttled_for
        )
