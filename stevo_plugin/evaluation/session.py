"""A session, from the plan to the summary. It keeps the run folders and the limits for all workers."""

import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress

from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.evaluation.ending import Ending
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.messages import (
    Assignment,
    Closed,
    Plan,
    PriorResults,
    Refusal,
    Stop,
    VotesLeft,
    VotesReused,
)
from stevo_plugin.evaluation.predictions import predictions_for
from stevo_plugin.evaluation.progress import Progress, Say
from stevo_plugin.evaluation.recorder import RunRecorder
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.evaluation.vote_lookup import VoteFinder
from stevo_plugin.gate.spec import GateSpec, parse_gate
from stevo_plugin.recording.turns import taking_turn
from stevo_plugin.reporting.session_ending import finding_line
from stevo_plugin.reporting.session_opening import header_line, judge_lines, opening_line
from stevo_plugin.runs.layout import STORE
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.session_findings import (
    BatchesPending,
    BatchTrouble,
    CallsHalted,
    EndingFinding,
    SummaryNotWritten,
    WeightsUnproven,
)
from stevo_plugin.text import short_path
from stevo_plugin.voting.batch_jobs import JobLog, states_of
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.estimate import Estimate
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import STOPPED, Halt, Message, Send
from stevo_plugin.voting.shelter import VotesNotStored
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Budget

_WORKERS_CLOSING_SECONDS = 25
_STOPPED_BY_USER = Halt(STOPPED)


def load_gate(settings: Settings) -> GateSpec | None:
    gate = parse_gate(**settings.gate)
    if gate and settings.shard:
        raise partial_gate("--stevo-shard")
    return gate


def partial_gate(option: str) -> SetupError:
    return SetupError(
        f"A gate cannot be used with {option}, which leaves tasks out. Judge without the gate, "
        "then gate the whole run with `stevo summarize`."
    )


def header_lines(job: Job) -> list[str]:
    return [header_line(target.submission, target.sample, job.settings.started_in) for target in job.targets]


class Session:
    """It waits for its turn at the run folders. Workers `connect` and send their plans. `begin` opens the
    folders, and each worker gets its `assignment`. Results go to `recorder`. `close` may come at any time:
    it stops the workers, writes the summary, runs the gate and ends the turn.
    """

    def __init__(self, job: Job, gate: GateSpec | None, budget: Budget | None = None) -> None:
        """`budget` is one that several sessions share, in the place of the settings' own."""
        settings = job.settings
        self.media = MediaCache(settings.store)
        self.recorder = RunRecorder(job, self.media, gate)
        if budget is None and settings.budget is not None:
            budget = Budget(settings.budget)
        self.governor = Governor(Pace(settings.concurrency, settings.rpm), budget, attempts=settings.attempts)
        self.progress = Progress(self.governor)
        self._job = job
        self._turn = ExitStack()
        self._reviewing = threading.Lock()
        self._changed = threading.Condition()
        self._workers: list[Send] = []
        self._votes_left: list[VotesNotStored] = []
        self._unproven: dict[str, WeightsUnproven] = {}
        self._refused = False

    def wait_for_turn(self, say: Say) -> None:
        """An estimate writes nothing, and needs none."""
        settings = self._job.settings
        if not settings.estimate:
            folders = [target.folder for target in self._job.targets]
            turn = taking_turn(folders, lambda waiting: say([opening_line(waiting, settings.store)]))
            self._turn.enter_context(turn)

    def end_turn(self) -> None:
        self._turn.close()

    def connect(self, send: Send) -> Send:
        """Takes what sends to a worker, and returns what receives from it. Any thread may call that."""
        with self._changed:
            self._workers.append(send)
        self.governor.join(send)
        return lambda message: self._receive(send, message)

    def begin(self) -> list[str]:
        """Returns what the user should be told."""
        plan = self.recorder.plan
        if plan is None or not plan.items:
            return []
        store = self._job.settings.store
        VoteStore(store).copy_earlier_votes()
        findings = self.recorder.open()
        return [*judge_lines(plan.ensembles), *(opening_line(finding, store) for finding in findings)]

    def assignment(self, keys: Iterable[ItemKey], share: float = 1.0) -> Assignment:
        """`share` is the part of the calls in flight that this worker should be able to fill."""
        moved = any(target.downloads for target in self._job.targets)
        return Assignment(
            list(keys), share * self._job.settings.concurrency, self.recorder.job if moved else None
        )

    def stop_calls(self) -> None:
        self.governor.halt(_STOPPED_BY_USER)

    def stop_workers(self) -> None:
        # A worker that heard of the halt first would report the items that it cuts off as errors.
        for send in list(self._workers):
            send(Stop())
        self.stop_calls()

    def close(self) -> Ending | None:
        """None if the run folders were never opened, and so are as they were."""
        with self._turn:
            self.progress.stop()
            halt = self.governor.halted
            self.stop_workers()
            if not self.recorder.opened:
                if not self._job.settings.estimate:
                    self._job.discard_downloads()
                return None
            with suppress(KeyboardInterrupt), self._changed:
                self._changed.wait_for(lambda: not self._workers, _WORKERS_CLOSING_SECONDS)
            try:
                ending = self.recorder.close(dict(self.governor.usage))
            except (StevoError, OSError) as error:
                ending = Ending(findings=[SummaryNotWritten(str(error))])
        ending.refused = self._refused
        ending.usage = self.governor.total()
        ending.findings += self._findings(ending, None if halt is _STOPPED_BY_USER else halt)
        return ending

    def _findings(self, ending: Ending, halt: Halt | None) -> list[EndingFinding]:
        findings: list[EndingFinding] = list(map(BatchTrouble, dict.fromkeys(self.governor.batch_warnings)))
        if halt:
            items_left = sum(result.cut_off for result in ending.results.values())
            findings.append(CallsHalted(halt.reason, items_left, halt.daily_calls))
        if left := self._votes_left:
            sheltered, lost = sum(each.sheltered for each in left), sum(each.lost for each in left)
            findings.append(VotesNotStored(sheltered, lost, max(each.folder for each in left)))
        findings += self._unproven.values()
        jobs = self._jobs_out(ending)
        if jobs or ending.pending:
            store, here = self._job.settings.store, self._job.settings.started_in
            unusual_store = None if store == here / "runs" / STORE else short_path(store, here)
            findings.append(BatchesPending(ending.pending, jobs, unusual_store))
        return findings

    def _jobs_out(self, ending: Ending) -> str | None:
        try:
            out = JobLog(VoteStore(self._job.settings.store)).out
            names = set(self._job.runs_in_store())
            jobs = [job for job in out if names.intersection(job.runs)]
            if not jobs and ending.pending:  # its votes are in another run's jobs
                jobs = out
            return states_of(jobs) if jobs else None
        except StevoError:
            return None

    def _receive(self, send: Send, message: Message) -> None:
        if isinstance(message, Closed):
            self.governor.leave(send)
            with self._changed:
                self._workers = [worker for worker in self._workers if worker != send]
                self._changed.notify_all()
        elif isinstance(message, VotesLeft):
            self._votes_left.append(message.votes)
        elif isinstance(message, VotesReused):
            self._unproven[message.doubt.judge] = message.doubt
        elif isinstance(message, Refusal):
            self._refused = True
            self.governor.halt(Halt(message.reason))
        elif isinstance(message, Plan):
            send(self._review(message))
        else:
            self.governor.receive(send, message)

    def _review(self, plan: Plan) -> Message:
        try:
            with self._reviewing:
                return self.recorder.review(plan)
        except StevoError as error:
            return Refusal(str(error))
        except Exception as error:  # on another thread it would be lost, and the worker would wait for ever
            return Refusal(f"The run folder could not be reviewed: {type(error).__name__}: {error}")


