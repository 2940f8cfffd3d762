"""What goes into the next batch job: the urgent ballots first, within the budget and the service's queue."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from stevo_plugin.judges.interface import JudgeError
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting.batch_jobs import BatchJob, JobLog
from stevo_plugin.voting.batch_notes import Asking, RequestFailure
from stevo_plugin.voting.batch_trial import next_asking, trial_ballots
from stevo_plugin.voting.caller import Halted
from stevo_plugin.voting.deliberation import Ballot
from stevo_plugin.voting.forecast import TokenForecast
from stevo_plugin.voting.usage import dollars

TRIES = 3
_TRY_AGAIN = "To try again, run without --stevo-wait, or run `stevo jobs --retry` first."
# A job can take a day, so the end of a budget is not spent a few requests at a time.
_SMALLEST_USEFUL_SHARE_OF_BUDGET = 0.1


@dataclass(frozen=True)
class BatchOptions:
    runs: Sequence[str] = ()
    """The run folders as jobs name them, by target."""
    wait: float | None = 0
    budget: float | None = None
    attempts: int = 10
    spent_live: Callable[[], float] = lambda: 0.0
    earlier_jobs: Mapping[str, float] = field(default_factory=dict)
    """By id, the dollars in the jobs of earlier sessions that share the budget."""
    cancel: bool = False


@dataclass(frozen=True)
class JobPlan:
    ballots: list[Ballot]
    asking: Asking
    reserved: float
    """The dollars to set aside."""


@dataclass
class Planner:
    log: JobLog
    forecast: TokenForecast
    prices: Prices
    options: BatchOptions

    def plan(self, ballots: list[Ballot], most_tokens: int, ours: Sequence[BatchJob]) -> JobPlan | None:
        """A job of the first of one judge's ballots. None if it must wait for the jobs that are out.

        `ours` are the jobs that count against the budget. Raises `Halted` once that is spent.
        """
        asking = next_asking(self.log, ballots)
        if asking.is_trial:
            ballots = trial_ballots(ballots, asking)
        costs = self._affordable(ballots, ours)
        if not costs:
            return None
        count = self._count_within(ballots[: len(costs)], most_tokens)
        return JobPlan(ballots[:count], asking, sum(costs[:count]))

    def _affordable(self, ballots: list[Ballot], ours: Sequence[BatchJob]) -> list[float]:
        """What to set aside for each of the ballots that can be sent now."""
        judge = ballots[0].judge
        budget = math.inf if self.options.budget is None else self.options.budget
        in_jobs = {**self.options.earlier_jobs, **committed_by_job(ours)}
        spent = self.options.spent_live() + sum(in_jobs.values())
        room = budget - spent
        unusable = {
            key
            for key, failures in self.log.failures(judge).items()
            if any(failure.kind == "unusable" for failure in failures)
        }
        costs = self.forecast.set_aside(ballots, self.prices, room, self.log.billed(judge), unusable)
        if len(costs) == len(ballots):
            return costs
        if not all(job.has("ended") for job in ours):
            return []  # what those jobs do not use may pay for the whole of this one
        if not costs or room < _SMALLEST_USEFUL_SHARE_OF_BUDGET * budget:
            raise Halted(
                f"The budget of {dollars(budget)} allows no further batch job ({dollars(spent)} is spent). "
                "Finished votes are kept: raise --stevo-budget to resume."
            )
        return costs

    def _count_within(self, ballots: list[Ballot], most_tokens: int) -> int:
        """How many of the first ballots fit in so many input tokens. At least one."""
        tokens = 0
        for count, ballot in enumerate(ballots):
            tokens += self.forecast.likely(ballot).input
            if tokens > most_tokens:
                return max(count, 1)
        return len(ballots)


def committed_by_job(jobs: Sequence[BatchJob]) -> dict[str, float]:
    """Without the jobs of a run that is over. A budget that has counted those keeps its figure."""
    return {job.id: job.committed for job in jobs if job.has("spent") or not job.has("counted")}


def why_not_to_send(failures: Sequence[RequestFailure], stop: str | None) -> Halted | JudgeError | None:
    """None if a ballot with these earlier failures may be sent. `stop` is its judge's standing stop."""
    if failures:
        last = failures[-1]
        if last.kind == "fatal":
            return Halted(f"{last.reason} {_TRY_AGAIN}")
        if last.kind == "final":
            return JudgeError(last.reason)
        if len(failures) >= TRIES and not stop:
            return JudgeError(f"It failed in {len(failures)} batch jobs: {last.reason} {_TRY_AGAIN}")
    return Halted(f"{stop} {_TRY_AGAIN}") if stop else None
