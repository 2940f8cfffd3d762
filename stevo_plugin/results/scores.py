"""The figures that a summary derives from a run's verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stevo_plugin.benchmark.task import CATEGORY_TITLES, UNCATEGORIZED
from stevo_plugin.criteria.protocols import CRITERIA, METRICS, Verdicts
from stevo_plugin.results.intervals import rate_interval
from stevo_plugin.results.run import Run, TaskEntry

CATEGORY_ORDER = (*CATEGORY_TITLES, UNCATEGORIZED)
OCCLUSION_ORDER = ("blocker", "darkness", "pan", "none", "unknown")


class Scores:
    """Rates with intervals, for a whole run or any group of its tasks."""

    def __init__(self, run: Run) -> None:
        self._tasks = run.expected
        verdicts = {task_id: run.verdicts(task_id) for task_id in run.tasks}
        self._values = {
            metric: {task_id: run.protocol.value(metric, verdicts[task_id]) for task_id in run.tasks}
            for metric in METRICS
        }

    def of(self, tasks: Sequence[TaskEntry]) -> dict[str, dict[str, Any]]:
        return {
            metric: rate([(task.scene, value) for task in tasks if (value := values[task.id]) is not None])
            for metric, values in self._values.items()
        }

    def overall(self) -> dict[str, dict[str, Any]]:
        return self.of(self._tasks)

    def by_category(self) -> dict[str, dict[str, dict[str, Any]]]:
        return self._grouped(lambda task: task.category, CATEGORY_ORDER)

    def by_occlusion(self) -> dict[str, dict[str, dict[str, Any]]]:
        return self._grouped(lambda task: task.occlusion, OCCLUSION_ORDER)

    def _grouped(
        self, group_of: Callable[[TaskEntry], str], order: Iterable[str]
    ) -> dict[str, dict[str, dict[str, Any]]]:
        groups = {name: [task for task in self._tasks if group_of(task) == name] for name in order}
        return {name: self.of(tasks) for name, tasks in groups.items() if tasks}


def rate(outcomes: Sequence[tuple[str, bool]]) -> dict[str, Any]:
    """One entry of `metrics`, from a scene and a result for each task."""
    passed = sum(value for _, value in outcomes)
    return {
        "rate": passed / len(outcomes) if outcomes else None,
        "passed": passed,
        "judged": len(outcomes),
        "ci95": [round(bound, 6) for bound in rate_interval(outcomes)] if outcomes else None,
    }


def coverage(run: Run) -> dict[str, Any]:
    """A task counts as judged when every criterion that this folder has judged came to an end for it."""
    active = {name: judging for name, judging in run.active.items() if judging.results}

    def judged(task_id: str) -> bool:
        results = [judging.results.get(task_id) for judging in active.values()]
        return bool(results) and all(result and result.error is None for result in results)

    position = {task_id: index for index, task_id in enumerate(run.tasks)}
    errors = [
        {"task_id": task_id, "criterion": name, "reason": result.error}
        for name in CRITERIA
        if name in active
        for task_id, result in active[name].results.items()
        if result.error is not None
    ]
    return {
        "tasks_expected": len(run.expected),
        "tasks_judged": sum(judged(task.id) for task in run.expected),
        "missing": [task.id for task in run.tasks.values() if task.missing],
        "errors": sorted(
            errors, key=lambda error: (position.get(error["task_id"], len(position)), error["task_id"])
        ),
    }


def is_complete(run: Run) -> bool:
    """A folder that the reference wrote does not say what was expected, so it is never known to be."""

    def whole(task: TaskEntry) -> bool:
        verdicts = run.verdicts(task.id)
        answered = all(verdicts.get(name) is not None for name in run.protocol.questions)
        return (
            answered and task.digest is not None and not any(r.error for r in run.results(task.id).values())
        )

    return bool(run.tasks) and all(map(whole, run.expected))


def reference_averages(rows: Sequence[Verdicts], questions: Iterable[str]) -> dict[str, Any]:
    """The reference's statistics block: plain means of the raw fields, whatever their polarity."""
    fields: Mapping[str, str] = {
        **{f"avg_{name}": name for name in questions if name != "state_evol"},
        "avg_control_success": "control_success",
        "avg_state_evol_success": "state_evol",
        "avg_task_success": "task_success",
    }
    block: dict[str, Any] = {"num_tasks": len(rows)}
    for key, name in fields.items():
        values = [value for row in rows if (value := row.get(name)) is not None]
        block[key] = sum(values) / len(values) if values else None
    return block
