"""Refusing a gate that could not give a sound answer, before any call is paid for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stevo_plugin.errors import SetupError
from stevo_plugin.gate.scope import Scope, Selection
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.runs.layout import summary_file
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import criteria_of
from stevo_plugin.scoring.seeds import check_seeds
from stevo_plugin.text import counted, printable, some


def check_gate(spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
    """`runs` are the candidate's seeds. They need their tasks and settings, but no verdict yet."""
    refuse_own_baseline(spec, [run.folder for run in runs])
    scope = Scope(spec, runs, selection)
    for target in scope.gated:
        if not scope.tasks_for(target):
            raise SetupError(_nothing_to_gate(scope, target))
    for seeds, targets in ((scope.candidate, scope.gated), (scope.baseline, scope.compared)):
        check_seeds(seeds.runs, [target.metric for target in targets], scope.task_ids(targets))
    if not spec.allow_protocol_change and (changes := scope.protocol_changes(scope.compared)):
        raise SetupError(
            "This run's protocol differs from the baseline's, so a change in score may not be the model's:\n"
            + "".join(f"  {printable(change)}\n" for change in changes)
            + "Judge both with the same settings, or accept this with --stevo-allow-protocol-change."
        )
    if len(gaps := scope.baseline_gaps()) > spec.allow_missing:
        raise SetupError(
            f"The baseline has no verdict for {' or '.join(dict.fromkeys(gaps.values()))} on "
            f"{counted(len(gaps), 'gated task')}: {printable(some(list(gaps)))}. Finish judging it, "
            f"name other --stevo-gate-metrics, or tolerate this with --stevo-allow-missing={len(gaps)}."
        )


def refuse_own_baseline(spec: GateSpec, candidates: Iterable[Path]) -> None:
    for path in candidates:
        if summary_file(path) in spec.baseline_files:
            raise SetupError(
                f"The baseline is this run itself ({path}), so the gate could never fail. Judge the "
                "candidate under another --stevo-run-name, or give a copy of the baseline's summary.json."
            )


def _nothing_to_gate(scope: Scope, target: Target) -> str:
    if target.category and scope.tasks_for(Target(target.metric)):
        return f"The gate on {target} covers no task: none of the selected tasks is in that category."
    run = scope.candidate.runs[0]
    return (
        f"The gate on {target} covers no task. Under the {run.protocol_name} protocol it needs "
        f"{', '.join(criteria_of(run, [target.metric]))} selected for a task. Select that, gate on another "
        "metric, or gate the finished folder with `stevo summarize`."
    )
