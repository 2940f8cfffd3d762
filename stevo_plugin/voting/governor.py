"""The one place that lets a call go out, so that limits hold for the whole run and all its workers."""

import heapq
import itertools
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from stevo_plugin.judges.interface import LONGEST_SUGGESTED_WAIT
from stevo_plugin.voting.batch_findings import BatchFinding
from stevo_plugin.voting.messages import (
    BatchReport,
    CallOutcome,
    CallReport,
    GaveUp,
    Halt,
    Message,
    Permit,
    PermitRequest,
    Send,
    Withdrawal,
)
from stevo_plugin.voting.routing import Router
from stevo_plugin.voting.usage import Budget, Usage

_RESUME_WITH_MORE = "Finished votes are kept: run again, or raise --stevo-budget, to resume."
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0
# Calls arrive with some jitter, and the service counts them on arrival.
_RATE_MARGIN = 1.02
_MOST_GIVEN_UP_IN_A_ROW = 20
# Unusable replies in a row that stop a run: fewer, if the judge has not yet given a usable one.
_UNUSABLE_AT_FIRST, _UNUSABLE_LATER, _UNUSABLE_VIDEOS = 4, 12, 3
_MOST_DOUBTED_VIDEOS_IN_A_ROW = 16


class Pace:
    """Spaces calls evenly. A 429 pauses everyone and halves the calls in flight; answers restore them.

    Each back-off starts a new round, so that a burst of 429s to calls sent together counts once. Some
    services refuse a stray call now and then while they answer the rest, which no pause would cure. Once two
    pauses have been tried, such a 429 delays only its own call.
    """

    def __init__(self, concurrency: int, rpm: float | None = None) -> None:
        self.in_flight_limit = self._concurrency = concurrency
        self.paused_until = self._next_start = float("-inf")
        self.unanswered_rounds = 0
        self._spacing = _RATE_MARGIN * 60 / rpm if rpm else 0.0
        self._round = 0
        self._pause = _FIRST_PAUSE
        self._lately_throttled: deque[bool] = deque(maxlen=8)

    def delay(self, now: float) -> float:
        return max(self.paused_until, self._next_start) - now

    def start(self, now: float) -> int:
        self._next_start = now + self._spacing
        return self._round

    def answered(self, sent_in_round: int) -> None:
        self._pause, self.unanswered_rounds = _FIRST_PAUSE, 0
        self._lately_throttled.append(False)
        if sent_in_round == self._round:
            self.in_flight_limit = min(self._concurrency, self.in_flight_limit + 1)

    def throttled(self, sent_in_round: int, now: float, retry_after: float | None) -> None:
        self._lately_throttled.append(True)
        if self._round >= 2 and 2 * sum(self._lately_throttled) < len(self._lately_throttled):
            self.in_flight_limit = max(1, self.in_flight_limit - 1)
            return
        pause = min(retry_after or 0.0, LONGEST_SUGGESTED_WAIT)
        if sent_in_round == self._round:
            self._round += 1
            self.unanswered_rounds += 1
            self.in_flight_limit = max(1, self.in_flight_limit // 2)
            pause = max(pause, self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self.paused_until = max(self.paused_until, now + pause)


@dataclass
class _UnusableStreak:
    """One judge's unusable replies since its last usable one about a video."""

    limit: int = _UNUSABLE_AT_FIRST
    replies: int = 0
    videos: set[str | None] = field(default_factory=set)
    reason: str = ""

    @property
    def fatal(self) -> bool:
        return self.replies >= self.limit and len(self.videos - {None}) >= _UNUSABLE_VIDEOS


@dataclass(order=True)
class _Call:
    priority: int
    arrival: int
    send: Send = field(compare=False)
    request: PermitRequest = field(compare=False)
    round: int = field(default=0, compare=False)
    server: int = field(default=0, compare=False)


def _call_later(delay: float, action: Callable[[], None]) -> None:
    timer = threading.Timer(delay, action)
    timer.daemon = True
    timer.start()


class Governor:
    """Workers `join`, ask for a `Permit` before each call, and send a `CallReport` after it.

    It halts the run when the budget is spent, or when a fault turns out to hit every call.
    """

    def __init__(
        self,
        pace: Pace,
        budget: Budget | None = None,
        *,
        attempts: int = 10,
        clock: Callable[[], float] = time.monotonic,
        call_later: Callable[[float, Callable[[], None]], None] = _call_later,
    ) -> None:
        self.usage: dict[int, Usage] = defaultdict(Usage)
        """By target."""
        self.halted: Halt | None = None
        self.throttled_for = ""
        """What the service said with its last 429."""
        self.batch_note = ""
        self.batch_warnings: list[BatchFinding] = []
        self._pace, self._budget, self._attempts = pace, budget, attempts
        self._clock, self._call_later = clock, call_later
        self._lock = threading.RLock()
        self._workers: list[Send] = []
        self._waiting: list[_Call] = []
        self._in_flight: dict[tuple[Send, int], _Call] = {}
        self._arrivals = itertools.count()
        self._timer_set = False
        self._given_up_in_a_row = 0
        self._last_answer = clock()
        self._streaks: dict[str, _UnusableStreak] = defaultdict(_UnusableStreak)
        self._doubted: dict[str, set[str]] = defaultdict(set)
        """By judge, the videos that got a doubtful vote since its last sound one."""
        self._routers: dict[str, Router] = {}
        """For each judge that has several servers."""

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
            self._waiting = sorted(call for call in self._waiting if call.send != send)
            for key in [key for key in self._in_flight if key[0] == send]:
                call = self._in_flight.pop(key)
                self._leave_server(call, "failed")
                if self._budget:
                    self._budget.charge(call.request.likely_cost)
            self._dispatch()

    def receive(self, send: Send, message: Message) -> None:
        with self._lock:
            match message:
                case PermitRequest() if self.halted:
                    send(self.halted)
                case PermitRequest():
                    self._enqueue(send, message)
                case Withdrawal(ticket):
                    self._withdraw(send, ticket)
                case CallReport():
                    self.usage[message.target] += message.usage
                    if call := self._in_flight.pop((send, message.ticket), None):
                        self._finish(call, message)
                case BatchReport():
                    self._note_batches(message)
                case GaveUp(reason):
                    self._given_up_in_a_row += 1
                    if self._given_up_in_a_row >= _MOST_GIVEN_UP_IN_A_ROW:
                        self.halt(Halt.resumable(f"The judge's service keeps failing: {reason}"))
                case Halt():
                    self.halt(message)
            self._dispatch()

    def halt(self, halt: Halt) -> None:
        """No call goes out from now on."""
        with self._lock:
            if self.halted is None:
                self.halted = halt
                for send in self._workers:
                    send(halt)

    def _enqueue(self, send: Send, request: PermitRequest) -> None:
        if request.servers > 1 and request.judge not in self._routers:
            self._routers[request.judge] = Router(request.servers)
        heapq.heappush(self._waiting, _Call(request.priority, next(self._arrivals), send, request))

    def _note_batches(self, report: BatchReport) -> None:
        self.batch_note = report.note
        self.batch_warnings += report.warnings
        for target, usage in report.usage.items():
            self.usage[target] += usage
        if self._budget:
            self._budget.commit(report.committed)

    def _withdraw(self, send: Send, ticket: int) -> None:
        self._waiting = sorted(
            call for call in self._waiting if (call.send, call.request.ticket) != (send, ticket)
        )
        if granted := self._in_flight.pop((send, ticket), None):
            self._leave_server(granted, "failed")

    def _finish(self, call: _Call, report: CallReport) -> None:
        if self._budget:
            self._budget.charge(report.charge)
        self._leave_server(call, report.outcome)
        judge, video = call.request.judge, call.request.video
        if report.outcome in ("answered", "unusable"):
            self._given_up_in_a_row, self._last_answer = 0, self._clock()
            self._pace.answered(call.round)
        if report.outcome == "answered" and video:
            self._streaks[judge] = _UnusableStreak(_UNUSABLE_LATER)
            self._watch_doubts(judge, video, report.doubt)
        elif report.outcome == "unusable":
            streak = self._streaks[judge]
            streak.replies += 1
            streak.reason = report.reason
            streak.videos.add(video)
        elif report.outcome == "throttled":
            self.throttled_for = report.reason
            self._pace.throttled(call.round, self._clock(), report.retry_after)
            overdue = self._clock() - self._last_answer >= report.may_last
            if overdue and self._pace.unanswered_rounds > max(self._attempts, 2):
                cause = f"The service has refused every call, after each of many pauses: {report.reason}"
                self.halt(Halt.resumable(f"{cause} Check the key's quota and billing, or wait."))

    def _watch_doubts(self, judge: str, video: str, doubt: str | None) -> None:
        """A service that drops every video still answers, and each command would buy the whole run."""
        videos = self._doubted[judge]
        if doubt is None:
            videos.clear()
            return
        videos.add(video)
        if len(videos) >= _MOST_DOUBTED_VIDEOS_IN_A_ROW:
            self.halt(Halt(f"The votes on {len(videos)} videos in a row are doubtful: {doubt}"))

    def _leave_server(self, call: _Call, outcome: CallOutcome) -> None:
        router = self._routers.get(call.request.judge)
        if router is None:
            return
        router.finish(call.server)
        if outcome == "server_failed":
            router.failed(call.server, self._clock())
        elif outcome in ("answered", "unusable"):
            router.answered(call.server)

    def _free_server(self, call: _Call) -> int | None:
        router = self._routers.get(call.request.judge)
        if router is None:
            return 0
        return router.free_server(call.request.about, self._pace.in_flight_limit, self._clock())

    def _dispatch(self) -> None:
        while not self.halted and len(self._in_flight) < self._pace.in_flight_limit:
            call = self._next()
            if call is None:
                return
            request = call.request
            in_flight = [each.request.most_cost for each in self._in_flight.values()]
            if self._budget and not self._budget.admits(request.likely_cost, request.most_cost, in_flight):
                if not self._in_flight:
                    self.halt(Halt.resumable(self._budget.spent_message, advice=_RESUME_WITH_MORE))
                return
            if (delay := self._pace.delay(self._clock())) > 0:
                if not self._timer_set:
                    self._timer_set = True
                    self._call_later(delay, self._wake)
                return
            if call is self._waiting[0]:
                heapq.heappop(self._waiting)
            else:
                self._waiting = sorted(other for other in self._waiting if other is not call)
            call.round = self._pace.start(self._clock())
            self._in_flight[call.send, request.ticket] = call
            if router := self._routers.get(request.judge):
                call.server = self._free_server(call) or 0
                router.start(call.server, request.about)
            call.send(Permit(request.ticket, call.server))

    def _next(self) -> _Call | None:
        """The earliest waiting call whose server has room, unless replies keep coming back unusable.

        Then the fault is in a few videos or in the set-up. One call about each of some other videos tells
        which, and the rest wait, so that a fault in the set-up costs little more than the calls in flight.
        """
        ready = self._waiting  # a heap, so the earliest is first
        if self._routers:
            ready = sorted(call for call in self._waiting if self._free_server(call) is not None)
        if not ready:
            return None
        judge, streak = max(self._streaks.items(), key=lambda each: each[1].replies, default=("", None))
        if streak is None or streak.replies < streak.limit // 2:
            return ready[0]
        tried = streak.videos | {call.request.video for call in self._in_flight.values()} | {None}
        if streak.fatal:
            if not self._in_flight:
                cause = f"{streak.replies} calls in a row to {judge} gave nothing usable: {streak.reason}"
                self.halt(Halt.resumable(cause))
            return None
        if self._in_flight and len(tried) > _UNUSABLE_VIDEOS:
            return None
        untried = [c for c in ready if c.request.judge == judge and c.request.video not in tried]
        if untried:
            return min(untried)
        return None if self._in_flight else ready[0]

    def _wake(self) -> None:
        with self._lock:
            self._timer_set = False
            self._dispatch()
