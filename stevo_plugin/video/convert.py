"""Writes MP4s that every browser and judge can take, from another video or from frames in memory."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from stevo_plugin.errors import VideoError
from stevo_plugin.storage import staged
from stevo_plugin.video.frames import (
    displayed_size,
    is_mirrored,
    rotation_of,
    timed_frames,
    upright,
)
from stevo_plugin.video.in_memory import MemoryFrames
from stevo_plugin.video.info import NO_FRAMES, VideoInfo

_BROWSER_CODECS = {"mp4": ("h264",), "webm": ("vp8", "vp9")}
_TICKS = 90_000
_BT709 = 1
# Without B-frames, an MP4 keeps uneven frame times and its full length exactly.
_ENCODER_OPTIONS = {"crf": "18", "preset": "veryfast", "bf": "0", "threads": "2"}
_MODEL_VIDEO_OPTIONS = {"crf": "17", "preset": "veryfast"}


def plays_in_browser(info: VideoInfo) -> bool:
    """In every current browser: HEVC, AV1, 10-bit and 4:4:4 each fail in some."""
    return (
        info.codec in _BROWSER_CODECS.get(info.container, ())
        and info.pixel_format in ("yuv420p", "yuvj420p")
        and (info.rotation == 0 or info.container == "mp4")
        and not info.one_picture
    )


def convert_to_mp4(source: Path, target: Path, *, longest_side: int | None = None) -> None:
    """Upright 8-bit 4:2:0 H.264 with every frame at its own time, and no sound or metadata."""
    with closing(timed_frames(source)) as frames, staged(target) as temporary:
        temporary.touch()
        with av.open(
            str(temporary.absolute()), "w", "mp4", container_options={"movflags": "+faststart"}
        ) as output:
            encoder, askew, pts = None, False, -1
            lengths: dict[int | None, int] = {}
            for time, until, frame in frames:
                if encoder is None:
                    encoder = _add_stream(output, until - time, displayed_size(frame, longest_side))
                    askew = bool(rotation_of(frame)) or is_mirrored(frame)
                pts = max(pts + 1, round(time * _TICKS))
                lengths[pts] = max(1, round(until * _TICKS) - pts)
                _mux(output, encoder, _picture(frame, encoder, pts, askew=askew), lengths)
            if encoder is None:
                raise VideoError(NO_FRAMES)
            _mux(output, encoder, None, lengths)
        temporary.replace(target)


def _add_stream(output: OutputContainer, step: float, size: tuple[int, int]) -> av.VideoStream:
    rate = Fraction(min(max(1 / step, 1), 240))
    encoder = output.add_stream("libx264", rate=rate.limit_denominator(1001), options=_ENCODER_OPTIONS)
    encoder.width, encoder.height = (max(2, side - side % 2) for side in size)  # 4:2:0 needs even sides
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = encoder.codec_context.time_base = Fraction(1, _TICKS)
    encoder.codec_context.colorspace = _BT709
    encoder.codec_context.color_range = ColorRange.MPEG
    return encoder


def _picture(frame: av.VideoFrame, encoder: av.VideoStream, pts: int, *, askew: bool) -> av.VideoFrame:
    if askew:
        frame = av.VideoFrame.from_image(upright(frame))  # type: ignore[no-untyped-call]
    picture = frame.reformat(
        encoder.width,
        encoder.height,
        "yuv420p",
        interpolation="AREA",
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    )
    picture.pts, picture.time_base = pts, Fraction(1, _TICKS)
    picture.pict_type = av.video.frame.PictureType.NONE  # or the source's key frames are copied
    return picture


def _mux(
    output: OutputContainer,
    encoder: av.VideoStream,
    picture: av.VideoFrame | None,
    lengths: dict[int | None, int],
) -> None:
    for packet in encoder.encode(picture):
        packet.duration = lengths.pop(packet.pts)
        output.mux(packet)


def encode_frames(frames: MemoryFrames, path: Path, fps: float) -> None:
    """As H.264 in an MP4. A browser needs even sides, so an odd one gets its last row or column twice."""
    width, height = frames.size
    padding = ((0, height % 2), (0, width % 2), (0, 0))
    try:
        with av.open(str(path), "w", "mp4") as container:
            rate = Fraction(fps).limit_denominator(1001)
            stream = container.add_stream("libx264", rate, _MODEL_VIDEO_OPTIONS)
            stream.width, stream.height = width + width % 2, height + height % 2
            for frame in frames:
                even = np.pad(frame, padding, "edge")
                container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # the disk's doing, not the model's
            raise
        raise VideoError(f"Its frames of {width}x{height} cannot be encoded ({error.strerror}).") from error
