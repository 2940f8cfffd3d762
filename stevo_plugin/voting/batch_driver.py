"""The batch driver: in rounds, it sends the votes that are surely needed as a job, and collects them."""

import asyncio
import math
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from stevo_plugin.clock import Clock
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import StevoError, StorageError, VideoError, failure_text
from stevo_plugin.judges.batches import (
    BatchService,
    JobSubmission,
    OffersBatches,
    is_batched,
    judge_record,
)
from stevo_plugin.judges.interface import Judge, JudgeError, JudgeSettings, RateLimited, TransientError, Video
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.registry import make_judge
from stevo_plugin.voting.batch_jobs import BatchJob, Collector, JobLog, states_of
from stevo_plugin.voting.caller import Halted
from stevo_plugin.voting.deliberation import Ballot, Deliberation, EvalItem, Pending, VotingContext
from stevo_plugin.voting.estimate import TokenForecast, check_videos
from stevo_plugin.voting.governor import STOPPED, BatchReport, Halt, Message, Send
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Usage, dollars

_TRIES = 3
_TRY_AGAIN = "To try again, run without --stevo-wait, or run `stevo jobs --retry` first."
_FIRST_POLL, _SLOWEST_POLL = 0.5, 120.0
# Uploads last two days, and a job may wait as long, so they must not age before it is accepted.
_LONGEST_HOLD = 6 * 3600.0
_LONGEST_REFUSAL = 3600.0
_CLEAN_UP_SECONDS = 20

_Wanted = dict[str, tuple[Ballot, EvalItem]]


@dataclass(frozen=True)
class BatchOptions:
    runs: Sequence[str] = ()
    """The run folders as jobs name them, by target."""
    wait: float | None = 0
    budget: float | None = None
    attempts: int = 10
    spent_live: Callable[[], float] = lambda: 0.0
    cancel: bool = False


class SendingRecord:
    """The sender's side of a job's notes."""

    def __init__(self, job: BatchJob, clock: Clock) -> None:
        self._job, self._clock, self._sender = job, clock, job.sender
        self.label = job.label
        self.refused: Collection[str] = job.refused
        self._keys = list(job.requests)
        self._reserved_each = self._sender.reserved / len(self._keys)

    def uploading(self, file_name: str) -> None:
        self._sender.files.append(file_name)
        self._save(durable=False)

    def creating(self, input_name: str | None, keys: Collection[str]) -> bool:
        self._sender.input, self._sender.reserved = input_name, self._reserved_each * len(keys)
        self._sender.omitted = [key for key in self._keys if key not in keys]
        self._save()
        self._job.write_first("decision", {"create": True})
        return self._job.read("decision")["create"] and not self._job.has("ended")

    def leave(self, *, in_doubt: bool, fault: str) -> None:
        self._sender.left, self._sender.uncreated, self._sender.fault = True, not in_doubt, fault
        self._save()
        self._job.erase("cleaned")  # by a process that took this one for dead, before the last uploads

    def _save(self, *, durable: bool = True) -> None:
        self._sender.seen = self._clock.now()
        self._job.write("sender", asdict(self._sender), durable=durable)


@dataclass
class _Draft:
    """A job that is claimed, and that the service has not yet accepted."""

    job: BatchJob
    submission: JobSubmission
    since: float
    alone_since: float
    """Since when none of the store's other jobs has been in the queue."""
    fault: str = ""


