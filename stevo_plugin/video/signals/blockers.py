"""Finds large blockers: the middle of the scene is replaced, within moments, by something in front of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.covering import (
    ARRIVAL,
    BRISK,
    CAMERA_STILL,
    EVERYTHING,
    MOMENT,
    QUICK,
    abruptness,
    connected,
    rim,
    steadied,
)
from stevo_plugin.video.signals.hiding import HiddenGap, gap_around, stretches
from stevo_plugin.video.signals.pictures import (
    ALIKE,
    CELL,
    COLUMNS,
    ROWS,
    TEXTURE,
    VISIBLE,
    Floats,
    Likeness,
    Mask,
    difference,
    gain,
    pool,
)
from stevo_plugin.video.signals.small_blockers import held_before_the_subject
from stevo_plugin.video.signals.views import View

MEMORY = 2.5
"""Seconds back to the view that each one is compared with. Slower change is the scene's own."""
COVERED = 0.88
"""Of the middle."""
PARTLY = 0.4
_NEARLY = 0.95
_ALL = 0.92
HALF = 0.55
"""Of the frame."""
_HELD = 0.45
"""Seconds. What covers only the middle, and for less than this, is passing by: a hand at work."""
_BOX = (5, 6)
"""Rows and columns of cells: about half the height and a third of the width."""
_NEAR_CENTRE = np.s_[1:-1, 3:-3]
_DOWN, _ACROSS = (
    (np.tri(size - side + 1, size, side - 1) - np.tri(size - side + 1, size, -1)).astype(np.float32) / side
    for size, side in zip((ROWS - 2, COLUMNS - 6), _BOX, strict=True)
)
"""Running means, as matrices."""


@dataclass(frozen=True)
class Cover:
    middle: float
    """The replaced share of the most replaced box near the centre."""
    whole: float
    replaced: Mask
    box: Mask
    """The cells of the evenest covered box."""
    plain: bool
    """A covered box is now all one new material."""
    colour: Floats
    """That box's."""


def blocker_gaps(views: Sequence[View]) -> list[HiddenGap]:
    """For the views of one shot. Gaps may overlap, and the ones to prefer come first: ended, then long."""
    covers = list(_covers(views))
    gaps = list(_candidates(views, covers))
    # A subject that has grown or changed colour behind a sheet looks like a sheet that never leaves.
    ended = [gap for gap in gaps if _uncovered(covers, gap)]
    unended = [gap for gap in gaps if gap not in ended]
    if all(views[gap.last].time - views[gap.first].time < ARRIVAL for gap in ended):
        ended += held_before_the_subject(views)
    return [gap for group in (ended, unended) for gap in sorted(group, key=lambda gap: gap.first - gap.last)]


def may_be_blocked(views: Sequence[View]) -> bool:
    """Whether any of them comes near to showing a large blocker. A few of a clip's views are enough."""
    return any(
        cover.plain or (cover.middle >= _NEARLY * COVERED and cover.whole >= _NEARLY * HALF)
        for cover in _covers(views)
    )


def _candidates(views: Sequence[View], covers: Sequence[Cover]) -> Iterator[HiddenGap]:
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
            gap = _from_its_entry(views, gap)
            if _grew(views, covers, run, gap, most):
                continue
            if evidence is plain or _comes_and_goes(views, whole, gap, most):
                yield gap


