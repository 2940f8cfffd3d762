"""Finds blockers: the middle of the scene is replaced, within moments, by something in front of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.hiding import MIDDLE, HiddenGap, gap_around, stretches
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
    Move,
    Template,
    contrast,
    detail,
    difference,
    gain,
    likely_shifts,
    pool,
    smooth,
    spectrum,
)
from stevo_plugin.video.signals.views import View

MEMORY = 2.5
"""Seconds back to the view that each one is compared with. Slower change is the scene's own."""
COVERED = 0.88
"""Of the middle."""
PARTLY = 0.4
_NEARLY = 0.95
_ALL = 0.92
EVERYTHING = 0.8
HALF = 0.55
"""Of the frame."""
_HELD = 0.45
"""Seconds. What covers only the middle, and for less than this, is passing by: a hand at work."""
_ARRIVAL = 1.5
"""Seconds in which a blocker crosses the frame."""
_MOMENT = 0.21
"""Seconds."""
_QUICK, _BRISK = 0.8, 0.6
"""Shares of a cell's whole change that the edge of a blocker makes within a moment."""
_SUBJECT = 0.45
"""The share of what stands out in the picture that a small blocker must cover."""
_RESTS = 0.7
"""Seconds for which it must be held still."""
_SMALLEST_BLOCKER = 0.04
"""Of the frame."""
_FINE = CELL // 2
"""The side of the cells in which a small blocker is looked for."""
_BOX = (5, 6)
"""Rows and columns of cells: about half the height and a third of the width."""
_NEAR_CENTRE = np.s_[1:-1, 3:-3]
_DOWN, _ACROSS = (
    (np.tri(size - side + 1, size, side - 1) - np.tri(size - side + 1, size, -1)).astype(np.float32) / side
    for size, side in zip((ROWS - 2, COLUMNS - 6), _BOX, strict=True)
)
"""Running means, as matrices."""
_CAMERA_STILL = 0.15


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
    if all(views[gap.last].time - views[gap.first].time < _ARRIVAL for gap in ended):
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
        [_rim(_connected(cover.replaced, box)) for cover in covers[begun : partly + 1]], axis=0
    )
    arrival = views[max(begun - 3, 0) : min(run.start + 8, run.stop)]
    # What spreads rises from below, so less is asked of a cover from elsewhere, or of one over everything.
    rises = bottom > max(top, left, right) and most < _ALL
    quick = _abruptness(arrival, box) > (_QUICK if rises else _BRISK)
    entered = max(top, bottom, left, right) >= 3 or (quick and seconds <= 2 * _MOMENT)
    # What the picture was already full of has not come in: something has moved away from before it.
    during = (gap.first + gap.last) // 2
    colour = covers[during].colour[:, None, None]
    backdrop = (difference(views[begun].cells, colour) < VISIBLE).mean() >= 0.3
    entered = most >= _ALL or (entered and not backdrop)
    if _left(views, covers, gap, box):
        return not (quick or entered)
    material = difference(_steadied(views[during], views[begun], CELL), colour) < 3 * VISIBLE
    return not (quick and entered) or _heaped(_connected(covers[during].replaced & material, box))


