"""Judges rollouts on one event loop, stage by stage, with a run's deliberations, caller and governor."""

import asyncio
import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.stages import STAGES
from stevo_plugin.errors import StorageError, VideoError, failure_text
from stevo_plugin.judges.interface import Image, Judge, JudgeError, Video
from stevo_plugin.rewards.media import RolloutMedia
from stevo_plugin.rewards.rollouts import ReadVideo
from stevo_plugin.rewards.score import Score, ScoringStopped, StageVotes, score_of
from stevo_plugin.rewards.setup import ScorerSetup
from stevo_plugin.rewards.task import Brief
from stevo_plugin.voting.caller import Caller, Halted, Permits
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, Poll
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.messages import Halt, Message
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Budget, Usage

_FEWEST_LANES = 4
_MOST_DOUBTED_IN_A_ROW = 16
# Both must be reached, since one task's fault can cost a whole group its rewards.
_MOST_UNREWARDED_CALLS, _MOST_UNREWARDED_ROLLOUTS = 4, 32
_OFFLINE = "A vote that this rollout needs is not in the store. Leave out --stevo-offline to cast it."
_IN_A_JOB = "A batch job is bringing a vote that this rollout needs. Collect it with `stevo jobs`."
_STOPPED = "The scorer was stopped before this rollout was judged."


@dataclass(frozen=True)
class Rollout:
    brief: Brief
    stages: Sequence[Question]
    video: ReadVideo
    fps: float
    all_stages: bool


class _Calls:
    """A governor and its one worker. A halt is final for both, so the next `score` gets new ones."""

    def __init__(self, setup: ScorerSetup, budget: Budget | None) -> None:
        settings, loop = setup.settings, asyncio.get_running_loop()

        def to_worker(message: Message) -> None:
            with suppress(RuntimeError):  # a timer that outlived the loop
                loop.call_soon_threadsafe(self.permits.receive, message)

        self.governor = Governor(Pace(settings.concurrency, settings.rpm), budget, attempts=settings.attempts)
        self.governor.join(to_worker)
        self.permits = Permits(partial(self.governor.receive, to_worker))
        self.caller = Caller(setup.context, self.permits, setup.prices, settings.attempts)
        self.rollouts: set[asyncio.Task[Score]] = set()
        self.doubted_in_a_row = 0


