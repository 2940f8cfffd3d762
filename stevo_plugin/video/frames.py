"""A video's frames, by time, as a player would show them."""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.video.media import REPLACE_IT, open_video

_TURNS = {90: Image.Transpose.ROTATE_90, 180: Image.Transpose.ROTATE_180, 270: Image.Transpose.ROTATE_270}
_ROUNDING = 1e-6


class Clock:
    """Gives each frame its time in seconds after the first. Times always rise, whatever the file says."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._nominal_step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self._origin: float | None = None
        self._time: float | None = None
        self.end = 0.0
        """When the latest frame leaves the screen."""

    def tick(self, frame: av.VideoFrame) -> float:
        unit = frame.time_base
        stamp = float(frame.pts * unit) if unit and frame.pts is not None else None
        if self._origin is None and stamp is not None:
            self._origin = stamp - self.end
        time = self.end if stamp is None or self._origin is None else stamp - self._origin
        if self._time is not None and time <= self._time:
            time = self.end
        self._time = time
        self.end = time + (
            float(frame.duration * unit) if unit and frame.duration > 0 else self._nominal_step
        )
        return time


def decode(path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    """Every frame as it is stored, with its time in seconds after the first."""
    with open_video(path) as (container, stream):
        for time, _, frame in timed_frames(container, stream):
            yield time, frame


def timed_frames(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float, float, av.VideoFrame]]:
    """Each frame of an open video, with its time and the end of its own declared length."""
    clock = Clock(stream)
    for frame in container.decode(stream):
        yield clock.tick(frame), clock.end, frame


def rotation_of(frame: av.VideoFrame) -> int:
    """How far a player turns the frame, counterclockwise: 0, 90, 180 or 270."""
    return round(frame.rotation / 90) * 90 % 360


def is_mirrored(frame: av.VideoFrame) -> bool:
    """Whether a player flips the frame from top to bottom before it turns it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    return bool(a * d < b * c)


def displayed_size(frame: av.VideoFrame, longest_side: int | None = None) -> tuple[int, int]:
    """Width and height when upright, scaled down (never up) to `longest_side`."""
    scale = min(1, longest_side / max(frame.width, frame.height)) if longest_side else 1
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    return (height, width) if rotation_of(frame) % 180 else (width, height)


def upright(frame: av.VideoFrame, *, longest_side: int | None = None) -> Image.Image:
    """The frame in 8-bit RGB, turned and mirrored as a player would show it."""
    rotation = rotation_of(frame)
    width, height = displayed_size(frame, longest_side)
    if rotation % 180:
        width, height = height, width
    rgb = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1)
    plane = rgb.planes[0]
    image = Image.frombytes("RGB", (width, height), bytes(plane), "raw", "RGB", plane.line_size)
    if is_mirrored(frame):
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return image.transpose(_TURNS[rotation]) if rotation else image


def frames_at(path: Path, times: Sequence[float], *, longest_side: int) -> list[tuple[float, Image.Image]]:
    """For each of `times`, in their order, the frame then on screen, with that frame's own time."""
    waiting = sorted(set(times), reverse=True)
    found: dict[float, tuple[float, Image.Image]] = {}
    for start, end, frame in showings(path):
        due = []
        while waiting and (math.isinf(end) or waiting[-1] < end - _ROUNDING):
            due.append(waiting.pop())
        if due:
            found |= dict.fromkeys(due, (start, upright(frame, longest_side=longest_side)))
        if not waiting:
            break
    return [found[time] for time in times]


def jpeg_bytes(image: Image.Image, quality: int = 85) -> bytes:
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def showings(path: Path) -> Iterator[tuple[float, float, av.VideoFrame]]:
    """Each frame with when it appears and when the next one does. The last one stays."""
    frames = decode(path)
    first = next(frames, None)
    if first is None:
        raise VideoError(f"The video has no frames. {REPLACE_IT}")
    start, shown = first
    for time, frame in frames:
        yield start, time, shown
        start, shown = time, frame
    yield start, math.inf, shown
