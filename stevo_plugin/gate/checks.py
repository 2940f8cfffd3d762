"""A gate's two kinds of check: a floor, and a paired test against the baseline.

Each is run on the verdicts with every gap against the candidate, which decides. It is run again on the worst
candidate there could be, to see whether it is blind, and with every gap in the candidate's favour, to see
whether only gaps failed it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from statistics import fmean
from typing import Literal, NamedTuple

from stevo_plugin.gate.result import Comparison, Floor
from stevo_plugin.gate.scope import Bounds, Measure, Scope
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, Target
from stevo_plugin.scoring.intervals import pooled_rate
from stevo_plugin.scoring.paired import ALPHA, Pair, Paired, holm, scenes_needed
from stevo_plugin.tables import p_text, percent
from stevo_plugin.text import counted

DEFAULT_WEIGHTS = {"state_progress": 4, "mean_pass_rate": 3}
"""How the default gate shares its 5%; any other metric has 1. Progress is what the benchmark is for, and has
the fewest passes to lose. The mean sees a small drop in everything. With a third, six scenes can fail a gate.
"""
_LOW, _HIGH = 0, 1
_GAPS_DECIDE = "The tasks without a verdict decide this."


def check_floor(target: Target, measure: Measure, minimum: float, *, incomplete: bool) -> Floor:
    scenes, answers = measure.scenes, len(measure.made_of)
    measured, at_best = (
        pooled_rate(zip(scenes, _by_task(measure.candidate, end), strict=True), answers=answers)
        for end in (_LOW, _HIGH)
    )
    assert measured.rate is not None
    assert measured.ci95 is not None
    floor = Floor(
        metric=target.metric,
        category=target.category,
        status="passed",
        minimum=minimum,
        rate=measured.rate,
        ci95=measured.ci95,
        tasks=len(scenes),
        seed_rates=_seed_rates(measure.candidate, _LOW),
    )
    if measured.rate < minimum:
        reason = f"{target} is {100 * floor.rate:.4g}%, below its floor of {100 * minimum:g}%."
        if (at_best.rate or 0) < minimum:
            return replace(floor, status="failed", reason=reason)
        return replace(
            floor, status="incomplete" if incomplete else "failed", reason=f"{reason} {_GAPS_DECIDE}"
        )
    if (least := fmean(measure.least)) >= minimum:
        by_rule = f", since {percent(least)}% of its tasks pass by rule" * bool(least)
        reason = f"No run can miss a floor of {100 * minimum:g}% on {target}{by_rule}. Raise it."
        return replace(floor, status="blind", reason=reason)
    return floor


class _Test(NamedTuple):
    paired: Paired
    p_adjusted: float
    level: float
    """What its p-value must reach to fail the gate on its own."""
    status: Literal["passed", "inconclusive", "failed"]


def compare_with_baseline(scope: Scope, *, incomplete: bool) -> list[Comparison]:
    """The gated metrics, then the others that both sides have."""
    measures = {target: measure for target, measure in scope.compared.items() if measure.tasks}
    actual = _tests(scope, {target: _pairs(measure, _LOW) for target, measure in measures.items()})
    worst = _tests(scope, {target: _pairs(measure, None) for target, measure in measures.items()})
    best = actual
    if any(each.gaps(each.candidate + each.baseline) for each in measures.values()):
        best = _tests(scope, {target: _pairs(measure, _HIGH) for target, measure in measures.items()})
    weights = [_weight(scope, target) for target in measures]
    gated = []
    for target, measure in measures.items():
        found = _compared(target, measure, actual[target], worst[target], scope.spec.margins.get(target))
        named = scope.spec.metrics is not None or found.margin or target.metric in REQUIRED_DEFAULTS
        needed = scenes_needed(ALPHA * max(weights) / sum(weights))
        if named and found.status != "failed" and found.scenes < needed:
            reason = (
                f"{target} covers {counted(found.scenes, 'scene')}, and no drop can be significant with "
                f"fewer than {needed}. Select more tasks."
            )
            found = replace(found, status="inconclusive", reason=reason)
        elif actual[target].status not in ("passed", best[target].status):
            reason = f"{found.reason} {_GAPS_DECIDE}"
            found = replace(found, status="incomplete" if incomplete else found.status, reason=reason)
        gated.append(found)
    if all(each.status == "blind" and not each.margin for each in gated) and any(
        map(scope.leaves_out, measures)
    ):
        gated = [
            replace(each, status="inconclusive", reason=f"{each.reason} Select more tasks.") for each in gated
        ]
    others = (target for target in map(Target, scope.metrics) if target not in measures)
    return gated + [shown for target in others if (shown := _not_gated(scope, target))]


def _weight(scope: Scope, target: Target) -> int:
    return DEFAULT_WEIGHTS.get(str(target), 1) if scope.spec.metrics is None else 1


def _tests(scope: Scope, pairs: Mapping[Target, Sequence[Pair]]) -> dict[Target, _Test]:
    tests = [Paired(each) for each in pairs.values()]
    weights = [_weight(scope, target) for target in pairs]
    if scope.spec.metrics is None:
        # After Tarone, a metric that cannot be significant at any level gives up its share. Counting both
        # sides' passes keeps the test exact, and lets no worse result make the correction stricter.
        passing = ({p.scene for p in each if any(p.baseline) or any(p.candidate)} for each in pairs.values())
        weights = [w * (len(s) >= scenes_needed(ALPHA)) for w, s in zip(weights, passing, strict=True)]
    adjusted = holm([paired.p_drop for paired in tests], weights)
    found = {}
    for target, paired, weight, p_adjusted in zip(pairs, tests, weights, adjusted, strict=True):
        test = _Test(paired, p_adjusted, weight and ALPHA * weight / sum(weights), "passed")
        margin = scope.spec.margins.get(target)
        if margin is None or -paired.bonett_price[0] >= margin:
            test = test._replace(
                status="failed" if p_adjusted <= ALPHA else "inconclusive" if margin else "passed"
            )
        found[target] = test
    return found


def _compared(
    target: Target, measure: Measure, test: _Test, worst: _Test, margin: float | None
) -> Comparison:
    paired, room = test.paired, -worst.paired.difference
    alone = test.level and worst.paired.p_drop <= test.level
    found = replace(
        _described(target, paired, paired.interval_for(test.p_adjusted, drop_only=True)),
        status=test.status,
        p_value=paired.p_drop,
        p_adjusted=test.p_adjusted,
        margin=margin,
        detectable_drop=min(room, paired.detectable_drop(test.level)) if alone else None,
        seed_rates=_seed_rates(measure.candidate, _LOW),
        baseline_seed_rates=_seed_rates(measure.baseline, _HIGH),
    )
    drop = f"{target} dropped by {percent(-paired.difference)} points (p {p_text(test.p_adjusted)})"
    if test.status == "failed":
        return replace(found, reason=f"{drop}.")
    if margin and test.status == "inconclusive":
        reason = (
            f"{target} may have dropped by as much as {percent(-paired.bonett_price[0])} points, and the "
            f"margin is {100 * margin:g}. Add seeds, or widen the margin."
        )
        return replace(found, reason=reason)
    if margin and worst.status == "passed":
        reason = f"{target} can drop by {percent(room)} points at most, which its margin allows. Narrow that."
        return replace(found, status="blind", reason=reason, detectable_drop=None)
    if test.p_adjusted <= ALPHA:
        return replace(found, reason=f"{drop}, which is shown to be within its margin.")
    if margin or alone:
        return found
    falling = set(worst.paired.flipped(-1))
    scenes = counted(len({task.scene for task in measure.tasks if task.id in falling}), "scene")
    by_rule = " besides those that pass by rule" * any(measure.least)
    reason = f"The baseline passes {target} in {scenes}{by_rule}, too few for a drop to be significant"
    # One that Holm's later steps could still fail would only follow another, and so never decides.
    if worst.paired.p_drop > worst.level:
        return replace(found, status="blind", reason=f"{reason}.")
    return replace(found, reason=f"{reason} unless other metrics drop too.")


def _not_gated(scope: Scope, target: Target) -> Comparison | None:
    measure = scope.measure(target)
    gaps = set(measure.gaps(measure.candidate + measure.baseline))
    pairs = [pair for pair in _pairs(measure, _LOW) if pair.task_id not in gaps]
    repeats = scope.metrics[target.metric].share and len(measure.made_of) == 1
    if not pairs or repeats or all(measure.least) or target.metric in scope.left_out:
        return None
    if not scope.spec.allow_protocol_change and scope.protocol_changes({target: measure}):
        return None
    paired = Paired(pairs)
    return _described(target, paired, paired.interval)


def _described(target: Target, paired: Paired, interval: Sequence[float]) -> Comparison:
    return Comparison(
        metric=target.metric,
        category=target.category,
        status="not gated",
        reason=None,
        baseline_rate=paired.baseline,
        candidate_rate=paired.candidate,
        difference=paired.difference,
        ci95=[round(bound, 6) for bound in interval],
        p_value=None,
        p_adjusted=None,
        margin=None,
        detectable_drop=None,
        tasks=paired.tasks,
        scenes=paired.scenes,
        flipped_down=paired.flipped(-1),
        flipped_up=paired.flipped(1),
    )


def _pairs(measure: Measure, end: int | None) -> list[Pair]:
    """With the candidate's gaps at that end and the baseline's at the other. None is the worst candidate."""
    seeds = len(measure.candidate)
    ours = [(least,) * seeds for least in measure.least] if end is None else _by_task(measure.candidate, end)
    theirs = _by_task(measure.baseline, _LOW if end == _HIGH else _HIGH)
    return list(map(Pair, measure.task_ids, measure.scenes, ours, theirs))


def _by_task(seeds: Sequence[Sequence[Bounds]], end: int) -> list[tuple[float, ...]]:
    return list(zip(*(map(itemgetter(end), seed) for seed in seeds), strict=True))


def _seed_rates(seeds: Sequence[Sequence[Bounds]], end: int) -> list[float]:
    return [fmean(list(map(itemgetter(end), seed))) for seed in seeds]
