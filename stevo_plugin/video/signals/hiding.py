"""The stretches in which the subject is out of sight, and two of their causes: darkness and pans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.camera import AWAY
from stevo_plugin.video.signals.findings import HiddenWindow, How
from stevo_plugin.video.signals.pictures import (
    BLACK,
    COLUMNS,
    ROWS,
    VISIBLE,
    Floats,
    Mask,
    Move,
    difference,
    grey,
    overlaid,
    pool,
)
from stevo_plugin.video.signals.views import View

SHORTEST = 0.2
"""Seconds. Anything briefer is a flicker, whether it hides or shows."""
_NEARBY = 24
"""Views: about two seconds."""
_LEVEL = 0.025
"""Of the whole fall. With less than this to go in the next two views, the transition is over."""


@dataclass(frozen=True)
class HiddenGap:
    """Positions in the list of views."""

    how: How
    before: int
    first: int
    last: int
    after: int | None

    def window(self, views: Sequence[View]) -> HiddenWindow:
        last = views[self.last]
        # A GIF, or a clip of variable rate, may hold one black frame for the whole window.
        end = max(last.time, last.until - SHORTEST)
        return HiddenWindow(
            start=views[self.first].time,
            end=views[-1].until if self.after is None else end,
            how=self.how,
            returned=self.after is not None,
            before=views[self.before].time,
            after=None if self.after is None else views[self.after].time,
        )

    def shifted(self, by: int) -> "HiddenGap":
        after = None if self.after is None else self.after + by
        return HiddenGap(self.how, self.before + by, self.first + by, self.last + by, after)

    def overlaps(self, other: "HiddenGap") -> bool:
        return self.first <= other.last and other.first <= self.last


def stretches(views: Sequence[View], hidden: Mask) -> Iterator[slice]:
    """The runs of hidden views that follow a clear one, joined across flickers."""
    runs: list[list[int]] = []
    for index in np.flatnonzero(hidden).tolist():
        if runs and (index == runs[-1][1] + 1 or views[index - 1].time - views[runs[-1][1]].time < SHORTEST):
            runs[-1][1] = index
        else:
            runs.append([index, index])
    for first, last in runs:
        if first and views[min(last + 1, len(views) - 1)].time - views[first].time >= SHORTEST:
            yield slice(first, last + 1)


def gap_around(how: How, measure: Floats, run: slice, *, full: float, clear: float) -> HiddenGap:
    """The part of a run where the measure reaches `full`, and the clear views on either side of the run."""
    inside = np.flatnonzero(measure[run] >= full) + run.start
    before = _transition_end(measure, range(run.start - 1, -1, -1), full, clear)
    after = _transition_end(measure, range(run.stop, len(measure)), full, clear)
    return HiddenGap(how, before or 0, int(inside[0]), int(inside[-1]), after)


def _transition_end(measure: Floats, outwards: range, full: float, clear: float) -> int | None:
    """Where the measure is at most `clear`, near the lowest that it gets nearby, and no longer falling."""
    lowest = min((measure[index] for index in outwards[:_NEARBY]), default=full)
    clear = min(clear, lowest + (full - lowest) / 3)
    level = _LEVEL * (full - lowest)
    for index in outwards:
        ahead = [step for step in (index + outwards.step, index + 2 * outwards.step) if step in outwards]
        if measure[index] <= clear and all(measure[step] > measure[index] - level for step in ahead):
            return index
    return None


DARK = 0.4
"""Of the opening's pixel values, which is about an eighth of its light."""
DIM = 64.0
"""The median grey level above which a picture is not dark, however bright the opening was."""
_OPENING, _HELD = 1.0, 0.5
"""Seconds in which a lamp may still come on, and for which it must stay on to be more than a flash."""
MIDDLE = np.zeros((ROWS, COLUMNS), np.bool_)
MIDDLE[2:-2, 4:-4] = True


def dark_gaps(views: Sequence[View]) -> Iterator[HiddenGap]:
    """Most of what was lit loses most of its light, whatever still glows."""
    colours = np.stack([view.cells for view in views], axis=1)
    cells = grey(colours)
    lit = _lit(views, cells.mean(axis=(1, 2)))
    light, dark = np.ones(len(views), np.float32), np.zeros(len(views), np.bool_)
    for at in range(lit, len(views)):
        room = ~_glowing(colours[:, lit], colours[:, at])
        light[at] = _light_left(cells[lit], cells[at], room)
        if light[at] < DARK and np.median(cells[at][room]) < DIM:
            # A subject in a spotlight is not hidden. Amid a burner's glow, there is no telling.
            middle = room & MIDDLE
            dark[at] = (
                middle.sum() < MIDDLE.sum() / 4 or _light_left(cells[lit], cells[at], middle) < 1.5 * DARK
            )
    loss = (1 - light).clip(0)
    for run in stretches(views, dark):
        gap = gap_around("darkness", loss, run, full=float(np.median(loss[run])) - 0.08, clear=0.5)
        if _swept(cells, gap):
            gap = HiddenGap("blocker", gap.before, gap.first, gap.last, gap.after)
        yield gap


def _lit(views: Sequence[View], levels: Floats) -> int:
    """The first view, unless the opening soon holds a brighter level."""
    times = np.array([view.time for view in views]) - views[0].time
    held = [levels[(times >= time) & (times <= time + _HELD)].min() for time in times[times <= _OPENING]]
    return int(np.argmax([levels[0], *held[1:]]))


def _glowing(lit: Floats, now: Floats) -> Mask:
    """Heat makes its own light, red or orange, and keeps it when the lamp goes out."""
    red, _, blue = now
    glowing: Mask = (red > DIM) & (red > 2.5 * blue) & (red > 0.6 * lit[0])
    # On a black ground, what glows is all that there is to judge by.
    return glowing if (grey(lit)[~glowing] > BLACK).sum() > glowing.size / 4 else np.zeros_like(glowing)


def _light_left(lit: Floats, now: Floats, where: Mask) -> float:
    """A view's brightness against the lit one's: a median, in which the brighter cells weigh more.

    Cells are paired by rank, not by place, so it does not matter if the camera or the subject moves.
    """
    weights = np.sort(lit[where]) + 1
    ratios = (np.sort(now[where]) + 1) / weights
    order = ratios.argsort()
    return float(ratios[order][(weights[order].cumsum() < weights.sum() / 2).sum()])


def _swept(cells: Floats, gap: HiddenGap) -> bool:
    """A lamp dims everything at once. Something dark that moves in leaves a part as bright as it was."""
    clear, covered = cells[max(gap.before - 2, 0)], cells[gap.first]
    falls = clear - covered > 15
    if not falls.any():
        return False
    progress = (clear - cells[gap.before : gap.first])[:, falls] / (clear - covered)[falls]
    return bool((((progress < 0.1).mean(axis=1) > 0.2) & ((progress > 0.8).mean(axis=1) > 0.2)).any())


WELL_AWAY = 0.75
"""By then the whole middle half has left."""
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
