"""The numbers that every tracker is given."""

from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_points import Point


def tag_prefix(curve: Curve) -> str:
    """A dashboard has no room for a notice, so an estimate goes by another name than a score."""
    return "stevo_screening" if curve.screening else "stevo"


def points_to_log(curve: Curve, *, final: bool) -> list[Point]:
    """Until the command ends, a last step with fewer seeds than the one before waits for the others."""
    points = curve.judged
    if not final and len(points) > 1 and len(points[-1].runs) < len(points[-2].runs):
        return points[:-1]
    return points


def scalars_of(curve: Curve, point: Point) -> dict[str, float]:
    prefix, scalars = tag_prefix(curve), {}
    for metric in curve.metrics:
        figure = point.final(metric.name)
        low, high = figure.ci95
        scalars[f"{prefix}/{metric.name}"] = figure.rate
        scalars[f"{prefix}_ci95/{metric.name}_low"] = low
        scalars[f"{prefix}_ci95/{metric.name}_high"] = high
    return scalars
