"""How a gate's chances grow with seeds, by the normal approximation. Plans and a gate's advice rest on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist, harmonic_mean
from typing import NamedTuple

from stevo_plugin.gate.baseline import BaselineCheck
from stevo_plugin.gate.noise import LASTING_SHARE, Noise, noise_between
from stevo_plugin.scoring.paired import ALPHA, half_width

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

    def chance_to_pass_unchanged(self, seeds: int, rate: float) -> float:
        """`rate` is the baseline's."""
        limit = min(self.failing_drop(seeds), self.passing_drop(seeds))
        if (gain := self._gain_to_pass(rate)) > 0:
            limit = min(limit, -gain)
        return _chance_below(limit, 0, self.noise.variance(seeds))

    def _gain_to_pass(self, rate: float) -> float:
        """The gate's rule on the scenes that a pass needs, solved for the gain that makes up for too few."""
        share_unseen: float = 1 - ALPHA ** (1 / self.noise.scenes)
        return (share_unseen * rate - self.margin) / (1 - share_unseen)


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
    as_observed = _seeds_to_decide(check, LASTING_SHARE, unchanged=False)
    seeds = as_observed or _seeds_to_decide(check, lasting_share=0, unchanged=False)
    if seeds is None:
        return None
    # Most candidates are in truth unchanged, and those must not be sent for seeds twice.
    if_unchanged = _seeds_to_decide(check, lasting_share=0, unchanged=True)
    return SeedAdvice(max(seeds, if_unchanged or 0), if_alike=as_observed is None)


def _seeds_to_decide(check: BaselineCheck, lasting_share: float, *, unchanged: bool) -> int | None:
    """The true drop is taken as none if `unchanged`, and otherwise as lying around the observed one."""
    first = next(iter(check.measures.values()))
    at_hand = (first.candidate.seeds, first.baseline.seeds)
    metrics = []
    for target, test in check.tests.items():
        noise = noise_between(test.paired, lasting_share=lasting_share)
        metrics.append((Outlook(noise, test.level, check.rules.margin(target)), -test.paired.difference))

    def are_enough(seeds: int) -> bool:
        # The seeds at hand stay, so only the new ones can move the drop.
        kept = harmonic_mean(at_hand) / seeds
        none_fails = all_pass = 1.0
        for outlook, observed in metrics:
            movement = outlook.noise.of_one_seed / seeds * (1 - kept)
            drop, variance = (observed * kept, movement) if unchanged else (observed, movement / kept)
            failing = outlook.failing_drop(seeds)
            none_fails *= _chance_below(failing, drop, variance)
            all_pass *= _chance_below(min(failing, outlook.passing_drop(seeds)), drop, variance)
        return none_fails - all_pass <= 1 - CHANCE_TO_DECIDE

    return fewest_seeds(are_enough, at_least=max(*at_hand, min(at_hand) + 1))


def _chance_below(limit: float, mean: float, variance: float) -> float:
    if variance <= 0:
        return 1.0 if mean < limit else 0.0
    return _NORMAL.cdf((limit - mean) / math.sqrt(variance))