def _heaped(cells: Mask) -> bool:
    """What is poured or swells slopes away on both sides. A sheet, even a tilted one, keeps a top corner."""
    rows = [np.flatnonzero(row) for row in cells if row.sum() >= 3]
    if len(rows) < 4:
        return False
    # A tilted edge cuts the topmost row short.
    high, low = rows[1], rows[2 * len(rows) // 3]
    return bool(high[0] > low[0] and high[-1] < low[-1] and len(high) < 0.75 * len(low))


def _left(views: Sequence[View], covers: Sequence[Cover], gap: HiddenGap, box: Mask) -> bool:
    """The cover itself has gone, and not just out of the memory of a camera that moves on."""
    if gap.after is None or not _uncovered(covers, gap):
        return False
    during, after = views[(gap.first + gap.last) // 2], views[gap.after]
    moved = difference(during.cells, _steadied(after, during, CELL))[box]
    return after.pose.since(during.pose).size < 2 * _CAMERA_STILL and bool(np.median(moved) > VISIBLE)


def _from_its_entry(views: Sequence[View], gap: HiddenGap) -> HiddenGap:
    """What the scene itself replaced before the blocker came is no part of the blocker's arrival."""
    cells = np.stack([view.cells for view in views[gap.before : gap.first + 1]], 1)
    stirred = (difference(cells[:, :-1], cells[:, 1:]) > VISIBLE).mean(axis=(1, 2))
    covered = (difference(cells, cells[:, -1:]) > VISIBLE).mean(axis=(1, 2))
    for at in range(len(stirred) - 2, 3, -1):
        if covered[at] > 0.9 * covered[0] and stirred[at : at + 2].max() < 0.25 * stirred[at:].max():
            return replace(gap, before=gap.before + at)
    return gap


def _abruptness(views: Sequence[View], where: Mask) -> float:
    """The share of its whole change that a typical cell makes within one moment."""
    cells = np.stack([_steadied(view, views[0], CELL)[:, where] for view in views], axis=1)
    times = np.array([view.time for view in views])
    ahead = np.minimum(np.searchsorted(times, times + _MOMENT), len(views) - 1)
    sudden = difference(cells, cells[:, ahead]).max(axis=0)
    return float(np.median(sudden / (difference(cells[:, :1], cells).max(axis=0) + 1)))


def _steadied(view: View, reference: View, size: int) -> Floats:
    return pool(view.pose.since(reference.pose).pull_back(view.pixels.astype(np.float32)), size)


def _dilated(cells: Mask) -> Mask:
    dilated = cells.copy()
    dilated[1:] |= cells[:-1]
    dilated[:-1] |= cells[1:]
    dilated[:, 1:] |= cells[:, :-1]
    dilated[:, :-1] |= cells[:, 1:]
    return dilated


def _connected(cells: Mask, seeds: Mask) -> Mask:
    """The cells that hang together with any of the seeds."""
    joined = cells & seeds
    while ((wider := _dilated(joined) & cells) != joined).any():
        joined = wider
    return joined


def _rim(cells: Mask) -> list[int]:
    """How many lie along the top, bottom, left and right. A camera that drifts loses the outermost ones."""
    return [int(side.any(axis=0).sum()) for side in (cells[:2], cells[-2:], cells.T[:2], cells.T[-2:])]


def _comes_and_goes(views: Sequence[View], whole: Floats, gap: HiddenGap, most: float) -> bool:
    """What tells a patterned blocker from a changing scene: the scene returns, or all of it went fast."""
    if gap.after is not None:
        return bool(whole[gap.after] < 0.6 * most)
    arriving = [
        index for index in range(1, gap.first) if views[index].time >= views[gap.first].time - _ARRIVAL
    ]
    return most >= EVERYTHING and bool((whole[arriving] < most / 3).any())


def _covers(views: Sequence[View]) -> Iterator[Cover]:
    known, clear, sheet = 0, [True], False
    nothing = np.zeros((ROWS, COLUMNS), np.bool_)
    yield Cover(0, 0, nothing, nothing, plain=False, colour=np.zeros(3, np.float32))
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


def held_before_the_subject(views: Sequence[View]) -> Iterator[HiddenGap]:
    """Blockers of any size or pattern, if they rest before what stands out in the picture and then leave."""
    start = 0
    while start < len(views):
        known = views[start]
        moved = [view.pose.since(known.pose).size > _CAMERA_STILL for view in views[start:]]
        steady = views[start : start + [*moved, True].index(True)]
        stack = [_steadied(view, known, _FINE) for view in steady]
        everywhere = np.ones(stack[0].shape[1:], np.bool_)
        cells = np.stack([each * gain(stack[0], each, everywhere).clip(0.85, 1.18) for each in stack], axis=1)
        resume = 0
        for at in range(0, len(steady) - 8, 4):
            if at >= resume and (gap := _held_blocker(steady[at:], cells[:, at:], cells[:, max(at - 8, 0)])):
                resume = at + gap.last
                yield gap.shifted(start + at)
        start += len(steady)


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
    if run is None or views[run.start].time - views[0].time > _ARRIVAL + 0.5:
        return None
    solid = ~_dilated(replaced[run].mean(axis=0) < 0.7)
    shape = _dilated(_connected(solid, subject >= 0.5 * subject[solid].max(initial=0)))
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
    outline = _dilated(shape) & _dilated(~shape)
    if (
        left is None
        or stirring > 0.2
        or contrast(held)[outline].mean() < 0.8 * contrast(cells[:, 0])[outline].mean()
    ):
        return None
    entered = any(_rim(_connected(np.asarray(replaced[: run.start + 1].any(axis=0)), shape)))
    if not entered or _abruptness(views[: run.start + 2], pool(shape.astype(np.float32), 2) > 0.4) < _QUICK:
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


_ZOOMS = np.geomspace(1.08, 3, 14).tolist()


def zoomed(one: View, other: View) -> bool:
    """Whether either view is a closer look at the other. A fast zoom replaces every cell too."""
    return _magnifies(one, other) or _magnifies(other, one)


def _magnifies(close: View, wide: View) -> bool:
    template, pixels = Template(close.details), wide.pixels.astype(np.float32)
    for zoom in _ZOOMS:
        enlarged = Move(zoom=1 / zoom).pull_back(pixels)
        details = detail(enlarged)
        fit = template.find(details, [Move(), *likely_shifts(template.spectrum, spectrum(details), 1)])
        if fit.share < 0.6 or fit.matched[MIDDLE].sum() < FEWEST_CELLS:
            continue
        # Among so many tries, some edge in the scene will line up with a sheet's crease.
        recoloured = pool(difference(close.pixels.astype(np.float32), fit.move.pull_back(enlarged)))
        if (recoloured[MIDDLE] < VISIBLE).mean() > 0.6:
            return True
    return False
