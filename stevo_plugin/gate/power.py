"""How a gate's chances grow with seeds, by the normal approximation. Plans and a gate's advice rest on it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from stevo_plugin.gate.baseline import BaselineCheck
from stevo_plugin.gate.noise import LASTING_SHARE, Noise, noise_between
from stevo_plugin.scoring.paired import half_width

MOST_SEEDS = 50
"""By then the noise that seeds cannot average out is nine tenths of all, so more would hardly help."""
CHANCE_TO_DECIDE = 0.95
"""Each further look at the same runs is another chance of a wrong decision, so the advice aims for one."""
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Outlook:
    """One gated metric, with its noise and its rules."""

    noise: Noise
    level: float
    """What its p-value must reach. Zero if it cannot fail the gate."""
    margin: float

    def failing_drop(self, seeds: int) -> float:
        """The smallest observed drop that is significant."""
        noise = self.noise
        z = _NORMAL.inv_cdf(1 - self.level) if self.level else math.inf
        # The test counts the drop itself as noise, which too few scenes can never outweigh.
        room = 1 - z**2 / noise.scenes
        if room <= 0:
            return math.inf
        one_answer = 1 / (noise.tasks * noise.answers * seeds)
        return z * math.sqrt(noise.variance(seeds) / room) + one_answer / 2

    def passing_drop(self, seeds: int) -> float:
        """The largest observed drop whose interval rules out the margin."""
        noise = self.noise
        return self.margin - half_width(noise.variance(seeds), noise.tasks, noise.scenes, noise.answers)

    def chance_to_catch(self, drop: float, seeds: int) -> float:
        return 1 - _chance_below(self.failing_drop(seeds), drop, self.noise.variance(seeds))

    def chance_to_pass_unchanged(self, seeds: int) -> float:
        limit = min(self.failing_drop(seeds), self.passing_drop(seeds))
        return _chance_below(limit, 0, self.noise.variance(seeds))


class SeedAdvice(NamedTuple):
    seeds: int
    """For each side, with those at hand."""
    if_alike: bool
    """It holds only if the two models are alike task by task, which one seed a side cannot show."""


def fewest_seeds(are_enough: Callable[[int], bool], *, at_least: int = 1) -> int | None:
    return next(filter(are_enough, range(at_least, MOST_SEEDS + 1)), None)


def seeds_to_decide(check: BaselineCheck) -> SeedAdvice | None:
    """None if no number would, or if the gate is inconclusive for another reason than noise."""
    if check.has_too_few_scenes or all(test.status != "inconclusive" for test in check.tests.values()):
        return None
    first = next(iter(check.measures.values()))
    at_hand = (first.candidate.seeds, first.baseline.seeds)
    if seeds := _seeds_to_decide(check, at_hand, LASTING_SHARE):
        return SeedAdvice(seeds, if_alike=False)
    if at_hand == (1, 1) and (seeds := _seeds_to_decide(check, at_hand, lasting_share=0)):
        return SeedAdvice(seeds, if_alike=True)
    return None


def _seeds_to_decide(check: BaselineCheck, at_hand: tuple[int, int], lasting_share: float) -> int | None:
    metrics = []
    for target, test in check.tests.items():
        noise = noise_between(test.paired, lasting_share=lasting_share)
        metrics.append((Outlook(noise, test.level, check.rules.margin(target)), -test.paired.difference))
    return fewest_seeds(
        lambda seeds: _chance_undecided(metrics, at_hand, seeds) <= 1 - CHANCE_TO_DECIDE,
        at_least=max(*at_hand, min(at_hand) + 1),
    )


def _chance_undecided(
    metrics: Iterable[tuple[Outlook, float]], at_hand: tuple[int, int], seeds: int
) -> float:
    """That no metric fails and some metric does not pass. Each comes with the drop that is observed now."""
    none_fails = all_pass = 1.0
    for outlook, drop in metrics:
        # The seeds at hand stay, so only the new ones can move the drop.
        movement = outlook.noise.of_one_seed * sum(1 / each - 1 / seeds for each in at_hand) / 2
        failing = outlook.failing_drop(seeds)
        none_fails *= _chance_below(failing, drop, movement)
        all_pass *= _chance_below(min(failing, outlook.passing_drop(seeds)), drop, movement)
    return none_fails - all_pass


def _chance_below(limit: float, mean: float, variance: float) -> float:
    if variance <= 0:
        return 1.0 if mean < limit else 0.0
    return _NORMAL.cdf((limit - mean) / math.sqrt(variance))
