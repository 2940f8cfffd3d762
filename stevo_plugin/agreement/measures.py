"""The statistics of agreement: two raters on a yes-or-no question, and a rate corrected by labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from statistics import fmean
from typing import Any

from stevo_plugin.benchmark.task import scene_of
from stevo_plugin.runs.rates import few_scenes_widening, rate_interval, scene_sums, wilson

Answers = tuple[str, bool, bool]
"""A task's scene, one rater's answer, and the other's, which is the truth where there is one."""

SMALL_SAMPLE = 30
_PSEUDO_COUNT = 0.5
_ADDED = 1.0
_CELLS = ((True, True), (True, False), (False, True), (False, False))
# The measures that are plain rates, each with the true answers that it covers.
_RATES = {"accuracy": (True, False), "sensitivity": (True,), "specificity": (False,)}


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
    hits = {
        name: [(scene, float(first == second)) for scene, first, second in answers if second in truths]
        for name, truths in _RATES.items()
        if against_truth or name == "accuracy"
    }
    balanced = "balanced_accuracy" if against_truth else "mutual_balanced_accuracy"
    others = {"balanced_accuracy": (balanced, 0), "kappa": ("kappa", -1), "ac1": ("ac1", -1)}
    values = {name: getattr(table, name) if name in hits else None for name in _RATES}
    intervals = {name: list(rate_interval(hits[name])) if hits.get(name) else None for name in _RATES}
    for name, (measure, lowest) in others.items():
        values[name] = getattr(table, measure)
        intervals[name] = None if values[name] is None else _interval(answers, table, measure, lowest)
    return {"tasks": table.size, **values, "ci95": intervals, "confusion": asdict(table)}


def _interval(answers: Sequence[Answers], table: Confusion, measure: str, lowest: int) -> list[float]:
    """Wilson's interval for a measure that runs from `lowest` to 1, at the size that its variance implies.

    The variance is the delta method's. It is widened for scenes, and taken from a table with a task more in
    each cell, so that a kind of disagreement that was not seen is not ruled out.
    """
    counts = astuple(table)
    _, slopes = _smoothed(counts, 1.0, measure)
    effects = [(scene, slopes[_CELLS.index((first, second))]) for scene, first, second in answers]
    centre = fmean(effect for _, effect in effects)
    by_scene = scene_sums((scene, effect - centre) for scene, effect in effects)
    tasks, scenes = len(effects), len(by_scene)
    independent = sum((effect - centre) ** 2 for _, effect in effects)
    design = tasks / scenes
    if scenes > 1 and independent > 1e-12:
        design = max(1.0, sum(each**2 for each in by_scene) / independent)
        design *= few_scenes_widening(tasks, scenes) ** 2
    value, slopes = _smoothed(counts, design, measure)
    variance = sum((n / design + _ADDED) * slope**2 for n, slope in zip(counts, slopes, strict=True))
    span = 1 - lowest
    size = (value - lowest) * (1 - value) / variance
    return [lowest + span * end for end in wilson((getattr(table, measure) - lowest) / span, size)]


