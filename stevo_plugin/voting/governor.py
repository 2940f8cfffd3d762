"""The one place that lets a call go out, so that limits hold for the whole run however many workers it has.

Workers talk to it in tuples of primitives, which can cross a process or a machine:

    ("request", ticket, priority, likely cost, most cost)            -> ("grant", ticket)
    ("finish", ticket, account, usage, charge, outcome, retry after)
    ("gave up", reason)
    ("halt", reason)                                                 -> ("halt", reason) to all
"""

import heapq
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from stevo_plugin.voting.limits import Budget, Pace
from stevo_plugin.voting.usage import Usage

Message = tuple[Any, ...]
Send = Callable[[Message], None]

STOPPED = "The run was stopped."
RESUME = "Finished votes are kept: run the same command again to resume."
_MOST_GIVEN_UP_IN_A_ROW = 20


@dataclass(order=True)
class _Claim:
    priority: int
    arrival: int
    send: Send = field(compare=False)
    ticket: int = field(compare=False)
    likely: float = field(compare=False)
    most: float = field(compare=False)
    round: int = field(default=0, compare=False)


def _call_later(delay: float, action: Callable[[], None]) -> None:
    timer = threading.Timer(delay, action)
    timer.daemon = True
    timer.start()


class Governor:
    def __init__(
        self,
        pace: Pace,
        budget: Budget | None = None,
        *,
        clock: Callable[[], float] = time.monotonic,
        call_later: Callable[[float, Callable[[], None]], None] = _call_later,
    ) -> None:
        self.usage: dict[int, Usage] = defaultdict(Usage)
        self.halted: str | None = None
        self._pace, self._budget, self._clock, self._call_later = pace, budget, clock, call_later
        self._lock = threading.RLock()
        self._workers: list[Send] = []
        self._waiting: list[_Claim] = []
        self._flying: dict[tuple[Send, int], _Claim] = {}
        self._arrivals = itertools.count()
        self._alarm_set = False
        self._given_up_in_a_row = 0

    def total(self) -> Usage:
        with self._lock:
            return sum(self.usage.values(), Usage())

    def paused_for(self) -> float:
        return max(0.0, self._pace.paused_until - self._clock())

    def join(self, send: Send) -> None:
        with self._lock:
            self._workers.append(send)

    def leave(self, send: Send) -> None:
        """A worker has ended or died. What it had in flight may have been billed."""
        with self._lock:
            self._workers = [worker for worker in self._workers if worker != send]
            self._waiting = sorted(claim for claim in self._waiting if claim.send != send)
            for key in [key for key in self._flying if key[0] == send]:
                claim = self._flying.pop(key)
                if self._budget:
                    self._budget.charge(claim.likely)
            self._dispatch()

    def receive(self, send: Send, message: Message) -> None:
        with self._lock:
            match message:
                case ("request", *_) if self.halted:
                    send(("halt", self.halted))
                case ("request", ticket, priority, likely, most):
                    heapq.heappush(
                        self._waiting, _Claim(priority, next(self._arrivals), send, ticket, likely, most)
                    )
                case ("finish", ticket, account, usage, charge, outcome, retry_after):
                    self.usage[account] += Usage(**usage)
                    if claim := self._flying.pop((send, ticket), None):
                        self._finish(claim, charge, outcome, retry_after)
                case ("gave up", reason):
                    self._given_up_in_a_row += 1
                    if self._given_up_in_a_row >= _MOST_GIVEN_UP_IN_A_ROW:
                        self.halt(f"The judge's service keeps failing: {reason} {RESUME}")
                case ("halt", reason):
                    self.halt(reason)
            self._dispatch()

    def halt(self, reason: str) -> None:
        """No call goes out from now on."""
        with self._lock:
            if self.halted is None:
                self.halted = reason
                for send in self._workers:
                    send(("halt", reason))

    def _finish(self, claim: _Claim, charge: float, outcome: str, retry_after: float | None) -> None:
        if self._budget:
            self._budget.charge(charge)
        if outcome == "answered":
            self._given_up_in_a_row = 0
            self._pace.answered(claim.round)
        elif outcome == "throttled":
            self._pace.throttled(claim.round, self._clock(), retry_after)

    def _dispatch(self) -> None:
        while self._waiting and not self.halted and len(self._flying) < self._pace.in_flight_limit:
            claim = self._waiting[0]
            if self._budget and not self._budget.admits(
                claim.likely, claim.most, [flying.most for flying in self._flying.values()]
            ):
                if not self._flying:
                    self.halt(self._budget.spent_message)
                return
            if (delay := self._pace.delay(self._clock())) > 0:
                if not self._alarm_set:
                    self._alarm_set = True
                    self._call_later(delay, self._wake)
                return
            heapq.heappop(self._waiting)
            claim.round = self._pace.start(self._clock())
            self._flying[claim.send, claim.ticket] = claim
            claim.send(("grant", claim.ticket))

    def _wake(self) -> None:
        with self._lock:
            self._alarm_set = False
            self._dispatch()
