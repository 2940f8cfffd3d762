"""Whether the scene moved on while it was hidden, beyond what its time in view explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.hiding import Gap
from stevo_plugin.video.signals.pictures import (
    Floats,
    Template,
    contrast,
    difference,
    excess,
    likely_shifts,
    overlaid,
    pool,
    smooth,
    spectrum,
)
from stevo_plugin.video.signals.views import View

SMALLEST = 0.002
"""Of the picture."""
BEYOND_THE_VISIBLE = 1.2
LIKE_THE_START = 0.4
_EDGE = 10.0


@dataclass(frozen=True)
class Distance:
    area: float
    """The share of the picture that differs."""
    amount: float
    """Grows with how far things have moved as well as with how much they have changed."""


@dataclass(frozen=True)
class Change:
    area: float
    advanced: bool
    reset: bool


def distance(earlier: View, later: View) -> Distance:
    template = Template(earlier.details)
    guesses = [later.pose.since(earlier.pose), *likely_shifts(template.spectrum, spectrum(later.details), 1)]
    first, second = overlaid(earlier.pixels, later.pixels, template.find(later.details, guesses).move)
    differs = excess(first, second, _slip(first, second)) > 0
    solid = differs & (smooth(differs.astype(np.float32)) > 0.45)
    return Distance(float(solid.mean()), _transport((second - first) * solid))


def _slip(first: Floats, second: Floats) -> float:
    """How loosely the typical edge lines up, in pixels. A redrawn scene never fits exactly."""
    steepness = contrast((first + second) / 2)
    edges = steepness > _EDGE
    typical = float(np.median(difference(first, second)[edges] / steepness[edges])) if edges.any() else 0.0
    return min(0.25 + 3 * typical, 3.0)


def _transport(change: Floats) -> float:
    """A pyramid's estimate of the earth mover's distance (Indyk and Thaper, 2003).

    A plain difference stops growing once an object has moved by its own width. This goes on growing.
    """
    total, level = 0.0, pool(change, 4)
    for step in (1, 2, 4, 8):
        total += step * float(np.abs(level).mean())
        level = smooth(smooth(level, step), step)
    return total


def change_across(views: Sequence[View], gap: Gap) -> Change | None:
    if gap.after is None:
        return None
    before, after, across = _clearest_pair(views, gap, gap.after)
    if across.area < SMALLEST:
        return Change(across.area, advanced=False, reset=False)
    if _back_at_the_start(views, before, after, across, after.time - views[gap.last].time):
        return Change(across.area, advanced=False, reset=True)
    # The process also runs while the blocker moves or the camera turns, and that much proves nothing.
    gone, back = _out_of_sight(views, gap, before, after)
    hiding, revealing = gone - before.time, after.time - back
    leaving, arriving = _pace(views, before, -hiding), _pace(views, after, revealing)
    # The sum overstates a change that saturates, and one long look back may take in the trigger's hand.
    expected = min(leaving + arriving, max(_pace(views, before, -(hiding + revealing)), arriving))
    return Change(across.area, advanced=across.amount > BEYOND_THE_VISIBLE * expected, reset=False)


def _out_of_sight(views: Sequence[View], gap: Gap, before: View, after: View) -> tuple[float, float]:
    """The gap's bounds, widened in a pan to when the centre of the scene crosses the frame's edge."""
    times = [views[gap.first].time, views[gap.last].time]
    if gap.how == "pan":
        times += [
            view.time for view in views if before.time < view.time < after.time and view.pose.shift > 0.5
        ]
    return min(times), max(times)


def _clearest_pair(views: Sequence[View], gap: Gap, after: int) -> tuple[View, View, Distance]:
    """Steps outwards while that clearly shrinks the difference: a blocker's edge was still in the picture."""
    before = gap.before
    if gap.how == "pan":
        # A camera that stops short of home is compared with where it passed on the way out.
        ends_at = views[after].pose
        before = min(range(gap.before, gap.first), key=lambda at: ends_at.since(views[at].pose).shift)
    best = distance(views[before], views[after])
    for back, on in ((0, 1), (1, 0)):
        for _ in range(3):
            if before - back < 0 or after + on == len(views):
                break
            wider = distance(views[before - back], views[after + on])
            if wider.amount >= 0.75 * best.amount:
                break
            before, after, best = before - back, after + on, wider
    return views[before], views[after], best


def _back_at_the_start(
    views: Sequence[View], before: View, after: View, across: Distance, revealing: float
) -> bool:
    """A process that restarts runs on during the reveal, so any view that early may be the match."""
    latest = min(revealing + 0.1, 0.6 * (before.time - views[0].time))
    opening = [view for view in views if view.time - views[0].time <= latest and view is not before]
    tried = opening[:: max(len(opening) // 4, 1)]
    return any(distance(view, after).area < LIKE_THE_START * across.area for view in tried)


def _pace(views: Sequence[View], view: View, seconds: float) -> float:
    """How much the scene changes in plain view in the seconds after `view`, or if negative, before it."""
    other = min(views, key=lambda each: abs(each.time - view.time - seconds))
    share = (other.time - view.time) / seconds
    return distance(view, other).amount / share if share > 1 / 3 else 0.0