def _smoothed(counts: Sequence[int], design: float, measure: str) -> tuple[float, list[float]]:
    """The measure on the effective counts, and how far one more task in each cell would move it."""
    # No measure changes with the table's scale, so a large table gives the slopes from whole numbers.
    scale = 10**6
    cells = [round(scale * (count / design + _ADDED)) for count in counts]
    value: float = getattr(Confusion(*cells), measure)
    moved = (Confusion(*(n + (at == cell) for at, n in enumerate(cells))) for cell in range(len(cells)))
    return value, [scale * (getattr(each, measure) - value) for each in moved]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _midpoint(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2


@dataclass(frozen=True)
class CorrectedRate:
    rate: float
    ci95: tuple[float, float]


def corrected_rate(judged: Mapping[str, bool], sample: Mapping[str, float | None]) -> CorrectedRate:
    """The rate that people would give a run, from the judge's verdicts on it and their labels on a sample.

    `sample` is a simple random sample of the judged tasks, with None for those that people skipped. The
    interval holds whatever the skipped tasks' labels would have been.

    The estimate is PPI++ (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453): people's rate in the sample, plus
    a tuned share of the gap between the judge's rate on the run and in the sample. Their interval needs large
    independent samples, so ours departs from it: the sample is part of the run, scenes are clusters, the
    errors' variance is smoothed so that a lucky sample cannot prove a judge perfect, and the bounds are
    Wilson's.
    """
    answered = _estimate(judged, {task_id: label for task_id, label in sample.items() if label is not None})
    extremes = [
        _estimate(judged, {task_id: guess if label is None else label for task_id, label in sample.items()})
        for guess in (0.0, 1.0)
        if None in sample.values()
    ]
    bounds = [bound for estimate in (answered, *extremes) for bound in estimate.ci95]
    return CorrectedRate(answered.rate, (min(bounds), max(bounds)))


def _estimate(judged: Mapping[str, bool], labels: Mapping[str, float]) -> CorrectedRate:
    pairs = [(judged[task_id], label) for task_id, label in labels.items()]
    # Half a task in each cell of the confusion table, so that no kind of error is ever ruled out.
    smoothed = [(verdict, label, 1.0) for verdict, label in pairs] + [
        (verdict, label, _PSEUDO_COUNT) for verdict in set(judged.values()) for label in (0.0, 1.0)
    ]
    slope = _judge_weight(smoothed)
    gap = fmean(judged.values()) - fmean(verdict for verdict, _ in pairs)
    rate = min(1.0, max(0.0, fmean(label for _, label in pairs) + slope * gap))

    tasks, labelled = len(judged), len(labels)
    spread = _variance([(label, weight) for _, label, weight in smoothed])
    errors = _variance([(label - slope * verdict, weight) for verdict, label, weight in smoothed])
    # In units of one label's variance: the choice of the run's scenes, then the choice of the sample.
    relative = _design_effect(judged, labels) / tasks + (1 / labelled - 1 / tasks) * errors / spread
    return CorrectedRate(rate, wilson(rate, 1 / relative))


def _judge_weight(rows: list[tuple[bool, float, float]]) -> float:
    """PPI++'s lambda: the slope of people's labels on the judge's verdicts, never below 0."""
    passed = [(label, weight) for verdict, label, weight in rows if verdict]
    failed = [(label, weight) for verdict, label, weight in rows if not verdict]
    return max(0.0, _mean(passed) - _mean(failed)) if passed and failed else 0.0


def _design_effect(judged: Mapping[str, bool], labels: Mapping[str, float]) -> float:
    """Kish's. The sample holds few pairs from one scene, so the judge's correlation is a floor."""
    partners = sum(len(scene) * (len(scene) - 1) for scene in _scenes(judged)) / len(judged)
    of_people = _scene_correlation(labels)
    correlation = 1.0 if of_people is None else max(of_people, _scene_correlation(judged) or 0.0)
    return 1 + partners * correlation


def _scene_correlation(values: Mapping[str, float]) -> float | None:
    """Between two tasks of one scene. None where the values cannot tell."""
    mean = fmean(values.values())
    variance = fmean((value - mean) ** 2 for value in values.values())
    scenes = [[value - mean for value in scene] for scene in _scenes(values)]
    pairs = sum(len(scene) * (len(scene) - 1) for scene in scenes)
    if not pairs or not variance:
        return None
    products = sum(sum(scene) ** 2 - sum(value**2 for value in scene) for scene in scenes)
    return min(1.0, max(0.0, products / pairs / variance))


def _scenes(values: Mapping[str, float]) -> list[list[float]]:
    scenes = defaultdict(list)
    for task_id, value in values.items():
        scenes[scene_of(task_id)].append(value)
    return list(scenes.values())


def _mean(weighted: list[tuple[float, float]]) -> float:
    return fmean([value for value, _ in weighted], [weight for _, weight in weighted])


def _variance(weighted: list[tuple[float, float]]) -> float:
    mean = _mean(weighted)
    return _mean([((value - mean) ** 2, weight) for value, weight in weighted])
