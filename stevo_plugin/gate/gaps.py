"""The tasks that a gate lacks a verdict for. What was selected and not finished is always among them."""

from collections.abc import Iterable, Iterator, Mapping

from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.result import Gap, GapCause
from stevo_plugin.gate.scope import Scope, scored_row
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.table import AnswerTable, SeedAnswers

_ITEM_CAUSES: tuple[GapCause, ...] = ("missing", "pending", "stale", "cut_off", "error", "doubtful")
"""These make a gap in any selected item, whether or not a gated metric needs it."""


def candidate_gaps(scope: Scope, gated: Iterable[tuple[Target, Measure]]) -> list[Gap]:
    """One for each task, with the first cause found in any seed."""
    gaps: dict[str, Gap] = {}
    for gap in unfinished_items(scope):
        gaps.setdefault(gap.task_id, gap)
    for target, measure in gated:
        for task_id in measure.gaps(measure.candidate):
            gaps.setdefault(task_id, Gap(task_id, "candidate", "no_verdict", target.metric))
    return list(gaps.values())


def baseline_gaps(scope: Scope, compared: Mapping[Target, Measure]) -> list[Gap]:
    """One for each task. It is called doubtful only if nothing else is wrong with it."""
    gaps: dict[str, Gap] = {}
    for target, measure in compared.items():
        for task_id in measure.gaps(measure.baseline):
            if task_id in gaps and gaps[task_id].cause != "doubtful":
                continue
            doubtful = causes(scope.baseline, measure.made_of, task_id) == {"doubtful"}
            gaps[task_id] = Gap(task_id, "baseline", "doubtful" if doubtful else "no_verdict", target.metric)
    return list(gaps.values())


def unfinished_items(scope: Scope) -> Iterator[Gap]:
    """One for each selected item of each seed that has not ended in sound verdicts."""
    for seed in scope.candidate.seeds:
        for task_id, criteria in scope.selection.items():
            for criterion in seed.run.criteria:
                if criterion in criteria and (cause := _item_cause(seed, task_id, criterion)):
                    yield Gap(task_id, "candidate", cause, criterion)


def causes(table: AnswerTable, metrics: Iterable[str], task_id: str) -> set[GapCause]:
    """Why these metrics lack answers on the task, in any seed."""
    found: set[GapCause] = set()
    for metric in metrics:
        for outcome in table.outcomes(metric, task_id):
            found.update(row.reason for row in outcome.rows if row.reason)
            if not outcome.rows:
                found.add("not_selected")
    return found


def _item_cause(seed: SeedAnswers, task_id: str, criterion: str) -> GapCause | None:
    rows = [scored_row(seed, name, task_id) for name in seed.run.criteria[criterion].verdict_names]
    found = {row.reason for row in rows if row}
    if cause := next((each for each in _ITEM_CAUSES if each in found), None):
        return cause
    # An id that names no task has no row, and an error in a user's fixture can follow the verdicts.
    result = seed.run.results(task_id).get(criterion)
    return "error" if result and result.error is not None else None
