"""A floor on a measured rate."""

from typing import Literal

from stevo_plugin.gate.findings import BelowFloor, FloorAlwaysMet
from stevo_plugin.gate.measure import Measure
from stevo_plugin.gate.result import Floor
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.intervals import pooled_rate
from stevo_plugin.scoring.paired import Grid


def check_floor(target: Target, measure: Measure, minimum: float, *, incomplete: bool) -> Floor:
    """Gaps count as failures. In a gate that is `incomplete`, a floor that only they miss is left open."""
    rate, interval = _rate(measure, measure.candidate.lowest)
    by_rule = float(measure.by_rule.mean())
    status: Literal["passed", "failed", "blind", "incomplete"] = "passed"
    finding: BelowFloor | FloorAlwaysMet | None = None
    if rate < minimum:
        rate_at_best, _ = _rate(measure, measure.candidate.highest)
        gaps_decide = rate_at_best >= minimum
        status = "incomplete" if gaps_decide and incomplete else "failed"
        finding = BelowFloor(str(target), rate, minimum, gaps_decide)
    elif by_rule >= minimum:
        status = "blind"
        finding = FloorAlwaysMet(str(target), minimum, by_rule)
    return Floor(
        metric=target.metric,
        category=target.category,
        status=status,
        finding=finding,
        gaps=len(measure.gaps(measure.candidate)),
        minimum=minimum,
        rate=rate,
        ci95=interval,
        tasks=len(measure.task_ids),
        seed_rates=measure.candidate.lowest.mean(axis=0).tolist(),
    )


def _rate(measure: Measure, values: Grid) -> tuple[float, list[float]]:
    found = pooled_rate(zip(map(str, measure.scenes), values.tolist(), strict=True), answers=measure.answers)
    assert found.rate is not None
    assert found.ci95 is not None
    return found.rate, found.ci95