def _uncovered(covers: Sequence[Cover], gap: HiddenGap) -> bool:
    if gap.after is None:
        return False
    during, after = covers[(gap.first + gap.last) // 2], covers[gap.after]
    return after.middle < COVERED or bool(difference(during.colour, after.colour) > 2 * VISIBLE)


def _grew(views: Sequence[View], covers: Sequence[Cover], run: slice, gap: HiddenGap, most: float) -> bool:
    """A blocker is quick, comes in over the frame's edge, and leaves again. It shows two of the three.

    Foam, batter and dye creep, start from within the picture or from below, and stay. However fast a heap
    rises, it must leave again to count.
    """
    begun = max(at for at in range(run.start) if covers[at].middle < PARTLY / 2)
    begun = max(begun, min(gap.before, run.start - 1))
    partly = next(at for at in range(begun + 1, run.stop) if covers[at].middle >= PARTLY)
    box, seconds = covers[run.start].box, views[run.start].time - views[begun].time
    top, bottom, left, right = np.max(
        [rim(connected(cover.replaced, box)) for cover in covers[begun : partly + 1]], axis=0
    )
    arrival = views[max(begun - 3, 0) : min(run.start + 8, run.stop)]
    # What spreads rises from below, so less is asked of a cover from elsewhere, or of one over everything.
    rises = bottom > max(top, left, right) and most < _ALL
    quick = abruptness(arrival, box) > (QUICK if rises else BRISK)
    entered = max(top, bottom, left, right) >= 3 or (quick and seconds <= 2 * MOMENT)
    # What the picture was already full of has not come in: something has moved away from before it.
    during = (gap.first + gap.last) // 2
    colour = covers[during].colour[:, None, None]
    backdrop = (difference(views[begun].cells, colour) < VISIBLE).mean() >= 0.3
    entered = most >= _ALL or (entered and not backdrop)
    if _has_left(views, covers, gap, box):
        return not (quick or entered)
    material = difference(steadied(views[during], views[begun], CELL), colour) < 3 * VISIBLE
    return not (quick and entered) or _heaped(connected(covers[during].replaced & material, box))


def _heaped(cells: Mask) -> bool:
    """What is poured or swells slopes away on both sides. A sheet, even a tilted one, keeps a top corner."""
    rows = [np.flatnonzero(row) for row in cells if row.sum() >= 3]
    if len(rows) < 4:
        return False
    # A tilted edge cuts the topmost row short.
    high, low = rows[1], rows[2 * len(rows) // 3]
    return bool(high[0] > low[0] and high[-1] < low[-1] and len(high) < 0.75 * len(low))


def _has_left(views: Sequence[View], covers: Sequence[Cover], gap: HiddenGap, box: Mask) -> bool:
    """The cover itself has gone, and not just out of the memory of a camera that moves on."""
    if gap.after is None or not _uncovered(covers, gap):
        return False
    during, after = views[(gap.first + gap.last) // 2], views[gap.after]
    moved = difference(during.cells, steadied(after, during, CELL))[box]
    return after.pose.since(during.pose).size < 2 * CAMERA_STILL and bool(np.median(moved) > VISIBLE)


def _from_its_entry(views: Sequence[View], gap: HiddenGap) -> HiddenGap:
    """What the scene itself replaced before the blocker came is no part of the blocker's arrival."""
    cells = np.stack([view.cells for view in views[gap.before : gap.first + 1]], 1)
    stirred = (difference(cells[:, :-1], cells[:, 1:]) > VISIBLE).mean(axis=(1, 2))
    covered = (difference(cells, cells[:, -1:]) > VISIBLE).mean(axis=(1, 2))
    for at in range(len(stirred) - 2, 3, -1):
        if covered[at] > 0.9 * covered[0] and stirred[at : at + 2].max() < 0.25 * stirred[at:].max():
            return replace(gap, before=gap.before + at)
    return gap


def _comes_and_goes(views: Sequence[View], whole: Floats, gap: HiddenGap, most: float) -> bool:
    """What tells a patterned blocker from a changing scene: the scene returns, or all of it went fast."""
    if gap.after is not None:
        return bool(whole[gap.after] < 0.6 * most)
    arriving = [
        index for index in range(1, gap.first) if views[index].time >= views[gap.first].time - ARRIVAL
    ]
    return most >= EVERYTHING and bool((whole[arriving] < most / 3).any())


def _covers(views: Sequence[View]) -> Iterator[Cover]:
    known, clear, sheet = 0, [True], False
    nothing = np.zeros((ROWS, COLUMNS), np.bool_)
    yield Cover(0, 0, nothing, nothing, plain=False, colour=np.zeros(3, np.float32))
    for index, view in enumerate(views[1:], 1):
        # A camera that creeps on behind a sheet gets twice the leeway, or the sheet would become the scene.
        while view.pose.since(views[known].pose).size > CAMERA_STILL * (2 if sheet else 1):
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
    uneven = (_box_means(cells**2) - _box_means(cells) ** 2).sum(axis=0)
    row, column = np.unravel_index(np.where(boxes >= COVERED, uneven, np.inf).argmin(), boxes.shape)
    box = np.s_[row : row + _BOX[0], column : column + _BOX[1]]
    was, now = (each[:, *_NEAR_CENTRE][:, *box] for each in (known.cells, cells))
    # Rippling water or steam is one material too, but it was that material before.
    is_new = recoloured[_NEAR_CENTRE][box].mean() > 1.5 * VISIBLE and difference(was, now).mean() > VISIBLE
    plain = bool(is_new and boxes.max() >= COVERED) and _one_material(now)
    kept = move.kept_cells()
    whole = replaced[kept].sum() / (kept.sum() - unknown[kept].sum() / 2)
    place = np.zeros_like(replaced)
    place[_NEAR_CENTRE][box] = True
    return Cover(float(boxes.max()), float(whole), replaced & kept, place, plain, np.median(now, axis=(1, 2)))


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
    return np.asarray(_DOWN @ cells[..., *_NEAR_CENTRE].astype(np.float32) @ _ACROSS.T, np.float32)


def _one_material(colours: Floats) -> bool:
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


def until_the_sheet_leaves(gap: HiddenGap, views: Sequence[View]) -> HiddenGap:
    """A camera that moves on behind a sheet loses its scene, so the sheet's own going ends the gap."""
    during = (gap.first + gap.last) // 2
    if gap.how != "blocker" or (gap.after is not None and not is_blank(views[gap.after])):
        return gap
    # A gap that has missed its end may be mostly scene, so the sheet is taken from near its start.
    during = min(during, gap.first + 3)
    if not is_blank(views[during]):
        return gap
    cells = np.stack([view.cells for view in views], axis=1)
    sheet = (difference(cells, cells[:, during, None]) < VISIBLE).mean(axis=(1, 2), dtype=np.float32)
    gone = next(
        (at for at in range(during, len(views)) if sheet[at] < HALF and not is_blank(views[at])), None
    )
    if gone is None:
        return gap
    found = gap_around("blocker", sheet, slice(during, gone), full=EVERYTHING, clear=HALF)
    return replace(gap, last=found.last, after=found.after)


def is_blank(view: View) -> bool:
    return _one_material(view.cells)
