"""A clip as a bounded series of small pictures, each with the camera's pose."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from stevo_plugin.video.frames import timed_frames
from stevo_plugin.video.media import open_video
from stevo_plugin.video.signals.motion import Move
from stevo_plugin.video.signals.pictures import HEIGHT, WIDTH, Floats, Pixels

SAMPLE_STEP = 0.08
"""The least time between samples: every second frame at 24 a second, every third at 30."""
MOST_VIEWS = 256
_LARGE, _FAST = 800_000, 23
"""Pixels and frames a second from which decoding is most of the work."""


@dataclass(frozen=True, eq=False)
class View:
    time: float
    until: float
    """When its frame leaves the screen."""
    pixels: Pixels
    details: Floats
    pose: Move


class Reel:
    """Keeps evenly spaced views and the latest one. When it is full, every other view is dropped."""

    def __init__(self) -> None:
        self.views: list[View] = []
        self._stride = 1
        self._count = 0

    def add(self, view: View) -> None:
        if (self._count - 1) % self._stride:
            self.views.pop()
        if len(self.views) == MOST_VIEWS:
            self.views = self.views[::2]
            self._stride *= 2
        self.views.append(view)
        self._count += 1


def _frames(path: Path) -> Iterator[tuple[float, float, VideoFrame]]:
    """In a large, fast video, only the frames that others are predicted from: about every second one."""
    with open_video(path) as (container, stream):
        timestamped = container.format.name.startswith(("mov", "matroska"))
        if timestamped and stream.width * stream.height >= _LARGE and (stream.average_rate or 0) >= _FAST:
            stream.codec_context.skip_frame = "NONREF"
        yield from timed_frames(container, stream)


def samples(path: Path) -> Iterator[tuple[float, float, Pixels]]:
    """Small pictures at least `SAMPLE_STEP` apart, and the last frame.

    A rotation is not applied: no signal depends on which way is up.
    """
    scaler = VideoReformatter()

    def shrink(frame: VideoFrame) -> Pixels:
        small = scaler.reformat(frame, WIDTH, HEIGHT, "rgb24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(small.to_ndarray().transpose(2, 0, 1), dtype=np.uint8)

    due, skipped = 0.0, None
    for time, until, frame in _frames(path):
        if time >= due:
            due, skipped = time + SAMPLE_STEP - 1e-4, None
            yield time, until, shrink(frame)
        else:
            skipped = time, until, frame
    if skipped:
        yield skipped[0], skipped[1], shrink(skipped[2])
