"""A run against its baseline: the gate's stored decision, the run that it saw, and what flipped."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.result import Comparison, GateResult
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.result import Status
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.comparability import differences, drift, imported_verdicts, unpairable
from stevo_plugin.scoring.paired import Paired, shared_pairs
from stevo_plugin.scoring.parts import with_judges_of
from stevo_plugin.scoring.rates import Scores
from stevo_plugin.storage import file_name

Change = Literal["worse", "better"]
_FLIPS: dict[tuple[Status, Status], Change] = {("passed", "failed"): "worse", ("failed", "passed"): "better"}


@dataclass(frozen=True)
class Changes:
    paired: dict[str, Paired]
    """By metric, where some task has it in both runs."""
    flips: dict[str, dict[str, Change]]
    """For each task that flipped, by metric and by question."""
    differences: list[str]
    """Why the runs are not comparable."""
    warnings: list[str]
    pairable: bool
    """False where one id stands for different tasks, as in a camera run and a text run."""


def changes_from(baseline: Run, run: Run) -> Changes:
    ours, theirs = Scores([run]), Scores([baseline])
    paired = {
        metric: Paired(pairs)
        for metric in run.metrics
        if (pairs := shared_pairs(ours, theirs, metric, run.tasks.values()))
    }
    flips = {task.id: _question_flips(baseline, run, task) for task in run.tasks.values()}
    for metric, pairing in paired.items():
        if run.metrics[metric].share:
            continue
        for task_id in pairing.flipped(-1):
            flips[task_id][metric] = "worse"
        for task_id in pairing.flipped(1):
            flips[task_id][metric] = "better"
    warnings = [*drift(run, baseline, paired, run.tasks), *imported_verdicts(baseline, paired, run.tasks)]
    return Changes(
        paired,
        {task_id: found for task_id, found in flips.items() if found},
        differences(run, baseline, paired, run.tasks),
        warnings,
        pairable=not unpairable(run, baseline),
    )


def _question_flips(baseline: Run, run: Run, task: TaskEntry) -> dict[str, Change]:
    """A flip needs a verdict on both sides."""
    other = baseline.tasks.get(task.id)
    if other is None or other.derived != task.derived or unpairable(run, baseline):
        return {}
    statuses = {
        name: (baseline.question_status(other, name), run.question_status(task, name))
        for name in run.verdicts(task.id)
        if name in baseline.questions
    }
    return {name: _FLIPS[pair] for name, pair in statuses.items() if pair in _FLIPS}


def stored_gate(run: Run) -> GateResult | None:
    if run.gate is None:
        return None
    try:
        return TypeAdapter(GateResult).validate_python(run.gate)
    except ValidationError as error:
        raise SetupError(
            f"The gate in {run.folder / SUMMARY} is damaged. Run the judging command again: "
            "stored votes are not paid for twice."
        ) from error


def gate_baseline(run: Run, gate: GateResult) -> Run | None:
    """The gate records names, so its first baseline is looked for beside the run."""
    if not gate.baselines or gate.baselines[0] == run.name:
        return None
    try:
        found = with_judges_of(load_run(run.folder.parent / file_name(gate.baselines[0])), run)
    except SetupError:
        return None
    if len(gate.baselines) > 1 or len(gate.candidates) > 1:
        return found
    gaps = {gap.task_id for gap in gate.without_verdict}
    return found if all(_gives(each, found, run, gaps) for each in gate.comparisons) else None


def _gives(comparison: Comparison, baseline: Run, run: Run, gaps: set[str]) -> bool:
    """Whether the folder has the flips that the gate saw. Another run may have taken its name since."""
    if comparison.metric not in baseline.metrics.keys() & run.metrics.keys():
        return False
    if run.metrics[comparison.metric].share:
        return True  # its questions have comparisons of their own
    before, after = baseline.values(comparison.metric), run.values(comparison.metric)
    flipped = {task_id for task_id in after if before.get(task_id, after[task_id]) != after[task_id]} - gaps
    seen = {*comparison.flipped_down, *comparison.flipped_up} - gaps
    # A gate on part of the run does not see every flip.
    return seen == flipped if comparison.tasks >= len(after) else seen <= flipped
