"""Looking away: the camera turns far enough to lose the subject, and the subject does not come along."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stevo_plugin.video.signals.camera import Camera
from stevo_plugin.video.signals.differences import VISIBLE, difference, overlaid
from stevo_plugin.video.signals.gaps import Gap, gap_around, stretches
from stevo_plugin.video.signals.motion import Move, Template, likely_shifts, spectrum
from stevo_plugin.video.signals.pictures import pool
from stevo_plugin.video.signals.reel import View

AWAY = 1 / 3
"""Of the frame. By then a subject composed on the near third has left it."""
WELL_AWAY = 0.75
"""By then the whole middle half has left."""
_CENTRE_GONE = 0.5
"""Short of this, a camera that never turns back has drifted, or framed its subject anew."""
_MIDDLE = np.s_[2:-2, 5:-5]
_STRIDE = 0.04
_FEWEST_RIDERS = 3


def close_loop(views: Sequence[View]) -> list[View]:
    """Take the drift out of the way back, if the opening view is recognised there."""
    farthest = _farthest(views)
    way_back = views[farthest + 1 :]
    if max(view.pose.shift for view in views) < AWAY or not way_back:
        return list(views)
    home = Template(views[0].details)
    tried = [*way_back[:: -max(len(way_back) // 5, 1)], min(way_back, key=lambda view: view.pose.shift)]
    fits = [
        (home.find(view.details, [view.pose, *likely_shifts(home.spectrum, spectrum(view.details))]), view)
        for view in tried
    ]
    fit, view = max(fits, key=lambda pair: pair[0].support)
    if fit.share < 0.5 or fit.matched.sum() < 20 or fit.move.shift > AWAY:
        return list(views)
    if fit.move.since(view.pose).shift > AWAY:
        # The way back was missed, as happens after a bare wall. It is followed anew, outwards from home.
        at = views.index(view)
        outwards = _retraced(views[at:farthest:-1], fit.move)
        reached = _farthest(outwards)
        return [*views[: at - reached], *outwards[reached:0:-1], *_retraced(views[at:], fit.move)]
    back = max(range(len(views)), key=lambda index: views[index].pose.shift) + 1
    corrected = [replace(later, pose=fit.move.then(later.pose.since(view.pose))) for later in views[back:]]
    return [*views[:back], *corrected]


def _farthest(views: Sequence[View]) -> int:
    """Where the camera first gets as far as it goes. A tracker that is lost stays there, and creeps."""
    shifts = np.array([view.pose.shift for view in views])
    return int((shifts >= 0.97 * shifts.max()).argmax())


def _retraced(views: Sequence[View], start: Move) -> list[View]:
    camera = Camera(views[0].details)
    return [replace(view, pose=start.then(camera.follow(view.details))) for view in views]


def pan_gaps(views: Sequence[View]) -> Iterator[Gap]:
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
    if kept[_MIDDLE].mean() < 0.4:
        return False
    busy = pool(np.abs(opening.details))
    kept[_MIDDLE] = True
    return not kept.all() and bool(busy[_MIDDLE].mean() > 2 * busy[~kept].mean())


def _followed(way_out: Sequence[View]) -> bool:
    """Whether something keeps its place in the frame nearly all the way, while the scene slides past."""
    riders, earlier = [], way_out[0]
    for view in way_out:
        move = view.pose.since(earlier.pose)
        if move.shift > _STRIDE:
            riders.append(_riders(earlier, view, move) >= _FEWEST_RIDERS)
            earlier = view
    return len(riders) > 2 and sum(riders) >= 0.75 * len(riders)


def _riders(earlier: View, later: View, move: Move) -> int:
    """The cells that lag far behind the scene. The border is left out: logos and controls sit there."""
    with_scene, still, lagging = (
        pool(difference(*overlaid(earlier.pixels, later.pixels, guess)))
        for guess in (move, Move(), Move(move.x / 3, move.y / 3))
    )
    return int(((with_scene > VISIBLE) & (np.minimum(still, lagging) < 0.75 * with_scene))[1:-1, 2:-2].sum())
