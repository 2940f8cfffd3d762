"""From verdicts to one decision. A gate passes on evidence, never on the lack of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

from stevo_plugin.errors import ExitCode
from stevo_plugin.gate.checks import check_floor, compare_with_baseline
from stevo_plugin.gate.result import Comparison, Floor, Gap, GateResult, Status, name_of
from stevo_plugin.gate.scope import DOUBTFUL, Scope, Selection, metrics_and_tasks
from stevo_plugin.gate.spec import GateSpec
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import (
    doubtful_verdicts,
    drift,
    imported_verdicts,
    input_warnings,
    prompt_warnings,
    seed_warnings,
)
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.scoring.seeds import is_same_run, shared_videos, video_digests
from stevo_plugin.tables import percent
from stevo_plugin.text import counted, some

_EXIT_CODES: dict[Status, ExitCode] = {
    "incomplete": ExitCode.INCOMPLETE,
    "failed": ExitCode.FAILED,
    "inconclusive": ExitCode.INCONCLUSIVE,
    "passed": ExitCode.OK,
}


def evaluate_gate(
    spec: GateSpec, runs: Sequence[Run], selection: Selection | None, *, unfinished: str | None = None
) -> GateResult:
    """`runs` are the candidate's seeds. `unfinished` says why their verdicts cannot decide yet."""
    scope = Scope(spec, runs, selection)
    gaps = [Gap(task_id, "candidate", reason) for task_id, reason in scope.candidate_gaps().items()]
    gaps += [Gap(task_id, "baseline", reason) for task_id, reason in scope.baseline_gaps().items()]
    changes = scope.protocol_changes(scope.compared)
    lacking = [*([unfinished] if unfinished is not None else []), *_pending(runs, selection)]
    lacking += _lacking(scope, gaps, changes)
    floors = [
        check_floor(target, measure, spec.floors[target], incomplete=bool(lacking))
        for target, measure in scope.floors.items()
        if measure.tasks
    ]
    comparisons = compare_with_baseline(scope, incomplete=bool(lacking)) if spec.baselines else []
    checks: list[Floor | Comparison] = [
        *floors,
        *(each for each in comparisons if each.status != "not gated"),
    ]
    found = {check.status for check in checks}
    status: Status = "incomplete" if lacking else next((s for s in _EXIT_CODES if s in found), "inconclusive")
    blocking = {"failed", "inconclusive"} if found != {"blind"} else found
    reasons = lacking or [check.reason for check in checks if check.reason and check.status in blocking]
    if found == {"blind"} and not lacking:
        reasons.append(f"For a gate that can fail, {_fix_for_blindness(scope)}.")
    remarks = [c.reason for c in checks if c.reason and c.status in ("passed", "blind")]
    result = GateResult(
        status=status,
        exit_code=_EXIT_CODES[status],
        reasons=reasons,
        partial=not scope.covers_all(scope.tasks.keys() | scope.baseline_tasks.keys()),
        sample=None if scope.sample is None else len(scope.sample),
        whole_sample=scope.sample is not None and scope.covers_all(scope.sample),
        screening=any(run.screening for run in (*runs, *scope.baselines)),
        candidates=[run.name for run in runs],
        baselines=[run.name for run in spec.baselines],
        alpha=ALPHA,
        floors=floors,
        comparisons=comparisons,
        left_out=scope.left_out,
        allow_missing=spec.allow_missing,
        without_verdict=gaps,
        protocol_changes=changes,
        allow_protocol_change=spec.allow_protocol_change,
        warnings=[
            text
            for text in dict.fromkeys([*_about_inputs(scope, runs), *_about_cover(scope), *remarks])
            if text not in reasons
        ],
    )
    return replace(result, decision=f"{result.headline}: {'; '.join(_clauses(scope, result, checks))}.")


def _pending(runs: Sequence[Run], selection: Selection | None) -> Iterator[str]:
    """Verdicts that are on their way are not missing, so no allowance covers them."""
    if count := sum(
        result.pending and (selection is None or name in selection.get(task_id, ()))
        for run in runs
        for name, judging in run.active.items()
        for task_id, result in judging.results.items()
    ):
        yield f"A batch job has yet to decide {counted(count, 'item')}. To collect it, judge the run again."


