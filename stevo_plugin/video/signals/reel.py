"""A clip as a bounded series of small pictures, each with the camera's pose."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from stevo_plugin.video.frames import decode
from stevo_plugin.video.signals.motion import Move
from stevo_plugin.video.signals.pictures import HEIGHT, WIDTH, Floats, Pixels

SAMPLE_STEP = 0.08
"""The least time between samples: every second frame at 24 a second, every third at 30."""
MOST_VIEWS = 256


@dataclass(frozen=True, eq=False)
class View:
    time: float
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


def samples(path: Path) -> Iterator[tuple[float, Pixels]]:
    """Small pictures at least `SAMPLE_STEP` apart, and the last frame.

    A rotation is not applied: no signal depends on which way is up.
    """
    scaler = VideoReformatter()

    def shrink(frame: VideoFrame) -> Pixels:
        small = scaler.reformat(frame, WIDTH, HEIGHT, "rgb24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(small.to_ndarray().transpose(2, 0, 1), dtype=np.uint8)

    due, skipped = 0.0, None
    for time, frame in decode(path):
        if time >= due:
            due, skipped = time + SAMPLE_STEP - 1e-4, None
            yield time, shrink(frame)
        else:
            skipped = time, frame
    if skipped:
        yield skipped[0], shrink(skipped[1])