class RolloutJudging:
    """Any number of `score` calls may run at once, under one set of limits. `close` comes after the last."""

    def __init__(self, setup: ScorerSetup) -> None:
        settings = setup.settings
        self._setup = setup
        self._budget = None if settings.budget is None else Budget(settings.budget)
        self._media = RolloutMedia(setup.context.media, setup.judges, keeps_votes=setup.keeps_votes)
        # Enough rollouts that calls are always waiting, and no more: each holds an upload or its JPEGs.
        self._lanes = asyncio.Semaphore(max(_FEWEST_LANES, settings.concurrency))
        self._arrivals = itertools.count()
        self._renewing = asyncio.Lock()
        self._calls: _Calls | None = None
        self._governors: list[Governor] = []
        self._unrewarded_calls = self._unrewarded_rollouts = 0
        """Since the last reward."""

    @property
    def usage(self) -> Usage:
        return sum((governor.total() for governor in self._governors), Usage())

    async def score(self, rollouts: Sequence[Rollout]) -> list[Score]:
        calls = await self._working_calls()
        tasks = [asyncio.create_task(self._score(rollout, calls)) for rollout in rollouts]
        for task in tasks:
            calls.rollouts.add(task)
            task.add_done_callback(calls.rollouts.discard)
        # Whatever happens, no rollout outlives the call.
        await asyncio.gather(*tasks, return_exceptions=True)
        scores = [task.result() for task in tasks]
        halt = calls.governor.halted
        if halt and any(score.reward is None for score in scores):
            raise ScoringStopped(halt.cause or halt.reason, scores)
        self._require_some_reward(scores)
        return scores

    async def close(self) -> None:
        async def close(judge: Judge) -> None:
            await judge.close()

        await self._media.released()
        await asyncio.gather(*map(close, self._setup.judges), return_exceptions=True)
        if self._calls:
            self._calls.caller.forecast.save()
        self._setup.context.store.store_held()

    def _require_some_reward(self, scores: Sequence[Score]) -> None:
        """Whatever the cause, a trainer that gets only None would run on and learn nothing."""
        if not scores:
            return
        if any(score.reward is not None for score in scores):
            self._unrewarded_calls = self._unrewarded_rollouts = 0
            return
        self._unrewarded_calls += 1
        self._unrewarded_rollouts += len(scores)
        calls, rollouts = self._unrewarded_calls, self._unrewarded_rollouts
        if calls >= _MOST_UNREWARDED_CALLS and rollouts >= _MOST_UNREWARDED_ROLLOUTS:
            raise ScoringStopped(
                f"{rollouts} rollouts in a row got no reward. The last: {scores[-1].error}", scores
            )

    async def _working_calls(self) -> _Calls:
        """After a halt the judges connect afresh, in case the key or the address has been mended."""
        async with self._renewing:
            if self._calls and self._calls.governor.halted:
                if self._calls.rollouts:
                    await asyncio.wait(self._calls.rollouts)
                await self.close()
                self._calls = None
            if self._calls is None:
                self._calls = _Calls(self._setup, self._budget)
                self._governors.append(self._calls.governor)
            return self._calls

    async def _score(self, rollout: Rollout, calls: _Calls) -> Score:
        first_stage, priority = STAGES[rollout.stages[0].name], next(self._arrivals)
        if isinstance(rollout.video, VideoError):
            return Score(None, first_stage, error=f"The model's video cannot be read. {rollout.video}")
        async with self._lanes:
            if calls.governor.halted:
                return Score(None, first_stage, error=_STOPPED)
            try:
                async with (
                    self._media.image(rollout.brief.picture) as picture,
                    self._media.video(rollout.video, rollout.fps) as video,
                ):
                    asked = await self._ask(rollout, video, picture, priority, calls)
            except (VideoError, StorageError) as error:
                if isinstance(error, StorageError):
                    calls.permits.halt(Halt(str(error)))
                return Score(None, first_stage, error=failure_text(error))
        _watch_doubts(asked, calls)
        return score_of(asked, len(rollout.stages))

    async def _ask(
        self, rollout: Rollout, video: Video, picture: Image | None, priority: int, calls: _Calls
    ) -> list[StageVotes]:
        setup = self._setup
        keys: list[str] = []

        async def vote_on(question: Question) -> StageVotes:
            criterion = setup.criteria[question]
            ensemble = setup.ensembles[criterion.name]
            item = EvalItem(rollout.brief.case, criterion, ensemble, priority=priority, picture=picture)
            return await self._vote(Deliberation(item, video, setup.context), question, calls, keys)

        try:
            if rollout.all_stages:
                outcomes = await asyncio.gather(*map(vote_on, rollout.stages), return_exceptions=True)
                return list(map(_unless_raised, outcomes))
            asked = []
            for question in rollout.stages:
                asked.append(await vote_on(question))
                if not asked[-1].passed:
                    break
            return asked
        finally:
            setup.context.forget_cast(keys)

    async def _vote(
        self, deliberation: Deliberation, question: Question, calls: _Calls, keys: list[str]
    ) -> StageVotes:
        """The criterion's other questions are left unasked. The keys of its ballots are added to `keys`."""

        async def cast(ballots: Sequence[Ballot]) -> None:
            keys.extend(ballot.key for ballot in ballots)
            casting = (self._cast(ballot, deliberation.item, calls) for ballot in ballots)
            outcomes = await asyncio.gather(*casting, return_exceptions=True)
            for ballot, outcome in zip(ballots, outcomes, strict=True):
                if not isinstance(outcome, Vote | Exception):
                    raise outcome
                deliberation.record(ballot, outcome)

        while ballots := _about(question, deliberation.needed()):
            await cast(ballots)
        # It has no poll if its prediction failed.
        poll = deliberation.polls.get(question.name) or Poll(question)
        votes = StageVotes(poll, deliberation.prediction)
        if votes.needs_every_vote:
            await cast(poll.uncast())
        return votes

    async def _cast(self, ballot: Ballot, item: EvalItem, calls: _Calls) -> Vote | Exception:
        if ballot.key in self._setup.context.in_jobs:
            return JudgeError(_IN_A_JOB)
        if self._setup.settings.offline:
            return JudgeError(_OFFLINE)
        outcome = await calls.caller.cast(ballot, item)
        return Halted(_STOPPED) if isinstance(outcome, Halted) else outcome


def _about(question: Question, ballots: Iterable[Ballot]) -> list[Ballot]:
    return [ballot for ballot in ballots if ballot.question is question or ballot.purpose == "prediction"]


def _unless_raised(outcome: StageVotes | BaseException) -> StageVotes:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _watch_doubts(asked: Sequence[StageVotes], calls: _Calls) -> None:
    """A server that drops every video still answers, and would be paid for ever for no reward."""
    doubt = next((each.doubt for each in asked if each.doubt), None)
    if doubt is None:
        calls.doubted_in_a_row = 0
        return
    calls.doubted_in_a_row += 1
    if calls.doubted_in_a_row >= _MOST_DOUBTED_IN_A_ROW:
        calls.permits.halt(
            Halt(f"The votes on {calls.doubted_in_a_row} rollouts in a row are in doubt: {doubt}")
        )
