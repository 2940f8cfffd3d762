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
from stevo_plugin.evaluation.job import ItemKey, Job
from stevo_plugin.evaluation.messages import Assignment, Closed, Plan, PriorResults, Refusal, Stop
from stevo_plugin.evaluation.results import result_of
from stevo_plugin.judges.interface import Judge, Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.summary_format import EnsembleRecord, JudgeRecord
from stevo_plugin.voting.deliberation import Deliberation, EvalItem, VotingContext
from stevo_plugin.voting.ensemble import Ensemble
from stevo_plugin.voting.estimate import Estimate, estimate
from stevo_plugin.voting.governor import STOPPED, Halt, Message, Permit, Send
from stevo_plugin.voting.media import MediaCache
from stevo_plugin.voting.store import VoteStore

if TYPE_CHECKING:
    from stevo_plugin.voting.lookahead import LookAhead

Connect = Callable[[Send], Send]
"""Takes what receives the session's messages, and gives what sends to it."""

_GRACE_SECONDS = 3.0


class Evaluator:
    """`prepare`; then `estimate`, or `start` and for each item `wait_for` and `result`; then `close`."""

    def __init__(self, job: Job, media: MediaCache, connect: Connect) -> None:
        self._job, self._media = job, media
        self.ensembles: Mapping[str, Ensemble] = {}
        self._items: dict[ItemKey, EvalItem] = {}
        self._imported: Mapping[ItemKey, Result] = {}
        self._stored: dict[ItemKey, Deliberation] = {}
        self._coming: dict[ItemKey, Future[Deliberation]] = {}
        self._driver: LookAhead | None = None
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
        self.ensembles, self._prices = ensembles, Prices.load(settings.prices)
        self._context = context = VotingContext(
            VoteStore(settings.store),
            self._media,
            Rubrics(settings.rubrics),
            settings.all_votes,
            settings.diagnose,
        )
        self._send(Plan(dict(selected), {name: self._record_of(name) for name in ensembles}))
        if not isinstance(prior := self._answers.get(), PriorResults):
            raise SetupError(prior.reason if isinstance(prior, Refusal) else STOPPED)
        context.adopted, context.void, self._imported = prior.predictions, prior.void, prior.imported
        self._items = {
            key: EvalItem(
                case, settings.criterion(key.criterion), ensembles[key.criterion], key.target, place
            )
            for place, key in enumerate(selected)
            if key not in skipped and key not in prior.imported
            if (case := self._job.case(key)).video and case.task and not case.problem
        }
        judges = list({id(judge): judge for each in ensembles.values() for judge in each.judges}.values())
        lacking = [(judge, judge.missing_setup()) for judge in judges if not settings.offline]
        context.rechecking = [judge for judge, missing in lacking if settings.estimate or not missing]
        if not settings.estimate:
            self._require_prices(judges)
            # A key is needed only if a vote is, so that a repeated run works without one.
            for judge, missing in lacking:
                if missing and self._needs(judge):
                    raise SetupError(missing)

    def estimate(self) -> Estimate:
        return estimate(list(self._items.values()), self._context, self._prices)

    def start(self) -> None:
        """Wait for this worker's share, and begin. What the store settles needs no thread or event loop."""
        if not isinstance(assignment := self._answers.get(), Assignment):
            return
        self._context.void = ()
        if assignment.job:
            self._job, self._stored = assignment.job, {}
            self._items = {key: replace(item, case=self._job.case(key)) for key, item in self._items.items()}
        waiting = {k: self._items[k] for k in assignment.keys if k in self._items and not self._settle(k)}
        if not waiting:
            return
        from stevo_plugin.voting.lookahead import LookAhead

        settings = self._job.settings
        self._driver = LookAhead(
            self._context, self._send, self._prices, attempts=settings.attempts, offline=settings.offline
        )
        futures = self._driver.start(list(waiting.values()), assignment.calls_to_fill)
        self._coming = {key: futures[item] for key, item in waiting.items()}

    @property
    def stopped(self) -> bool:
        return self._stopped.done()

    def is_called_for(self, key: ItemKey) -> bool:
        """Whether the store alone could not settle it."""
        return key in self._coming

    def wait_for(self, key: ItemKey) -> None:
        """Until its judges are done, or the run is stopped."""
        if coming := self._coming.get(key):
            wait([coming, self._stopped], return_when=FIRST_COMPLETED)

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
        if key not in self._stored and (failure := self._coming[key].exception()):
            return Result(criterion, error=failure_text(failure))
        return result_of(self._stored.get(key) or self._coming[key].result(), self._job.settings.started_in)

    def stop_judging(self) -> None:
        if driver := self._driver:
            driver.close(_GRACE_SECONDS)
            self._driver = None

    def close(self) -> None:
        self.stop_judging()
        self._send(Closed())

    def receive(self, message: Message) -> None:
        if isinstance(message, Stop | Closed):
            self._answers.put(message)
            if not self._stopped.done():
                self._stopped.set_result(None)
            message = Halt(STOPPED)
        if not isinstance(message, Permit | Halt):
            self._answers.put(message)
        elif driver := self._driver:
            driver.receive(message)

    def _record_of(self, criterion: str) -> EnsembleRecord:
        ensemble = self.ensembles[criterion]
        return {
            "judges": [
                JudgeRecord(provider=judge.provider, model=judge.model, settings=judge.fingerprint())
                for judge in ensemble.judges
            ],
            "ensemble_size": ensemble.size,
            "ensemble_mode": cast(Mode, ensemble.mode),
            "rubrics": self._context.rubrics.digest(self._job.settings.criterion(criterion)),
            "screening": ensemble.judges[0].screening,
        }

    def _require_prices(self, judges: list[Judge]) -> None:
        for judge in judges if self._job.settings.budget is not None else ():
            if self._prices.cost(judge, Tokens(input=1)) is None:
                raise SetupError(
                    f"--stevo-budget cannot be kept, because the price of {judge.name} is not known. "
                    "Give it with --stevo-prices=FILE."
                )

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
        item = self._items[key]
        if (
            key not in self._stored
            and item.case.video
            and (video := self._media.known_video(item.case.video))
        ):
            with suppress(StevoError):  # the driver meets it too, and makes it that item's error
                if not (deliberation := Deliberation(item, video, self._context)).needed():
                    self._stored[key] = deliberation
        return key in self._stored