def estimate_job(job: Job, ensembles: Mapping[str, Ensemble]) -> Estimate:
    """For a job whose run folder is not yet chosen, so that only the vote store counts."""

    media = MediaCache(job.settings.store)

    def review(plan: Message) -> PriorResults:
        assert isinstance(plan, Plan)
        finder = VoteFinder(job, plan, media)
        runs = [Run(target.folder, target.folder.name) for target in job.targets]
        predictions = {number: predictions_for(finder, run, number) for number, run in enumerate(runs)}
        return PriorResults(predictions, {}, frozenset())

    def connect(to_evaluator: Send) -> Send:
        return lambda plan: to_evaluator(review(plan))

    evaluator = Evaluator(job, media, connect)
    evaluator.prepare({key: job.item_id(key) for key in job.item_keys()}, ensembles)
    return evaluator.estimate()


def run_session(
    job: Job,
    gate: GateSpec | None,
    ensembles: Mapping[str, Ensemble],
    *,
    keep: Callable[[ItemKey], bool] = lambda key: True,
    say: Say | None = None,
    budget: Budget | None = None,
) -> Ending:
    """A whole session in this process, on the items that `keep` selects.

    An interrupt still writes the summary.
    """
    session = Session(job, gate, budget)
    keys = [key for key in job.item_keys() if keep(key)]
    evaluator = Evaluator(job, session.media, session.connect, budget)
    tell = say or (lambda lines: None)
    try:
        tell(header_lines(job))
        session.wait_for_turn(tell)
        criteria = {key.criterion for key in keys}
        evaluator.prepare(
            {key: job.item_id(key) for key in keys},
            {name: ensembles[name] for name in ensembles if name in criteria},
        )
        if job.settings.estimate:
            return Ending(estimate=evaluator.estimate().lines())
        tell(session.begin())
        if say:
            session.progress.start(len(keys), say)
        evaluator.receive(session.assignment(keys))
        evaluator.start()
        for key in keys:
            evaluator.wait_for(key)
            if result := evaluator.result(key):
                session.recorder.enter(key, result)
            session.recorder.reported.add(key)
            session.progress.advance(called=evaluator.is_called_for(key))
    finally:
        try:
            evaluator.close()
        finally:
            ending = session.close()
        pending = ending.finding(BatchesPending) if ending else None
        interrupt = sys.exception()
        if pending and pending.jobs and isinstance(interrupt, KeyboardInterrupt):
            interrupt.add_note(finding_line(pending)[1])
    return ending or Ending()
