"""The one decoder: opens a video, and gives its frames by time, as a player would show them."""

import io
import math
import re
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image, ImageChops, ImageStat

from stevo_plugin.errors import VideoError
from stevo_plugin.video.info import REPLACE_IT, read_head

MAX_PIXELS = 8192 * 4320

_STILL_IMAGE = "The file is a still image, not a video. Name the video in the map."
_AUDIO_ONLY = "The file has no video stream. Name the video in the map."

# Self-contained formats only: a playlist would make FFmpeg open other files and addresses.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,gif,avi,mpegts,mpeg,flv,ogg,asf,ivf,nut,mxf,apng,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
_SIGNATURES = (
    (rb"\x89PNG|\xff\xd8\xff|BM|II\*\x00|MM\x00\*", _STILL_IMAGE),
    (rb"RIFF....WEBP", "The file is a WebP image. Save the video as MP4."),
    (rb"RIFF....WAVE|ID3|fLaC|\xff[\xf1\xf3\xf9\xfb]", _AUDIO_ONLY),
    (rb"\s*[<{]", f"The file holds text, perhaps a server's error page, and no video. {REPLACE_IT}"),
    (rb"....ftyp", f"The video is cut short or damaged: its index is missing or unreadable. {REPLACE_IT}"),
)

_TURNS = {90: Image.Transpose.ROTATE_90, 180: Image.Transpose.ROTATE_180, 270: Image.Transpose.ROTATE_270}
_ROUNDING = 1e-6

_THUMBNAIL = (32, 32)
# Out of 255. Two decoders differ by a few levels, through rounding and their colour matrices.
_MOST_DIFFERENCE = 6


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VideoError(
            f"The picture is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels (8K). Scale it down."
        )


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its video stream. A failure to decode inside the block becomes a VideoError."""
    with _open(path) as container:
        streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            raise VideoError(_AUDIO_ONLY)
        stream = streams[0]
        if stream.codec_context is None:
            raise VideoError("The video's codec is unknown or its header is damaged. Save it as H.264.")
        check_pixels(stream.width, stream.height)
        # With several threads FFmpeg swallows decoding errors and ends the video early.
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"max_pixels": str(2 * MAX_PIXELS)}
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise VideoError(
                f"The video is damaged: it cannot be decoded to its end ({error.strerror}). {REPLACE_IT}"
            ) from error


def _open(path: Path) -> InputContainer:
    head = read_head(path)
    try:
        return av.open(str(path.absolute()), container_options=_OPEN_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError as error:
        faults = (fault for signature, fault in _SIGNATURES if re.match(signature, head, re.DOTALL))
        unknown = f"The file is damaged, or is not a video in a format that can be read. {REPLACE_IT}"
        raise VideoError(next(faults, unknown)) from error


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


def ends_with(video: Path, picture: Path) -> bool:
    """Whether `picture` is the last frame. An unreadable picture matches; an unreadable video does not."""
    try:
        with Image.open(picture) as image:
            expected = _thumbnail(image)
    except (OSError, ValueError):
        return True
    try:
        # A decoder that seeks may stop a frame or two short of the end.
        last_frames = deque((frame for _, frame in decode(video)), maxlen=3)
    except VideoError:
        return False
    differences = (ImageChops.difference(_thumbnail(upright(frame)), expected) for frame in last_frames)
    return any(ImageStat.Stat(difference).mean[0] <= _MOST_DIFFERENCE for difference in differences)


def _thumbnail(image: Image.Image) -> Image.Image:
    return image.convert("L").resize(_THUMBNAIL, Image.Resampling.BOX)
