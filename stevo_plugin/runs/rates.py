"""A run's rates and coverage. The summary, the tables, the report and the gate all take them from here.

A rate's 95% interval is Wilson's, on an effective sample size that allows for scenes (Korn and Graubard).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist

from stevo_plugin.benchmark.task import CATEGORY_TITLES, UNCATEGORIZED
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.runs.summary_format import Coverage, Problem, Rate

CATEGORY_ORDER = (*CATEGORY_TITLES, UNCATEGORIZED)
OCCLUSION_ORDER = ("blocker", "darkness", "pan", "none", "unknown")

Z95 = NormalDist().inv_cdf(0.975)
# Student's quantiles where the series in `t95` has not yet converged, from one degree of freedom up.
_FIRST_T95 = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624)


Rates = dict[str, Rate]


class Scores:
    """One model's results, from one run or from several seeds. Make it once the verdicts are in.

    Seeds are averaged within a task, which stays the unit.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.name = " + ".join(run.name for run in runs)
        self.tasks = tasks_of(runs)
        self.metrics = {name: metric for run in runs for name, metric in run.metrics.items()}
        self._values: dict[str | Metric, list[dict[str, float]]] = {name: [] for name in self.metrics}
        for run in runs:
            own = [run.metrics.get(name, metric) for name, metric in self.metrics.items()]
            for name, values in zip(self.metrics, run.values_of(own), strict=True):
                self._values[name].append(_expected(run, values))

    def values(self, metric: str | Metric, task_id: str) -> list[float | None]:
        """One for each seed; None where it has no verdict."""
        if metric not in self._values:
            # A name that is not known is that of a criterion which these runs lack.
            self._values[metric] = [
                _expected(run, run.values(metric)) if isinstance(metric, Metric) else {} for run in self.runs
            ]
        return [values.get(task_id) for values in self._values[metric]]

    def rate(
        self, metric: str, tasks: Iterable[TaskEntry] | None = None, *, given: str | None = None
    ) -> Rate:
        """Over the videos that have a verdict and, with `given`, that meet that other metric."""
        results = []
        for task in self.tasks.values() if tasks is None else tasks:
            values = self.values(metric, task.id)
            if given:
                values = [v for v, met in zip(values, self.values(given, task.id), strict=True) if met]
            results.append((task.scene, [value for value in values if value is not None]))
        known = self.metrics.get(metric)
        return pooled_rate(results, answers=len(known.questions) if known and known.share else 1)

    def of(self, tasks: Sequence[TaskEntry] | None = None, *, given: str | None = None) -> Rates:
        return {metric: self.rate(metric, tasks, given=given) for metric in self.metrics}

    def by_category(self) -> dict[str, Rates]:
        return self.grouped(lambda task: task.category, CATEGORY_ORDER)

    def by_occlusion(self) -> dict[str, Rates]:
        return self.grouped(lambda task: task.occlusion, OCCLUSION_ORDER)

    def grouped(self, group_of: Callable[[TaskEntry], str], order: Iterable[str]) -> dict[str, Rates]:
        groups = {name: [task for task in self.tasks.values() if group_of(task) == name] for name in order}
        return {name: self.of(tasks) for name, tasks in groups.items() if tasks}


def _expected(run: Run, values: dict[str, float]) -> dict[str, float]:
    return {task.id: values[task.id] for task in run.expected if task.id in values}


def tasks_of(runs: Iterable[Run]) -> dict[str, TaskEntry]:
    return {task.id: task for run in runs for task in run.expected}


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
    return Rate(
        round(rate, 12) if answers > 1 else rate, round(passed, 6), videos, [round(low, 6), round(high, 6)]
    )


def coverage(run: Run) -> Coverage:
    """A task counts as judged when every built-in criterion that this folder has judged is finished."""
    active = {name: run.active[name] for name in run.criteria if name in run.active}
    counted = [j for name, j in active.items() if j.results and name not in run.extra_criteria]
    position = {task_id: index for index, task_id in enumerate(run.tasks)}
    unscored = run.unscored_twins

    def judged(task_id: str) -> bool:
        results = [judging.results.get(task_id) for judging in counted]
        return bool(results) and all(result and result.finished for result in results)

    errors = [
        Problem(task_id=task_id, criterion=name, reason=result.error)
        for name, judging in active.items()
        for task_id, result in judging.results.items()
        if result.error is not None
    ]
    covered: Coverage = {
        "tasks_expected": len(run.expected),
        "tasks_judged": sum(judged(task.id) for task in run.expected),
        "missing": [task.id for task in run.tasks.values() if task.missing and task.id not in unscored],
        "errors": sorted(
            errors, key=lambda error: (position.get(error["task_id"], len(position)), error["task_id"])
        ),
    }
    if pending := sum(result.pending for judging in active.values() for result in judging.results.values()):
        covered["pending"] = pending
    return covered


def is_complete(run: Run, tasks: Iterable[TaskEntry] | None = None) -> bool:
    """A folder that the reference wrote does not say what was expected, so it is never known to be."""

    def whole(task: TaskEntry) -> bool:
        verdicts = run.verdicts(task.id)
        answered = all(verdicts.get(name) is not None for name in run.protocol.questions)
        results = [each for name, each in run.results(task.id).items() if name not in run.extra_criteria]
        return answered and task.digest is not None and all(result.finished for result in results)

    return bool(run.tasks) and all(map(whole, run.expected if tasks is None else tasks))


def sampled_tasks(run: Run) -> list[TaskEntry]:
    """The tasks that the run set out to judge: its sample, or all."""
    sample = None if run.sample is None else set(run.sample)
    return [task for task in run.expected if sample is None or task.id in sample]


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
