"""Finds the stretches in which the camera has turned away from the subject."""

from collections.abc import Iterator, Sequence

import numpy as np

from stevo_plugin.video.signals.camera import AWAY
from stevo_plugin.video.signals.hiding import HiddenGap, gap_around, stretches
from stevo_plugin.video.signals.pictures import VISIBLE, Move, difference, overlaid, pool
from stevo_plugin.video.signals.views import View

WELL_AWAY = 0.75
"""Of the frame. By then the whole middle half has left."""
_CENTRE_GONE = 0.5
"""Short of this, a camera that never turns back has drifted, or framed its subject anew."""
_CENTRE = np.s_[2:-2, 5:-5]
_STRIDE = 0.04
_FEWEST_FOLLOWED = 3


def pan_gaps(views: Sequence[View]) -> Iterator[HiddenGap]:
    """The camera turns far enough to lose the subject, and the subject does not come along."""
    shifts = np.array([view.pose.shift for view in views], np.float32)
    for run in stretches(views, shifts > 0.75 * AWAY):
        peak = float(shifts[run].max())
        if peak < AWAY or _middle_still_shows(views[0], max(views[run], key=lambda view: view.pose.shift)):
            continue
        full = min(WELL_AWAY, 0.85 * peak)
        inside = np.flatnonzero(shifts[run] >= full) + run.start
        core = slice(int(inside[0]), int(inside[-1]) + 1)
        gap = gap_around("pan", shifts, core, full=full, clear=min(0.45, 0.6 * peak))
        if gap.after is None and peak < _CENTRE_GONE:
            continue
        there_and_back = peak > 1 and gap.after is not None
        if there_and_back or not _followed(views[gap.before : gap.first + 1]):
            yield gap


def _middle_still_shows(opening: View, farthest: View) -> bool:
    """A small turn does not hide a subject that is plainly in the middle: far busier than what has left."""
    kept = farthest.pose.kept_cells()
    if kept[_CENTRE].mean() < 0.4:
        return False
    busy = pool(np.abs(opening.details))
    kept[_CENTRE] = True
    return not kept.all() and bool(busy[_CENTRE].mean() > 2 * busy[~kept].mean())


def _followed(way_out: Sequence[View]) -> bool:
    """Whether something keeps its place in the frame nearly all the way, while the scene slides past."""
    followed, earlier = [], way_out[0]
    for view in way_out:
        move = view.pose.since(earlier.pose)
        if move.shift > _STRIDE:
            followed.append(_followed_cells(earlier, view, move) >= _FEWEST_FOLLOWED)
            earlier = view
    return len(followed) > 2 and sum(followed) >= 0.75 * len(followed)


def _followed_cells(earlier: View, later: View, move: Move) -> int:
    """The cells that lag far behind the scene. The border is left out: logos and controls sit there."""
    with_scene, still, lagging = (
        pool(difference(*overlaid(earlier.pixels, later.pixels, guess)))
        for guess in (move, Move(), Move(move.x / 3, move.y / 3))
    )
    return int(((with_scene > VISIBLE) & (np.minimum(still, lagging) < 0.75 * with_scene))[1:-1, 2:-2].sum())
