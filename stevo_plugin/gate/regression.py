"""The candidate against its baseline, metric by metric."""

from dataclasses import replace

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.gate.result import Comparison
from stevo_plugin.gate.scope import Scope
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.paired import ALPHA, Pair, Paired, holm, scenes_needed, shared_pairs
from stevo_plugin.tables import p_text, percent
from stevo_plugin.text import counted


def compare_with_baseline(scope: Scope) -> list[Comparison]:
    """The gated metrics, then the others that both sides have."""
    tests = {target: Paired(pairs) for target in scope.compared if (pairs := _worst_case(scope, target))}
    adjusted = holm([paired.p_drop for paired in tests.values()])
    gated = [
        _tested(target, paired, p_adjusted, ALPHA / len(tests), scope.spec.margins.get(target))
        for (target, paired), p_adjusted in zip(tests.items(), adjusted, strict=True)
    ]
    if _is_blind_subset(scope, gated):
        gated = [replace(c, status="inconclusive", reason=f"{c.reason} Select more tasks.") for c in gated]
    others = [target for target in map(Target, METRICS) if target not in tests]
    return gated + [
        _shown(target, Paired(pairs))
        for target in others
        if (pairs := shared_pairs(scope.candidate, scope.baseline, target.metric, scope.tasks_for(target)))
        and (scope.spec.allow_protocol_change or not scope.protocol_changes([target]))
    ]


def _is_blind_subset(scope: Scope, gated: list[Comparison]) -> bool:
    """Whether tasks were left out, and no result on the others could have failed the gate."""
    blind = all(c.status == "passed" and c.detectable_drop is None and c.margin is None for c in gated)
    return blind and any(map(scope.leaves_out, scope.compared))


def _worst_case(scope: Scope, target: Target) -> list[Pair]:
    """Where a verdict is lacking, the candidate failed and the baseline passed."""
    return [
        Pair(
            task.id,
            task.scene,
            [value is True for value in scope.candidate.values(target.metric, task.id)],
            [value is not False for value in scope.baseline.values(target.metric, task.id)],
        )
        for task in scope.tasks_for(target)
    ]


def _shown(target: Target, paired: Paired) -> Comparison:
    return Comparison(
        metric=target.metric,
        category=target.category,
        status="not gated",
        reason=None,
        baseline_rate=paired.baseline,
        candidate_rate=paired.candidate,
        difference=paired.difference,
        ci95=[round(bound, 6) for bound in paired.interval],
        p_value=None,
        p_adjusted=None,
        margin=None,
        detectable_drop=None,
        tasks=paired.tasks,
        scenes=paired.scenes,
        flipped_down=paired.flipped(-1),
        flipped_up=paired.flipped(1),
    )


def _tested(
    target: Target, paired: Paired, p_adjusted: float, level: float, margin: float | None
) -> Comparison:
    """`level` is Holm's first step, which a metric must reach to fail the gate on its own."""
    found = replace(
        _shown(target, paired),
        status="passed",
        p_value=paired.p_drop,
        p_adjusted=p_adjusted,
        margin=margin,
        detectable_drop=paired.detectable_drop(level),
    )
    worst = -paired.interval[0]
    within_margin = margin is not None and worst < margin
    drop = f"{target} dropped by {percent(-paired.difference)} points (p {p_text(p_adjusted)})"
    if p_adjusted <= ALPHA and not within_margin:
        return replace(found, status="failed", reason=f"{drop}.")
    if paired.scenes < scenes_needed(level):
        reason = (
            f"{target} covers {counted(paired.scenes, 'scene')}, and no drop can be significant with fewer "
            f"than {scenes_needed(level)}. Select more tasks."
        )
        return replace(found, status="inconclusive", reason=reason)
    if margin is not None and not within_margin:
        reason = (
            f"{target} may have dropped by as much as {percent(worst)} points, and the margin is "
            f"{100 * margin:g}. Add seeds, or widen the margin."
        )
        return replace(found, status="inconclusive", reason=reason)
    if p_adjusted <= ALPHA:
        return replace(found, reason=f"{drop}, which is shown to be within its margin.")
    if found.detectable_drop is None and margin is None:
        reason = f"The baseline passes {target} in too few scenes for any drop to be significant."
        return replace(found, reason=reason)
    return found
