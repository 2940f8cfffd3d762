"""Samples a clip into a bounded series of small pictures, without black bars or a fade-in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.frames import Timed, timed_frames
from stevo_plugin.video.signals.pictures import BLACK, HEIGHT, WIDTH, Floats, Move, Pixels, pool

IsDue = Callable[[float, float], bool]
"""Whether to take a frame, from the seconds since the last one taken and the seconds that it lasts."""

SAMPLE_STEP = 0.08
"""The least time between samples: every second frame at 24 a second, every third at 30."""
MOST_VIEWS = 256
_LARGE, _FAST = 800_000, 23
"""Pixels and frames a second from which decoding is most of the work."""
_FADING = 1.02
"""How much brighter each sample of a fade-in is than the last, at least."""
_THINNEST, _THICKEST = 0.015, 0.36
"""Of the frame, on each side. An upright 9:16 picture in a 16:9 frame has bars of 0.34."""
_LOGO = 0.1
"""The share of a bar's line that a watermark may light."""


@dataclass(frozen=True, eq=False)
class View:
    time: float
    until: float
    """When its frame leaves the screen."""
    pixels: Pixels
    details: Floats
    pose: Move

    @cached_property
    def cells(self) -> Floats:
        """Each cell's mean colour."""
        return pool(self.pixels.astype(np.float32))


class ViewBuffer:
    """Keeps evenly spaced views and the latest one. When it is full, every other view is dropped."""

    def __init__(self, most: int = MOST_VIEWS) -> None:
        self._most = most
        self.views: list[View] = []
        self._stride = 1
        self._count = 0

    def add(self, view: View) -> None:
        if (self._count - 1) % self._stride:
            self.views.pop()
        if len(self.views) == self._most:
            self.views = self.views[::2]
            self._stride *= 2
        self.views.append(view)
        self._count += 1


def _frames(path: Path) -> Iterator[Timed]:
    """In a large, fast video, only the frames that others are predicted from: about every second one."""
    return timed_frames(
        path,
        skim=lambda stream: stream.width * stream.height >= _LARGE and (stream.average_rate or 0) >= _FAST,
    )


def _a_step_later(since: float, lasts: float) -> bool:
    return since >= SAMPLE_STEP - 1e-4


def _sampled(frames: Iterator[Timed], is_due: IsDue) -> Iterator[Timed]:
    """The first frame, those that are due, and the last."""
    latest, skipped = None, None
    for time, until, frame in frames:
        if latest is None or is_due(time - latest, until - time):
            latest, skipped = time, None
            yield time, until, frame
        else:
            skipped = time, until, frame
    if skipped:
        yield skipped


def _faded_in(frames: Iterator[Timed], scaler: VideoReformatter) -> Iterator[Timed]:
    """A clip that opens on black starts where it stops brightening. Until then there is nothing to hide."""
    latest, level = None, 0.0
    for timed in frames:
        pixels = _scaled(scaler, timed[2], WIDTH, HEIGHT)
        if pixels.max() > BLACK and (latest is None or pixels.mean() < _FADING * level):
            yield from [latest, timed] if latest else [timed]
            yield from frames
            return
        latest, level = timed, float(pixels.mean())
    if latest:
        yield latest


def _scaled(scaler: VideoReformatter, frame: VideoFrame, width: int, height: int) -> Pixels:
    small = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
    return np.asarray(small.to_ndarray(), np.uint8).transpose(2, 0, 1)


def samples(source: Path | MemoryClip) -> Iterator[tuple[float, float, Pixels]]:
    frames = _frames(source) if isinstance(source, Path) else source.timed_frames()
    return small_pictures(frames, _a_step_later)


def small_pictures(frames: Iterator[Timed], is_due: IsDue) -> Iterator[tuple[float, float, Pixels]]:
    """Small pictures about ten times a second, without a fade-in or black bars.

    A rotation is not applied: only the cues of a curtain's folds and of growth depend on which way is up.
    """
    scaler, margins = VideoReformatter(), None
    for time, until, frame in _faded_in(_sampled(frames, is_due), scaler):
        if margins is None:
            above, beside = bars(_scaled(scaler, frame, 2 * WIDTH, 2 * HEIGHT))
            margins = ceil(HEIGHT * above / (1 - 2 * above)), ceil(WIDTH * beside / (1 - 2 * beside))
        top, left = margins
        whole = _scaled(scaler, frame, WIDTH + 2 * left, HEIGHT + 2 * top)
        yield time, until, np.ascontiguousarray(whole[:, top : top + HEIGHT, left : left + WIDTH])


def bars(pixels: Pixels) -> tuple[float, float]:
    """The share of the height and of the width that one black bar takes. Bars would hold the camera still."""
    lit = pixels.max(axis=0) > BLACK
    across = _bar(lit.mean(axis=1).tolist())
    return (across, 0.0) if across else (0.0, _bar(lit.mean(axis=0).tolist()))


def _bar(lit: list[float]) -> float:
    """Bars come in equal pairs and end in a straight edge, which a subject on a black ground does not."""
    lines = np.flatnonzero(np.array(lit) > _LOGO)
    if not lines.size:
        return 0.0
    first, last = int(lines[0]), int(lines[-1])
    one, other = first, len(lit) - 1 - last
    if abs(one - other) > 2 or not _THINNEST < one / len(lit) < _THICKEST:
        return 0.0
    # The outermost line of the picture may be part bar.
    return (max(one, other) + 1) / len(lit) if max(lit[first + 1], lit[last - 1]) > 0.4 else 0.0
