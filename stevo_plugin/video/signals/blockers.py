"""Something in the way: the middle of the scene is replaced, within moments, by a sheet or by all else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stevo_plugin.video.signals.differences import VISIBLE
from stevo_plugin.video.signals.gaps import Gap, gap_around, stretches
from stevo_plugin.video.signals.pictures import ALIKE, TEXTURE, Floats, Likeness, Mask, pool
from stevo_plugin.video.signals.reel import View

MEMORY = 2.5
"""Seconds back to the view that each one is compared with. Slower change is the scene's own."""
COVERED = 0.88
"""Of the middle."""
PARTLY = 0.4
EVERYTHING = 0.8
"""Of the frame."""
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
    """That box is now all one material."""


def blocker_gaps(views: Sequence[View], cuts: Sequence[float]) -> Iterator[Gap]:
    covers = list(_covers(views, cuts))
    middle = np.array([cover.middle for cover in covers], np.float32)
    whole = np.array([cover.whole for cover in covers], np.float32)
    plain = np.array([cover.plain for cover in covers])
    for run in stretches(views, (middle >= COVERED) & (plain | (whole >= EVERYTHING))):
        most = float(np.median(whole[run]))
        gap = gap_around("blocker", whole, run, full=most - 0.12, clear=0.75 * most)
        if gap.after is not None or most >= EVERYTHING or plain[run].mean() > 0.8:
            yield gap


def _covers(views: Sequence[View], cuts: Sequence[float]) -> Iterator[Cover]:
    known, cover = 0, Cover(0, 0, plain=False)
    clear = [True] * len(views)
    for index, view in enumerate(views):
        if index and any(views[index - 1].time < cut <= view.time for cut in cuts):
            known = index
        while view.pose.since(views[known].pose).size > _CAMERA_STILL:
            known += 1
        # The memory stands still while anything may be in the way, so it never learns the blocker.
        if cover.middle < PARTLY:
            old = [at for at in range(known, index) if clear[at] and views[at].time < view.time - MEMORY]
            known = max(old, default=known)
        cover = _cover(views[known], view)
        clear[index] = cover.middle < PARTLY
        yield cover


def _cover(known: View, view: View) -> Cover:
    move = view.pose.since(known.pose)
    likeness = Likeness.of(known.details, move.pull_back(view.details))
    colours = move.pull_back(view.pixels.astype(np.float32))
    recoloured = pool(np.abs(colours - known.pixels).max(axis=0))
    strongest, weakest = (
        np.maximum(likeness.first, likeness.second),
        np.minimum(likeness.first, likeness.second),
    )
    same_detail = (weakest > TEXTURE / 3) & (likeness.correlation > ALIKE)
    replaced = np.where(strongest > TEXTURE, recoloured > VISIBLE / 2, recoloured > VISIBLE) & ~same_detail
    # A flat cell that keeps its colour may be the scene or a sheet of that colour: it counts half.
    unknown = ~replaced & ~same_detail & (strongest <= TEXTURE) & (recoloured > VISIBLE / 4)
    boxes = _box_means(replaced) / (1 - _box_means(unknown) / 2)
    row, column = np.unravel_index(boxes.argmax(), boxes.shape)
    box = pool(colours)[:, *_NEAR_CENTRE][:, row : row + _BOX[0], column : column + _BOX[1]]
    kept = move.kept_cells()
    whole = replaced[kept].sum() / (kept.sum() - unknown[kept].sum() / 2)
    return Cover(float(boxes.max()), float(whole), one_material(box))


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
