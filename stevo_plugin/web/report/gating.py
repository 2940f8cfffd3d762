"""The gate's stored decision, and the baseline that it was made against."""

from pydantic import TypeAdapter, ValidationError

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.result import Comparison, GateResult
from stevo_plugin.names import file_name
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import with_judges_of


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
    before, after = baseline.values(comparison.metric), run.values(comparison.metric)
    flipped = {task_id for task_id in after if before.get(task_id, after[task_id]) != after[task_id]} - gaps
    seen = {*comparison.flipped_down, *comparison.flipped_up} - gaps
    # A gate on part of the run does not see every flip.
    return seen == flipped if comparison.tasks >= len(after) else seen <= flipped
