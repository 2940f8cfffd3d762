"""Getting one vote from a judge: permits, retries, asking again, the bill, and storing what was paid for."""

import asyncio
import os
from dataclasses import asdict

import tenacity

from stevo_plugin.criteria.replies import parse_reply
from stevo_plugin.errors import StorageError
from stevo_plugin.judges.interface import (
    Abstention,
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
from stevo_plugin.voting.ballot import Ballot
from stevo_plugin.voting.deliberation import Chamber
from stevo_plugin.voting.governor import RESUME
from stevo_plugin.voting.judgement import Matter
from stevo_plugin.voting.limits import LONGEST_SUGGESTED_WAIT
from stevo_plugin.voting.permits import Halted, Permits
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

_ASKS = 3
_JITTERED_WAIT = tenacity.wait_random_exponential(multiplier=0.25, max=30)


class Caller:
    def __init__(self, chamber: Chamber, permits: Permits, prices: Prices, attempts: int) -> None:
        self._chamber, self._permits, self._prices, self._attempts = chamber, permits, prices, attempts
        self._under_way: dict[str, asyncio.Task[Vote | Exception]] = {}

    async def cast(self, ballot: Ballot, matter: Matter) -> Vote | Exception:
        """A failure is returned, worded for a report. Items that need the same vote share one call."""
        key = ballot.key
        if key not in self._under_way:
            if vote := self._chamber.stored(ballot, matter.account):
                return vote
            self._under_way[key] = asyncio.create_task(self._outcome(ballot, matter))
            self._under_way[key].add_done_callback(lambda _: self._under_way.pop(key))
        return await self._under_way[key]

    async def _outcome(self, ballot: Ballot, matter: Matter) -> Vote | Exception:
        judge = ballot.judge.name
        try:
            return await self._ask_until_usable(ballot, matter)
        except (Halted, Abstention) as error:
            return error
        except (FatalError, StorageError) as error:
            return self._halt(error)
        except TransientError as error:
            self._permits.send(("gave up", _sentence(error)))
            return JudgeError(
                f"{judge} failed {self._attempts} times: {_sentence(error)} Run again to retry."
            )
        except UnusableReply as error:
            return JudgeError(
                f"{judge} gave {_ASKS} unusable replies: {_sentence(error)} Run again to retry."
            )
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Also a bug, an exit or a pytest.skip in a third party's judge, which must cost only this item.
            return JudgeError(failure_text(error))

    async def _ask_until_usable(self, ballot: Ballot, matter: Matter) -> Vote:
        if isinstance(ballot.request.media, Image):
            await asyncio.to_thread(self._chamber.media.check_image, ballot.request.media)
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
        vote: Vote = await asking(retrying.wraps(self._attempt), ballot, matter)
        return vote

    async def _attempt(self, ballot: Ballot, matter: Matter) -> Vote:
        judge, media = ballot.judge, ballot.request.media
        self._permits.raise_if_halted()
        if isinstance(media, Video):
            await judge.prepare(media)
        likely = self._prices.cost(judge, ballot.likely_tokens()) or 0.0
        most = self._prices.cost(judge, ballot.most_tokens()) or 0.0
        ticket = await self._permits.acquire(matter.priority, likely, most)
        reply: Reply | None = None
        failure: BaseException | None = None
        try:
            reply = await judge.ask(ballot.request)
            answer = parse_reply(reply.text, ballot.question)
            self._chamber.media.require_unchanged(media)
            # Stored before the permit is returned, so that a kill loses no more than the calls in flight.
            vote = Vote(answer, reply.text, judge.name, reply.model_version, _billing_warning(ballot, reply))
            return self._chamber.keep(ballot, vote)
        except BaseException as error:
            failure = error
            if isinstance(error, FatalError | StorageError):  # before the freed permit goes to another call
                self._halt(error)
            raise
        finally:
            self._permits.finish(ticket, matter.account, *self._bill(ballot, reply, failure, likely))

    def _halt(self, error: FatalError | StorageError) -> Halted:
        return self._permits.halt(
            str(error) if isinstance(error, StorageError) else f"{_sentence(error)} {RESUME}"
        )

    def _bill(
        self, ballot: Ballot, reply: Reply | None, failure: BaseException | None, likely: float
    ) -> tuple[dict[str, object], float, str, float | None]:
        """The usage, what the budget is charged, the outcome, and the wait that the service asked for."""
        tokens = reply.tokens if isinstance(reply, Reply) else getattr(failure, "tokens", None)
        answered = reply is not None or tokens is not None or isinstance(failure, UnusableReply)
        if answered:
            # A server that reports no usage is costed by the estimate.
            cost = self._prices.cost(ballot.judge, tokens or ballot.likely_tokens())
            charge = cost or 0.0
        else:
            refused = isinstance(failure, JudgeError) and not getattr(failure, "maybe_billed", False)
            cost, charge = 0.0, 0.0 if refused else likely
        billed = tokens or Tokens()
        failed = isinstance(failure, Exception) and not isinstance(failure, Abstention)
        usage = Usage(1, int(failed), billed.input, billed.output, billed.cached, cost)
        outcome = "answered" if answered else "throttled" if isinstance(failure, RateLimited) else "failed"
        return asdict(usage), charge, outcome, getattr(failure, "retry_after", None)


def _wait(state: tenacity.RetryCallState) -> float:
    suggested = getattr(state.outcome.exception() if state.outcome else None, "retry_after", None)
    return min(suggested or 0.0, LONGEST_SUGGESTED_WAIT) + _JITTERED_WAIT(state)


def _billing_warning(ballot: Ballot, reply: Reply) -> str | None:
    media = ballot.request.media
    least = ballot.judge.least_media_tokens(media) if isinstance(media, Video) else 0
    if not least or reply.tokens is None or not reply.tokens.input:
        return None
    fewest_text_tokens = len(ballot.request.prompt) // 5
    if reply.tokens.input - fewest_text_tokens >= least:
        return None
    return (
        f"{ballot.judge.name} billed too few input tokens for the video, so the video may not have arrived. "
        "Check any proxy in between, then vote again with --stevo-overwrite."
    )


def failure_text(error: BaseException) -> str:
    ours = type(error).__module__.startswith("stevo_plugin.") or isinstance(error, JudgeError)
    return _sentence(error) if ours else f"{type(error).__name__}: {_sentence(error)}"


def _sentence(error: BaseException) -> str:
    """A service may quote the key back in its error."""
    text = str(error).strip()
    for name, value in os.environ.items():
        if name.endswith(("_KEY", "_TOKEN", "_SECRET")) and len(value) >= 8:
            text = text.replace(value, f"<{name}>")
    return text if text.endswith((".", "?", "!")) else f"{text}."
