"""A worker's judging: from its selected items to their results, out of the store or through a driver."""

import queue
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from stevo_plugin.criteria.criterion import Mode
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import SetupError, StevoError, VideoError, failure_text
from stevo_plugin.evaluation.item_results import result_of
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.judge_checks import check_servers_are_used, judges_of, require_prices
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
from stevo_plugin.evaluation.settings import check_asks_as_reference
from stevo_plugin.interrupts import wait_interruptibly
from stevo_plugin.judges.batches import OffersBatches, is_batched
from stevo_plugin.judges.interface import Judge
from stevo_plugin.judges.prices import Prices
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.session_findings import WeightsUnproven
from stevo_plugin.runs.summary_format import EnsembleRecord, JudgeRecord
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.deliberation import Deliberation, EvalItem, VotingContext
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.estimate import Estimate, estimate
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import STOPPED, CallReport, Halt, Message, Permit, Send
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.voting.usage import Budget
from stevo_plugin.voting.weights import WeightsLog, may_have_changed

if TYPE_CHECKING:
    from stevo_plugin.voting.batch_driver import BatchDriver
    from stevo_plugin.voting.lookahead import LookAhead

Connect = Callable[[Send], Send]
"""Takes what receives the session's messages, and gives what sends to it."""

_GRACE_SECONDS = 3.0


