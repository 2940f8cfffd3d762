"""Takes a video's `Measurement`: from frames as they are decoded, from a file, or from frames in memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from stevo_plugin.errors import VideoError
from stevo_plugin.video.frames import Timed, timed_frames
from stevo_plugin.video.info import NO_FRAMES
from stevo_plugin.video.measurement import Measurement
from stevo_plugin.video.panes import looks_split, picture_of
from stevo_plugin.video.signals.search import find_hiding


def measure(frames: Iterator[Timed]) -> Measurement:
    """It reads `frames` to their end."""
    first = next(frames, None)
    if first is None:
        raise VideoError(NO_FRAMES)
    return Measurement(find_hiding(chain([first], frames)), looks_split(picture_of(first[2])))


def measure_file(path: Path) -> Measurement:
    with closing(timed_frames(path)) as frames:
        return measure(frames)


def measure_frames(frames: Iterable[NDArray[np.uint8]], fps: float) -> Measurement:
    """For RGB frames of height x width x 3."""
    return measure(
        (number / fps, (number + 1) / fps, av.VideoFrame.from_ndarray(pixels, format="rgb24"))
        for number, pixels in enumerate(frames)
    )


def measure_first_frame(frames: Iterator[Timed]) -> Measurement:
    """Without the search for the hiding, which is nearly all of the cost."""
    return Measurement(None, looks_split(picture_of(next(frames)[2])))
