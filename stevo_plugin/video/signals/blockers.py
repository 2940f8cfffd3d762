"""Finds blockers: the middle of the scene is replaced, within moments, by something in front of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.hiding import Gap, gap_around, stretches
from stevo_plugin.video.signals.pictures import (
    ALIKE,
    TEXTURE,
    VISIBLE,
    Floats,
    Likeness,
    Mask,
    Move,
    Template,
    detail,
    difference,
    gain,
    likely_shifts,
    pool,
    spectrum,
)
from stevo_plugin.video.signals.views import View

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
_AT_ONCE = 0.5
_BOX = (5, 6)
"""Rows and columns of cells: about half the height and a third of the width."""
_NEAR_CENTRE = np.s_[1:-1, 3:-3]
_CAMERA_STILL = 0.15


@dataclass(frozen=True)
class Cover:
    middle: float
    """The replaced share of the most replaced box near the centre."""
    whole: float
    rim: int
    """The replaced cells along one side of the frame, at most."""
    plain: bool
    """A covered box is now all one new material."""
    colour: Floats
    """That box's."""


def blocker_gaps(views: Sequence[View]) -> list[Gap]:
    """For the views of one shot. Gaps may overlap, and the ones to prefer come first: ended, then long."""
    covers = list(_covers(views))
    # A subject that has grown or changed colour behind a sheet looks like a sheet that never leaves.
    return sorted(
        _candidates(views, covers), key=lambda gap: (not _uncovered(covers, gap), gap.first - gap.last)
    )


def _candidates(views: Sequence[View], covers: Sequence[Cover]) -> Iterator[Gap]:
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
            if evidence is plain and gap.after is None and _grew(views, covers, run.start):
                continue
            if evidence is plain or _comes_and_goes(views, whole, gap, most):
                yield gap


def _uncovered(covers: Sequence[Cover], gap: Gap) -> bool:
    if gap.after is None:
        return False
    during, after = covers[(gap.first + gap.last) // 2], covers[gap.after]
    return after.middle < COVERED or bool(difference(during.colour, after.colour) > 2 * VISIBLE)


def _grew(views: Sequence[View], covers: Sequence[Cover], covered: int) -> bool:
    """A blocker comes in over the frame's edge, or is there at once. A balloon swells from within."""
    begun = max(at for at in range(covered) if covers[at].middle < PARTLY / 2)
    if views[covered].time - views[begun].time <= _AT_ONCE:
        return False
    return all(cover.rim < _BOX[0] - 1 for cover in covers[begun:covered] if cover.middle < COVERED)


def _comes_and_goes(views: Sequence[View], whole: Floats, gap: Gap, most: float) -> bool:
    """What tells a patterned blocker from a changing scene: the scene returns, or all of it went fast."""
    if gap.after is not None:
        return bool(whole[gap.after] < 0.6 * most)
    arriving = [
        index for index in range(1, gap.first) if views[index].time >= views[gap.first].time - _ARRIVAL
    ]
    return most >= EVERYTHING and bool((whole[arriving] < most / 3).any())


def _covers(views: Sequence[View]) -> Iterator[Cover]:
    known, clear, sheet = 0, [True], False
    yield Cover(0, 0, 0, plain=False, colour=np.zeros(3, np.float32))
    for index, view in enumerate(views[1:], 1):
        # A camera that creeps on behind a sheet gets twice the leeway, or the sheet would become the scene.
        while view.pose.since(views[known].pose).size > _CAMERA_STILL * (2 if sheet else 1):
            known += 1
        # The memory stands still while anything may be in the way, so it never learns the blocker.
        if clear[-1]:
            old = [at for at in range(known, index) if clear[at] and views[at].time < view.time - MEMORY]
            known = max(old, default=known)
        cover = _cover(views[known], view)
        clear.append(cover.middle < PARTLY)
        sheet = cover.plain or (sheet and cover.middle >= COVERED)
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
    cells = pool(colours)
    # Of the covered boxes, the evenest has least of the hands that hold the sheet.
    uneven = sum(_box_means(plane**2) - _box_means(plane) ** 2 for plane in cells)
    row, column = np.unravel_index(np.where(boxes >= COVERED, uneven, np.inf).argmin(), boxes.shape)
    box = np.s_[row : row + _BOX[0], column : column + _BOX[1]]
    was, now = (each[:, *_NEAR_CENTRE][:, *box] for each in (pool(original), cells))
    # Rippling water or steam is one material too, but it was that material before.
    is_new = recoloured[_NEAR_CENTRE][box].mean() > 1.5 * VISIBLE and difference(was, now).mean() > VISIBLE
    plain = bool(is_new and boxes.max() >= COVERED) and one_material(now)
    kept = move.kept_cells()
    whole = replaced[kept].sum() / (kept.sum() - unknown[kept].sum() / 2)
    seen = replaced[kept.any(axis=1)][:, kept.any(axis=0)]
    rim = max(int(side.sum()) for side in (seen[0], seen[-1], seen[:, 0], seen[:, -1]))
    return Cover(float(boxes.max()), float(whole), rim, plain, np.median(now, axis=(1, 2)))


def _recoloured(known: Floats, now: Floats, same_detail: Mask) -> Floats:
    """How far each cell's colours have moved, unless the light on the recognised cells explains it."""
    moved = pool(difference(known, now))
    if same_detail.sum() < FEWEST_CELLS:
        return moved
    factor = gain(pool(known), pool(now), same_detail)
    if np.abs(factor - 1).max() < 0.03:
        return moved
    return np.minimum(moved, pool(difference(known, now * factor)))


def _box_means(cells: Mask | Floats) -> Floats:
    means: Floats = sliding_window_view(cells[_NEAR_CENTRE], _BOX).mean(axis=(2, 3), dtype=np.float32)
    return means


def one_material(colours: Floats) -> bool:
    """Shading changes a sheet's brightness, but hardly its hue. A fifth may be hands or print."""
    level = colours.mean(axis=0) + 1
    brightness = level + 9  # in the dark, a few levels are noise
    hue = np.median(colours / level, axis=(1, 2), keepdims=True)
    same_hue = difference(colours, hue * level) < 0.1 * brightness
    # A curtain's folds are deep, but they hang straight down: each column has a light of its own.
    lights = (np.median(brightness), np.median(brightness, axis=0))
    return any(
        (same_hue & (np.abs(np.log(brightness / light)) < tolerance)).mean() >= 0.8
        for light, tolerance in zip(lights, (0.35, 0.25), strict=True)
    )


_ZOOMS = np.geomspace(1.08, 3, 14).tolist()
_MIDDLE = np.s_[2:-2, 4:-4]


def zoomed(one: View, other: View) -> bool:
    """Whether either view is a closer look at the other. A fast zoom replaces every cell too."""
    return _magnifies(one, other) or _magnifies(other, one)


def _magnifies(close: View, wide: View) -> bool:
    template, pixels = Template(close.details), wide.pixels.astype(np.float32)
    for zoom in _ZOOMS:
        enlarged = Move(zoom=1 / zoom).pull_back(pixels)
        details = detail(enlarged)
        fit = template.find(details, [Move(), *likely_shifts(template.spectrum, spectrum(details), 1)])
        if fit.share < 0.6 or fit.matched[_MIDDLE].sum() < FEWEST_CELLS:
            continue
        # Among so many tries, some edge in the scene will line up with a sheet's crease.
        recoloured = pool(difference(close.pixels.astype(np.float32), fit.move.pull_back(enlarged)))
        if (recoloured[_MIDDLE] < VISIBLE).mean() > 0.6:
            return True
    return False
