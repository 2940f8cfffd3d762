"""Whether a metric rises or falls along a training run.

The test weighs each task's results by the centred rank of their step (Page's scores) and adds them up by
scene. Between equal checkpoints the reverse order is as likely as the true one, which flips the sign of a
scene's sum. So the test counts all sign flips of whole scenes, and with two checkpoints it is the gate's.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from stevo_plugin.scoring.intervals import scene_sums
from stevo_plugin.scoring.paired import ALPHA, holm, scenes_needed
from stevo_plugin.scoring.sign_flips import sign_flip_p

Direction = Literal["rising", "falling", "unclear"]

LEAST_SCENES = scenes_needed(ALPHA / 2)
# Scenes' sums are rounded to this many levels. That treats both signs alike, so the test stays exact.
_LEVELS = 840


class Trend(NamedTuple):
    direction: Direction
    p_value: float
    """Two-sided, and corrected for the number of metrics."""
    scenes: int
    """How many lean either way."""


def trends(scenes: Sequence[str], results: Mapping[str, Sequence[Sequence[float]]]) -> dict[str, Trend]:
    """`scenes` has each task's scene. A metric's results have a row a checkpoint, and a column a task.

    NaN stands where a checkpoint's sample lacks the task.
    """
    slopes = {metric: _scene_slopes(scenes, rows) for metric, rows in results.items()}
    p_values = {metric: _two_sided(each) for metric, each in slopes.items()}
    # A metric that moved in too few scenes to reach the level takes no share of it (Tarone).
    testable = [metric for metric, each in slopes.items() if len(each) >= LEAST_SCENES]
    corrected = dict(zip(testable, holm([p_values[metric] for metric in testable]), strict=True))
    found = {}
    for metric, each in slopes.items():
        p_value = corrected.get(metric, min(1.0, p_values[metric] * (len(testable) + 1)))
        leaning: Direction = "rising" if sum(each) > 0 else "falling"
        found[metric] = Trend(leaning if p_value <= ALPHA else "unclear", p_value, len(each))
    return found


def _scene_slopes(scenes: Sequence[str], rows: Sequence[Sequence[float]]) -> list[int]:
    """In whole numbers, without the scenes that lean neither way."""
    results = np.asarray(rows, dtype=float)
    judged = ~np.isnan(results)
    centred_ranks = 2 * judged.cumsum(axis=0) - (judged.sum(axis=0) + 1)
    by_task = np.nansum(centred_ranks * results, axis=0).tolist()
    sums = [round(each, 9) for each in scene_sums(zip(scenes, by_task, strict=True))]
    largest = max(map(abs, sums))
    levels = [round(_LEVELS * each / largest) for each in sums if each]
    unit = math.gcd(*levels)
    return [level // unit for level in levels if level]


def _two_sided(sums: Sequence[int]) -> float:
    """The chance that random signs put as little on one side as the true signs do."""
    leaning_down = sums if sum(sums) <= 0 else [-each for each in sums]
    return min(1.0, 2 * sign_flip_p(leaning_down))
