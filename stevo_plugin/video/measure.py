"""Takes a video's `Measurement` from its frames, as they are decoded."""

from collections.abc import Iterator
from itertools import chain

from stevo_plugin.errors import VideoError
from stevo_plugin.video.frames import Timed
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


def measure_first_frame(frames: Iterator[Timed]) -> Measurement:
    """Without the search for the hiding, which is nearly all of the cost."""
    return Measurement(None, looks_split(picture_of(next(frames)[2])))
