"""Getting one vote from a judge: permits, retries, asking again, the bill, and storing what was paid for."""

import asyncio
import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import tenacity

from stevo_plugin.criteria.replies import parse_reply
from stevo_plugin.errors import StorageError, failure_text
from stevo_plugin.judges.interface import (
    LONGEST_SUGGESTED_WAIT,
    Abstention,
    DailyQuota,
    FatalError,
    Image,
    JudgeError,
    RateLimited,
    Reply,
    Tokens,
    TransientError,
    UnusableReply,
    Video,
)
from stevo_plugin.judges.prices import Prices
from stevo_plugin.retries import last_error
from stevo_plugin.voting.deliberation import Ballot, EvalItem, VotingContext
from stevo_plugin.voting.forecast import TokenForecast
from stevo_plugin.voting.messages import (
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
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage
from stevo_plugin.voting.weights import WeightsLog

_ASKS = 3
_MOST_FAILED_DIAGNOSES = 6
_JITTERED_WAIT = tenacity.wait_random_exponential(multiplier=0.25, max=30)


class Halted(Exception):
    """The run makes no more calls. The message says why."""


class Permits:
    """A worker's side of the governor. It lives on the event loop: hand `receive` its messages there."""

    def __init__(self, send: Send) -> None:
        self.send = send
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[int]] = {}
        self._halted = asyncio.Event()
        self._reason = ""
        self.in_flight = 0

    def receive(self, message: Message) -> None:
        match message:
            case Permit(ticket, server):
                _wake(self._waiting.get(ticket), server)
            case Halt(reason) if not self._halted.is_set():
                self._reason = reason
                self._halted.set()
                for waiter in self._waiting.values():
                    _wake(waiter)

    def halt(self, halt: Halt) -> Halted:
        """Stop this worker now, and the others as soon as they hear."""
        self.receive(halt)
        self.send(halt)
        return Halted(self._reason)

    def raise_if_halted(self) -> None:
        if self._halted.is_set():
            raise Halted(self._reason)

    async def acquire(self, item: EvalItem, ballot: Ballot, likely: float, most: float) -> Permit:
        self.raise_if_halted()
        ticket = next(self._tickets)
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        judge, media = ballot.judge, ballot.request.media
        video = media.sha256 if ballot.purpose == "verdict" else None
        about = media.sha256 if isinstance(media, Video) else None
        self.send(
            PermitRequest(ticket, item.priority, likely, most, judge.name, video, judge.server_count, about)
        )
        try:
            server = await self._waiting[ticket]
        except asyncio.CancelledError:
            self.send(Withdrawal(ticket))
            raise
        finally:
            del self._waiting[ticket]
        self.raise_if_halted()
        self.in_flight += 1
        return Permit(ticket, server)

    def finish(self, report: CallReport) -> None:
        self.in_flight -= 1
        self.send(report)

    async def sleep(self, seconds: float) -> None:
        """A halt cuts the wait short."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), seconds)


def _wake(waiter: asyncio.Future[int] | None, server: int = 0) -> None:
    if waiter and not waiter.done():
        waiter.set_result(server)


@dataclass
class _SharedCall:
    task: asyncio.Task[Vote | Exception]
    waiters: int = 0


class Caller:
    def __init__(self, context: VotingContext, permits: Permits, prices: Prices, attempts: int) -> None:
        self._context, self._permits, self._prices, self._attempts = context, permits, prices, attempts
        self.forecast = TokenForecast(context.store)
        self._weights = WeightsLog(context.store)
        self._failed_diagnoses: list[Exception] = []
        """Since the last good one."""
        self._under_way: dict[str, _SharedCall] = {}

    async def cast(self, ballot: Ballot, item: EvalItem) -> Vote | Exception:
        """A failure is returned, worded for a report. Items that need the same vote share one call."""
        key = ballot.key
        if key not in self._under_way:
            if vote := self._context.stored(ballot, item.target):
                return vote
            if ballot.purpose == "diagnosis" and len(self._failed_diagnoses) >= _MOST_FAILED_DIAGNOSES:
                return self._failed_diagnoses[-1]
            self._under_way[key] = _SharedCall(asyncio.create_task(self._outcome(ballot, item)))
        outcome = await self._shared_outcome(key)
        if ballot.purpose == "diagnosis":
            if isinstance(outcome, Vote):
                self._failed_diagnoses.clear()
            else:
                self._failed_diagnoses.append(outcome)
        return outcome

    async def _shared_outcome(self, key: str) -> Vote | Exception:
        """A waiter that is cancelled ends the call only if no other waits for it."""
        call = self._under_way[key]
        call.waiters += 1
        try:
            return await asyncio.shield(call.task)
        finally:
            call.waiters -= 1
            if not call.waiters:
                del self._under_way[key]
                if call.task.cancel():
                    await asyncio.wait([call.task])

    async def _outcome(self, ballot: Ballot, item: EvalItem) -> Vote | Exception:
        judge = ballot.judge.name
        try:
            return await self._ask_until_usable(ballot, item)
        except (Halted, Abstention) as error:
            return error
        except (FatalError, StorageError) as error:
            return self._halt(error, ballot)
        except TransientError as error:
            if ballot.purpose != "diagnosis":
                self._permits.send(GaveUp(failure_text(error)))
            return JudgeError(
                f"{judge} failed {self._attempts} times: {failure_text(error)} Run again to retry."
            )
        except UnusableReply as error:
            return JudgeError(
                f"{judge} gave {_ASKS} unusable replies: {failure_text(error)} Run again to retry."
            )
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Also a bug, an exit or a pytest.skip in a third party's judge, which must cost only this item.
            return JudgeError(failure_text(error))

    async def _ask_until_usable(self, ballot: Ballot, item: EvalItem) -> Vote:
        if isinstance(ballot.request.media, Image):
            await asyncio.to_thread(self._context.media.check_image, ballot.request.media)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._attempts),
            wait=_wait,
            sleep=self._permits.sleep,
            reraise=True,
        )
        asking = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(UnusableReply),
            stop=tenacity.stop_after_attempt(_ASKS),
            reraise=True,
        )
        # A call that one server fails goes to another at once, and that costs it no attempt.
        moving_on = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_server_failure),
            stop=tenacity.stop_after_attempt(ballot.judge.server_count),
            reraise=True,
        )
        attempt = moving_on.wraps(self._attempt) if ballot.judge.server_count > 1 else self._attempt
        vote: Vote = await asking(retrying.wraps(attempt), ballot, item)
        return vote

    async def _attempt(self, ballot: Ballot, item: EvalItem) -> Vote:
        judge, media = ballot.judge, ballot.request.media
        self._permits.raise_if_halted()
        if isinstance(media, Video):
            await judge.prepare(media)
        likely = self._prices.cost(judge, self.forecast.likely(ballot)) or 0.0
        most = self._prices.cost(judge, self.forecast.most(ballot)) or 0.0
        permit = await self._permits.acquire(item, ballot, likely, most)
        ticket = permit.ticket
        reply: Reply | None = None
        failure: BaseException | None = None
        doubt: str | None = None
        try:
            reply = await judge.ask(replace(ballot.request, server=permit.server))
            vote = vote_in(reply, ballot)
            doubt = vote.warning
            self._context.media.require_unchanged(media)
            if reply.weights:
                self._weights.note(judge, reply.weights)
            self.forecast.observe(judge, reply.tokens)
            if not doubt:
                self.forecast.media_bills.observe(judge, ballot.request, reply)
            # Stored before the permit is returned, so that a kill loses no more than the calls in flight.
            return self._context.store_vote(ballot, vote)
        except BaseException as error:
            failure = error
            if isinstance(error, FatalError | StorageError):  # before the freed permit goes to another call
                self._halt(error, ballot)
            raise
        finally:
            # Token counts that make no sense must cost neither the vote nor the permit.
            report = CallReport(ticket, item.target, Usage(calls=1, cost_usd=None), likely, "answered")
            with suppress(TypeError, AttributeError):
                report = self._report(ticket, item, ballot, reply, failure, likely)
            self._permits.finish(replace(report, doubt=doubt))

    def _halt(self, error: FatalError | StorageError, ballot: Ballot) -> Exception:
        if ballot.purpose == "diagnosis":  # which must not cost the run its verdicts
            return error
        if isinstance(error, StorageError):
            return self._permits.halt(Halt(str(error)))
        quota = None
        if isinstance(error, DailyQuota):
            quota = error.daily_calls or ballot.judge.daily_calls
        return self._permits.halt(Halt.resumable(failure_text(error), quota))

    def _report(
        self,
        ticket: int,
        item: EvalItem,
        ballot: Ballot,
        reply: Reply | None,
        failure: BaseException | None,
        likely: float,
    ) -> CallReport:
        tokens = reply.tokens if isinstance(reply, Reply) else getattr(failure, "tokens", None)
        proofs = getattr(reply or failure, "proof_calls", 0)
        answered = reply is not None or tokens is not None or proofs > 0 or isinstance(failure, UnusableReply)
        if answered:
            # A server that reports no usage is costed by the estimate.
            cost = self._prices.cost(ballot.judge, tokens or self.forecast.likely(ballot))
            if cost is not None:
                cost += proofs * likely
            charge = cost or 0.0
        else:
            refused = isinstance(failure, JudgeError) and not getattr(failure, "maybe_billed", False)
            cost = 0.0
            charge = 0.0 if refused else likely
        billed = tokens or Tokens()
        failed = isinstance(failure, Exception) and not isinstance(failure, Abstention)
        calls = 1 + billed.extra_calls + proofs
        usage = Usage(calls, int(failed), billed.input, billed.output, billed.cached, cost)
        return CallReport(
            ticket,
            item.target,
            Usage() + usage,  # raises here, and not in the governor, if a judge's counts are not numbers
            charge,
            _outcome_of(failure, ballot, answered=answered),
            failure_text(failure) if failure else "",
            getattr(failure, "retry_after", None),
            # However long diagnoses are refused, that must not stop the verdicts.
            math.inf if ballot.purpose == "diagnosis" else getattr(failure, "may_last", 0.0),
        )


def _outcome_of(failure: BaseException | None, ballot: Ballot, *, answered: bool) -> CallOutcome:
    # A request that is rejected in words that we do not know may be rejected for every video too.
    useless = isinstance(failure, UnusableReply) or (type(failure) is JudgeError and not answered)
    if useless and ballot.purpose != "diagnosis":
        return "unusable"
    if answered:
        return "answered"
    if isinstance(failure, RateLimited):
        return "throttled"
    return "server_failed" if _is_server_failure(failure) else "failed"


def _is_server_failure(failure: BaseException | None) -> bool:
    return isinstance(failure, TransientError) and not isinstance(failure, RateLimited)


def vote_in(reply: Reply, ballot: Ballot) -> Vote:
    """Raises UnusableReply unless the reply is a whole answer."""
    judge, answer = ballot.judge, parse_reply(reply.text, ballot.question)
    return Vote(
        answer, reply.text, judge.name, reply.model_version, judge.billing_warning(ballot.request, reply)
    )


def _wait(state: tenacity.RetryCallState) -> float:
    suggested = getattr(last_error(state), "retry_after", None)
    return min(suggested or 0.0, LONGEST_SUGGESTED_WAIT) + _JITTERED_WAIT(state)
