"""A gate that could not be sound is refused before any call."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.compared import compared_metrics, protocol_changes
from stevo_plugin.gate.gaps import baseline_gaps, causes
from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.scope import Scope, Selection, metrics_and_tasks
from stevo_plugin.gate.spec import GateSpec, Target, require_category
from stevo_plugin.refusals.seeds import check_seeds
from stevo_plugin.reporting.differences import UNPAIRABLE_BECAUSE, mismatch_text
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.differences import unpairable
from stevo_plugin.scoring.parts import criteria_of
from stevo_plugin.text import counted, printable, some


def check_gate(spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
    """`runs` are the candidate's seeds. They need their tasks and settings, but no verdict yet."""
    refuse_own_baseline(spec, [run.folder for run in runs])
    for target in (*spec.floors, *spec.margins, *(spec.metrics or ())):
        require_category(target, runs[0].expected)
    scope = Scope(spec, runs, selection)
    compared = compared_metrics(scope).measures
    gated = [*((target, scope.measure_floor(target)) for target in spec.floors), *compared.items()]
    for target, measure in gated:
        if not measure.task_ids:
            raise SetupError(_nothing_to_gate(scope, target))
    check_seeds(scope.runs, *metrics_and_tasks(measure for _, measure in gated))
    check_seeds(scope.baselines, *metrics_and_tasks(compared.values()))
    _refuse_other_protocol(scope, compared)
    _refuse_unfinished_baseline(scope, compared)


def refuse_own_baseline(spec: GateSpec, candidates: Iterable[Path]) -> None:
    for path in candidates:
        if summary_file(path) in spec.baseline_files:
            raise SetupError(
                f"The baseline is this run itself ({path}), so the gate could never fail. Judge the "
                "candidate under another --stevo-run-name, or give a copy of the baseline's summary.json."
            )


def _refuse_other_protocol(scope: Scope, compared: Mapping[Target, Measure]) -> None:
    if not scope.spec.allow_protocol_change and (changes := protocol_changes(scope, compared)):
        raise SetupError(
            "This run's protocol differs from the baseline's, so a change in score may not be the model's:\n"
            + "".join(f"  {printable(mismatch_text(change))}\n" for change in changes)
            + "Judge both with the same settings, or accept this with --stevo-allow-protocol-change."
        )
    for run, baseline in product(scope.runs, scope.baselines):
        if why := unpairable(run, baseline):
            raise SetupError(
                f"{run.name} cannot be paired with {baseline.name}: {UNPAIRABLE_BECAUSE[why]}. "
                "Give a baseline of the same kind."
            )


def _refuse_unfinished_baseline(scope: Scope, compared: Mapping[Target, Measure]) -> None:
    # A doubtful vote can be asked again at any time, so it leaves the gate incomplete and does not refuse it.
    gaps = [gap for gap in baseline_gaps(scope, compared) if gap.cause != "doubtful"]
    if len(gaps) <= scope.spec.allow_missing:
        return
    task_ids = [gap.task_id for gap in gaps]
    for baseline in scope.baselines:
        if baseline.sample is not None and not set(task_ids).issubset(baseline.sample):
            raise SetupError(
                f"The baseline {baseline.name} is a sample of {counted(len(baseline.sample), 'task')}, and "
                f"this run has others. Add --stevo-sample={len(baseline.sample)}, or judge all of it."
            )
    stale = [gap.task_id for gap in gaps if "stale" in causes(scope.baseline, [gap.subject], gap.task_id)]
    if stale:
        raise SetupError(
            f"The baseline's votes on {counted(len(stale), 'gated task')} were overwritten: "
            f"{printable(some(stale))}. Judge the baseline's videos again, which takes the new votes from "
            "the store, and give that summary."
        )
    metrics = " and ".join(dict.fromkeys(gap.subject for gap in gaps))
    raise SetupError(
        f"The baseline has no verdict for {metrics} on {counted(len(gaps), 'gated task')}: "
        f"{printable(some(task_ids))}. Finish judging it, name other --stevo-gate-metrics, or tolerate this "
        f"with --stevo-allow-missing={len(gaps)}."
    )


def _nothing_to_gate(scope: Scope, target: Target) -> str:
    if scope.tasks_for(target):
        return f"The gate on {target} covers no task: no question was put to a judge in every run."
    if target.category and scope.tasks_for(Target(target.metric)):
        return f"The gate on {target} covers no task: none of the selected tasks is in that category."
    run = scope.runs[0]
    needed = ", ".join(criteria_of(run, [target.metric])) or target.metric
    return (
        f"The gate on {target} covers no task. Under the {run.protocol_name} protocol it needs {needed} "
        "selected for a task. Select that, gate on another metric, or gate the finished folder with "
        "`stevo summarize`."
    )
