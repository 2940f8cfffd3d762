"""One pass over a clip: its cuts, its hidden stretches, and the findings that follow from them."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from stevo_plugin.errors import VideoError
from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.info import REPLACE_IT
from stevo_plugin.video.signals.blockers import (
    blocker_gaps,
    held_before_the_subject,
    is_blank,
    until_the_sheet_leaves,
    zoomed,
)
from stevo_plugin.video.signals.camera import AWAY, FEWEST_CELLS, Camera, close_loop
from stevo_plugin.video.signals.change import SMALLEST, moves_on, outcome_of, same_scene
from stevo_plugin.video.signals.findings import Signals
from stevo_plugin.video.signals.hiding import DIM, HiddenGap, dark_gaps, pan_gaps
from stevo_plugin.video.signals.pictures import (
    ALIKE,
    TEXTURE,
    VISIBLE,
    Likeness,
    Move,
    detail,
    difference,
    excess,
    overlaid,
)
from stevo_plugin.video.signals.views import View, ViewBuffer, samples

NEIGHBOURS = 5
"""Steps on each side. Several, because some clips repeat frames to fill their rate."""
STANDS_OUT = 4.0
SMALLEST_JUMP = 0.004
WHOLE_PICTURE = 0.3
"""Shares of the picture."""
_SLIP = 0.005
_NOISE = 0.0125
"""The amount by which compression alone changes a still picture."""
_JOLT = 0.08
"""Of the frame: a camera at rest does not move this far in one step and stop again."""
_RELIT = 1.1
"""The ratio of two pictures' brightness from which the light has changed."""
_INSIDE = np.s_[1:-1, 1:-1]
"""The least move of the camera brings something new into the outermost pixels."""


@dataclass(frozen=True)
class Step:
    time: float
    area: float
    """The share of the picture that changed."""
    amount: float
    """By how many levels, averaged over the whole picture."""
    travel: float
    """How far the camera moved."""


class JumpFinder:
    """Finds the steps between neighbouring views that change far more than the steps around them."""

    def __init__(self) -> None:
        self._jumps: list[Step] = []
        self._steps: deque[Step | None] = deque([None] * NEIGHBOURS, 2 * NEIGHBOURS + 1)

    def add(self, earlier: View, later: View) -> None:
        move = later.pose.since(earlier.pose)
        changed = excess(*overlaid(earlier.pixels, later.pixels, move), slip=0.5)
        if move.size > _SLIP and changed.any():
            # If the picture fits better unmoved, the tracker has slipped and the camera has not jumped.
            unmoved = excess(*overlaid(earlier.pixels, later.pixels, Move()), slip=0.5)
            if unmoved.sum() < changed.sum():
                move, changed = Move(), unmoved
        changed = changed[_INSIDE]
        area = float((changed > 0).mean())
        if area > SMALLEST_JUMP and _relit(earlier, later, move):
            area = 0.0
        self._push(Step(later.time, area, float(changed.mean()), move.size))

    def finish(self) -> list[Step]:
        for _ in range(NEIGHBOURS):
            self._push(None)
        return self._jumps

    def _push(self, newest: Step | None) -> None:
        self._steps.append(newest)
        if len(self._steps) <= 2 * NEIGHBOURS or (step := self._steps[NEIGHBOURS]) is None:
            return
        steps = list(self._steps)
        near = steps[NEIGHBOURS - 2 : NEIGHBOURS] + steps[NEIGHBOURS + 1 : NEIGHBOURS + 3]
        # One whole side is enough: on the other, a reveal may only just have ended.
        sides = [side for side in (steps[:NEIGHBOURS], steps[NEIGHBOURS + 1 :]) if all(side)]
        if any(_stands_out(step, [other for other in (*near, *side) if other]) for side in sides):
            self._jumps.append(step)


def _relit(earlier: View, later: View, move: Move) -> bool:
    """A lamp changes how bright things are, unevenly, and leaves their detail where it was."""
    darker, brighter = sorted((float(earlier.pixels.mean()), float(later.pixels.mean())))
    if brighter < _RELIT * darker:
        return False
    likeness = Likeness.of(earlier.details, move.pull_back(later.details))
    in_both = move.kept_cells() & (np.minimum(likeness.first, likeness.second) > TEXTURE / 2)
    return bool(in_both.sum() >= FEWEST_CELLS and (likeness.correlation[in_both] > ALIKE).mean() > 0.85)


def _stands_out(step: Step, around: list[Step]) -> bool:
    if step.area > SMALLEST_JUMP and step.amount > STANDS_OUT * max(
        _NOISE, *(each.amount for each in around)
    ):
        return True
    return step.travel > max(_JOLT, STANDS_OUT * max(other.travel for other in around))


def analyze(source: Path | MemoryClip) -> Signals:
    """Raises `VideoError` for a file that cannot be decoded."""
    views, jumps = _read(source)
    views = close_loop(views)
    gaps = hidden_gaps(views, jumps)
    gap = longest_gap(gaps)
    outcome, change = outcome_of(views, gap, gap.after) if gap and gap.after is not None else (None, None)
    cuts = [jump for jump in jumps if not any(_explains(each, jump, views) for each in gaps)]
    ends_blank = _ends_blank(views, gap)
    same_place = views[-1].pose.shift < AWAY and all(each.after is not None for each in gaps)
    stalled = gap is not None and outcome == "unchanged"
    return Signals(
        hidden=gap.window(views) if gap else None,
        outcome=outcome,
        change=change,
        moves_before=moves_on(views[: gap.before + 1]) if gap and stalled else None,
        moves_after=moves_on(views[gap.after :]) if gap and stalled else None,
        ends_blank=ends_blank,
        cuts=tuple(cut.time for cut in cuts),
        scene_cuts=tuple(cut.time for cut in cuts if cut.area > WHOLE_PICTURE),
        frozen=not gaps and _frozen(views),
        changed_overall=bool(not ends_blank and moves_on(views)) if same_place else None,
    )


