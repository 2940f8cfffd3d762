"""A rate's 95% interval: Wilson's, on an effective sample size that allows for scenes (Korn and Graubard)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)


def wilson(rate: float, size: float) -> tuple[float, float]:
    centre = rate + Z95**2 / (2 * size)
    spread = Z95 * math.sqrt(rate * (1 - rate) / size + Z95**2 / (4 * size**2))
    scale = 1 + Z95**2 / size
    return (
        0.0 if rate == 0 else max(0.0, (centre - spread) / scale),
        1.0 if rate == 1 else min(1.0, (centre + spread) / scale),
    )


def rate_interval(outcomes: Sequence[tuple[str, bool]]) -> tuple[float, float]:
    """`outcomes` holds a scene and a result for each task, and at least one task."""
    rate = sum(passed for _, passed in outcomes) / len(outcomes)
    residuals: dict[str, float] = defaultdict(float)
    for scene, passed in outcomes:
        residuals[scene] += passed - rate
    tasks, scenes = len(outcomes), len(residuals)
    if rate in (0, 1) or scenes == 1:
        return wilson(rate, scenes)
    clustered = scenes / (scenes - 1) * sum(residual**2 for residual in residuals.values()) / tasks**2
    independent = rate * (1 - rate) / (tasks - 1)
    return wilson(rate, tasks / max(1.0, clustered / independent))
