"""The noise in a difference between two models, split into what seeds average out and what they do not.

Where the runs cannot show the split, it is taken from people's ratings of six video models, with three
generations of each of 160 prompts (VideoScience-Bench). `benchmarks/gate_ratings.py` derives the figures.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.scoring.paired import Grid, Paired

SAME_MODEL = 0.37
"""The correlation of two seeds' answers to one question on one task."""
OTHER_MODEL = 0.24
"""The same for two models. They differ task by task in a way that no seed changes."""
ACROSS_QUESTIONS_SAME_VIDEO = 0.21
ACROSS_QUESTIONS_SAME_MODEL = 0.12
ACROSS_QUESTIONS_OTHER_MODEL = 0.09
WITHIN_SCENE = 0.10
"""The correlation of the differences on two tasks of a scene. It is assumed: the ratings have no scenes."""
LASTING_SHARE = (SAME_MODEL - OTHER_MODEL) / (1 - OTHER_MODEL)
"""Of the variance with one seed a side."""


@dataclass(frozen=True)
class Noise:
    """Both parts are variances of the difference in a rate."""

    lasting: float
    of_one_seed: float
    """With one seed a side."""
    tasks: int
    scenes: int
    answers: int = 1
    """The most answers that one task's value is a share of."""

    def variance(self, seeds: float) -> float:
        return self.lasting + self.of_one_seed / seeds

    def scaled(self, factor: float) -> "Noise":
        return replace(self, lasting=self.lasting * factor, of_one_seed=self.of_one_seed * factor)


def noise_between(paired: Paired, *, lasting_share: float = LASTING_SHARE) -> Noise:
    """Measured from the seeds of either side. With one seed a side, `lasting_share` splits it."""
    grid, total = paired.grid, paired.variance
    sides = (grid.candidate, grid.baseline)
    measured = [seed_variance(side, grid.scenes) for side in sides if side.shape[1] > 1]
    if measured:
        ours, theirs = measured[0], measured[-1]  # one side stands for both, if only it has seeds
        lasting = max(0.0, total - ours / sides[0].shape[1] - theirs / sides[1].shape[1])
        of_one_seed = ours + theirs
    else:
        lasting, of_one_seed = total * lasting_share, total * (1 - lasting_share)
    return Noise(lasting, of_one_seed, paired.tasks, paired.scenes, grid.answers)


def noise_of_seeds(values: Grid, scenes: NDArray[np.intp], scene_sizes: Sequence[int], answers: int) -> Noise:
    """From several seeds of a baseline, against a model that is yet to be made, on scenes of these sizes."""
    within_tasks = float(values.var(axis=1, ddof=1).mean())
    between_tasks = max(0.0, float(values.var()) - within_tasks)
    own_to_the_model = between_tasks * (SAME_MODEL - OTHER_MODEL) / SAME_MODEL
    of_one_task = seed_variance(values, scenes) / _variance_of_mean(tuple(np.bincount(scenes).tolist()))
    scale = 2 * _variance_of_mean(tuple(scene_sizes))
    return Noise(own_to_the_model * scale, of_one_task * scale, sum(scene_sizes), len(scene_sizes), answers)


def assumed_noise(rates: Sequence[float], scene_sizes: Sequence[int]) -> Noise:
    """Of the mean of questions that pass at these rates, or of one question."""
    deviations = [math.sqrt(rate * (1 - rate)) for rate in rates]
    own = sum(each**2 for each in deviations)
    across = sum(deviations) ** 2 - own
    lasting = own * (SAME_MODEL - OTHER_MODEL)
    lasting += across * (ACROSS_QUESTIONS_SAME_MODEL - ACROSS_QUESTIONS_OTHER_MODEL)
    of_one_seed = own * (1 - SAME_MODEL)
    of_one_seed += across * (ACROSS_QUESTIONS_SAME_VIDEO - ACROSS_QUESTIONS_SAME_MODEL)
    scale = 2 * _variance_of_mean(tuple(scene_sizes)) / len(rates) ** 2
    return Noise(lasting * scale, of_one_seed * scale, sum(scene_sizes), len(scene_sizes), len(rates))


def seed_variance(values: Grid, scenes: NDArray[np.intp]) -> float:
    """How one model's rate varies from seed to seed, with the scene as the cluster."""
    totals = np.zeros((scenes.max() + 1, values.shape[1]))
    np.add.at(totals, scenes, values)
    return float(totals.var(axis=1, ddof=1).sum()) / len(values) ** 2


@lru_cache
def _variance_of_mean(scene_sizes: tuple[int, ...]) -> float:
    """Over the tasks, of a quantity whose own variance is 1. A plan asks for it thousands of times."""
    return sum(size + size * (size - 1) * WITHIN_SCENE for size in scene_sizes) / sum(scene_sizes) ** 2
