"""Rates with no standing, for the readers that are not yet on the table."""

from collections.abc import Callable, Iterable, Sequence

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import CATEGORY_ORDER, OCCLUSION_ORDER, Run, TaskEntry
from stevo_plugin.scoring.intervals import Rate, pooled_rate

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
