"""Rounds of batch jobs: collect those that have ended, send the ballots that are now wanted, and wait."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from stevo_plugin.clock import Clock
from stevo_plugin.errors import StevoError, StorageError, failure_text
from stevo_plugin.judges.batches import BatchService, OffersBatches, is_batched, is_record_of
from stevo_plugin.judges.interface import Judge, JudgeError, JudgeSettings, TransientError
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.registry import make_judge
from stevo_plugin.voting.batch_collector import Collector
from stevo_plugin.voting.batch_findings import BatchFinding, JobNotAccepted, JobNotCollected
from stevo_plugin.voting.batch_jobs import BatchJob, JobLog, states_of
from stevo_plugin.voting.batch_planner import BatchOptions, Planner, committed_by_job, why_not_to_send
from stevo_plugin.voting.batch_sender import Draft, JobSender
from stevo_plugin.voting.batch_trial import standing_stop, trials_out
from stevo_plugin.voting.caller import Halted
from stevo_plugin.voting.deliberation import Ballot, Pending, VotingContext
from stevo_plugin.voting.forecast import TokenForecast
from stevo_plugin.voting.messages import STOPPED, BatchReport, Halt, Send
from stevo_plugin.voting.usage import Usage

_FIRST_POLL, _SLOWEST_POLL = 0.5, 120.0


@dataclass(frozen=True)
class WantedBallot:
    ballot: Ballot
    target: int = 0
    """Which of the command's runs pays for it."""
    urgency: int = 0
    """Lower goes first."""


RequestVote = Callable[[WantedBallot], Exception]
"""Gives `Pending` for a vote that a job brings or will bring, and otherwise why it cannot be had."""


class Agenda(Protocol):
    """The work that rounds of jobs are run for."""

    @property
    def judges(self) -> Sequence[Judge]: ...

    @property
    def is_open(self) -> bool: ...

    def review(self, request: RequestVote, *, leaving: bool) -> None:
        """Request each vote that is needed and not stored. Close what waits for none; if `leaving`, all."""