def _lacking(scope: Scope, gaps: Sequence[Gap], changes: Sequence[str]) -> Iterator[str]:
    allowed = scope.spec.allow_missing
    for side in ("candidate", "baseline"):
        if (count := sum(gap.side == side for gap in gaps)) > allowed:
            yield (
                f"The {side} has {counted(count, 'task')} without a verdict, and --stevo-allow-missing is "
                f"{allowed}. Judge what is lacking, or raise that."
            )
            if any(gap.side == side and gap.reason.startswith(DOUBTFUL) for gap in gaps):
                yield f"To ask its doubtful votes again, judge the {side} again, with a key."
    if not scope.expected_is_known and not any(task.digest for task in scope.baseline_tasks.values()):
        yield (
            "The reference leaves out the tasks that it failed on, and does not record which were expected. "
            "Record them with `python -m eval.eval_cli --outputs FOLDER --init`, then gate again."
        )
    # Before the first call the videos have no hashes yet, so `check_gate` could not tell.
    for first, second in combinations(scope.runs, 2):
        if is_same_run(first, second):
            yield f"{first.name} and {second.name} hold the same videos, which are one seed. Give them once."
    if changes and not scope.spec.allow_protocol_change:
        yield "The baseline has no verdicts under this run's protocol."
    sides = [(target, m.candidate) for target, m in (*scope.floors.items(), *scope.compared.items())]
    sides += [(target, measure.baseline) for target, measure in scope.compared.items()]
    unjudged = (str(t) for t, side in sides if not any(low == high for seed in side for low, high in seed))
    if names := list(dict.fromkeys(unjudged)):
        yield f"No task has a verdict for {_listed(names)}. Judge it, or gate on another metric."


def _fix_for_blindness(scope: Scope) -> str:
    if not scope.compared:
        return "raise a floor or add --stevo-baseline"
    ways = ["drop --stevo-gate-metrics to watch every question"] * (scope.spec.metrics is not None)
    ways += ["narrow its margins"] * bool(scope.spec.margins)
    ways += ["judge more criteria in both runs"] * bool(scope.left_out)
    return _listed([*ways, "judge more tasks and seeds", "set a --stevo-min above 0"], "or")


def _clauses(scope: Scope, result: GateResult, checks: Sequence[Floor | Comparison]) -> Iterator[str]:
    """The decision's sentence: what was found, then what could have been."""
    by_status = {c.status: [each for each in checks if each.status == c.status] for c in checks}
    blind = [name_of(check) for check in by_status.get("blind", ())]
    if result.status == "incomplete":
        yield f"no decision yet, because {_as_clause(result.reasons[0])}"
        if failed := by_status.get("failed"):
            yield f"whatever the gaps hold, {_listed([_finding(check) for check in failed])}"
        return
    if by_status.keys() == {"blind"}:
        yield f"no result could have failed it, since it is blind on {_listed(list(dict.fromkeys(blind)))}"
        yield f"for a gate that can fail, {_fix_for_blindness(scope)}"
        return
    if result.status == "failed":
        yield f"do not release, because {_listed([_finding(check) for check in by_status['failed']], most=3)}"
    elif result.status == "inconclusive":
        cause, _, fix = result.reasons[0].removesuffix(".").rpartition(". ")
        yield from (cause, _as_clause(fix))
    else:
        yield _listed(list(_passes(by_status["passed"])))
    yield from _detectable_drops([check for check in checks if isinstance(check, Comparison)])
    if blind and result.status != "inconclusive":
        yield f"it is blind on {_listed(list(dict.fromkeys(blind)))}"
    if scope.left_out and result.status == "passed":
        yield f"it leaves out {_listed(list(scope.left_out))}"
    if shared := sum(len(shared_videos(run, scope.baselines)) for run in scope.runs):
        yield f"the baseline has {shared} of its videos too"


