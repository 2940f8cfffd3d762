"""How far two raters agree on a yes-or-no question."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.scoring.intervals import few_scenes_widening, rate_interval, scene_sums

Answers = tuple[str, bool, bool]
"""A task's scene, one rater's answer, and the other's, which is the truth where there is one."""

SMALL_SAMPLE = 30
_CELLS = ((True, True), (True, False), (False, True), (False, False))
_MORE_DISAGREEMENT, _MORE_AGREEMENT = (0.01, 0.5, 0.5, 0.01), (1, 0.01, 0.01, 1)
_DRAWS, _STEP = 4000, 1e-4
_Floats = NDArray[np.float64]
_Measure = Callable[[_Floats], _Floats]


@dataclass(frozen=True)
class Confusion:
    """Counts of a rater's answers against those taken as the truth. A measure is None where undefined."""

    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Confusion":
        """From (the rater's answer, the truth) pairs."""
        counts = Counter(pairs)
        return cls(*(counts[cell] for cell in _CELLS))

    @property
    def size(self) -> int:
        return self.true_positive + self.false_positive + self.false_negative + self.true_negative

    @property
    def accuracy(self) -> float | None:
        return _ratio(self.true_positive + self.true_negative, self.size)

    @property
    def sensitivity(self) -> float | None:
        return _ratio(self.true_positive, self.true_positive + self.false_negative)

    @property
    def specificity(self) -> float | None:
        return _ratio(self.true_negative, self.true_negative + self.false_positive)

    @property
    def balanced_accuracy(self) -> float | None:
        """What the reference calls ROC-AUC."""
        return _midpoint(self.sensitivity, self.specificity)

    @property
    def mutual_balanced_accuracy(self) -> float | None:
        """Between equals, where neither is the truth: the mean of both directions."""
        swapped = Confusion(self.true_positive, self.false_negative, self.false_positive, self.true_negative)
        return _midpoint(self.balanced_accuracy, swapped.balanced_accuracy)

    @property
    def kappa(self) -> float | None:
        """Cohen's: by chance, each rater would say yes at their own rate."""
        first, second = self._yeses
        return self._beyond_chance(first * second + (self.size - first) * (self.size - second))

    @property
    def ac1(self) -> float | None:
        """Gwet's, which unlike kappa stays meaningful when nearly every answer is the same."""
        yeses = sum(self._yeses)
        return self._beyond_chance(yeses * (2 * self.size - yeses) / 2)

    @property
    def _yeses(self) -> tuple[int, int]:
        return self.true_positive + self.false_positive, self.true_positive + self.false_negative

    def _beyond_chance(self, chance: float) -> float | None:
        """`chance` is the chance agreement times the size squared, which keeps the arithmetic exact."""
        return _ratio((self.true_positive + self.true_negative) * self.size - chance, self.size**2 - chance)


def agreement_of(answers: Sequence[Answers], *, against_truth: bool) -> dict[str, Any]:
    """Each measure, its 95% interval under `ci95`, and the confusion table. `answers` is not empty."""
    table = Confusion.of((first, second) for _, first, second in answers)
    parts = [_hit_interval(answers, truth) for truth in (True, False)]
    intervals = {
        "accuracy": _hit_interval(answers, True, False),
        "sensitivity": parts[0] if against_truth else None,
        "specificity": parts[1] if against_truth else None,
    }
    values = {name: getattr(table, name) if interval else None for name, interval in intervals.items()}
    if not against_truth:
        swapped = [(scene, second, first) for scene, first, second in answers]
        parts += [_hit_interval(swapped, truth) for truth in (True, False)]
    balanced = table.balanced_accuracy if against_truth else table.mutual_balanced_accuracy
    values |= {"balanced_accuracy": balanced, "kappa": table.kappa, "ac1": table.ac1}
    # The mean of its parts' limits is cautious, and holds when one part rests on a few tasks.
    limits = zip(*filter(None, parts), strict=True)
    intervals["balanced_accuracy"] = None if balanced is None else [fmean(each) for each in limits]
    for name, measure in (("kappa", _kappa), ("ac1", _ac1)):
        value = values[name]
        intervals[name] = None if value is None else _table_interval(answers, measure, value)
    return {"tasks": table.size, **values, "ci95": intervals, "confusion": asdict(table)}


def _hit_interval(answers: Sequence[Answers], *truths: bool) -> list[float] | None:
    """For the share of equal answers, among the tasks whose second answer is one of `truths`."""
    hits = [(scene, float(first == second)) for scene, first, second in answers if second in truths]
    return list(rate_interval(hits)) if hits else None


def _table_interval(answers: Sequence[Answers], measure: _Measure, value: float) -> list[float]:
    """Quantiles over tables drawn from a Dirichlet distribution, on counts that are discounted for scenes.

    As in Clopper and Pearson's interval, each limit first adds tasks that pull its way, so that what was not
    seen is not ruled out. The usual normal interval for kappa fails where few videos pass.
    """
    cells = np.array([_CELLS.index((first, second)) for _, first, second in answers])
    counts = np.bincount(cells, minlength=len(_CELLS))
    # How far one more task in each cell moves the measure.
    smoothed = counts.astype(np.float64) + 1
    slopes = np.subtract(measure(np.add(smoothed, _STEP * np.eye(len(_CELLS)))), measure(smoothed))
    effects = (slopes[cells] - slopes[cells].mean()) / _STEP
    by_scene = scene_sums(zip((scene for scene, _, _ in answers), effects.tolist(), strict=True))
    tasks, scenes, independent = len(answers), len(by_scene), float(effects @ effects)
    design = tasks / scenes
    if scenes > 1 and independent > 1e-12:
        design = max(1.0, sum(each**2 for each in by_scene) / independent)
        design *= few_scenes_widening(tasks, scenes) ** 2
    # The legacy generator's stream is frozen, so the same answers always give the same interval.
    draw = np.random.RandomState(0).dirichlet
    low, high = (
        float(np.quantile(measure(draw(counts / design + added, _DRAWS) + 1e-12), share))
        for added, share in ((_MORE_DISAGREEMENT, 0.025), (_MORE_AGREEMENT, 0.975))
    )
    return [min(low, value), max(high, value)]


def _kappa(tables: _Floats) -> _Floats:
    """`Confusion.kappa` for many tables at once, one a row."""
    both, first, second, neither = tables.T
    chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    return np.asarray(2 * (both * neither - first * second) / chance)


def _ac1(tables: _Floats) -> _Floats:
    both, first, second, _ = tables.T / tables.sum(axis=-1)
    yes = both + (first + second) / 2
    return np.asarray(1 - (first + second) / (1 - 2 * yes * (1 - yes)))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _midpoint(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2