def _read(source: Path | MemoryClip) -> tuple[list[View], list[Step]]:
    pictures = samples(source)
    if (opening := next(pictures, None)) is None:
        raise VideoError(f"The video has no frames. {REPLACE_IT}")
    details = detail(opening[2])
    camera, buffer, jumps = Camera(details), ViewBuffer(), JumpFinder()
    buffer.add(View(*opening, details, camera.pose))
    for time, until, pixels in pictures:
        details = detail(pixels)
        view = View(time, until, pixels, details, camera.follow(details))
        jumps.add(buffer.views[-1], view)
        buffer.add(view)
    return buffer.views, jumps.finish()


def longest_gap(gaps: Sequence[HiddenGap]) -> HiddenGap | None:
    """One after which the scene shows again comes before any other."""
    return max(gaps, key=lambda each: (each.after is not None, each.last - each.first), default=None)


def hidden_gaps(
    views: Sequence[View], jumps: Sequence[Step], *, large_blockers: bool = True
) -> list[HiddenGap]:
    """Where two causes claim the same time, the one with the more specific evidence has it."""
    find_blockers = blocker_gaps if large_blockers else held_before_the_subject
    blocked = (gap.shifted(shot.start) for shot in _shots(views, jumps) for gap in find_blockers(views[shot]))
    gaps: list[HiddenGap] = []
    dark = list(dark_gaps(views))
    # The light tells less well when a dark sheet has gone than the scene's return does.
    causes = (blocked, dark) if any(gap.how == "blocker" for gap in dark) else (dark, blocked)
    for gap in chain(pan_gaps(views), *causes):
        if any(gap.overlaps(other) for other in gaps) or _cut_away(gap, jumps, views):
            continue
        during = views[(gap.first + gap.last) // 2]
        if gap.how != "blocker" or is_blank(during) or not zoomed(views[gap.before], during):
            gaps.append(_until_a_scene_shows(until_the_sheet_leaves(gap, views), views))
    return gaps


def _until_a_scene_shows(gap: HiddenGap, views: Sequence[View]) -> HiddenGap:
    """Light that comes back on flat grey or on noise shows nothing."""
    if gap.after is None or _featureless(views[gap.before]):
        return gap
    if _featureless(views[-1]) and not same_scene(views[gap.before], views[gap.after]):
        return replace(gap, after=None)
    shown = (at for at in range(gap.after, len(views)) if not _featureless(views[at]))
    return replace(gap, after=next(shown, None))


def _ends_blank(views: Sequence[View], gap: HiddenGap | None) -> bool:
    last = views[-1]
    if _featureless(views[0]) or not _featureless(last) or last.pixels.mean() < DIM:
        return False
    if gap is None:
        return True
    # A bare wall or a plain sheet that stays is what hid the scene.
    hidden = views[gap.first].pixels.astype(np.float32)
    return bool(np.median(difference(hidden, last.pixels.astype(np.float32))) > VISIBLE)


def _featureless(view: View) -> bool:
    """Nothing in it is as large as a cell: it is noise, or one colour, flat or evenly shaded."""
    coarse, fine = (float(each.std(axis=(1, 2)).max()) for each in (view.cells, view.pixels))
    # A watermark may sit on the border.
    bend = max(float(np.abs(np.diff(view.cells[:, 1:-1, 1:-1], 2, axis)).max()) for axis in (1, 2))
    return coarse < max(2.0, 0.3 * fine) or bend < VISIBLE / 3


def _shots(views: Sequence[View], jumps: Sequence[Step]) -> list[slice]:
    """A jump to or from a blank picture starts no new shot: that may be a light switch or a fast blocker."""
    times = [view.time for view in views]
    firsts = {bisect_left(times, jump.time) for jump in jumps if jump.area > WHOLE_PICTURE}
    starts = [at for at in sorted(firsts) if not (is_blank(views[at - 1]) or is_blank(views[at]))]
    return [slice(start, stop) for start, stop in pairwise([0, *starts, len(views)])]


def _cut_away(gap: HiddenGap, jumps: Sequence[Step], views: Sequence[View]) -> bool:
    """A blocker that is never seen to come or to go is another shot."""
    arrivals = (jump for jump in jumps if jump.area > WHOLE_PICTURE)
    sudden = any(views[gap.before].time < jump.time <= views[gap.first].time for jump in arrivals)
    return gap.how == "blocker" and gap.after is None and sudden


def _explains(gap: HiddenGap, jump: Step, views: Sequence[View]) -> bool:
    return views[gap.before].time < jump.time <= views[-1 if gap.after is None else gap.after].time


def _frozen(views: Sequence[View]) -> bool:
    first = views[0].pixels.astype(np.float32)
    moved = (difference(first, view.pixels.astype(np.float32)) > VISIBLE for view in views)
    return all(mask.mean() < SMALLEST for mask in moved)
