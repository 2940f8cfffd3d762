"""A judge's rate, corrected by people's labels of a random sample."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from stevo_plugin.scoring.intervals import wilson

_PSEUDO_COUNT = 0.5


@dataclass(frozen=True)
class CorrectedRate:
    rate: float
    ci95: tuple[float, float]


def corrected_rate(
    judged: Mapping[str, bool], sample: Mapping[str, float | None], scenes: Mapping[str, str]
) -> CorrectedRate:
    """The rate that people would give a run, from the judge's verdicts on it and their labels on a sample.

    `sample` is a simple random sample of the judged tasks, with None for those that people skipped. The
    interval holds whatever the skipped tasks' labels would have been.

    The estimate is PPI++ (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453): people's rate in the sample, plus
    a tuned share of the gap between the judge's rate on the run and in the sample. Their interval needs large
    independent samples, so ours departs from it: the sample is part of the run, scenes are clusters, the
    errors' variance is smoothed so that a lucky sample cannot prove a judge perfect, and the bounds are
    Wilson's.
    """
    answered = _estimate(
        judged, {task_id: label for task_id, label in sample.items() if label is not None}, scenes
    )
    extremes = [
        _estimate(
            judged, {task_id: guess if label is None else label for task_id, label in sample.items()}, scenes
        )
        for guess in (0.0, 1.0)
        if None in sample.values()
    ]
    bounds = [bound for estimate in (answered, *extremes) for bound in estimate.ci95]
    return CorrectedRate(answered.rate, (min(bounds), max(bounds)))


def _estimate(
    judged: Mapping[str, bool], labels: Mapping[str, float], scenes: Mapping[str, str]
) -> CorrectedRate:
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
    relative = _design_effect(judged, labels, scenes) / tasks + (1 / labelled - 1 / tasks) * errors / spread
    return CorrectedRate(rate, wilson(rate, 1 / relative))


def _judge_weight(rows: list[tuple[bool, float, float]]) -> float:
    """PPI++'s lambda: the slope of people's labels on the judge's verdicts, never below 0."""
    passed = [(label, weight) for verdict, label, weight in rows if verdict]
    failed = [(label, weight) for verdict, label, weight in rows if not verdict]
    return max(0.0, _mean(passed) - _mean(failed)) if passed and failed else 0.0


def _design_effect(
    judged: Mapping[str, bool], labels: Mapping[str, float], scenes: Mapping[str, str]
) -> float:
    """Kish's. The sample holds few pairs from one scene, so the judge's correlation is a floor."""
    partners = sum(len(scene) * (len(scene) - 1) for scene in _by_scene(judged, scenes)) / len(judged)
    of_people = _scene_correlation(labels, scenes)
    correlation = 1.0 if of_people is None else max(of_people, _scene_correlation(judged, scenes) or 0.0)
    return 1 + partners * correlation


def _scene_correlation(values: Mapping[str, float], scenes: Mapping[str, str]) -> float | None:
    """Between two tasks of one scene. None where the values cannot tell."""
    mean = fmean(values.values())
    variance = fmean((value - mean) ** 2 for value in values.values())
    centred = [[value - mean for value in scene] for scene in _by_scene(values, scenes)]
    pairs = sum(len(scene) * (len(scene) - 1) for scene in centred)
    if not pairs or not variance:
        return None
    products = sum(sum(scene) ** 2 - sum(value**2 for value in scene) for scene in centred)
    return min(1.0, max(0.0, products / pairs / variance))


def _by_scene(values: Mapping[str, float], scenes: Mapping[str, str]) -> list[list[float]]:
    groups = defaultdict(list)
    for task_id, value in values.items():
        groups[scenes.get(task_id, task_id)].append(value)
    return list(groups.values())


def _mean(weighted: list[tuple[float, float]]) -> float:
    return fmean([value for value, _ in weighted], [weight for _, weight in weighted])


def _variance(weighted: list[tuple[float, float]]) -> float:
    mean = _mean(weighted)
    return _mean([((value - mean) ** 2, weight) for value, weight in weighted])
