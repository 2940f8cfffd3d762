"""Reads the videos of one call to `score`: a list, or a batch in one array, in the layouts of trainers."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path

from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.video.frames import check_pixels
from stevo_plugin.video.in_memory import MemoryFrames, NotFinite, ReturnedVideo, axes_of, read_returned_video
from stevo_plugin.video.info import MAX_SECONDS

ReadVideo = ReturnedVideo | VideoError
"""An error in place of a video that cannot be read, which costs only its own reward."""

_MOST_FPS = 1000


def read_rollouts(videos: object, fps: object) -> list[ReadVideo]:
    """Raises SetupError for a mistake that every call would repeat."""
    if fps is not None and not (isinstance(fps, Real) and 0 < float(fps) <= _MOST_FPS):
        raise SetupError(f"fps is the videos' frames a second, a number such as 16, and not {fps!r}.")
    read = [_read(video) for video in _members(videos)]
    misshapen = [each for each in read if isinstance(each, VideoError) and not isinstance(each, NotFinite)]
    if misshapen and len(misshapen) == len(read):
        raise SetupError(f"No video of the model can be read. {misshapen[0]}")
    frames = [each for each in read if isinstance(each, MemoryFrames)]
    if frames:
        _check_rate(max(map(len, frames)), fps)
    return read


def _members(videos: object) -> list[object]:
    """One video alone is a batch of one."""
    is_whole = isinstance(videos, str | os.PathLike | bytes | bytearray | memoryview | Mapping)
    if is_whole or hasattr(videos, "getvalue") or not isinstance(videos, Iterable):
        return [videos]
    if hasattr(videos, "shape"):
        return list(videos) if axes_of(videos) == 5 else [videos]
    members = list(videos)
    are_pictures = bool(members) and axes_of(members[0]) == 3
    return [members] if are_pictures else members


def _read(video: object) -> ReadVideo:
    if isinstance(video, str | os.PathLike) and "://" not in str(video):
        return Path(video).absolute()  # whose check names any fault
    try:
        read = read_returned_video(video)
        if isinstance(read, MemoryFrames):
            check_pixels(*read.size)
    except VideoError as error:
        return error
    return read


def _check_rate(frames: int, fps: Real | None) -> None:
    if fps is None:
        raise SetupError("Frames have no rate of their own. Give the model's, as in score(..., fps=16).")
    if (seconds := frames / float(fps)) > MAX_SECONDS:
        raise SetupError(
            f"At fps={fps} a video lasts {math.ceil(seconds):,} s, over the limit of {MAX_SECONDS} s. "
            "Correct the rate."
        )
