"""The one decoder: opens a video, and gives its frames by time, as a player would show them.

Pillow, and some encoders, store a run of equal frames as one long frame. Such a held frame is repeated here,
so that the same pictures give every reader the same frames in any container.
"""

import io
import math
import struct
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image, ImageChops, ImageStat, PngImagePlugin, WebPImagePlugin

from stevo_plugin.errors import VideoError
from stevo_plugin.video.info import (
    ANIMATIONS,
    FROZEN_SECONDS,
    MAX_SECONDS,
    NO_FRAMES,
    REPLACE_IT,
    SLOWEST_STEP,
    SOUND_ONLY,
    is_plain_png,
    is_webp,
    read_head,
    unreadable_fault,
    webp_delays,
)

MAX_PIXELS = 8192 * 4320

Timed = tuple[float, float, av.VideoFrame]
"""A frame, after the seconds at which it appears and ends."""
Decoder = Callable[[InputContainer, av.VideoStream], Iterator[av.VideoFrame]]

# Self-contained formats only: a playlist would make FFmpeg open other files and addresses.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,gif,avi,mpegts,mpeg,flv,ogg,asf,ivf,nut,mxf,apng,yuv4mpegpipe",
    "protocol_whitelist": "file",
    "default_fps": "10",  # for an APNG with no delays, as for a GIF
}

# The rates at which video models write, the commonest first.
_USUAL_RATES = (16, 24, 25, 10, 8, 30, 12, 15, 20, 7, 6, 5, 4, 50, 60)
_FASTEST_STEP = 1 / 60
# In steps. A video file's last frame often has a guessed length, so it needs more to count as held.
_HELD, _HELD_LAST = 1.75, 3.5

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
            raise VideoError(SOUND_ONLY if container.streams else NO_FRAMES)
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
        raise VideoError(unreadable_fault(head)) from error


class _Timeline:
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
        lasts = float(frame.duration * unit) if unit and frame.duration > 0 else self._nominal_step
        self.end = time + lasts
        return time


class _Pace(NamedTuple):
    """How to repeat a video's held frames."""

    step: float
    """How long one frame lasted before equal ones were merged."""
    held_last: float = _HELD
    even: float | None = None
    """The spacing of the frames given out, where the file's own delays are just roundings of it."""
    least_hold: float = 0.0
    """For a lone frame that declares no length of its own."""


def decode(path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    """Every frame, with its time in seconds after the first."""
    return ((time, frame) for time, _, frame in timed_frames(path))


def timed_frames(
    path: Path, *, decoder: Decoder | None = None, skim: Callable[[av.VideoStream], bool] | None = None
) -> Generator[Timed, None, None]:
    """Every frame in turn. A held frame comes several times, as the same object.

    `decoder` takes the place of plain decoding, for the files that FFmpeg reads. Where `skim` says so of the
    stream, the frames that no other is predicted from may be left out.
    """
    if (webp := is_webp(read_head(path))) or is_plain_png(path):
        delays = webp_delays(path) if webp else [FROZEN_SECONDS]
        yield from _repeated(_pillow_frames(path, delays, webp=webp), _animation_pace(delays))
        return
    pace = _pace_of(path)
    with open_video(path) as (container, stream):
        if skim and skim(stream) and not pace and container.format.name.startswith(("mov", "matroska")):
            stream.codec_context.skip_frame = "NONREF"
        timeline = _Timeline(stream)
        frames = decoder(container, stream) if decoder else container.decode(stream)
        yield from _repeated(((timeline.tick(frame), timeline.end, frame) for frame in frames), pace)


def _pillow_frames(path: Path, delays: Sequence[float], *, webp: bool) -> Iterator[Timed]:
    """FFmpeg cannot read an animated WebP, or a plain PNG as an animation."""
    time = 0.0
    try:
        with (WebPImagePlugin.WebPImageFile if webp else PngImagePlugin.PngImageFile)(path) as image:
            check_pixels(*image.size)
            for number, delay in enumerate(delays):
                image.seek(number)
                yield time, time + delay, av.VideoFrame.from_image(image.convert("RGB"))  # type: ignore[no-untyped-call]
                time += delay
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError):
        raise VideoError(f"The video is damaged: it cannot be decoded to its end. {REPLACE_IT}") from None


