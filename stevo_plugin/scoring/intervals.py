"""A rate and its 95% interval: Wilson's, on a sample size that allows for scenes (Korn and Graubard)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)
# Student's quantiles where the series in `t95` has not yet converged, from one degree of freedom up.
_FIRST_T95 = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624)


@dataclass(frozen=True)
class Rate:
    """Of the values at hand, whether or not they make a final figure."""

    rate: float | None
    passed: float
    judged: int
    ci95: list[float] | None


def pooled_rate(results: Iterable[tuple[str, Sequence[float]]], *, answers: int = 1) -> Rate:
    """From a scene and the seeds' values for each task. A value is a share of at most `answers` answers."""
    known = [(scene, values) for scene, values in results if values]
    if not known:
        return Rate(None, 0, 0, None)
    passed, videos = sum(sum(values) for _, values in known), sum(len(values) for _, values in known)
    shares = [(scene, sum(values) / len(values)) for scene, values in known]
    # One division where it can be, so that a rate that equals a floor is not rounded below it.
    even = len({len(values) for _, values in known}) == 1
    rate = passed / videos if even else sum(share for _, share in shares) / len(shares)
    low, high = rate_interval(shares, videos=videos * answers)
    if answers > 1:
        rate = round(rate, 12)
    return Rate(rate, round(passed, 6), videos, [round(low, 6), round(high, 6)])


def wilson(rate: float, size: float) -> tuple[float, float]:
    centre = rate + Z95**2 / (2 * size)
    spread = Z95 * math.sqrt(rate * (1 - rate) / size + Z95**2 / (4 * size**2))
    scale = 1 + Z95**2 / size
    return (
        0.0 if rate <= 0 else max(0.0, (centre - spread) / scale),
        1.0 if rate == 1 else min(1.0, (centre + spread) / scale),
    )


def rate_interval(outcomes: Sequence[tuple[str, float]], *, videos: int | None = None) -> tuple[float, float]:
    """`outcomes` holds a scene and a result for each task, and at least one task.

    With several seeds a result is the share that passed, and `videos` counts the verdicts behind them all.
    """
    tasks = len(outcomes)
    rate = sum(passed for _, passed in outcomes) / tasks
    residuals = scene_sums((scene, passed - rate) for scene, passed in outcomes)
    scenes = len(residuals)
    if rate in (0, 1) or scenes == 1:
        return wilson(rate, scenes)
    clustered = scenes / (scenes - 1) * sum(residual**2 for residual in residuals) / tasks**2
    independent = rate * (1 - rate) / (tasks - 1)
    size = tasks / max(tasks / (videos or tasks), clustered / independent)
    # However few the scenes, each is worth one observation.
    return wilson(rate, max(scenes, size / few_scenes_widening(tasks, scenes) ** 2))


def scene_sums(values: Iterable[tuple[str, float]]) -> list[float]:
    sums: dict[str, float] = defaultdict(float)
    for scene, value in values:
        sums[scene] += value
    return list(sums.values())


def few_scenes_widening(tasks: int, scenes: int) -> float:
    """Korn and Graubard's allowance for a variance that rests on the scenes' degrees of freedom."""
    return t95(scenes - 1) / t95(tasks - 1) if scenes > 1 else 1.0


def t95(freedom: int) -> float:
    """Student's 97.5% quantile, by the Cornish-Fisher series."""
    if freedom <= len(_FIRST_T95):
        return _FIRST_T95[freedom - 1]
    z = Z95
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
