"""Choosing frames that show a video's hiding, for a judge whose usual frames would all miss it."""

import math
from collections.abc import Iterable, Sequence

from stevo_plugin.judges.interface import Sampling, Video
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.signals.findings import HiddenWindow

RATES = (2, 3, 4, 6, 8, 12, 16, 24)
_MANY_FRAMES = 600
"""With more than this, one hidden frame is made to do."""
_FEWEST_FOR_FOUR = 8
"""A judge that is sent this many frames can spare four for the hiding."""
_ROUNDING = 1e-3


def shows_hiding(times: Iterable[float], hiding: HiddenWindow) -> bool:
    start, end = hiding.start, hiding.end
    if hiding.how == "pan":
        # The window is where the camera is farthest away. The subject leaves the frame before that.
        start -= (hiding.start - hiding.before) / 3
        if hiding.after is not None:
            end += max(hiding.after - hiding.end, 0) / 3
    return any(start <= time + _ROUNDING < end for time in times)


def raised_rate(video: Video, usual_times: Sequence[float]) -> Sampling | None:
    """The lowest rate that gives two hidden frames, wherever the service starts its sampling."""
    hiding = video.measurement.hiding
    if hiding is None or shows_hiding(usual_times, hiding):
        return None
    seconds = hiding.end - hiding.start
    for rate in RATES:
        hidden_frames = rate * seconds
        is_long = rate * video.info.duration > _MANY_FRAMES
        if hidden_frames >= 2 or (is_long and hidden_frames >= 1):
            return Sampling(fps=float(rate))
    return Sampling(fps=float(RATES[-1]))


def moved_frames(video: Video, usual_times: Sequence[float]) -> Sampling | None:
    """No more frames than usual, since a server may take no more. Some move to the hiding."""
    hiding, count = video.measurement.hiding, len(usual_times)
    if hiding is None or count < 3 or shows_hiding(usual_times, hiding):
        return None
    seconds = hiding.end - hiding.start
    wanted = [hiding.start + seconds / 2]
    if count >= _FEWEST_FOR_FOUR:
        after = hiding.end if hiding.after is None else hiding.after
        wanted = [hiding.before, hiding.start + seconds / 4, hiding.start + seconds * 2 / 3, after]
    times = [*even_times(video.info, count - len(wanted)), *wanted]
    return Sampling(times=tuple(sorted({round(time, 3) for time in times})))


def times_at_rate(info: VideoInfo, fps: float) -> list[float]:
    count = max(1, math.ceil(round(info.duration * fps, 3)))
    return [index / fps for index in range(count)]


def even_times(info: VideoInfo, count: int) -> list[float]:
    """The times of `count` evenly spaced frames, from the first to the last."""
    if count == 1:
        return [0.0]
    numbers = (round(index * (info.frames - 1) / (count - 1)) for index in range(count))
    return [info.last_time * (number / (info.frames - 1)) for number in numbers]