def _pace_of(path: Path) -> _Pace | None:
    """None where no frame is held. It reads the packets' times, and decodes nothing."""
    with open_video(path) as (container, stream), suppress(av.FFmpegError):  # decoding will name the damage
        unit = float(stream.time_base or 0)
        spans = sorted(
            (p.pts, p.duration or 0) for p in container.demux(stream) if p.size and p.pts is not None
        )
        delays = [(after[0] - before[0]) * unit for before, after in pairwise(spans) if after[0] > before[0]]
        last = spans[-1][1] * unit if spans else 0
        if len(spans) == 1 and last <= SLOWEST_STEP:
            return _Pace(1 / _USUAL_RATES[0], least_hold=FROZEN_SECONDS)
        # A lone frame has no others to give the rate, so it is read as an animation's would be.
        if container.format.name in ANIMATIONS or len(spans) == 1:
            return _animation_pace([*delays, last]) if last > 0 else None
        if delays and max(max(delays) / _HELD, last / _HELD_LAST) >= (step := _video_step(delays)):
            return _Pace(step, _HELD_LAST)
    return None


def _video_step(delays: Sequence[float]) -> float:
    """The shortest delay, if the others are multiples of it. Otherwise the rate just varies."""
    shortest = min(delays)
    whole = all(abs(delay / shortest - round(delay / shortest)) < 0.25 for delay in delays)
    return max(_FASTEST_STEP, shortest if whole and shortest > _FASTEST_STEP / 2 else median_low(delays))


def _animation_pace(delays: Sequence[float]) -> _Pace | None:
    """Writers cut a step to whole milliseconds, and a GIF cuts each delay to hundredths of a second."""
    shortest = min(delays)
    all_held = shortest > SLOWEST_STEP
    if not all_held and max(delays) < _HELD * shortest:
        return None
    steps = [step for rate in _USUAL_RATES for step in (1 / rate, 1000 // rate / 1000)]
    if not all_held:
        steps = [*sorted(step for step in steps if -0.001 < step - shortest < 0.01), shortest]
    for step in steps:
        counts = [max(1, round(delay / step)) for delay in delays]
        cuts = [count * step - delay for count, delay in zip(counts, delays, strict=True)]
        if all(-0.001 < cut < 0.01 + _ROUNDING for cut in cuts):
            return _Pace(step, even=sum(delays) / sum(counts))
    return _Pace(1 / _USUAL_RATES[0] if all_held else max(_FASTEST_STEP, shortest))


def _repeated(frames: Iterable[Timed], pace: _Pace | None) -> Iterator[Timed]:
    if pace is None:
        yield from frames
        return
    given = 0
    for current, following in pairwise(chain(frames, [None])):
        assert current is not None
        time, until, frame = current
        hold = max(pace.least_hold, (following[0] if following else until) - time)
        held = hold >= (_HELD if following else pace.held_last) * pace.step
        if time + hold > MAX_SECONDS + 1:  # the check refuses it, and need not count its repeats
            yield time, time + hold, frame
            continue
        count = round(hold / pace.step) if held else 1
        start, length = (given * pace.even, pace.even) if pace.even else (time, hold / count)
        for number in range(count):
            yield start + number * length, start + (number + 1) * length, frame
        given += count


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
        raise VideoError(NO_FRAMES)
    start, shown = first
    for time, frame in frames:
        yield start, time, shown
        start, shown = time, frame
    yield start, math.inf, shown


def is_one_colour(picture: Path) -> bool:
    try:
        with closing(timed_frames(picture)) as frames:
            return upright(next(frames)[2]).getcolors(1) is not None
    except VideoError:
        return False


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
