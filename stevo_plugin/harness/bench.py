"""A worker's judging: from its selected items to their outcomes, out of the store or through look-ahead."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.harness.job import Address, Job
from stevo_plugin.harness.plan import Briefing
from stevo_plugin.judges.interface import Judge, Tokens
from stevo_plugin.judges.prices import Prices
from stevo_plugin.runs.recording import Outcome
from stevo_plugin.runs.result import Result
from stevo_plugin.voting.deliberation import Chamber, Deliberation
from stevo_plugin.voting.ensemble import Ensemble, identity
from stevo_plugin.voting.estimate import Estimate, estimate
from stevo_plugin.voting.governor import Message, Send
from stevo_plugin.voting.judgement import Judgement, Matter
from stevo_plugin.voting.media import Media
from stevo_plugin.voting.store import VoteStore

if TYPE_CHECKING:
    from stevo_plugin.voting.lookahead import LookAhead


class Bench:
    """`brief`, then `check_ready` or `estimate`, then `start`; `outcome` for each item; `close`."""

    def __init__(
        self, job: Job, ensembles: Mapping[str, Ensemble], addresses: Sequence[Address], media: Media
    ) -> None:
        options = job.options
        self._job, self._ensembles = job, ensembles
        self._prices = Prices.load(options.prices)
        self._chamber = Chamber(VoteStore(options.store), media, Rubrics(options.rubrics), options.all_votes)
        self._matters = {
            address: Matter(
                case, CRITERIA[address.criterion], ensembles[address.criterion], address.account, place
            )
            for place, address in enumerate(addresses)
            if (case := job.case(address)).video and case.task and not case.problem
        }
        self._imported: Mapping[Address, Result] = {}
        self._stored: dict[Address, Judgement] = {}
        self._coming: dict[Address, Future[Judgement]] = {}
        self._look_ahead: LookAhead | None = None

    def settings(self) -> dict[str, dict[str, Any]]:
        return {
            criterion: {
                "judges": [identity(judge) for judge in ensemble.judges],
                "ensemble_size": ensemble.size,
                "ensemble_mode": ensemble.mode,
                "rubrics": self._chamber.rubrics.digest(CRITERIA[criterion]),
                "screening": ensemble.judges[0].screening,
            }
            for criterion, ensemble in self._ensembles.items()
        }

    def brief(self, briefing: Briefing) -> None:
        self._chamber.adopted, self._imported = briefing.predictions, briefing.imported
        self._chamber.overwrite = briefing.overwrite
        self._matters = {a: matter for a, matter in self._matters.items() if a not in briefing.imported}

    def estimate(self) -> Estimate:
        return estimate(list(self._matters.values()), self._chamber, self._prices)

    def check_ready(self) -> None:
        """A key is needed only if a vote is, so that a repeated run works without one."""
        options = self._job.options
        judges = {id(judge): judge for ensemble in self._ensembles.values() for judge in ensemble.judges}
        for judge in judges.values():
            if options.budget is not None and self._prices.cost(judge, Tokens(input=1)) is None:
                raise SetupError(
                    f"--stevo-budget cannot be kept, because the price of {judge.name} is not known. "
                    "Give it with --stevo-prices=FILE."
                )
            if not options.offline and (missing := judge.missing_setup()) and self._needs(judge):
                raise SetupError(missing)

    def _needs(self, judge: Judge) -> bool:
        for address, matter in self._matters.items():
            if judge in matter.ensemble.judges and matter.case.video:
                try:
                    video = self._chamber.media.video(matter.case.video)
                except VideoError:
                    continue
                deliberation = Deliberation(matter, video, self._chamber)
                if not deliberation.needed():
                    self._stored[address] = deliberation.judgement()
                elif any(ballot.judge is judge for ballot, _ in deliberation.outlook()):
                    return True
        return False

    def start(self, addresses: Sequence[Address], calls_to_fill: float, send: Send) -> None:
        """Begin on this worker's share. What the store can settle needs no thread and no event loop."""
        waiting = {
            a: self._matters[a] for a in addresses if a in self._matters and not self._settle_from_store(a)
        }
        if not waiting:
            return
        from stevo_plugin.voting.lookahead import LookAhead

        options = self._job.options
        self._look_ahead = LookAhead(
            self._chamber, send, self._prices, attempts=options.attempts, offline=options.offline
        )
        futures = self._look_ahead.start(list(waiting.values()), calls_to_fill)
        self._coming = {address: futures[matter] for address, matter in waiting.items()}

    def receive(self, message: Message) -> None:
        if look_ahead := self._look_ahead:
            look_ahead.receive(message)

    def _settle_from_store(self, address: Address) -> bool:
        matter = self._matters[address]
        if address not in self._stored and matter.case.video:
            video = self._chamber.media.known_video(matter.case.video)
            if video and not (deliberation := Deliberation(matter, video, self._chamber)).needed():
                self._stored[address] = deliberation.judgement()
        return address in self._stored

    def coming(self, address: Address) -> Future[Judgement] | None:
        return self._coming.get(address)

    def outcome(self, address: Address) -> Outcome | None:
        """None for a task that has no video. Waits, if the judges are still out."""
        case = self._job.case(address)
        if case.problem:
            return Outcome(Result(CRITERIA[address.criterion], error=case.problem))
        if case.missing:
            return None
        if case.video and address in self._imported:
            try:
                self._chamber.media.video(case.video)
            except VideoError as error:
                return Outcome(replace(self._imported[address], error=str(error)))
            return Outcome(self._imported[address])
        judgement = self._stored.get(address) or self._coming[address].result()
        return Outcome.of(self._matters[address], judgement, self._job.options.started_in)

    def close(self, grace: float) -> None:
        if self._look_ahead:
            self._look_ahead.close(grace)
            self._look_ahead = None