class Evaluator:
    """`prepare`; then `estimate`, or `start` and for each item `wait_for` and `result`; then `close`."""

    def __init__(self, job: Job, media: MediaCache, connect: Connect, budget: Budget | None = None) -> None:
        """`budget` is one on which earlier sessions of this process have spent."""
        self._job, self._media = job, media
        self.ensembles: Mapping[str, Ensemble] = {}
        self._items: dict[ItemKey, EvalItem] = {}
        self._imported: Mapping[ItemKey, Result] = {}
        self._stored: dict[ItemKey, Deliberation] = {}
        self._coming: dict[ItemKey, Future[Deliberation]] = {}
        self._drivers: list[LookAhead | BatchDriver] = []
        self._spent_live = budget.charged if budget else 0.0
        self._earlier_jobs = dict(budget.jobs) if budget else {}
        self._called_live = False
        self._served: dict[str, str] = {}
        self._reused: Collection[str] = ()
        self._store = VoteStore(job.settings.store)
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._stopped: Future[Any] = Future()
        self._send = connect(self.receive)

    def prepare(
        self,
        selected: Mapping[ItemKey, str],
        ensembles: Mapping[str, Ensemble],
        skipped: Collection[ItemKey] = (),
    ) -> None:
        """Everything that can be found wrong before a call is found here. `selected` has each item's id."""
        settings = self._job.settings
        self.ensembles = ensembles
        self._prices = Prices.load(settings.prices)
        self._store.recover()
        self._context = context = VotingContext(
            self._store, self._media, Rubrics(settings.rubrics), settings.all_votes, settings.diagnose
        )
        batched = _check_tiers(ensembles, settings.judge_settings.tier)
        for name, ensemble in ensembles.items():
            if settings.criterion(name).as_reference:
                for judge in ensemble.judges:
                    check_asks_as_reference(judge)
        self._jobs = JobLog(self._store)
        records = {name: self._record_of(name) for name in ensembles}
        self._served = self._check_servers()
        prior = self._send_plan(Plan(dict(selected), records, batched, frozenset(skipped), self._served))
        self._imported = prior.imported
        context.adopted = prior.predictions
        context.held_verdicts = prior.verdicts
        context.void = prior.void
        context.in_jobs = self._jobs.claims().keys() - prior.void
        for place, key in enumerate(selected):
            case = self._job.case(key)
            can_be_judged = case.video and case.task and not case.problem
            if can_be_judged and key not in skipped and key not in prior.imported:
                criterion = settings.criterion(key.criterion)
                self._items[key] = EvalItem(case, criterion, ensembles[key.criterion], key.target, place)
        self._check_judges()

    def _send_plan(self, plan: Plan) -> PriorResults:
        self._send(plan)
        answer = self._answers.get()
        if isinstance(answer, PriorResults):
            return answer
        raise SetupError(answer.reason if isinstance(answer, Refusal) else STOPPED)

    def _check_servers(self) -> dict[str, str]:
        """Returns the weights that they hold, by judge."""
        settings, log = self._job.settings, WeightsLog(self._store)
        judges = judges_of(self.ensembles)
        check_servers_are_used(judges, settings.judge_settings.servers)
        served = {
            judge.name: log.check_servers(judge, must_know=bool(settings.gate["baselines"]))
            for judge in judges
            if not settings.offline and not judge.missing_setup()
        }
        return {name: weights for name, weights in served.items() if weights}

    def _check_judges(self) -> None:
        settings = self._job.settings
        judges = judges_of(self.ensembles)
        setups = [] if settings.offline else [(judge, judge.missing_setup()) for judge in judges]
        self._context.rechecking = [judge for judge, missing in setups if settings.estimate or not missing]
        if settings.estimate:
            return
        if settings.budget is not None:
            require_prices(judges, self._prices)
        # A key is needed only if a vote is, so that a repeated run works without one.
        for judge, missing in setups:
            if missing and self._needs(judge):
                raise SetupError(missing)

    def estimate(self) -> Estimate:
        return estimate(list(self._items.values()), self._context, self._prices)

    def start(self) -> None:
        """Wait for this worker's share, and begin. What the store settles needs no thread or event loop."""
        if not isinstance(assignment := self._answers.get(), Assignment):
            return
        self._context.void = ()
        self._reused = self._context.reused
        if assignment.job:
            self._job, self._stored = assignment.job, {}
            self._items = {key: replace(item, case=self._job.case(key)) for key, item in self._items.items()}
        keys = [key for key in assignment.keys if key in self._items]
        waiting = {key: self._items[key] for key in keys if not self._settle(key)}
        futures = dict(self._start_batches(list(waiting.values())))
        if live := [item for item in waiting.values() if item not in futures]:
            futures |= self._start_live(live, assignment.calls_to_fill)
        self._coming = {key: futures[item] for key, item in waiting.items()}

    def _start_batches(self, items: list[EvalItem]) -> Mapping[EvalItem, Future[Deliberation]]:
        """A run of any tier first collects the store's jobs, so that it does not buy their votes again."""
        settings, runs = self._job.settings, self._job.runs_in_store()
        batched = [item for item in items if is_batched(item.ensemble.judges[0])]
        self._jobs.refresh()
        if settings.offline or not (batched or self._jobs.needs_attention(runs)):
            return {}
        from stevo_plugin.voting.batch_driver import BatchDriver
        from stevo_plugin.voting.batch_planner import BatchOptions

        options = BatchOptions(
            runs,
            settings.wait,
            settings.budget,
            settings.attempts,
            lambda: self._spent_live,
            self._earlier_jobs,
        )
        self._drivers.append(driver := BatchDriver(self._context, self._send, self._prices, options))
        futures = driver.start(batched)
        if len(batched) < len(items) or not batched:
            self._wait(driver.first_pass)
            self._jobs.refresh()
            self._context.in_jobs = self._jobs.claims().keys()
        return futures

    def _start_live(self, items: list[EvalItem], calls: float) -> Mapping[EvalItem, Future[Deliberation]]:
        from stevo_plugin.voting.lookahead import LookAhead

        def send(message: Message) -> None:
            if isinstance(message, CallReport):
                self._spent_live += message.charge
            self._send(message)

        settings = self._job.settings
        driver = LookAhead(
            self._context, send, self._prices, attempts=settings.attempts, offline=settings.offline
        )
        self._drivers.append(driver)
        self._called_live = True
        return driver.start(items, calls)

    @property
    def stopped(self) -> bool:
        return self._stopped.done()

    def is_called_for(self, key: ItemKey) -> bool:
        """Whether the store alone could not settle it."""
        return key in self._coming

    def wait_for(self, key: ItemKey) -> None:
        """Until its judges are done, or the run is stopped."""
        if coming := self._coming.get(key):
            self._wait(coming)

    def _wait(self, future: Future[Any]) -> None:
        wait_interruptibly(lambda seconds: wait([future, self._stopped], seconds, FIRST_COMPLETED).done)

    def result(self, key: ItemKey) -> Result | None:
        """None for a task that has no video."""
        case, criterion = self._job.case(key), self._job.settings.criterion(key.criterion)
        if case.problem:
            return Result(criterion, error=case.problem)
        if case.video is None:
            return None
        if key in self._imported:
            try:
                self._media.video(case.video)
            except VideoError as error:
                return self._imported[key].with_error(str(error))
            return self._imported[key]
        if key in self._stored:
            return result_of(self._stored[key], self._job.settings.started_in)
        if failure := self._coming[key].exception():
            if isinstance(failure, SetupError):
                self._send(Refusal(str(failure)))
            return Result(criterion, error=failure_text(failure))
        return result_of(self._coming[key].result(), self._job.settings.started_in)

    def stop_judging(self) -> None:
        while self._drivers:
            self._drivers[-1].close(_GRACE_SECONDS)
            self._drivers.pop()

    def close(self) -> None:
        self.stop_judging()
        votes = self._store.store_held()
        if votes and self._called_live:  # a batch job keeps its replies until they are stored
            self._send(VotesLeft(votes))
        if not self._job.settings.offline:  # a replay asks no server, so what one holds cannot matter
            self._report_unproven_weights()
        self._send(Closed())

    def _report_unproven_weights(self) -> None:
        for judge in judges_of(self.ensembles):
            served = self._served.get(judge.name)
            if judge.name in self._reused and may_have_changed(judge, served):
                self._send(VotesReused(WeightsUnproven(judge.name, served)))

    def receive(self, message: Message) -> None:
        if isinstance(message, Stop | Closed):
            self._answers.put(message)
            if not self._stopped.done():
                self._stopped.set_result(None)
            message = Halt(STOPPED)
        if not isinstance(message, Permit | Halt):
            self._answers.put(message)
        else:
            for driver in list(self._drivers):
                driver.receive(message)

    def _record_of(self, criterion: str) -> EnsembleRecord:
        ensemble, asked = self.ensembles[criterion], self._job.settings.criterion(criterion)
        record: EnsembleRecord = {
            "judges": [
                JudgeRecord(provider=judge.provider, model=judge.model, settings=judge.fingerprint())
                for judge in ensemble.judges
            ],
            "ensemble_size": ensemble.size,
            "ensemble_mode": cast(Mode, ensemble.mode),
            "rubrics": self._context.rubrics.digest(asked),
            "screening": ensemble.judges[0].screening,
        }
        if asked.as_reference:
            record["prompts"] = "authors"
        return record

    def _needs(self, judge: Judge) -> bool:
        for key, item in self._items.items():
            if judge in item.ensemble.judges and item.case.video:
                with suppress(StevoError):  # which becomes that item's error
                    deliberation = Deliberation(item, self._media.video(item.case.video), self._context)
                    if not deliberation.needed():
                        self._stored[key] = deliberation
                    elif any(ballot.judge is judge for ballot, _ in deliberation.outlook()):
                        return True
        return False

    def _settle(self, key: ItemKey) -> bool:
        """Whether the store alone decides the item."""
        if key in self._stored:
            return True
        item = self._items[key]
        video = self._media.known_video(item.case.video) if item.case.video else None
        if video is None:
            return False
        try:
            deliberation = Deliberation(item, video, self._context)
        except StevoError as error:  # the driver meets it too, and makes it that item's error
            if isinstance(error, SetupError):
                self._send(Refusal(str(error)))
            return False
        if not deliberation.needed():
            self._stored[key] = deliberation
        return key in self._stored


def _check_tiers(ensembles: Mapping[str, Ensemble], tier: str | None) -> bool:
    """Whether any ensemble votes in batch jobs."""
    judges = [judge for ensemble in ensembles.values() for judge in ensemble.judges if not judge.screening]
    for judge in filter(is_batched, judges):
        if not isinstance(judge, OffersBatches):
            raise SetupError(
                f"{judge.name} cannot take --stevo-tier=batch. Only gemini: judges have that tier."
            )
    for name, ensemble in ensembles.items():
        if len(set(map(is_batched, ensemble.judges))) > 1:
            raise SetupError(
                f"The panel for {name} mixes the batch tier with another. Give its judges one tier."
            )
    batched = any(map(is_batched, judges))
    if tier == "batch" and judges and not batched:
        raise SetupError(
            f"--stevo-tier=batch does not reach {judges[0].name}, which was made with settings of its own. "
            'Make it with JudgeSettings(tier="batch"), or leave the option out.'
        )
    return batched
