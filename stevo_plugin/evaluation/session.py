"""A session, from the plan to the summary. It keeps the run folders and the limits for all workers."""

import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.messages import Assignment, Closed, Plan, PriorResults, Refusal, Stop
from stevo_plugin.evaluation.recorder import Ending, RunRecorder
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.evaluation.wording import (
    Progress,
    Say,
    header_lines,
    opening_lines,
    pending_line,
    quota_line,
)
from stevo_plugin.gate.spec import GateSpec, parse_gate
from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.voting.batch_jobs import JobLog, states_of
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.estimate import Estimate
from stevo_plugin.voting.governor import STOPPED, Governor, Halt, Message, Pace, Send
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Budget

_WORKERS_CLOSING_SECONDS = 25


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


class Session:
    """Workers `connect` and send their plans. `begin` opens the run folders, and each worker gets its
    `assignment`. Results go to `recorder`. `close` may come at any time: it stops the workers, writes the
    summary and runs the gate.
    """

    def __init__(self, job: Job, gate: GateSpec | None) -> None:
        settings = job.settings
        self.media = MediaCache(settings.store)
        self.recorder = RunRecorder(job, self.media, gate)
        budget = None if settings.budget is None else Budget(settings.budget)
        self.governor = Governor(Pace(settings.concurrency, settings.rpm), budget, attempts=settings.attempts)
        self.progress = Progress(self.governor)
        self._job = job
        self._reviewing = threading.Lock()
        self._changed = threading.Condition()
        self._workers: list[Send] = []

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
        return opening_lines(plan, self.recorder.open(), self.recorder.overwrites.notices)

    def assignment(self, keys: Iterable[ItemKey], share: float = 1.0) -> Assignment:
        """`share` is the part of the calls in flight that this worker should be able to fill."""
        moved = any(target.downloads for target in self._job.targets)
        return Assignment(
            list(keys), share * self._job.settings.concurrency, self.recorder.job if moved else None
        )

    def stop_calls(self) -> None:
        self.governor.halt(Halt(STOPPED))

    def stop_workers(self) -> None:
        # A worker that heard of the halt first would report the items that it cuts off as errors.
        for send in list(self._workers):
            send(Stop())
        self.stop_calls()

    def close(self) -> Ending | None:
        """None if the run folders were never opened, and so are as they were."""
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
            ending = Ending(unfinished=f"the summary was not written, but the votes are kept. {error}")
        ending.usage = self.governor.total()
        ending.jobs = self._jobs_left(ending)
        ending.batch_warnings = list(map(batch_warning_text, dict.fromkeys(self.governor.batch_warnings)))
        if halt and halt.reason != STOPPED:
            ending.halted = quota_line(halt, ending) + halt.reason
        return ending

    def _jobs_left(self, ending: Ending) -> str | None:
        names = set(self._job.runs_in_store())
        with suppress(StevoError):
            out = JobLog(VoteStore(self._job.settings.store)).out
            if jobs := [job for job in out if names.intersection(job.runs)] or out * bool(ending.pending):
                return states_of(jobs)
        return None

    def _receive(self, send: Send, message: Message) -> None:
        if isinstance(message, Closed):
            self.governor.leave(send)
            with self._changed:
                self._workers = [worker for worker in self._workers if worker != send]
                self._changed.notify_all()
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

    def connect(to_evaluator: Send) -> Send:
        return lambda plan: to_evaluator(PriorResults({}, {}, frozenset()))

    evaluator = Evaluator(job, MediaCache(job.settings.store), connect)
    evaluator.prepare({key: job.item_id(key) for key in job.item_keys()}, ensembles)
    return evaluator.estimate()


def run_session(
    job: Job,
    gate: GateSpec | None,
    ensembles: Mapping[str, Ensemble],
    *,
    keep: Callable[[ItemKey], bool] = lambda key: True,
    say: Say | None = None,
) -> Ending:
    """A whole session in this process, on the items that `keep` selects.

    An interrupt still writes the summary.
    """
    session, keys = Session(job, gate), list(filter(keep, job.item_keys()))
    evaluator = Evaluator(job, session.media, session.connect)
    tell = say or (lambda lines: None)
    try:
        tell(header_lines(job))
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
        evaluator.close()
        ending = session.close()
        if ending and ending.jobs and isinstance(interrupt := sys.exception(), KeyboardInterrupt):
            interrupt.add_note(pending_line(job, ending))
    return ending or Ending()
