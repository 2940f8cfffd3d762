"""Two models on the same tasks. Pairing removes the tasks' difficulty, and the scene is the cluster.

The tests count every arrangement and sample none, so the same verdicts always give the same decision.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, compress
from statistics import NormalDist
from typing import NamedTuple

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.scoring.answers import Outcome
from stevo_plugin.scoring.differences import unpairable
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.intervals import Z95, few_scenes_widening
from stevo_plugin.scoring.rates import Scores
from stevo_plugin.scoring.sign_flips import chance_at_most, sign_flip_p
from stevo_plugin.scoring.table import AnswerTable

ALPHA = 0.05
POWER = 0.8
_Z = NormalDist().inv_cdf

Interval = tuple[float, float]


class Pair(NamedTuple):
    """One task's result in each seed of two models: 1 or 0, or a share of a few answers."""

    task_id: str
    scene: str
    candidate: Sequence[float]
    baseline: Sequence[float]


def shared_pairs(candidate: Scores, baseline: Scores, metric: str, tasks: Iterable[TaskEntry]) -> list[Pair]:
    """The tasks that have a verdict in every seed of both. A share counts the questions that all answered."""
    known = candidate.metrics.get(metric)
    if known is None or unpairable(candidate.runs[0], baseline.runs[0]):
        return []
    parts = [replace(known, questions=(each,)) for each in known.questions] if known.share else []
    wanted: list[str | Metric] = [metric, *parts]
    pairs, seeds = [], len(candidate.runs)
    for task in tasks:
        other = baseline.tasks.get(task.id)
        rows = [candidate.values(each, task.id) + baseline.values(each, task.id) for each in wanted]
        if other is None or other.derived != task.derived or None in rows[0]:
            continue
        if whole := [row for row in rows[1:] or rows if None not in row]:
            values = [sum(filter(None, seed)) / len(whole) for seed in zip(*whole, strict=True)]
            pairs.append(Pair(task.id, task.scene, values[:seeds], values[seeds:]))
    return pairs


def task_pairs(
    candidate: AnswerTable, baseline: AnswerTable, metric: str, tasks: Iterable[TaskEntry] | None = None
) -> list[Pair]:
    """The tasks that have a value in every seed of both, or none unless both figures are final on them."""
    if metric not in candidate.metrics or unpairable(candidate.runs[0], baseline.runs[0]):
        return []
    shared = [
        task
        for task in (candidate.tasks.values() if tasks is None else tasks)
        if task.id in baseline.tasks and baseline.tasks[task.id].derived == task.derived
    ]
    if not all(isinstance(side.figure(metric, shared), Final) for side in (candidate, baseline)):
        return []
    pairs, seeds = [], len(candidate.seeds)
    for task in shared:
        outcomes = candidate.outcomes(metric, task.id) + baseline.outcomes(metric, task.id)
        values = [outcome.value for outcome in outcomes if outcome.value is not None]
        if len(values) < len(outcomes):
            continue
        if candidate.metrics[metric].share:
            values = _shares_of_common_questions(outcomes)
        if values:
            pairs.append(Pair(task.id, task.scene, values[:seeds], values[seeds:]))
    return pairs


def _shares_of_common_questions(outcomes: Sequence[Outcome]) -> list[float]:
    """Each video's share of good answers to the questions that a judge answered for all of them."""
    answers = [{row.question.name: row.passed for row in outcome.rows} for outcome in outcomes]
    common = set(answers[0]).intersection(*answers)
    if not common:
        return []
    return [sum(1 for name in common if each[name]) / len(common) for each in answers]


