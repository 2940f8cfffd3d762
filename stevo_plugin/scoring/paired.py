"""Two models on the same tasks. Pairing removes the tasks' difficulty, and the scene is the cluster.

The tests count every arrangement and sample none, so the same verdicts always give the same decision.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.scoring.answers import Outcome
from stevo_plugin.scoring.differences import unpairable
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.intervals import Z95, few_scenes_widening
from stevo_plugin.scoring.sign_flips import chance_at_most, sign_flip_p
from stevo_plugin.scoring.table import AnswerTable, with_scenes_of

ALPHA = 0.05
POWER = 0.8
_Z = NormalDist().inv_cdf

Interval = tuple[float, float]
Grid = NDArray[np.float64]
"""A row for each task and a column for each seed."""


class Pair(NamedTuple):
    """One task's result in each seed of two models: 1 or 0, or a share of a few answers."""

    task_id: str
    scene: str
    candidate: Sequence[float]
    baseline: Sequence[float]
    answers: int = 1
    """How many answers a value is a share of."""


class PairGrid(NamedTuple):
    """Pairs as arrays."""

    task_ids: Sequence[str]
    scenes: NDArray[np.intp]
    """Each task's scene, numbered from 0 up."""
    candidate: Grid
    baseline: Grid
    answers: int = 1
    """The most that any pair has."""


def scene_numbers(scenes: Sequence[str]) -> NDArray[np.intp]:
    return np.unique(scenes, return_inverse=True)[1]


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
    grouped = with_scenes_of(baseline.tasks, candidate.tasks)
    for task in shared:
        outcomes = candidate.outcomes(metric, task.id) + baseline.outcomes(metric, task.id)
        values = [outcome.value for outcome in outcomes if outcome.value is not None]
        if len(values) < len(outcomes):
            continue
        answers = 1
        if candidate.metrics[metric].share:
            values, answers = _shares_of_common_questions(outcomes)
        if values:
            pairs.append(
                Pair(task.id, grouped.get(task.id, task).scene, values[:seeds], values[seeds:], answers)
            )
    return pairs


def _shares_of_common_questions(outcomes: Sequence[Outcome]) -> tuple[list[float], int]:
    """Each video's share of good answers to the questions that all have, and the number of those."""
    answers = [{row.question.name: row.passed for row in outcome.rows} for outcome in outcomes]
    common = set(answers[0]).intersection(*answers)
    if not common:
        return [], 0
    return [sum(1 for name in common if each[name]) / len(common) for each in answers], len(common)


