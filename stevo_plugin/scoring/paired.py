"""Two models on the same tasks. Pairing removes the tasks' difficulty, and the scene is the cluster.

The tests count every arrangement and sample none, so the same verdicts always give the same decision.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

from stevo_plugin.runs.rates import Z95, Scores, few_scenes_widening, scene_sums
from stevo_plugin.runs.run import TaskEntry

ALPHA = 0.05
POWER = 0.8


class Pair(NamedTuple):
    """One task's result in each seed of two models."""

    task_id: str
    scene: str
    candidate: Sequence[float]
    baseline: Sequence[float]


def shared_pairs(candidate: Scores, baseline: Scores, metric: str, tasks: Iterable[TaskEntry]) -> list[Pair]:
    """The tasks that have a verdict in every seed of both."""
    pairs = []
    for task in tasks:
        ours, theirs = (
            [value for value in side.values(metric, task.id) if value is not None]
            for side in (candidate, baseline)
        )
        if len(ours) == len(candidate.runs) and len(theirs) == len(baseline.runs):
            pairs.append(Pair(task.id, task.scene, ours, theirs))
    return pairs


class Paired:
    """Takes at least one pair, all with the same numbers of seeds."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        self._seeds = own, other = len(pairs[0].candidate), len(pairs[0].baseline)
        # Seeds are averaged within a task. In steps of 1/_scale, every difference is a whole number.
        self._scale = own * other
        self._steps = [sum(pair.candidate) * other - sum(pair.baseline) * own for pair in pairs]
        self._scene_steps: dict[str, int] = defaultdict(int)
        for pair, steps in zip(pairs, self._steps, strict=True):
            self._scene_steps[pair.scene] += steps
        self.tasks, self.scenes = len(pairs), len(self._scene_steps)
        self.candidate = sum(sum(pair.candidate) for pair in pairs) / (self.tasks * own)
        self.baseline = sum(sum(pair.baseline) for pair in pairs) / (self.tasks * other)
        self.difference = sum(self._steps) / (self.tasks * self._scale)

    def flipped(self, direction: int) -> list[str]:
        """The tasks that went down (-1) or up (1)."""
        return [p.task_id for p, steps in zip(self._pairs, self._steps, strict=True) if steps * direction > 0]

    @cached_property
    def p_drop(self) -> float:
        """One-sided, by flipping the sign of whole scenes: exact McNemar when each scene has one task."""
        sums = self._scene_steps.values()
        p_value = _at_most(sum(sums), (Counter((steps, -steps)) for steps in sums if steps))
        # Against another number of seeds, equal models' differences are skewed, and sign flips alone
        # would block too often. Dealing each scene's seeds anew is exact there.
        return p_value if self._seeds[0] == self._seeds[1] else max(p_value, self._p_dealt())

    @property
    def p_two_sided(self) -> float:
        swapped = Paired([Pair(p.task_id, p.scene, p.baseline, p.candidate) for p in self._pairs])
        return min(1.0, 2 * min(self.p_drop, swapped.p_drop))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Bonett and Price's 95% interval, which adds one flip each way. Here a whole scene flips."""
        size = self.tasks / self.scenes
        total = self.tasks + 2 * size
        centre = self.difference * self.tasks / total
        residuals = [
            (pair.scene, steps / self._scale - centre)
            for pair, steps in zip(self._pairs, self._steps, strict=True)
        ]
        squares = max(sum(r**2 for r in scene_sums(residuals)), sum(r**2 for _, r in residuals))
        added = 2 * size**2 * (1 + centre**2)
        spread = Z95 * few_scenes_widening(self.tasks, self.scenes) * math.sqrt(squares + added) / total
        return max(-1.0, centre - spread), min(1.0, centre + spread)

    def detectable_drop(self, level: float) -> float | None:
        """The smallest drop found with 80% power, given how much flipped. None if no drop could be."""
        needed = scenes_needed(level)
        if len({pair.scene for pair in self._pairs if any(pair.baseline)}) < needed:
            return None
        noise = math.sqrt(sum(steps**2 for steps in self._scene_steps.values())) / self._scale
        z = NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(POWER)
        # With no other flip, a drop of d tasks is its own noise, sqrt(d), so d must still reach z squared.
        return min(1.0, max(z * noise, z**2 / min(self._seeds)) / self.tasks)

    def _p_dealt(self) -> float:
        own, other = self._seeds
        passes: dict[str, list[int]] = defaultdict(lambda: [0] * (own + other))
        for pair in self._pairs:
            for seed, passed in enumerate((*pair.candidate, *pair.baseline)):
                passes[pair.scene][seed] += passed
        observed = sum(sum(counts[:own]) for counts in passes.values())
        return _at_most(observed, (_subset_sums(counts, own) for counts in passes.values()))


def scenes_needed(level: float) -> int:
    """Each scene that drops halves the p-value at best."""
    return math.ceil(-math.log2(level))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def _at_most(observed: int, terms: Iterable[Counter[int]]) -> float:
    """The chance that independent terms, each given as ways by value, add up to `observed` or less."""
    ways = {0: 1}
    for term in terms:
        grown: dict[int, int] = defaultdict(int)
        for value, count in term.items():
            for total, before in ways.items():
                grown[total + value] += before * count
        ways = grown
    return sum(count for total, count in ways.items() if total <= observed) / sum(ways.values())


def _subset_sums(values: Sequence[int], size: int) -> Counter[int]:
    ways = Counter({(0, 0): 1})
    for value in values:
        ways += Counter({(n + 1, total + value): count for (n, total), count in ways.items() if n < size})
    return Counter({total: count for (n, total), count in ways.items() if n == size})