class Paired:
    """Takes at least one pair, all with the same numbers of seeds."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        self._task_ids, self._scene_of, ours, theirs = zip(*pairs, strict=True)
        self._seeds = own, other = len(ours[0]), len(theirs[0])
        values: set[float] = set(chain(*ours, *theirs))
        self._unit = unit = math.lcm(
            *(Fraction(v).limit_denominator(64).denominator for v in values if v % 1)
        )
        self._one_answer = min(values - {0}, default=1)
        # Seeds are averaged within a task. In steps of 1/_scale, every difference is a whole number.
        self._scale = own * other * unit
        new: list[float] = list(map(sum, ours))
        old: list[float] = list(map(sum, theirs))
        self._steps = [round((a * other - b * own) * unit) for a, b in zip(new, old, strict=True)]
        self._scene_steps: dict[str, int] = dict.fromkeys(self._scene_of, 0)
        for scene, steps in compress(zip(self._scene_of, self._steps, strict=True), self._steps):
            self._scene_steps[scene] += steps
        self.tasks, self.scenes = len(pairs), len(self._scene_steps)
        self.candidate = math.fsum(new) / (self.tasks * own)
        self.baseline = math.fsum(old) / (self.tasks * other)
        self.difference = sum(self._steps) / (self.tasks * self._scale)

    def flipped(self, direction: int) -> list[str]:
        """The tasks that went down (-1) or up (1)."""
        return [
            task for task, steps in zip(self._task_ids, self._steps, strict=True) if steps * direction > 0
        ]

    @cached_property
    def p_drop(self) -> float:
        """One-sided, by flipping the sign of whole scenes: exact McNemar when each scene has one task."""
        return self._p_value(1)

    @cached_property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * min(self.p_drop, self._p_value(-1)))

    @cached_property
    def bonett_price(self) -> Interval:
        """Bonett and Price's 95% interval, which adds one flip each way. Here a whole scene flips."""
        size = self.tasks / self.scenes
        total = self.tasks + 2 * size
        centre = self.difference * self.tasks / total
        sizes = Counter(self._scene_of)
        squares = max(
            sum((steps / self._scale - sizes[s] * centre) ** 2 for s, steps in self._scene_steps.items()),
            sum(n * (steps / self._scale - centre) ** 2 for steps, n in Counter(self._steps).items()),
        )
        added = 2 * size**2 * (1 + centre**2)
        spread = Z95 * few_scenes_widening(self.tasks, self.scenes) * math.sqrt(squares + added) / total
        return max(-1.0, centre - spread), min(1.0, centre + spread)

    @property
    def interval(self) -> Interval:
        """The one 95% interval of a pair. A correction for several tests belongs to p alone."""
        return self.bonett_price

    def interval_for(self, p_adjusted: float, *, drop_only: bool = False) -> Interval:
        """The interval that goes with a corrected p-value: two-sided, or with `drop_only` that of a drop.

        Where Bonett and Price's disagrees with the test about zero, its nearer end gives way to Miettinen's
        test-based limit, since the test is exact and the interval is not.
        """
        low, high = self.bonett_price
        size, falls = abs(self.difference), self.difference < 0
        significant = p_adjusted <= ALPHA
        if (drop_only and not falls) or significant == (high < 0 if falls else low > 0):
            return low, high
        p_value, sides = (self.p_drop, 1) if drop_only else (self.p_two_sided, 2)
        observed, needed = -_Z(min(0.5, p_value / sides)), -_Z(ALPHA * p_value / p_adjusted / sides)
        distance = size * (1 - needed / max(observed, needed / 2))
        distance = max(distance, 1e-6) if significant else min(distance, -1e-6)
        return (low, -distance) if falls else (distance, high)

    def detectable_drop(self, level: float) -> float:
        """The smallest drop that a test at this level finds with 80% power, given how much flipped."""
        noise = math.sqrt(sum(steps**2 for steps in self._scene_steps.values())) / self._scale
        z = _Z(1 - level) + _Z(POWER)
        # With no other flip, a drop of d answers is its own noise, sqrt(d), so d must still reach z squared.
        return min(1.0, max(z * noise, z**2 * self._one_answer / min(self._seeds)) / self.tasks)

    def _p_value(self, sign: int) -> float:
        p_value = sign_flip_p(sign * steps for steps in self._scene_steps.values())
        # Against another number of seeds, equal models' differences are skewed, and sign flips alone
        # would block too often. Permuting each scene's seeds is exact there.
        return p_value if self._seeds[0] == self._seeds[1] else max(p_value, self._p_permuted(sign))

    def _p_permuted(self, sign: int) -> float:
        own, other = self._seeds
        passes: dict[str, list[int]] = defaultdict(lambda: [0] * (own + other))
        for pair in self._pairs:
            for seed, passed in enumerate((*pair.candidate, *pair.baseline)):
                passes[pair.scene][seed] += sign * round(passed * self._unit)
        observed = sum(sum(counts[:own]) for counts in passes.values())
        return chance_at_most(observed, [_subset_sums(counts, own) for counts in passes.values()])


def scenes_needed(level: float) -> int:
    """Each scene that drops halves the p-value at best."""
    return math.ceil(-math.log2(level))


def holm(p_values: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level.

    Each test gets its weight's share of the level. One of weight zero finds nothing.
    """
    shares = weights or [1] * len(p_values)
    adjusted, highest, left = [1.0] * len(p_values), 0.0, sum(shares)
    for index in sorted((i for i, w in enumerate(shares) if w), key=lambda i: p_values[i] / shares[i]):
        highest = max(highest, p_values[index] * left / shares[index])
        adjusted[index], left = min(1.0, highest), left - shares[index]
    return adjusted


def _subset_sums(values: Sequence[int], size: int) -> Counter[int]:
    ways = Counter({(0, 0): 1})
    for value in values:
        ways += Counter({(n + 1, total + value): count for (n, total), count in ways.items() if n < size})
    return Counter({total: count for (n, total), count in ways.items() if n == size})