class BatchDriver:
    """Runs on a thread of its own. With no items it only collects the store's jobs, once.

    All that it knows between two passes is in the store, so a later run carries on as this one would have.
    """

    def __init__(self, context: VotingContext, send: Send, prices: Prices, options: BatchOptions) -> None:
        self._context, self._send, self._prices, self._options = context, send, prices, options
        self._clock, self._log, self._forecast = Clock(), JobLog(context.store), TokenForecast(context.store)
        self._collector = Collector(context, prices, self._forecast, self._clock)
        self.first_pass: Future[None] = Future()
        """Done once the finished jobs are collected and the first new ones are sent."""
        self.problems: dict[str, Exception] = {}
        """By job id, why the last look at it failed."""
        self._open: dict[EvalItem, Future[Deliberation]] = {}
        self._videos: dict[EvalItem, Video] = {}
        self._judges: list[Judge] = []
        self._services: dict[Judge, BatchService] = {}
        self._job_tokens: dict[Judge, int] = {}
        self._drafts: dict[Judge, _Draft] = {}
        self._unsendable: dict[str, Exception] = {}
        self._used: dict[str, int] = {}
        """The ids of the jobs that this run's items have waited for, each with one of their targets."""
        self._awaited: list[BatchJob] = []
        self._halt: str | None = None
        self._woken = asyncio.Event()
        self._loop = asyncio.new_event_loop()

    def start(self, items: Sequence[EvalItem]) -> Mapping[EvalItem, Future[Deliberation]]:
        futures: dict[EvalItem, Future[Deliberation]] = {item: Future() for item in items}
        self._open = dict(futures)
        self._judges = list(dict.fromkeys(judge for item in items for judge in item.ensemble.judges))
        self._task = self._loop.create_task(self._drive())
        self._thread = threading.Thread(target=self._run, name="stevo-batches", daemon=True)
        self._thread.start()
        return futures

    def receive(self, message: Message) -> None:
        if isinstance(message, Halt):
            self._halt = self._halt or message.reason
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._woken.set)

    def close(self, grace: float) -> None:
        """The jobs that are out keep running. What was uploaded for one that is not is deleted."""
        self.receive(Halt(STOPPED))
        with suppress(KeyboardInterrupt):
            self._thread.join(grace)
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        with suppress(KeyboardInterrupt):
            self._thread.join(_CLEAN_UP_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._complete(self._task)
            self._complete(self._finish())
        self._pass_done()

    def _complete(self, step: Awaitable[None]) -> None:
        try:
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(step)
        except Exception as error:  # on this thread it would be lost, and the items would wait for ever
            self.problems[""] = error
            while self._open:
                self._open.popitem()[1].set_exception(error)

    def _pass_done(self) -> None:
        if not self.first_pass.done():
            self.first_pass.set_result(None)

    def _stop(self, reason: str) -> None:
        if self._halt is None:
            self._halt = reason
            self._send(Halt(reason))

    async def _drive(self) -> None:
        wait = self._options.wait
        deadline = math.inf if wait is None else self._clock.now() + wait
        pause, failing = _FIRST_POLL, 0
        try:
            await self._begin()
            while True:
                trouble = await self._collect()
                failing = failing + 1 if trouble else 0
                if trouble and (failing >= self._options.attempts or not isinstance(trouble, TransientError)):
                    self._stop(f"A batch job could not be collected: {failure_text(trouble)}")
                if await self._submit(deadline):
                    pause = _FIRST_POLL
                if self._halt or not self._open or self._clock.now() >= deadline:
                    return
                self._report({})
                self._pass_done()
                await self._sleep(min(pause, deadline - self._clock.now()))
                pause = min(1.5 * pause, _SLOWEST_POLL)
        except StorageError as error:
            self._stop(str(error))

    async def _begin(self) -> None:
        paths = {item: item.case.video for item in self._open if item.case.video}
        checked = await asyncio.to_thread(check_videos, paths.values(), self._context.media)
        for item, path in paths.items():
            if isinstance(video := checked[path], VideoError):
                self._open.pop(item).set_exception(video)
            else:
                self._videos[item] = video
        if self._open:
            self._context.store.check_writable()
            if self._options.wait is None:
                self._log.forget_failures()
                self._log.forget_spending(self._options.runs)
            if self._log.out:
                self._deliberate()

    async def _sleep(self, seconds: float) -> None:
        """A halt cuts it short."""
        waits = [asyncio.ensure_future(each) for each in (self._clock.asleep(seconds), self._woken.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for each in waits:
            each.cancel()

    async def _collect(self) -> Exception | None:
        """Returns what kept it from a job that this run waits for."""
        self._log.refresh()
        self.problems = {}
        for job in self._log.jobs:
            if not job.has("cleaned") and all(job is not draft.job for draft in self._drafts.values()):
                await self._look_at(job)
        self._forecast.save()
        failed = (job for job in self._awaited if job.id in self.problems and not job.has("ended"))
        return next((self.problems[job.id] for job in failed), None)

    async def _look_at(self, job: BatchJob) -> None:
        try:
            judge = next((each for each in self._judges if judge_record(each) == job.judge), None)
            if judge is None:
                judge = make_judge(job.judge["name"], JudgeSettings(**job.judge["settings"]))
                self._judges.append(judge)
            await self._collector.look_at(job, judge, self._service(judge), cancel=self._options.cancel)
        except StorageError:
            raise
        except (JudgeError, StevoError) as error:
            self.problems[job.id] = error

    def _service(self, judge: Judge) -> BatchService:
        if judge not in self._services:
            if not (is_batched(judge) and isinstance(judge, OffersBatches)):
                raise JudgeError(f"{judge.name} has no batch service.")
            self._services[judge] = judge.batch_service()
        return self._services[judge]

    def _deliberate(self, *, leaving: bool = False) -> _Wanted:
        """Finish the items that need no more votes. Returns the ballots still to send, the urgent first."""
        self._log.refresh()
        claims, awaited = self._log.claims(), {}
        wanted: _Wanted = {}
        failures = {judge: self._log.failures(judge) for judge in self._judges}
        for by_key in failures.values():
            self._context.accept(key for key, each in by_key.items() if each[-1]["kind"] == "doubted")
        for item, future in list(self._open.items()):
            try:
                deliberation, waits = Deliberation(item, self._videos[item], self._context), False
            except StevoError as error:
                self._open.pop(item).set_exception(error)
                continue
            while ballots := deliberation.needed():
                for ballot in ballots:
                    outcome = None
                    if job := claims.get(ballot.key):
                        awaited[job.id] = job
                        self._used.setdefault(job.id, item.target)
                    elif not (outcome := self._refusal(ballot, failures[ballot.judge].get(ballot.key, []))):
                        wanted.setdefault(ballot.key, (ballot, item))
                        if leaving and self._halt and self._halt != STOPPED:
                            outcome = Halted(self._halt)
                    waits |= outcome is None
                    deliberation.record(ballot, outcome or Pending())
            if leaving or not waits:
                future.set_result(deliberation)
                del self._open[item]
        self._awaited = list(awaited.values())
        return dict(sorted(wanted.items(), key=lambda each: _urgency(*each[1])))

    def _refusal(self, ballot: Ballot, failures: list[dict[str, str]]) -> Exception | None:
        """Why this ballot is not to be sent again."""
        kind, reason = (failures[-1]["kind"], failures[-1]["reason"]) if failures else ("", "")
        if kind == "fatal":
            if ballot.purpose != "diagnosis":
                self._stop(f"{reason} {_TRY_AGAIN}")
            return Halted(f"{reason} {_TRY_AGAIN}")
        if kind == "final":
            return JudgeError(reason)
        if len(failures) >= _TRIES:
            return JudgeError(f"It failed in {len(failures)} batch jobs: {reason} {_TRY_AGAIN}")
        return self._unsendable.get(ballot.key)

    async def _submit(self, deadline: float) -> bool:
        """Send jobs until nothing more can be sent. Returns whether any was."""
        sent = False
        for judge in list(self._drafts):
            sent |= await self._offer(judge, deadline)
        while (wanted := self._deliberate()) and not self._halt and (chosen := self._choose(wanted)):
            ballots, reserved = chosen
            judge = ballots[0].judge
            runs = {b.key: self._options.runs[wanted[b.key][1].target] for b in ballots}
            service, now = self._service(judge), self._clock.now()
            if job := self._log.claim(ballots, runs, reserved, service, now):
                requests, record = {b.key: b.request for b in ballots}, SendingRecord(job, self._clock)
                submission = JobSubmission(service, requests, record, self._clock, self._options.attempts)
                self._drafts[judge] = _Draft(job, submission, now, now)
                self._report({})
                sent |= await self._offer(judge, deadline)
        return sent

    def _choose(self, wanted: _Wanted) -> tuple[list[Ballot], float] | None:
        """The ballots of one job, which fit the service's queue and the budget, and what to set aside."""
        free = [ballot for ballot, _ in wanted.values() if ballot.judge not in self._drafts]
        if not free:
            return None
        judge, budget = free[0].judge, self._options.budget
        ballots = [ballot for ballot in free if ballot.judge is judge]
        room = math.inf if budget is None else budget - self._options.spent_live() - self._committed()
        failures = self._log.failures(judge)
        unusable = {key for key in failures if any(each["kind"] == "unusable" for each in failures[key])}
        costs = self._forecast.set_aside(ballots, self._prices, room, self._log.billed(judge), unusable)
        # A job can take a day, so the last tenth of a budget is not spent a few requests at a time.
        if not costs or (budget and len(costs) < len(ballots) and room < budget / 10):
            if not any(self._is_ours(job) for job in self._log.out):
                self._stop(
                    f"The budget of {dollars(budget or 0)} allows no further batch job "
                    f"({dollars((budget or 0) - room)} is spent). Finished votes are kept: raise "
                    "--stevo-budget to resume."
                )
            return None
        if len(costs) < len(ballots) and any(self._is_ours(job) for job in self._log.out):
            return None  # what those jobs do not use may pay for the whole of this one
        most, count, tokens = self._job_tokens.get(judge, self._service(judge).job_tokens), 0, 0
        for ballot in ballots[: len(costs)]:
            if (tokens := tokens + self._forecast.likely(ballot).input) > most and count:
                break
            count += 1
        return ballots[:count], sum(costs[:count])

    def _is_ours(self, job: BatchJob) -> bool:
        return job.id in self._used or any(run in self._options.runs for run in job.runs)

    def _committed(self) -> float:
        ours = filter(self._is_ours, self._log.jobs)
        return sum((job.read("spent") or 0.0) if job.has("ended") else job.sender.reserved for job in ours)

    async def _offer(self, judge: Judge, deadline: float) -> bool:
        """Ask the service to take this judge's draft. While its queue is full, the draft stays."""
        draft = self._drafts[judge]
        job, submission, now = draft.job, draft.submission, self._clock.now()
        queued = any(each.has("status") and each.judge["name"] == judge.name for each in self._log.out)
        try:
            self._unsendable |= await submission.upload(self._context.media.require_whole)
            status = await submission.create(shrink=not queued, seconds=deadline - now)
        except RateLimited as error:
            draft.alone_since, draft.fault = now if queued else draft.alone_since, failure_text(error)
            if now - draft.alone_since > _LONGEST_REFUSAL:
                self._stop(f"The service has refused a batch job for an hour: {failure_text(error)}")
            elif now - draft.since > _LONGEST_HOLD:
                await self._give_up(judge)
            return False
        except JudgeError as error:
            draft.fault = failure_text(error)
            if submission.in_doubt:
                await self._give_up(judge)
            else:
                self._stop(f"The batch job could not be sent: {failure_text(error)}")
            return submission.in_doubt
        if status is None:
            await self._give_up(judge)
            return False
        job.write("status", {"name": status.name, "state": "queued" if status.ended else status.state})
        del self._drafts[judge]
        if submission.shrunk:
            self._job_tokens[judge] = sum(self._forecast.likely(b).input for b in job.ballots(judge).values())
        elif judge in self._job_tokens:  # the refusals may have had another cause
            self._job_tokens[judge] = min(2 * self._job_tokens[judge], self._service(judge).job_tokens)
        return True

    async def _give_up(self, judge: Judge) -> None:
        draft = self._drafts.pop(judge)
        draft.submission.record.leave(in_doubt=draft.submission.in_doubt, fault=draft.fault)
        if not draft.submission.in_doubt:
            await draft.submission.discard()
        await self._look_at(draft.job)

    async def _finish(self) -> None:
        try:
            unsent = [draft.job for draft in self._drafts.values()]
            for judge in list(self._drafts):
                await self._give_up(judge)
            unsent += [job for job in self._log.out if self._is_ours(job) and not job.has("status")]
            warnings = [f"A batch job was not accepted. {j.sender.fault}" for j in unsent if j.sender.fault]
            warnings += map(failure_text, self.problems.values())
            self._report({}, warnings)
            for job in filter(self._is_ours, self._log.jobs):
                if job.has("ended") and not job.has("counted"):
                    self._count(job)
            halted = self._halt not in (None, STOPPED)
            if not (self._open or halted or any(map(self._is_ours, self._log.out))):
                self._log.forget_spending(self._options.runs)
        except StorageError as error:
            self._stop(str(error))
            self._send(BatchReport({}, 0.0, "", [str(error)]))  # a run that is closing takes no halt
        finally:
            self._forecast.save()
            await asyncio.gather(*(judge.close() for judge in self._judges), return_exceptions=True)
        self._deliberate(leaving=True)

    def _count(self, job: BatchJob) -> None:
        """Report its usage, unless another run does. It is read before it is marked as counted."""
        runs, usage = list(self._options.runs), defaultdict[int, Usage](Usage)
        for run, used in job.usage.items():
            usage[runs.index(run) if run in runs else self._used.get(job.id, 0)] += used
        if job.write_first("counted", {}):
            self._report(dict(usage), [job.warning] if job.warning else [])

    def _report(self, usage: dict[int, Usage], warnings: Sequence[str] = ()) -> None:
        out = [job for job in self._log.out if self._is_ours(job)]
        note = f"waiting for {states_of(out)}" if out else ""
        if problem := next((self.problems[job.id] for job in out if job.id in self.problems), None):
            note += f"; {failure_text(problem)}"
        self._send(BatchReport(usage, self._committed() if self._videos else 0.0, note, warnings))


@dataclass(frozen=True)
class Collected:
    usage: Usage
    """Of the finished jobs of `options.runs`, which no run has counted yet."""
    warnings: list[str]
    """About how those jobs ended."""
    problems: list[str]
    """Why a job could not be collected or cleaned up."""


def collect_jobs(store: Path, prices: Prices, options: BatchOptions) -> Collected:
    """Store the votes of the finished jobs and delete their uploads. Nothing is sent."""
    context, messages = VotingContext(VoteStore(store), MediaCache(store), Rubrics(None)), list[Message]()
    driver = BatchDriver(context, messages.append, prices, options)
    driver.start([])
    driver.first_pass.result()
    halts = [each.reason for each in messages if isinstance(each, Halt)]
    problems = list(dict.fromkeys([*halts, *map(failure_text, driver.problems.values())]))
    reports = [each for each in messages if isinstance(each, BatchReport)]
    usage = sum((used for each in reports for used in each.usage.values()), Usage())
    warnings = [text for each in reports for text in each.warnings if text not in problems]
    return Collected(usage, warnings, problems)


def _urgency(ballot: Ballot, item: EvalItem) -> int:
    """A majority takes two rounds and the others three, so its first votes can wait a round at no cost."""
    if ballot.purpose == "diagnosis":
        return 2
    return int(ballot.purpose == "verdict" and item.ensemble.mode == "majority")
