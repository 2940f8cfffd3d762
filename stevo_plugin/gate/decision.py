"""From verdicts to one decision. A gate passes on evidence, never on the lack of it."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from stevo_plugin.errors import ExitCode
from stevo_plugin.gate.regression import compare_with_baseline
from stevo_plugin.gate.result import Comparison, Floor, Gap, GateResult, Status, name_of
from stevo_plugin.gate.scope import Scope, Selection
from stevo_plugin.gate.spec import DEFAULT_METRICS, GateSpec, Target
from stevo_plugin.runs.rates import pooled_rate
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import (
    doubtful_verdicts,
    drift,
    imported_verdicts,
    is_same_run,
    video_digests,
)
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.text import counted

_EXIT_CODES: dict[Status, ExitCode] = {
    "incomplete": ExitCode.INCOMPLETE,
    "failed": ExitCode.FAILED,
    "inconclusive": ExitCode.INCONCLUSIVE,
    "passed": ExitCode.OK,
}


def evaluate_gate(
    spec: GateSpec, runs: Sequence[Run], selection: Selection | None, *, unfinished: str | None = None
) -> GateResult:
    """`runs` are the candidate's seeds. `unfinished` says why some selected items never reported."""
    scope = Scope(spec, runs, selection)
    floors = [_floor(scope, target) for target in spec.floors if scope.tasks_for(target)]
    comparisons = compare_with_baseline(scope) if spec.baselines else []
    gaps = [Gap(task_id, "candidate", reason) for task_id, reason in scope.candidate_gaps().items()]
    gaps += [Gap(task_id, "baseline", f"no verdict for {m}") for task_id, m in scope.baseline_gaps().items()]
    changes = scope.protocol_changes(scope.compared)
    lacking = [*([unfinished] if unfinished is not None else []), *_lacking(scope, gaps, changes)]
    found = {"passed", *(finding.status for finding in floors), *(finding.status for finding in comparisons)}
    status: Status = "incomplete" if lacking else next(each for each in _EXIT_CODES if each in found)
    return GateResult(
        status=status,
        exit_code=_EXIT_CODES[status],
        reasons=lacking or list(_shortfalls(floors, comparisons)),
        partial=scope.partial,
        screening=any(run.screening for run in (*runs, *scope.baseline.runs)),
        candidates=[run.name for run in runs],
        baselines=[run.name for run in spec.baselines],
        alpha=ALPHA,
        floors=floors,
        comparisons=comparisons,
        allow_missing=spec.allow_missing,
        without_verdict=gaps,
        protocol_changes=changes,
        allow_protocol_change=spec.allow_protocol_change,
        warnings=list(dict.fromkeys(_warnings(scope, comparisons))),
    )


def _floor(scope: Scope, target: Target) -> Floor:
    tasks, minimum = scope.tasks_for(target), scope.spec.floors[target]
    measured = pooled_rate(
        (task.scene, [value is True for value in scope.candidate.values(target.metric, task.id)])
        for task in tasks
    )
    assert measured.rate is not None
    assert measured.ci95 is not None
    return Floor(
        metric=target.metric,
        category=target.category,
        status="passed" if measured.rate >= minimum else "failed",
        minimum=minimum,
        rate=measured.rate,
        ci95=measured.ci95,
        tasks=len(tasks),
    )


def _lacking(scope: Scope, gaps: Sequence[Gap], changes: Sequence[str]) -> Iterator[str]:
    allowed = scope.spec.allow_missing
    for side in ("candidate", "baseline"):
        if (count := sum(gap.side == side for gap in gaps)) > allowed:
            yield (
                f"The {side} has {counted(count, 'task')} without a verdict, and --stevo-allow-missing is "
                f"{allowed}. Judge what is lacking, or raise that."
            )
    if not scope.expected_is_known and not any(task.digest for task in scope.baseline.tasks.values()):
        yield (
            "The reference leaves out the tasks that it failed on, and does not record which were expected. "
            "Record them with `python -m eval.eval_cli --outputs FOLDER --init`, then gate again."
        )
    # Before the first call the videos have no hashes yet, so `check_gate` could not tell.
    for first, second in combinations(scope.candidate.runs, 2):
        if is_same_run(first, second):
            yield f"{first.name} and {second.name} hold the same videos, which are one seed. Give them once."
    if changes and not scope.spec.allow_protocol_change:
        yield "The baseline has no verdicts under this run's protocol."
    for target in scope.gated:
        seeds = (scope.candidate, scope.baseline) if target in scope.compared else (scope.candidate,)
        tasks = scope.tasks_for(target)
        if not all(each.rate(target.metric, tasks).judged for each in seeds):
            yield f"No task has a verdict for {target}. Judge it, or gate on another metric."


def _shortfalls(floors: Sequence[Floor], comparisons: Sequence[Comparison]) -> Iterator[str]:
    for floor in floors:
        if floor.status == "failed":
            yield f"{name_of(floor)} is {100 * floor.rate:.4g}%, below its floor of {100 * floor.minimum:g}%."
    yield from (each.reason for each in comparisons if each.reason and each.status != "passed")


def _warnings(scope: Scope, comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield from (each.reason for each in comparisons if each.reason and each.status == "passed")
    if scope.compared and scope.spec.metrics is None:
        for metric in DEFAULT_METRICS:
            if Target(metric) not in scope.compared:
                yield f"{metric} is not gated, because the selected criteria cannot give it."
    floors = [target for target in scope.spec.floors if target not in scope.compared]
    for run in scope.candidate.runs:
        imported = imported_verdicts(run, [target.metric for target in floors], scope.task_ids(floors))
        yield from (f"A floor rests on {text}." for text in imported)
    for seeds, targets in ((scope.candidate, scope.gated), (scope.baseline, scope.compared)):
        for run in seeds.runs:
            yield from doubtful_verdicts(run, [target.metric for target in targets], scope.task_ids(targets))
    metrics, task_ids = [target.metric for target in scope.compared], scope.task_ids(scope.compared)
    for run, baseline in product(scope.candidate.runs, scope.baseline.runs):
        yield from drift(run, baseline, metrics, task_ids)
        if (videos := video_digests(run)) and videos.items() <= video_digests(baseline).items():
            yield f"Every video of {run.name} is also the baseline's. Check that these are the new outputs."
