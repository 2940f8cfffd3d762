"""Finds blockers that cover only the subject, and rest there for a while."""

from collections.abc import Iterator, Sequence

import numpy as np

from stevo_plugin.video.signals.covering import (
    ARRIVAL,
    CAMERA_STILL,
    EVERYTHING,
    QUICK,
    abruptness,
    connected,
    dilated,
    rim,
    steadied,
)
from stevo_plugin.video.signals.hiding import HiddenGap, gap_around, stretches
from stevo_plugin.video.signals.pictures import (
    CELL,
    VISIBLE,
    Floats,
    contrast,
    difference,
    gain,
    pool,
    smooth,
)
from stevo_plugin.video.signals.views import View

_SUBJECT = 0.45
"""The share of what stands out in the picture that a small blocker must cover."""
_RESTS = 0.7
"""Seconds for which it must be held still."""
_SMALLEST_BLOCKER = 0.04
"""Of the frame."""
_FINE = CELL // 2
"""The side of the cells in which a small blocker is looked for."""


def held_before_the_subject(views: Sequence[View]) -> Iterator[HiddenGap]:
    """Blockers of any size or pattern, if they rest before what stands out in the picture and then leave."""
    start = 0
    while start < len(views):
        known = views[start]
        steady = _until_the_camera_moves(views[start:])
        stack = [steadied(view, known, _FINE) for view in steady]
        everywhere = np.ones(stack[0].shape[1:], np.bool_)
        cells = np.stack([each * gain(stack[0], each, everywhere).clip(0.85, 1.18) for each in stack], axis=1)
        resume = 0
        for at in range(0, len(steady) - 8, 4):
            if at >= resume and (gap := _held_blocker(steady[at:], cells[:, at:], cells[:, max(at - 8, 0)])):
                resume = at + gap.last
                yield gap.shifted(start + at)
        start += len(steady)


def _until_the_camera_moves(views: Sequence[View]) -> Sequence[View]:
    for at, view in enumerate(views):
        if view.pose.since(views[0].pose).size > CAMERA_STILL:
            return views[:at]
    return views


def _held_blocker(views: Sequence[View], cells: Floats, earlier: Floats) -> HiddenGap | None:
    """One that arrives soon after the first view.

    `cells` are the views' colours, laid over each other, and `earlier` those of a little before.
    """
    subject = _salience(cells[:, 0], views[0])
    replaced = difference(cells[:, :1], cells) > VISIBLE
    stirred = np.pad(difference(cells[:, :-2], cells[:, 2:]) > 2 * VISIBLE, ((1, 1), (0, 0), (0, 0)), "edge")
    resting = (np.tensordot(replaced, subject) >= _SUBJECT) & (np.tensordot(stirred, subject) < 0.3)
    rests = (
        run for run in stretches(views, resting) if views[run.stop - 1].time - views[run.start].time >= _RESTS
    )
    run = next(rests, None)
    if run is None or views[run.start].time - views[0].time > ARRIVAL + 0.5:
        return None
    solid = ~dilated(replaced[run].mean(axis=0) < 0.7)
    shape = dilated(connected(solid, subject >= 0.5 * subject[solid].max(initial=0)))
    if not _SMALLEST_BLOCKER < shape.mean() < EVERYTHING or subject[shape].sum() < _SUBJECT:
        return None
    held = cells[:, (run.start + run.stop) // 2]
    if (difference(cells[:, 0], earlier) > VISIBLE)[shape].mean() > 0.5:
        return None  # what was there was only passing: a hand that has withdrawn from the scene
    gone = (difference(held[:, None], cells) > VISIBLE)[:, shape].mean(axis=1) > 0.7
    # The subject may have changed altogether, but a blocker also covers some of what lies around it.
    # Hands at work stir more than a blocker does, and leave less as it was.
    stirring = stirred[run][:, shape].mean()
    back = (~replaced)[:, shape].mean(axis=1) > (0.2 if stirring < 0.08 else 0.45)
    left = next((at for at in range(run.stop, len(views)) if gone[at] and back[at]), None)
    # A place that the subject has only left for a while has no outline of its own.
    outline = dilated(shape) & dilated(~shape)
    if (
        left is None
        or stirring > 0.2
        or contrast(held)[outline].mean() < 0.8 * contrast(cells[:, 0])[outline].mean()
    ):
        return None
    entered = any(rim(connected(np.asarray(replaced[: run.start + 1].any(axis=0)), shape)))
    if not entered or abruptness(views[: run.start + 2], pool(shape.astype(np.float32), 2) > 0.4) < QUICK:
        return None
    # All that differs from the views on both sides is the blocker, or the hand that holds it.
    later = cells[:, min(left + 10, len(views) - 1), None]
    measure = (replaced & (difference(later, cells) > VISIBLE)).mean(axis=(1, 2), dtype=np.float32)
    most = float(np.median(measure[run]))
    return gap_around("blocker", measure, run, full=0.8 * most, clear=0.5 * most)


def _salience(cells: Floats, view: View) -> Floats:
    """Shares of what stands out: near the middle, and of colours that the frame's border does not have."""
    border = np.concatenate([cells[:, 0], cells[:, -1], cells[:, :, 0], cells[:, :, -1]], axis=1)
    apart = np.partition(difference(cells[..., None], border[:, None, None]), 4)[..., 4]
    y, x = np.ogrid[-1 : 1 : cells.shape[1] * 1j, -1 : 1 : cells.shape[2] * 1j]
    standing = smooth((np.minimum(apart, 60) + 2 * pool(np.abs(view.details), _FINE)).astype(np.float32))
    weights: Floats = (standing**2 * np.exp(-3 * x**2 - 1.5 * y**2)).astype(np.float32) + 1e-6
    weights /= weights.sum()
    return weights
