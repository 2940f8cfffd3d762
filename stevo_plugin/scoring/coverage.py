"""How much of a run has been judged."""

from collections.abc import Iterable

from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.runs.summary_format import Coverage, Problem
from stevo_plugin.scoring.table import AnswerTable


def coverage(run: Run) -> Coverage:
    """A task counts as judged when every built-in criterion that this folder has judged is finished."""
    judgings = run.active_in_order.values()
    begun = [j for j in judgings if (j.results or j.unfinished) and j.criterion not in run.extra_criteria]
    judged = [task for task in run.expected if begun and all(_is_finished(j, task.id) for j in begun)]
    unscored = run.unscored_twins
    covered: Coverage = {
        "tasks_expected": len(run.expected),
        "tasks_judged": len(judged),
        "missing": [task.id for task in run.tasks.values() if task.missing and task.id not in unscored],
        "errors": _errors(run),
    }
    if pending := sum(result.pending for judging in judgings for result in judging.results.values()):
        covered["pending"] = pending
    if unfinished := sum(len(_never_reported(judging)) for judging in judgings):
        covered["unfinished"] = unfinished
    return covered


def is_complete(run: Run, tasks: Iterable[TaskEntry] | None = None) -> bool:
    """A folder that the reference wrote does not say what was expected, so it is never known to be."""
    [answers] = AnswerTable([run]).seeds
    columns = [answers.rows(question) for question in run.protocol.questions]

    def is_whole(task: TaskEntry) -> bool:
        if task.digest is None or any(column[task.id].reason for column in columns):
            return False
        results = run.results(task.id).items()
        return all(result.finished for name, result in results if name not in run.extra_criteria)

    return bool(run.tasks) and all(map(is_whole, run.expected if tasks is None else tasks))


def sampled_tasks(run: Run) -> list[TaskEntry]:
    """The tasks that the run set out to judge: its sample, or all."""
    return list(AnswerTable([run], sample_only=True).tasks.values())


def warnings_of(run: Run) -> list[Problem]:
    return [
        {"task_id": task_id, "criterion": name, "reason": warning}
        for name, judging in run.active_in_order.items()
        for task_id in sorted(judging.results)
        if (warning := judging.results[task_id].warning)
    ]


def _is_finished(judging: Judging, task_id: str) -> bool:
    result = judging.results.get(task_id)
    if result is None or judging.unfinished.get(task_id) == "stale":
        return False
    return result.finished and result.warning is None


def _never_reported(judging: Judging) -> list[str]:
    """The unfinished items that count neither as an error nor as pending."""
    return [t for t, why in judging.unfinished.items() if why == "stale" or t not in judging.results]


def _errors(run: Run) -> list[Problem]:
    """In the order of the tasks. Ids that name no task come last."""
    errors = [
        Problem(task_id=task_id, criterion=name, reason=result.error)
        for name, judging in run.active_in_order.items()
        for task_id, result in judging.results.items()
        if result.error is not None
    ]
    position = {task_id: index for index, task_id in enumerate(run.tasks)}
    return sorted(errors, key=lambda error: (position.get(error["task_id"], len(position)), error["task_id"]))
