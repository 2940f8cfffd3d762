"""The batch driver: it gets a run's items their votes in rounds of jobs, on a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import StevoError, VideoError, failure_text
from stevo_plugin.judges.interface import Judge, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.batch_findings import BatchFinding, JobNotCollected
from stevo_plugin.voting.batch_planner import BatchOptions
from stevo_plugin.voting.batch_rounds import BatchRounds, RequestVote, WantedBallot
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, Pending, VotingContext
from stevo_plugin.voting.estimate import check_videos
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import STOPPED, BatchReport, Halt, Message, Send
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Budget, Usage

_CLEAN_UP_SECONDS = 20


class ItemAgenda:
    """A run's items, each with the future that gets its deliberation."""

    def __init__(self, items: Sequence[EvalItem], context: VotingContext) -> None:
        self._context = context
        self.futures: dict[EvalItem, Future[Deliberation]] = {item: Future() for item in items}
        self.judges: list[Judge] = list(dict.fromkeys(j for item in items for j in item.ensemble.judges))
        self._open = dict(self.futures)
        self._videos: dict[EvalItem, Video] = {}

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    async def check_videos(self) -> None:
        paths = {item: item.case.video for item in self._open if item.case.video}
        checked = await asyncio.to_thread(check_videos, paths.values(), self._context.media)
        for item, path in paths.items():
            video = checked[path]
            if isinstance(video, VideoError):
                self._open.pop(item).set_exception(video)
            else:
                self._videos[item] = video

    def review(self, request: RequestVote, *, leaving: bool) -> None:
        for item in list(self._open):
            try:
                deliberation = Deliberation(item, self._videos[item], self._context)
            except StevoError as error:
                self._open.pop(item).set_exception(error)
                continue
            waits = False
            while ballots := deliberation.needed():
                for ballot in ballots:
                    outcome = request(WantedBallot(ballot, item.target, _urgency(ballot, item)))
                    waits |= isinstance(outcome, Pending)
                    deliberation.record(ballot, outcome)
            if leaving or not waits:
                self._open.pop(item).set_result(deliberation)

    def fail(self, error: Exception) -> None:
        while self._open:
            _, future = self._open.popitem()
            future.set_exception(error)


def _urgency(ballot: Ballot, item: EvalItem) -> int:
    """Sort key: send first the ballots that need most rounds. A majority needs two, and the others three."""
    if ballot.purpose == "diagnosis":
        return 2
    if ballot.purpose == "verdict" and item.ensemble.mode == "majority":
        return 1
    return 0


class BatchDriver:
    """`start`, and later `close`. With no items it only collects the store's jobs, once."""

    def __init__(self, context: VotingContext, send: Send, prices: Prices, options: BatchOptions) -> None:
        self._context, self._send, self._prices, self._options = context, send, prices, options
        self.first_pass: Future[None] = Future()
        """Done once the finished jobs are collected and the first new ones are sent."""
        self._rounds: BatchRounds | None = None
        self._early_halt: str | None = None
        self._loop = asyncio.new_event_loop()

    def start(self, items: Sequence[EvalItem]) -> Mapping[EvalItem, Future[Deliberation]]:
        self._agenda = ItemAgenda(items, self._context)
        rounds = BatchRounds(self._agenda, self._context, self._send, self._prices, self._options)
        self._rounds = rounds
        rounds.halt_reason = rounds.halt_reason or self._early_halt
        self._task = self._loop.create_task(self._drive(rounds))
        self._thread = threading.Thread(target=self._run, args=[rounds], name="stevo-batches", daemon=True)
        self._thread.start()
        return self._agenda.futures

    def receive(self, message: Message) -> None:
        if not isinstance(message, Halt):
            return
        self._early_halt = self._early_halt or message.reason
        if rounds := self._rounds:
            rounds.halt_reason = rounds.halt_reason or message.reason
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(rounds.woken.set)

    def close(self, grace: float) -> None:
        """The jobs that are out keep running. What was uploaded for one that is not is deleted."""
        if self._rounds is None:
            return
        self.receive(Halt(STOPPED))
        with suppress(KeyboardInterrupt):
            self._thread.join(grace)
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        with suppress(KeyboardInterrupt):
            self._thread.join(_CLEAN_UP_SECONDS)

    async def _drive(self, rounds: BatchRounds) -> None:
        await self._agenda.check_videos()
        await rounds.run(before_waiting=self._pass_done)

    def _run(self, rounds: BatchRounds) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._complete(self._task)
            self._complete(rounds.finish())
        self._pass_done()

    def _complete(self, step: Awaitable[None]) -> None:
        try:
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(step)
        except Exception as error:  # on this thread it would be lost, and the items would wait for ever
            self._agenda.fail(error)
            self._send(BatchReport({}, {}, "", [JobNotCollected(failure_text(error))]))

    def _pass_done(self) -> None:
        if not self.first_pass.done():
            self.first_pass.set_result(None)


@dataclass(frozen=True)
class Collected:
    usage: Usage
    """Of the finished jobs of `options.runs`, which no run has counted yet."""
    warnings: list[BatchFinding]
    """About how those jobs ended."""
    problems: list[str]
    """Why a job could not be collected or cleaned up."""


def collect_jobs(
    store: Path, prices: Prices, options: BatchOptions, budget: Budget | None = None
) -> Collected:
    """Store the votes of the finished jobs and delete their uploads. Nothing is sent.

    `budget` learns the real cost of the jobs that it had set money aside for.
    """
    if budget:
        options = replace(options, earlier_jobs=dict(budget.jobs))
    context = VotingContext(VoteStore(store), MediaCache(store), Rubrics(None))
    messages: list[Message] = []
    driver = BatchDriver(context, messages.append, prices, options)
    driver.start([])
    driver.first_pass.result()
    reports = [each for each in messages if isinstance(each, BatchReport)]
    if budget:
        for report in reports:
            budget.commit(report.committed)
    findings = [finding for report in reports for finding in report.warnings]
    problems = [each.reason for each in messages if isinstance(each, Halt)]
    problems += [each.reason for each in findings if isinstance(each, JobNotCollected)]
    return Collected(
        usage=sum((used for report in reports for used in report.usage.values()), Usage()),
        warnings=[each for each in findings if not isinstance(each, JobNotCollected)],
        problems=list(dict.fromkeys(problems)),
    )
