"""Something in the way: the middle of the scene is replaced, within moments, by a sheet or by all else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.differences import VISIBLE, difference, gain
from stevo_plugin.video.signals.gaps import Gap, gap_around, stretches
from stevo_plugin.video.signals.pictures import ALIKE, TEXTURE, Floats, Likeness, Mask, pool
from stevo_plugin.video.signals.reel import View

MEMORY = 2.5
"""Seconds back to the view that each one is compared with. Slower change is the scene's own."""
COVERED = 0.88
"""Of the middle."""
PARTLY = 0.4
EVERYTHING = 0.8
HALF = 0.55
"""Of the frame."""
_HELD = 0.45
"""Seconds. What covers only the middle, and for less than this, is passing by: a hand at work."""
_ARRIVAL = 1.5
"""Seconds in which a blocker crosses the frame."""
_BOX = (5, 6)
"""Rows and columns of cells: about half the height and a third of the width."""
_NEAR_CENTRE = np.s_[1:-1, 3:-3]
_CAMERA_STILL = 0.15


@dataclass(frozen=True)
class Cover:
    middle: float
    """The replaced share of the most replaced box near the centre."""
    whole: float
    plain: bool
    """That box is now all one new material."""


def blocker_gaps(views: Sequence[View]) -> Iterator[Gap]:
    """For the views of one shot. Gaps may overlap, and those with the stronger evidence come first."""
    covers = list(_covers(views))
    covered = np.array([cover.middle >= COVERED for cover in covers])
    whole = np.array([cover.whole for cover in covers], np.float32)
    plain = np.array([cover.plain for cover in covers])
    for evidence in (plain, whole >= EVERYTHING, whole >= HALF):
        for run in stretches(views, covered & evidence):
            if run.start < 2:
                continue  # no scene held still long enough to be covered
            most = float(np.median(whole[run]))
            gap = gap_around("blocker", whole, run, full=most - 0.1, clear=0.8 * most)
            if most < EVERYTHING and views[run.stop - 1].time - views[run.start].time < _HELD:
                continue
            if evidence is plain or _comes_and_goes(views, whole, gap, most):
                yield gap


def _comes_and_goes(views: Sequence[View], whole: Floats, gap: Gap, most: float) -> bool:
    """What tells a patterned blocker from a changing scene: the scene returns, or all of it went fast."""
    if gap.after is not None:
        return bool(whole[gap.after] < 0.6 * most)
    arriving = [
        index for index in range(1, gap.first) if views[index].time >= views[gap.first].time - _ARRIVAL
    ]
    return most >= EVERYTHING and bool((whole[arriving] < most / 3).any())


def _covers(views: Sequence[View]) -> Iterator[Cover]:
    known, clear = 0, [True]
    yield Cover(0, 0, plain=False)
    for index, view in enumerate(views[1:], 1):
        while view.pose.since(views[known].pose).size > _CAMERA_STILL:
            known += 1
        # The memory stands still while anything may be in the way, so it never learns the blocker.
        if clear[-1]:
            old = [at for at in range(known, index) if clear[at] and views[at].time < view.time - MEMORY]
            known = max(old, default=known)
        cover = _cover(views[known], view)
        clear.append(cover.middle < PARTLY)
        yield cover


def _cover(known: View, view: View) -> Cover:
    move = view.pose.since(known.pose)
    likeness = Likeness.of(known.details, move.pull_back(view.details))
    original, colours = known.pixels.astype(np.float32), move.pull_back(view.pixels.astype(np.float32))
    strongest, weakest = (
        np.maximum(likeness.first, likeness.second),
        np.minimum(likeness.first, likeness.second),
    )
    same_detail = (weakest > TEXTURE / 3) & (likeness.correlation > ALIKE)
    recoloured = _recoloured(original, colours, same_detail)
    replaced = np.where(strongest > TEXTURE, recoloured > VISIBLE / 2, recoloured > VISIBLE) & ~same_detail
    # A flat cell that keeps its colour may be the scene or a sheet of that colour: it counts half.
    unknown = ~replaced & ~same_detail & (strongest <= TEXTURE) & (recoloured > VISIBLE / 4)
    boxes = _box_means(replaced) / (1 - _box_means(unknown) / 2)
    row, column = np.unravel_index(boxes.argmax(), boxes.shape)
    box = np.s_[row : row + _BOX[0], column : column + _BOX[1]]
    was, now = (pool(each)[:, *_NEAR_CENTRE][:, *box] for each in (original, colours))
    # Rippling water or steam is one material too, but it was that material before.
    is_new = recoloured[_NEAR_CENTRE][box].mean() > 1.5 * VISIBLE and difference(was, now).mean() > VISIBLE
    plain = bool(is_new) and one_material(now)
    kept = move.kept_cells()
    whole = replaced[kept].sum() / (kept.sum() - unknown[kept].sum() / 2)
    return Cover(float(boxes.max()), float(whole), plain)


def _recoloured(known: Floats, now: Floats, same_detail: Mask) -> Floats:
    """How far each cell's colours have moved, unless the light on the recognised cells explains it."""
    moved = pool(difference(known, now))
    if same_detail.sum() < FEWEST_CELLS:
        return moved
    factor = gain(pool(known), pool(now), same_detail)
    if np.abs(factor - 1).max() < 0.03:
        return moved
    return np.minimum(moved, pool(difference(known, now * factor)))


def _box_means(cells: Mask) -> Floats:
    means: Floats = sliding_window_view(cells[_NEAR_CENTRE], _BOX).mean(axis=(2, 3), dtype=np.float32)
    return means


def one_material(colours: Floats) -> bool:
    """Folds and shadows change a sheet's brightness, but hardly its hue. A fifth may be hands or print."""
    cells = colours.reshape(3, -1) + 10
    brightness = cells.mean(axis=0)
    hues = cells / brightness
    same_hue = np.abs(hues - np.median(hues, axis=1, keepdims=True)).max(axis=0) < 0.1
    similar_light = np.abs(np.log(brightness / np.median(brightness))) < 0.35
    return bool((same_hue & similar_light).mean() >= 0.8)
