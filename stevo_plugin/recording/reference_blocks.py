"""The summary's keys in the reference's two layouts: its statistics, and the verdicts on each task."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stevo_plugin.criteria.criterion import Verdicts
from stevo_plugin.criteria.protocols import DERIVED, QUESTIONS
from stevo_plugin.runs.reference import reference_averages
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.table import AnswerTable


class ReferenceBlocks(NamedTuple):
    overall: dict[str, Any]
    by_level: dict[str, Any]
    entries: Mapping[str, Mapping[str, Any]]
    """By task id, the keys for its entry."""


def reference_blocks(table: AnswerTable, listed: list[TaskEntry]) -> ReferenceBlocks:
    """`table` is of one run."""
    [run] = table.runs
    if run.by_judge:
        return _by_judge(table, listed)
    rows = {task.id: _row(run, task.id) for task in listed}
    return _with_statistics(run, listed, rows, fields_without_rate(table))


def fields_without_rate(table: AnswerTable, slug: str | None = None) -> set[str]:
    """The reference's fields whose plain mean would be biased, or would rest on no judge's answer.

    `table` is of one run, and `slug` chooses among its judges.
    """
    [run] = table.runs
    own = AnswerTable([run.judged_by(slug)]) if slug else table
    fields = set()
    for name, metric in table.metrics.items():
        of_all_judges = name == "task_success" and slug is not None and _carries_success(run, own.runs[0])
        figure = table.figure(name) if of_all_judges else own.figure(name)
        if isinstance(figure, Final):
            continue
        if name in DERIVED:
            fields.add(name)
        elif len(metric.questions) == 1:
            fields.update(metric.question_names)
    return fields


def _by_judge(table: AnswerTable, listed: list[TaskEntry]) -> ReferenceBlocks:
    [run] = table.runs
    overall: dict[str, Any] = {}
    by_level: dict[str, Any] = {}
    evals: dict[str, dict[str, Any]] = {task.id: {} for task in listed}
    for slug in sorted(run.slugs):
        view = run.judged_by(slug)
        rows = {task.id: _row(view, task.id) for task in listed}
        if _carries_success(run, view):
            for task_id, success in table.seeds[0].values("task_success").items():
                rows[task_id]["task_success"] = bool(success)
        overall[slug], levels, _ = _with_statistics(view, listed, rows, fields_without_rate(table, slug))
        for level, block in levels.items():
            by_level.setdefault(level, {})[slug] = block
        for task_id, row in rows.items():
            if row:
                evals[task_id][slug] = row
    return ReferenceBlocks(overall, by_level, {t: {"llm_evals": rows} for t, rows in evals.items()})


def _carries_success(run: Run, view: Run) -> bool:
    """Where no one judge has all of task success's questions, it is stored with the judge of state."""
    needed = {run.criterion_of(name) for name in run.protocol.success}
    one_judge_has_all = any(needed <= run.judged_by(slug).active.keys() for slug in run.slugs)
    return not one_judge_has_all and "state" in view.active and view.active["state"] is run.active["state"]


def _row(run: Run, task_id: str) -> dict[str, bool | None]:
    verdicts = run.verdicts(task_id)
    return run.protocol.with_derived({name: verdicts[name] for name in run.questions if name in verdicts})


def _with_statistics(
    run: Run, listed: Sequence[TaskEntry], rows: Mapping[str, Verdicts], withheld: set[str]
) -> ReferenceBlocks:
    judged = {name for criterion in run.active for name in run.criteria[criterion].verdict_names}
    questions = [name for name in QUESTIONS if name in run.protocol.questions or name in judged]
    unscored = run.unscored_twins
    scored = [task for task in listed if task.id not in unscored]

    def averages(tasks: Sequence[TaskEntry]) -> dict[str, Any]:
        return reference_averages([rows[task.id] for task in tasks], questions, withheld)

    levels = sorted({task.level for task in scored}, key=lambda level: (level is None, level))
    by_level = {str(level): averages([task for task in scored if task.level == level]) for level in levels}
    return ReferenceBlocks(averages(scored), by_level, rows)