class Paired:
    """Takes at least one pair, all with the same numbers of seeds."""

    def __init__(self, pairs: Sequence[Pair] | PairGrid) -> None:
        self.grid = grid = pairs if isinstance(pairs, PairGrid) else _as_grid(pairs)
        self._seeds = own, other = grid.candidate.shape[1], grid.baseline.shape[1]
        self._values = np.hstack([grid.candidate, grid.baseline])
        unit = _common_denominator(self._values)
        self._passes = np.rint(self._values * unit).astype(int)
        new, old = self._passes[:, :own].sum(axis=1), self._passes[:, own:].sum(axis=1)
        # Seeds are averaged within a task. In steps of 1/_scale, every difference is a whole number.
        self._scale = own * other * unit
        self._steps = new * other - old * own
        self._scene_steps = np.bincount(grid.scenes, self._steps).astype(int)
        self.tasks, self.scenes = len(grid.task_ids), len(self._scene_steps)
        self.candidate = int(new.sum()) / (self.tasks * own * unit)
        self.baseline = int(old.sum()) / (self.tasks * other * unit)
        self.difference: float = int(self._steps.sum()) / (self.tasks * self._scale)

    def flipped(self, direction: int) -> list[str]:
        """The tasks that went down (-1) or up (1)."""
        return [self.grid.task_ids[row] for row in np.flatnonzero(self._steps * direction > 0).tolist()]

    @property
    def scenes_with_a_pass(self) -> int:
        """On either side."""
        return int(np.count_nonzero(np.bincount(self.grid.scenes, self._passes.sum(axis=1))))

    @property
    def scenes_with_a_drop(self) -> int:
        return int(np.count_nonzero(self._scene_steps < 0))

    @cached_property
    def p_drop(self) -> float:
        """One-sided, by flipping the sign of whole scenes: exact McNemar when each scene has one task."""
        return self._p_value(1)

    @cached_property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * min(self.p_drop, self._p_value(-1)))

    @cached_property
    def variance(self) -> float:
        """Of the difference, with the scene as the cluster, and never less than if tasks were independent."""
        residuals = self._steps / self._scale - self._centre
        by_scene = np.bincount(self.grid.scenes, residuals)
        return float(max(by_scene @ by_scene, residuals @ residuals)) / self.tasks**2

    @property
    def _centre(self) -> float:
        return self.difference * self.scenes / (self.scenes + 2)

    @cached_property
    def interval(self) -> Interval:
        """The one 95% interval of a pair. A correction for several tests belongs to p alone."""
        centre = self._centre
        spread = half_width(self.variance, self.tasks, self.scenes, self.grid.answers, centre)
        return max(-1.0, centre - spread), min(1.0, centre + spread)

    def detectable_drop(self, level: float) -> float:
        """The smallest drop that a test at this level finds with 80% power, given how much flipped."""
        noise = float(np.linalg.norm(self._scene_steps)) / self._scale
        one_answer = float(self._values.min(where=self._values > 0, initial=1))
        z = _Z(1 - level) + _Z(POWER)
        # With no other flip, a drop of d answers is its own noise, sqrt(d), so d must still reach z squared.
        return min(1.0, max(z * noise, z**2 * one_answer / min(self._seeds)) / self.tasks)

    def _p_value(self, sign: int) -> float:
        p_value = sign_flip_p((sign * self._scene_steps).tolist())
        # Against another number of seeds, equal models' differences are skewed, and sign flips alone
        # would block too often. Permuting each scene's seeds is exact there.
        return p_value if self._seeds[0] == self._seeds[1] else max(p_value, self._p_permuted(sign))

    def _p_permuted(self, sign: int) -> float:
        own = self._seeds[0]
        by_scene = np.zeros((self.scenes, sum(self._seeds)), dtype=int)
        np.add.at(by_scene, self.grid.scenes, sign * self._passes)
        observed = int(by_scene[:, :own].sum())
        return chance_at_most(observed, [_subset_sums(passes, own) for passes in by_scene.tolist()])


def half_width(variance: float, tasks: int, scenes: int, answers: int, centre: float = 0) -> float:
    """Of Bonett and Price's 95% interval, which adds one flip each way. Here a whole scene flips.

    In a share of several answers each question gets flips of its own, which move it that much less.
    """
    added = 2 * (1 / answers + centre**2)
    spread = math.sqrt(variance * scenes**2 + added) / (scenes + 2)
    return Z95 * few_scenes_widening(tasks, scenes) * spread


def scenes_needed(level: float) -> int:
    """Each scene that drops halves the p-value at best."""
    return math.ceil(-math.log2(level))


def holm(p_values: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level.

    Each test gets its weight's share of the level. One of weight zero finds nothing.
    """
    shares = weights or [1] * len(p_values)
    adjusted = [1.0] * len(p_values)
    highest, left = 0.0, sum(shares)
    weighted = [index for index, share in enumerate(shares) if share]
    for index in sorted(weighted, key=lambda index: p_values[index] / shares[index]):
        highest = max(highest, p_values[index] * left / shares[index])
        adjusted[index] = min(1.0, highest)
        left -= shares[index]
    return adjusted


def _as_grid(pairs: Sequence[Pair]) -> PairGrid:
    task_ids, scenes, ours, theirs, answers = zip(*pairs, strict=True)
    candidate, baseline = np.array(ours, dtype=float), np.array(theirs, dtype=float)
    return PairGrid(task_ids, scene_numbers(scenes), candidate, baseline, max(answers))


def _common_denominator(values: Grid) -> int:
    shares = np.unique(values[(values > 0) & (values < 1)]).tolist()
    return math.lcm(*(Fraction(share).limit_denominator(64).denominator for share in shares))


def _subset_sums(values: Sequence[int], size: int) -> Counter[int]:
    ways = Counter({(0, 0): 1})
    for value in values:
        ways += Counter({(n + 1, total + value): count for (n, total), count in ways.items() if n < size})
    return Counter({total: count for (n, total), count in ways.items() if n == size})
