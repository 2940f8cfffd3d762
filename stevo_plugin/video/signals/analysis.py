"""One pass over a clip, and the findings that follow from it."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from stevo_plugin.errors import VideoError
from stevo_plugin.video.info import REPLACE_IT
from stevo_plugin.video.signals.blockers import blocker_gaps, one_material
from stevo_plugin.video.signals.camera import Camera
from stevo_plugin.video.signals.change import SMALLEST, change_across, distance
from stevo_plugin.video.signals.cuts import WHOLE_PICTURE, JumpFinder, Step
from stevo_plugin.video.signals.darkness import dark_gaps
from stevo_plugin.video.signals.differences import VISIBLE, difference
from stevo_plugin.video.signals.findings import Signals
from stevo_plugin.video.signals.gaps import Gap
from stevo_plugin.video.signals.pans import AWAY, close_loop, pan_gaps
from stevo_plugin.video.signals.pictures import detail, pool
from stevo_plugin.video.signals.reel import Reel, View, samples
from stevo_plugin.video.signals.zooms import zoomed


def analyze(path: Path) -> Signals:
    """Raises `VideoError` for a file that cannot be decoded."""
    views, jumps = _watch(path)
    views = close_loop(views)
    gaps = _gaps(views, jumps)
    gap = max(gaps, key=lambda each: (each.after is not None, each.last - each.first), default=None)
    change = change_across(views, gap) if gap else None
    cuts = [jump for jump in jumps if not any(_explains(each, jump, views) for each in gaps)]
    same_place = views[-1].pose.shift < AWAY and all(each.after is not None for each in gaps)
    return Signals(
        hidden=gap.window(views) if gap else None,
        changed=change.advanced if change else None,
        change=change.area if change else None,
        reset=bool(change and change.reset),
        cuts=tuple(cut.time for cut in cuts),
        scene_cuts=tuple(cut.time for cut in cuts if cut.area > WHOLE_PICTURE),
        frozen=not gaps and _frozen(views),
        changed_overall=distance(views[0], views[-1]).area > SMALLEST if same_place else None,
    )


def _watch(path: Path) -> tuple[list[View], list[Step]]:
    pictures = samples(path)
    if (opening := next(pictures, None)) is None:
        raise VideoError(f"The video has no frames. {REPLACE_IT}")
    details = detail(opening[2])
    camera, reel, jumps = Camera(details), Reel(), JumpFinder()
    reel.add(View(*opening, details, camera.pose))
    for time, until, pixels in pictures:
        details = detail(pixels)
        view = View(time, until, pixels, details, camera.follow(details))
        jumps.add(reel.views[-1], view)
        reel.add(view)
    return reel.views, jumps.finish()


def _gaps(views: Sequence[View], jumps: Sequence[Step]) -> list[Gap]:
    """Where two causes claim the same time, the one with the more specific evidence has it."""
    blocked = (gap.shifted(shot.start) for shot in _shots(views, jumps) for gap in blocker_gaps(views[shot]))
    gaps: list[Gap] = []
    dark = list(dark_gaps(views))
    # The light tells less well when a dark sheet has gone than the scene's return does.
    causes = (blocked, dark) if any(gap.how == "blocker" for gap in dark) else (dark, blocked)
    for gap in chain(pan_gaps(views), *causes):
        if any(gap.overlaps(other) for other in gaps) or _cut_away(gap, jumps, views):
            continue
        if gap.how != "blocker" or not zoomed(views[gap.before], views[(gap.first + gap.last) // 2]):
            gaps.append(gap)
    return gaps


def _shots(views: Sequence[View], jumps: Sequence[Step]) -> list[slice]:
    """A jump to or from a blank picture starts no new shot: that may be a light switch or a fast blocker."""
    times = [view.time for view in views]
    firsts = {bisect_left(times, jump.time) for jump in jumps if jump.area > WHOLE_PICTURE}
    starts = [at for at in sorted(firsts) if not (_is_blank(views[at - 1]) or _is_blank(views[at]))]
    return [slice(start, stop) for start, stop in pairwise([0, *starts, len(views)])]


def _is_blank(view: View) -> bool:
    return one_material(pool(view.pixels.astype(np.float32)))


def _cut_away(gap: Gap, jumps: Sequence[Step], views: Sequence[View]) -> bool:
    """A blocker that is never seen to come or to go is another shot."""
    arrivals = (jump for jump in jumps if jump.area > WHOLE_PICTURE)
    sudden = any(views[gap.before].time < jump.time <= views[gap.first].time for jump in arrivals)
    return gap.how == "blocker" and gap.after is None and sudden


def _explains(gap: Gap, jump: Step, views: Sequence[View]) -> bool:
    return views[gap.before].time < jump.time <= views[-1 if gap.after is None else gap.after].time


def _frozen(views: Sequence[View]) -> bool:
    first = views[0].pixels.astype(np.float32)
    moved = (difference(first, view.pixels.astype(np.float32)) > VISIBLE for view in views)
    return all(mask.mean() < SMALLEST for mask in moved)
