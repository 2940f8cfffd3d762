"""Decodes a video once from end to end, so that no call is paid for on a damaged one.

Three things are checked: the container's outline, the compressed packets and the decoded frames.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import av
from av.container import InputContainer
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.storage import staged
from stevo_plugin.video.frames import (
    MAX_PIXELS,
    Timed,
    check_pixels,
    displayed_size,
    rotation_of,
    timed_frames,
    upright,
)
from stevo_plugin.video.info import (
    ANIMATIONS,
    CUT_SHORT,
    MAX_SECONDS,
    NO_FRAMES,
    REPLACE_IT,
    ZERO_FILLED,
    VideoInfo,
    is_plain_png,
    read_head,
    refuse_unreadable,
)
from stevo_plugin.video.structure import check_structure

Result = TypeVar("Result")

MAX_FRAMES = 36_000
_LAST_FRAME_SIDE = 640

# In other codecs, raw video above all, a run of zeros is an ordinary picture.
_ENTROPY_CODED = ("h264", "hevc", "av1", "vp8", "vp9", "mpeg4")
# Even a black frame has only a few zeros in a row, unless an encoder pads its end.
_HOLE = bytes(256)
_CHANCE_ZEROS = 8
_SLACK_SECONDS = 0.25


def check_video(path: Path, *, last_frame: Path | None = None) -> VideoInfo:
    """Raises VideoError, whose message leaves the path to the caller. `last_frame` is written as a PNG."""
    info, _ = check_and_read(path, lambda frames: None, last_frame=last_frame)
    return info


def check_and_read(
    path: Path, read: Callable[[Iterator[Timed]], Result], *, last_frame: Path | None = None
) -> tuple[VideoInfo, Result]:
    """As `check_video`, with what `read` makes of the frames as they are decoded."""
    refuse_unreadable(path)
    kind = codec = "apng" if is_plain_png(path) else "webp"  # the formats that FFmpeg does not open
    has_audio = False
    check_structure(path, kind)

    def audited(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        nonlocal kind, codec, has_audio
        kind = _container_kind(container, read_head(path))
        codec, has_audio = stream.codec_context.codec.canonical_name, bool(container.streams.audio)
        check_structure(path, kind)
        _check_length(_own_seconds(stream), stream.frames)
        if codec == "h264":
            # The frames that no other is predicted from are seen only tiny, and smoothing them is dear.
            stream.codec_context.options |= {"skip_loop_filter": "noref"}
        return _whole_frames(container, stream)

    count, time, until = 0, 0.0, 0.0
    first: av.VideoFrame | None = None
    frame: av.VideoFrame | None = None

    def counted(frames: Iterator[Timed]) -> Iterator[Timed]:
        nonlocal count, first, frame, time, until
        for count, (time, until, frame) in enumerate(frames, start=1):
            _check_length(until if kind in ANIMATIONS else time, count)
            first = first or frame
            yield time, until, frame

    with closing(timed_frames(path, decoder=audited)) as decoded:
        frames = counted(decoded)
        result = read(frames)
        deque(frames, maxlen=0)  # whatever `read` has left
    if frame is None:
        raise VideoError(NO_FRAMES)
    width, height = displayed_size(frame)
    if last_frame is not None:
        _write_png(upright(frame, longest_side=_LAST_FRAME_SIDE), last_frame)
    info = VideoInfo(
        container=kind,
        codec=codec,
        pixel_format=frame.format.name,
        width=width,
        height=height,
        rotation=rotation_of(frame),
        frames=count,
        duration=until,
        last_time=time,
        has_audio=has_audio,
        size=path.stat().st_size,
        one_picture=frame is first,
    )
    return info, result


def check_frame(path: Path) -> None:
    """Raises VideoError unless `path` is a whole image, as a task's initial frame must be."""
    read_head(path)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=("PNG", "JPEG", "WEBP"))
        with image:
            check_pixels(*image.size)
            image.verify()  # checksums, which decoding skips
        with Image.open(path) as image:
            image.load()
        if image.format == "JPEG" and _is_zero_filled_jpeg(path.read_bytes()):
            raise VideoError("The image is damaged: its end is filled with zeros. Copy or download it again.")
    except Image.DecompressionBombError as error:
        raise VideoError(f"The image is over the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise VideoError(
            "The image is damaged, or is not a PNG or JPEG. Copy or download it again."
        ) from error