def _finding(check: Floor | Comparison) -> str:
    if isinstance(check, Floor):
        return f"{name_of(check)} is {100 * check.rate:.4g}%, below its floor of {100 * check.minimum:g}%"
    return (
        f"{name_of(check)} dropped from {percent(check.baseline_rate)}% to {percent(check.candidate_rate)}%"
    )


def _passes(passed: Sequence[Floor | Comparison]) -> Iterator[str]:
    compared = [check for check in passed if isinstance(check, Comparison)]
    within = [each for each in compared if (each.p_adjusted or 0) <= ALPHA]
    yield from (f"{_finding(each)}, within its margin" for each in within)
    if steady := [each for each in compared if each not in within]:
        named = name_of(steady[0]) if len(steady) == 1 else counted(len(steady), "metric")
        most = min(steady, key=lambda each: each.difference)
        largest = f" (the largest fall is {percent(-most.difference)} points, in {name_of(most)})"
        yield f"no significant drop in {named}{largest * (most.difference < 0)}"
    if floors := [name_of(check) for check in passed if isinstance(check, Floor)]:
        yield f"{_listed(floors)} {'meets its floor' if len(floors) == 1 else 'meet their floors'}"


def _detectable_drops(comparisons: Sequence[Comparison]) -> Iterator[str]:
    seen = sorted((each.detectable_drop, name_of(each)) for each in comparisons if each.detectable_drop)
    if seen:
        (least, name), rest = seen[0], seen[1:]
        others = f", and up to {percent(rest[-1][0])} in the others" if rest else ""
        yield f"the smallest drop that it could reliably see is {percent(least)} points in {name}{others}"


def _as_clause(text: str) -> str:
    first = text.split(". ")[0].removesuffix(".")
    return first[0].lower() + first[1:] if first.split()[0].istitle() else first


def _listed(names: Sequence[str], word: str = "and", *, most: int = 8) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else shown[0]


def _about_cover(scope: Scope) -> Iterator[str]:
    for why, names in _inverted(scope.left_out).items():
        yield f"{_listed(names)} {'is' if len(names) == 1 else 'are'} not gated, because {why}."
    tasks = {name: f"{counted(len(ids), 'task')} ({some(ids)})" for name, ids in scope.narrowed.items()}
    for which, names in _inverted(tasks).items():
        yield f"The gate on {_listed(names)} leaves out {which}, where a run has no verdict to compare."
    for target, measure in (*scope.floors.items(), *scope.compared.items()):
        metric = scope.metrics.get(target.metric)
        if metric and metric.share and 0 < len(measure.made_of) < len(metric.questions):
            yield f"{target} counts only {_listed(measure.made_of)}."


def _inverted(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    return {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}


def _about_inputs(scope: Scope, runs: Sequence[Run]) -> Iterator[str]:
    metrics, task_ids = metrics_and_tasks(scope.compared.values())
    for run in scope.runs:
        if shared := shared_videos(run, scope.baselines):
            yield (
                f"{len(shared)} of the {counted(len(video_digests(run)), 'video')} of {run.name} "
                f"{'is' if len(shared) == 1 else 'are'} also the baseline's: {some(shared)}. Check that "
                "these are the new outputs."
            )
    own = {notice: run.name for run in runs for notice in input_warnings(run)}
    yield from (f"{name}: {notice}" if len(scope.runs) > 1 else notice for notice, name in own.items())
    for baseline in scope.baselines:
        yield from (
            f"In the baseline {baseline.name}: {text}" for text in input_warnings(baseline) if text not in own
        )
    for run, baseline in product(scope.runs, scope.baselines):
        yield from prompt_warnings(run, baseline)
        yield from drift(run, baseline, metrics, task_ids)
    yield from (*seed_warnings(scope.runs), *seed_warnings(scope.baselines))
    floors = [measure for target, measure in scope.floors.items() if target not in scope.compared]
    for run in scope.runs:
        yield from (
            f"A floor rests on {text}." for text in imported_verdicts(run, *metrics_and_tasks(floors))
        )
        yield from doubtful_verdicts(run, run.metrics, scope.selection)
    for baseline in scope.baselines:
        yield from doubtful_verdicts(baseline, metrics, task_ids)
