"""One pass over a clip: its cuts, its hidden stretches, and the findings that follow from them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from stevo_plugin.errors import VideoError
from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.info import REPLACE_IT
from stevo_plugin.video.signals.blockers import blocker_gaps, is_blank, until_the_sheet_leaves
from stevo_plugin.video.signals.camera import AWAY, Camera, close_loop
from stevo_plugin.video.signals.change import SMALLEST, moves_on, outcome_of, same_scene
from stevo_plugin.video.signals.darkness import DIM, dark_gaps
from stevo_plugin.video.signals.findings import Signals
from stevo_plugin.video.signals.hiding import HiddenGap
from stevo_plugin.video.signals.jumps import JumpFinder, Step
from stevo_plugin.video.signals.pans import pan_gaps
from stevo_plugin.video.signals.pictures import VISIBLE, detail, difference
from stevo_plugin.video.signals.small_blockers import held_before_the_subject
from stevo_plugin.video.signals.views import View, ViewBuffer, samples
from stevo_plugin.video.signals.zoom import zoomed

WHOLE_PICTURE = 0.3
"""The share of the picture that a cut to another shot changes."""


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
