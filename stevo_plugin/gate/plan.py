"""How many seeds a gate needs to catch a drop, worked out before the candidate exists."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.known_baseline import KnownBaseline
from stevo_plugin.gate.power import MOST_SEEDS, Outlook, fewest_seeds
from stevo_plugin.gate.rules import GateRules
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.voting.video_cost import Bill, VideoCost

_STEP = 0.001


class SeedPlanner:
    def __init__(self, baseline: KnownBaseline, gated: Sequence[Target] | None, power: float) -> None:
        """`gated` is None for the default gate. To catch a drop is to fail the gate."""
        self.baseline, self.power = baseline, power
        self.gated = list(baseline.default_metrics if gated is None else gated)
        self.rules = GateRules({}, default_metrics=gated is None)
        for target in self.gated:
            if target not in baseline.metrics:
                known = ", ".join(map(str, baseline.metrics))
                raise SetupError(f"{baseline.name} has no rate for {target} to plan from. It has: {known}.")

    def seeds_to_catch(self, target: Target, drop: float) -> int | None:
        """For each side. None if no number will do."""
        if drop > self.baseline.metrics[target].rate:
            return None
        return fewest_seeds(lambda seeds: self._catches(target, drop, seeds))

    def seeds_if_alike(self, target: Target, drop: float) -> int | None:
        """The same at best: for a model that the tasks suit just as they suit the baseline."""
        if drop > self.baseline.metrics[target].rate:
            return None
        outlook = self._outlook(target, drop)
        alike = replace(outlook, noise=replace(outlook.noise, lasting=0))
        return fewest_seeds(lambda seeds: alike.chance_to_catch(drop, seeds) >= self.power)

    def smallest_drop(self, target: Target, seeds: int) -> float | None:
        """That these seeds catch. None if they would miss even a fall to nothing."""
        possible = math.floor(self.baseline.metrics[target].rate / _STEP)
        drops = (round(steps * _STEP, 3) for steps in range(1, possible + 1))
        return next((drop for drop in drops if self._catches(target, drop, seeds)), None)

    def chance_to_pass(self, seeds: int) -> float:
        """For another model that is as good. It treats the metrics as independent, and so errs low."""
        return math.prod(
            self._outlook(target).chance_to_pass_unchanged(seeds, self.baseline.metrics[target].rate)
            for target in self.gated
        )

    def _catches(self, target: Target, drop: float, seeds: int) -> bool:
        return self._outlook(target, drop).chance_to_catch(drop, seeds) >= self.power

    def _outlook(self, target: Target, drop: float = 0) -> Outlook:
        weights = {each: self.rules.weight(each) for each in self.gated}
        if self.rules.default_metrics:  # a metric that never passes gives up its share
            weights = {each: weight for each, weight in weights.items() if self.baseline.metrics[each].rate}
        level = ALPHA * weights[target] / sum(weights.values()) if target in weights else 0
        return Outlook(self.baseline.metrics[target].noise(drop), level, self.rules.margin(target))


@dataclass(frozen=True)
class Purchase:
    seeds: int
    """For each side, with the baseline's at hand."""
    videos: int
    """That are still to be made, on both sides."""
    bill: Bill
    smallest_drops: dict[str, float | None]
    """By gated metric, what these seeds catch."""
    chance_to_pass: float


@dataclass(frozen=True)
class WantedDrop:
    target: str
    drop: float
    rate: float
    """The baseline's."""
    seeds: int | None
    seeds_if_alike: int | None
    """If the two models do not differ task by task, which is the best case."""
    smallest_drop: float | None
    """That any number of seeds catches."""


@dataclass(frozen=True)
class GatePlan:
    baseline: KnownBaseline
    gated: list[str] | None
    """None for the default gate."""
    power: float
    wanted: list[WantedDrop]
    needed: Purchase | None
    """To catch all that is wanted. None if no number of seeds will do, or nothing is wanted."""
    budget: float | None
    affordable: Purchase | None
    """None with no budget, or with one that does not cover a seed a side."""
    one_seed: Purchase
    seeds_to_pass: int | None
    """With which a model that is as good passes as often as a drop is caught. None if no number will do."""


def plan_gate(
    planner: SeedPlanner, cost: VideoCost, drops: Mapping[Target, float], budget: float | None
) -> GatePlan:
    baseline = planner.baseline
    wanted = [
        WantedDrop(
            target=str(target),
            drop=drop,
            rate=baseline.metrics[target].rate,
            seeds=planner.seeds_to_catch(target, drop),
            seeds_if_alike=planner.seeds_if_alike(target, drop),
            smallest_drop=planner.smallest_drop(target, MOST_SEEDS),
        )
        for target, drop in drops.items()
    ]
    counts = [each.seeds for each in wanted if each.seeds]
    all_are_caught = bool(wanted) and len(counts) == len(wanted)
    affordable = 0 if budget is None else _seeds_within(budget, baseline, cost)
    return GatePlan(
        baseline=baseline,
        gated=None if planner.rules.default_metrics else [str(target) for target in planner.gated],
        power=planner.power,
        wanted=wanted,
        needed=_purchase(planner, cost, max(counts)) if all_are_caught else None,
        budget=budget,
        affordable=_purchase(planner, cost, affordable) if affordable else None,
        one_seed=_purchase(planner, cost, 1),
        seeds_to_pass=fewest_seeds(lambda seeds: planner.chance_to_pass(seeds) >= planner.power),
    )


def _bill(baseline: KnownBaseline, cost: VideoCost, seeds: int) -> Bill:
    predicted = max(baseline.videos_at_hand, default=0)
    return cost.bill(baseline.videos_to_make(seeds), new_scenes=max(0, len(baseline.scene_sizes) - predicted))


def _purchase(planner: SeedPlanner, cost: VideoCost, seeds: int) -> Purchase:
    return Purchase(
        seeds=seeds,
        videos=planner.baseline.videos_to_make(seeds),
        bill=_bill(planner.baseline, cost, seeds),
        smallest_drops={str(target): planner.smallest_drop(target, seeds) for target in planner.gated},
        chance_to_pass=planner.chance_to_pass(seeds),
    )


def _seeds_within(budget: float, baseline: KnownBaseline, cost: VideoCost) -> int:
    def fits(seeds: int) -> bool:
        dollars = _bill(baseline, cost, seeds).cost_usd
        if dollars is None:
            raise SetupError("--stevo-budget needs the judge's price, which is unknown. Give --stevo-prices.")
        return dollars <= budget

    return max(takewhile(fits, range(1, MOST_SEEDS + 1)), default=0)