class BatchRounds:
    """`run`, then `finish`, on one event loop. With an empty agenda it only collects the store's jobs, once.

    All that it knows between two passes is in the store, so a later run carries on as this one would have.
    """

    def __init__(
        self, agenda: Agenda, context: VotingContext, send: Send, prices: Prices, options: BatchOptions
    ) -> None:
        self._agenda, self._context, self._send, self._options = agenda, context, send, options
        self._clock, self._log, self._forecast = Clock(), JobLog(context.store), TokenForecast(context.store)
        self._planner = Planner(self._log, self._forecast, prices, options)
        self._sender = JobSender(self._log, context.media, self._forecast, self._clock, options.attempts)
        self._collector = Collector(context, prices, self._forecast, self._clock)
        self.halt_reason: str | None = None
        self.woken = asyncio.Event()
        """Set it, with `halt_reason`, to cut a wait short."""
        self._problems: dict[str, Exception] = {}
        """By job id, why the last look at it failed."""
        self._judges = list(agenda.judges)
        self._services: dict[Judge, BatchService] = {}
        self._used: dict[str, int] = {}
        """The ids of the jobs that this run has waited for, each with one of its targets."""
        self._awaited: set[str] = set()

    async def run(self, before_waiting: Callable[[], None] = lambda: None) -> None:
        """Until the agenda is done, the wait is over or the run is halted."""
        wait = self._options.wait
        deadline = math.inf if wait is None else self._clock.now() + wait
        pause, failed_passes = _FIRST_POLL, 0
        try:
            self._begin()
            while True:
                await self._collect()
                failed_passes = self._stop_if_out_of_reach(failed_passes)
                if await self._submit(deadline):
                    pause = _FIRST_POLL
                if self.halt_reason or not self._agenda.is_open or self._clock.now() >= deadline:
                    return
                self._report()
                before_waiting()
                await self._sleep(min(pause, deadline - self._clock.now()))
                pause = min(1.5 * pause, _SLOWEST_POLL)
        except StorageError as error:
            self._stop(str(error))

    async def finish(self) -> None:
        """The jobs that are out keep running. What was uploaded for one that is not is deleted."""
        try:
            unsent = await self._give_up_drafts()
            self._report(findings=self._open_findings(unsent))
            for job in self._ours():
                if job.has("ended") and not job.has("counted"):
                    self._count(job)
            if not (self._agenda.is_open or self._halted_by_fault or self._ours_out()):
                self._log.forget_spending(self._options.runs)
        except StorageError as error:
            self._stop(str(error))
            # A run with nothing left to judge is closing, and takes no halt.
            if not self._agenda.is_open or self.halt_reason != str(error):
                self._send(BatchReport({}, {}, "", [JobNotCollected(str(error))]))
        finally:
            self._forecast.save()
            await asyncio.gather(*(judge.close() for judge in self._judges), return_exceptions=True)
        self._review(leaving=True)

    def _begin(self) -> None:
        if not self._agenda.is_open:
            return
        self._context.store.check_writable()
        if self._options.wait is None:
            self._log.forget_failures()
            self._log.forget_spending(self._options.runs)
        if self._log.out:  # to learn which of them this run waits for
            self._review()

    def _stop(self, reason: str) -> None:
        if self.halt_reason is None:
            self.halt_reason = reason
            self._send(Halt(reason))

    @property
    def _halted_by_fault(self) -> bool:
        return self.halt_reason not in (None, STOPPED)

    async def _sleep(self, seconds: float) -> None:
        waits = [asyncio.ensure_future(each) for each in (self._clock.asleep(seconds), self.woken.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for each in waits:
            each.cancel()

    async def _collect(self) -> None:
        self._log.refresh()
        self._problems = {}
        for job in self._log.jobs:
            if not job.has("cleaned") and not self._sender.is_draft(job):
                await self._look_at(job)
        self._forecast.save()

    def _stop_if_out_of_reach(self, failed_passes: int) -> int:
        """Returns in how many passes in a row a job that this run waits for could not be collected."""
        failed = [job.id for job in self._log.out if job.id in self._awaited and job.id in self._problems]
        if not failed:
            return 0
        problem = self._problems[failed[0]]
        gives_up = failed_passes + 1 >= self._options.attempts or not isinstance(problem, TransientError)
        if gives_up and not self.halt_reason:
            self._stop(f"A batch job could not be collected: {failure_text(problem)}")
            for job_id in failed:  # so that it is not said twice
                del self._problems[job_id]
        return failed_passes + 1

    async def _look_at(self, job: BatchJob) -> None:
        try:
            judge = self._judge_of(job)
            await self._collector.look_at(job, judge, self._service(judge), cancel=self._options.cancel)
        except StorageError:
            raise
        except (JudgeError, StevoError) as error:
            self._problems[job.id] = error

    def _judge_of(self, job: BatchJob) -> Judge:
        for judge in self._judges:
            if is_record_of(job.judge, judge):
                return judge
        self._judges.append(make_judge(job.judge["name"], JudgeSettings(**job.judge["settings"])))
        return self._judges[-1]

    def _service(self, judge: Judge) -> BatchService:
        if judge not in self._services:
            if not (is_batched(judge) and isinstance(judge, OffersBatches)):
                raise JudgeError(f"{judge.name} has no batch service.")
            self._services[judge] = judge.batch_service()
        return self._services[judge]

    def _review(self, *, leaving: bool = False) -> list[WantedBallot]:
        """Go through the agenda. Returns the ballots that can be sent now, the urgent first."""
        self._log.refresh()
        claims = self._log.claims()
        failures = {judge: self._log.failures(judge) for judge in self._judges}
        for by_key in failures.values():
            self._context.mark_as_cast(key for key, each in by_key.items() if each[-1].kind == "doubted")
        stops = {judge: standing_stop(self._log, judge) for judge in self._agenda.judges}
        trials = {judge: self._trials_out(judge) for judge in self._agenda.judges}
        self._awaited = set()
        to_send: dict[str, WantedBallot] = {}

        def request(wanted: WantedBallot) -> Exception:
            ballot = wanted.ballot
            if job := claims.get(ballot.key):
                self._awaited.add(job.id)
                self._used.setdefault(job.id, wanted.target)
                return Pending()
            refusal = why_not_to_send(failures[ballot.judge].get(ballot.key, ()), stops[ballot.judge])
            if isinstance(refusal, Halted) and ballot.purpose != "diagnosis":
                self._stop(str(refusal))
            if failure := refusal or self._sender.unsendable.get(ballot.key):
                return failure
            if trials[ballot.judge]:
                self._awaited.update(trials[ballot.judge])
            else:
                to_send.setdefault(ballot.key, wanted)
            return Halted(self.halt_reason) if leaving and self._halted_by_fault else Pending()

        self._agenda.review(request, leaving=leaving)
        return sorted(to_send.values(), key=lambda wanted: wanted.urgency)

    def _trials_out(self, judge: Judge) -> list[str]:
        """Their ids. One that another key sent is not waited for, since this key may never see it end."""
        trials = trials_out(self._log, judge)
        return [job.id for job in trials if job.account == self._service(judge).account(job.id)]

    async def _submit(self, deadline: float) -> bool:
        """Send jobs until nothing more can be sent. Returns whether any was."""
        sent = False
        try:
            for held in list(self._sender.drafts.values()):
                sent |= await self._offer(held, deadline)
            while draft := self._next_draft():
                self._report()
                sent |= await self._offer(draft, deadline)
        except Halted as halt:
            self._stop(str(halt))
        return sent

    def _next_draft(self) -> Draft | None:
        """Plan and claim a job. If another process claims one first, plan again."""
        while True:
            wanted = [each for each in self._review() if each.ballot.judge not in self._sender.drafts]
            if self.halt_reason or not wanted:
                return None
            judge = wanted[0].ballot.judge
            service = self._service(judge)
            ballots = [each.ballot for each in wanted if each.ballot.judge is judge]
            plan = self._planner.plan(ballots, self._sender.job_tokens(judge, service), self._ours())
            if plan is None:
                return None
            targets = {each.ballot.key: each.target for each in wanted}
            runs = {ballot.key: self._options.runs[targets[ballot.key]] for ballot in plan.ballots}
            if draft := self._sender.claim(plan, runs, service):
                return draft

    async def _offer(self, draft: Draft, deadline: float) -> bool:
        sent = await self._sender.offer(draft, deadline)
        was_given_up = not self._sender.is_draft(draft.job) and not draft.job.has("status")
        if was_given_up:
            await self._look_at(draft.job)
        return sent

    async def _give_up_drafts(self) -> list[BatchJob]:
        """Returns this run's jobs that the service has not accepted."""
        drafts = list(self._sender.drafts.values())
        for draft in drafts:
            await self._sender.give_up(draft)
            await self._look_at(draft.job)
        return [draft.job for draft in drafts] + [job for job in self._ours_out() if not job.has("status")]

    def _open_findings(self, unsent: Sequence[BatchJob]) -> list[BatchFinding]:
        findings: list[BatchFinding] = [
            JobNotAccepted(job.sender.fault) for job in unsent if job.sender.fault
        ]
        return findings + [JobNotCollected(failure_text(error)) for error in self._problems.values()]

    def _ours(self) -> list[BatchJob]:
        return [job for job in self._log.jobs if job.id in self._used or job.is_for(self._options.runs)]

    def _ours_out(self) -> list[BatchJob]:
        return [job for job in self._ours() if not job.has("ended")]

    def _count(self, job: BatchJob) -> None:
        """Report its usage, unless another run does. It is read before it is marked as counted."""
        runs, usage = list(self._options.runs), defaultdict[int, Usage](Usage)
        for run, used in job.usage.items():
            target = runs.index(run) if run in runs else self._used.get(job.id, 0)
            usage[target] += used
        if job.write_first("counted", {}):
            self._report(dict(usage), [job.finding] if job.finding else [])

    def _report(self, usage: dict[int, Usage] | None = None, findings: Sequence[BatchFinding] = ()) -> None:
        out = self._ours_out()
        note = f"waiting for {states_of(out)}" if out else ""
        problems = [self._problems[job.id] for job in out if job.id in self._problems]
        if problems:
            note += f"; {failure_text(problems[0])}"
        ours = self._ours()
        if not self._agenda.judges:  # a command that has only collected has bought nothing
            ours = [job for job in ours if job.id in self._options.earlier_jobs]
        committed = committed_by_job(ours)
        self._send(BatchReport(usage or {}, committed, note, findings))