def _is_zero_filled_jpeg(data: bytes) -> bool:
    """JPEG has no checksum, and zeros decode as a pattern."""
    return data.endswith(bytes(16)) and not data.rstrip(b"\0").endswith(b"\xff\xd9")


def _whole_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    audit = _PacketAudit(container, stream)
    for packet in container.demux():
        audit.add(packet)
        if packet.stream is not stream:
            continue
        for frame in stream.decode(packet):
            if frame.is_corrupt:
                raise VideoError(f"The video is damaged: the decoder had to patch a frame. {REPLACE_IT}")
            check_pixels(frame.width, frame.height)
            yield frame
    audit.finish()


def _check_length(seconds: float, frames: int) -> None:
    if seconds > MAX_SECONDS or frames > MAX_FRAMES:
        raise VideoError(
            f"The video is over the limit of {MAX_SECONDS // 60} minutes or {MAX_FRAMES:,} frames. "
            "Trim it, or correct the frame rate that it was saved with."
        )


def _container_kind(container: InputContainer, head: bytes) -> str:
    demuxer = container.format.name.partition(",")[0]
    if demuxer == "mov":
        return "mp4" if head[4:8] == b"ftyp" and head[8:12] != b"qt  " else "mov"
    if demuxer == "matroska":
        return "webm" if b"webm" in head else "mkv"
    return demuxer


def _write_png(image: Image.Image, path: Path) -> None:
    with staged(path) as temporary:
        image.save(temporary, "PNG", compress_level=1)
        temporary.replace(path)


def _own_seconds(stream: av.VideoStream) -> float:
    """0 where the header does not say. A container's length may count a late start, or the sound."""
    return float((stream.duration or 0) * (stream.time_base or 0))


def _declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The video's length by its header or, where that gives none, the longest stream's."""
    return _own_seconds(stream) or (container.duration or 0) / av.time_base


class _PacketAudit:
    """Finds damage that a decoder would conceal. `add` every packet in turn, then `finish`."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container = container
        self._stream = stream
        self._codec = stream.codec_context.codec.canonical_name
        self._packets = 0
        self._end = 0.0
        self._latest_zeros = 0
        self._usual_zeros = 0

    def add(self, packet: "av.Packet[Any]") -> None:
        if not packet.size:
            return
        is_video = packet.stream is self._stream
        if packet.pts is not None and (is_video or not self._stream.duration):
            self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if not is_video:
            return
        self._packets += 1
        if packet.is_corrupt:
            raise VideoError(f"The video is damaged: a frame's data is incomplete. {REPLACE_IT}")
        if self._codec in _ENTROPY_CODED:
            self._look_for_zeros(bytes(packet))

    def finish(self) -> None:
        # Some encoders pad their packets with zeros. Damage is a last packet unlike all the others.
        if self._latest_zeros > 2 * self._usual_zeros + _CHANCE_ZEROS:
            raise VideoError(ZERO_FILLED)
        if self._packets < len(self._stream.index_entries):
            raise VideoError(CUT_SHORT)
        declared = _declared_seconds(self._container, self._stream)
        last_frame_may_last = 2 * self._end / max(1, self._packets)
        if declared and self._end and declared - self._end > max(_SLACK_SECONDS, last_frame_may_last):
            raise VideoError(
                f"The video is cut short: it holds {self._end:.1f} s of {declared:.1f} s. {REPLACE_IT}"
            )

    def _look_for_zeros(self, data: bytes) -> None:
        content = data.rstrip(b"\0")
        if (not content and len(data) >= 4) or data.startswith(bytes(_CHANCE_ZEROS)) or _HOLE in content:
            raise VideoError(ZERO_FILLED)
        self._usual_zeros = max(self._usual_zeros, self._latest_zeros)
        self._latest_zeros = len(data) - len(content)
