"""How much of a run has been judged."""

from collections.abc import Iterable

from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.runs.summary_format import Coverage, Problem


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


def warnings_of(run: Run) -> list[Problem]:
    return [
        {"task_id": task_id, "criterion": name, "reason": warning}
        for name, judging in run.active_in_order.items()
        for task_id in sorted(judging.results)
        if (warning := judging.results[task_id].warning)
    ]
