"""Finds a clip's hiding with the signals of `analysis`, at a fraction of their cost, for every judged video.

The camera is followed in every few views, and blockers are looked for closely only where a few views show
something in the way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from stevo_plugin.video.frames import Timed
from stevo_plugin.video.signals.analysis import hidden_gaps, longest_gap
from stevo_plugin.video.signals.blockers import may_be_blocked
from stevo_plugin.video.signals.camera import Camera, close_loop
from stevo_plugin.video.signals.findings import HiddenWindow
from stevo_plugin.video.signals.hiding import HiddenGap
from stevo_plugin.video.signals.jumps import NEIGHBOURS, JumpFinder, Step
from stevo_plugin.video.signals.pictures import TEXTURE, VISIBLE, Move, Pixels, detail, difference, pool
from stevo_plugin.video.signals.views import View, ViewBuffer, small_pictures

_VIEW_STEP = 0.124
"""Seconds: every second frame at 16 a second, and every third at 24."""
_MOST_VIEWS = 1024
"""Enough that a clip of 100 s is sampled as densely as a short one."""
_FOLLOWING_STEP = 0.24
_GLANCE_STEP = 0.3
"""Seconds between the views in which the camera is followed, and in which a blocker is first looked for."""
_FAST = 0.06
"""Of the frame. A camera that moves this far between two views is followed in every one."""
_SUDDEN = VISIBLE
"""Levels. A picture that has changed this much on average is followed at once."""
_STILL_CELLS = 0.5
"""The share of the textured cells that keep their detail when the camera is at rest."""
_TINY = (24, 14)
_SAME_SIDE = 0.25
"""A frame belongs with a view if it differs by less than this share of the step to the next view."""


def find_hiding(frames: Iterator[Timed]) -> HiddenWindow | None:
    """The longest hiding, preferring one that ends. Its end is the first frame that is not hidden."""
    every_frame = _EveryFrame()
    views = _views(small_pictures(every_frame.noting(frames), _is_due))
    if len(views) < 3:
        return None
    views = close_loop(_followed(views))
    if may_be_blocked(_spaced(views, _GLANCE_STEP)):
        gaps = hidden_gaps(views, _jumps(views))
    else:
        gaps = hidden_gaps(views, [], large_blockers=False)
    gap = longest_gap(gaps)
    return every_frame.window(gap, views) if gap else None


class _EveryFrame:
    """A few pixels of each frame, which place a hiding's ends between the views."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._pictures: list[NDArray[np.uint8]] = []

    def noting(self, frames: Iterator[Timed]) -> Iterator[Timed]:
        scaler = VideoReformatter()
        for time, until, frame in frames:
            tiny = scaler.reformat(frame, *_TINY, "gray", interpolation="POINT", threads=1)
            self._times.append(time)
            self._pictures.append(np.array(tiny.to_ndarray(), np.uint8))
            yield time, until, frame

    def window(self, gap: HiddenGap, views: Sequence[View]) -> HiddenWindow:
        window = gap.window(views)
        start = self._times[self._farthest_alike(views[gap.first], views[gap.first - 1])]
        if not window.returned:
            return replace(window, start=start)
        end = self._times[self._farthest_alike(views[gap.last], views[gap.last + 1]) + 1]
        return replace(window, start=start, end=end)

    def _farthest_alike(self, hidden: View, neighbour: View) -> int:
        """The last frame, going from `hidden` towards `neighbour`, that still looks hidden."""
        origin, target = self._times.index(hidden.time), self._times.index(neighbour.time)
        step = 1 if target > origin else -1
        limit = _SAME_SIDE * self._distance(origin, target)
        at = origin
        while self._distance(origin, at + step) < limit:
            at += step
        return at

    def _distance(self, one: int, other: int) -> float:
        return float(np.abs(self._pictures[one].astype(np.int16) - self._pictures[other]).mean())


def _is_due(since: float, lasts: float) -> bool:
    """The frame that begins nearest to the time of the next view."""
    return since + lasts / 2 >= _VIEW_STEP


def _views(pictures: Iterator[tuple[float, float, Pixels]]) -> list[View]:
    buffer = ViewBuffer(_MOST_VIEWS)
    for time, until, pixels in pictures:
        buffer.add(View(time, until, pixels, detail(pixels), Move()))
    return buffer.views


def _spaced(views: Sequence[View], seconds: float) -> list[View]:
    spaced = [views[0]]
    for view in views[1:]:
        if view.time >= spaced[-1].time + seconds:
            spaced.append(view)
    return spaced


def _followed(views: Sequence[View]) -> list[View]:
    """The views with the camera's pose, which is interpolated between those in which it is followed."""
    camera, compared = Camera(views[0].details), views[0]
    times, poses = [compared.time], [camera.pose]
    latest = compared
    for previous, view in pairwise(views):
        is_due = view is views[-1] or view.time >= latest.time + _FOLLOWING_STEP
        is_fast = len(poses) > 1 and poses[-1].since(poses[-2]).size > _FAST
        if not (is_due or is_fast or difference(latest.cells, view.cells).mean() > _SUDDEN):
            continue
        was_skipped, latest = previous is not latest, view
        if not _camera_rests(compared, view):
            # Spread over views that had not moved, a quick turn would look as if it followed the subject.
            if was_skipped and _camera_rests(compared, previous):
                times.append(previous.time)
                poses.append(camera.pose)
            camera.follow(view.details)
            compared = view
        times.append(view.time)
        poses.append(camera.pose)
    if all(pose == Move() for pose in poses):
        return list(views)
    every_time = [view.time for view in views]
    parts = zip(*((pose.x, pose.y, pose.zoom) for pose in poses), strict=True)
    x, y, zoom = (np.interp(every_time, times, part).tolist() for part in parts)
    return [replace(view, pose=Move(x[at], y[at], zoom[at])) for at, view in enumerate(views)]


def _camera_rests(earlier: View, later: View) -> bool:
    strength = pool(np.abs(earlier.details))
    changed = pool(np.abs(later.details - earlier.details))
    textured = strength > TEXTURE
    return bool((changed[textured] < strength[textured] / 4).sum() > _STILL_CELLS * textured.sum())


def _jumps(views: Sequence[View]) -> list[Step]:
    """Those that replace much of the picture. They are looked for only around steps that stand out."""
    steps = np.array([difference(earlier.cells, later.cells).mean() for earlier, later in pairwise(views)])
    jumps: list[Step] = []
    for at in np.flatnonzero(steps > VISIBLE / 2).tolist():
        near = [steps[other] for other in (at - 2, at - 1, at + 1, at + 2) if 0 <= other < len(steps)]
        if steps[at] > 1.5 * max(near):
            finder = JumpFinder()
            for earlier, later in pairwise(views[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS + 2]):
                finder.add(earlier, later)
            jumps += [jump for jump in finder.finish() if jump.time == views[at + 1].time]
    return jumps
