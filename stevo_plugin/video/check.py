"""Decodes a video once from end to end, so that no call is paid for on a damaged one."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.storage import staged
from stevo_plugin.video.frames import Clock, displayed_size, rotation_of, upright
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.media import MAX_PIXELS, REPLACE_IT, check_pixels, open_video, read_head
from stevo_plugin.video.packets import PacketAudit, declared_seconds
from stevo_plugin.video.structure import check_structure

MAX_SECONDS = 600
MAX_FRAMES = 36_000
_LAST_FRAME_SIDE = 640


def check_video(path: Path, *, last_frame: Path | None = None) -> VideoInfo:
    """Raises VideoError, whose message leaves the path to the caller. `last_frame` is written as a PNG."""
    with open_video(path) as (container, stream):
        kind = _container_kind(container, read_head(path))
        _check_length(declared_seconds(container, stream) or 0, stream.frames)
        check_structure(path, kind)
        clock, count, frame, time = Clock(stream), 0, None, 0.0
        for count, frame in enumerate(_whole_frames(container, stream), start=1):
            time = clock.tick(frame)
            _check_length(time, count)
        if frame is None:
            raise VideoError(f"The video has no frames. {REPLACE_IT}")
        if count == 1:
            raise VideoError("The file is a still image, with one frame. Name a video in the map.")
        width, height = displayed_size(frame)
        info = VideoInfo(
            container=kind,
            codec=stream.codec_context.codec.canonical_name,
            pixel_format=frame.format.name,
            width=width,
            height=height,
            rotation=rotation_of(frame),
            frames=count,
            duration=clock.end,
            last_time=time,
            has_audio=bool(container.streams.audio),
            size=path.stat().st_size,
        )
        if last_frame is not None:
            _write_png(upright(frame, longest_side=_LAST_FRAME_SIDE), last_frame)
    return info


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
    audit = PacketAudit(container, stream)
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
            f"The video is over the limit of {MAX_SECONDS // 60} minutes or {MAX_FRAMES:,} frames. Trim it."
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
