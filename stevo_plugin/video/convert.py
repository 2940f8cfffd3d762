"""Converts a video that a browser or a judge cannot take into one that all of them can."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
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
from stevo_plugin.video.info import NO_FRAMES, VideoInfo

_BROWSER_CODECS = {"mp4": ("h264",), "webm": ("vp8", "vp9")}
_TICKS = 90_000
_BT709 = 1
# Without B-frames, an MP4 keeps uneven frame times and its full length exactly.
_ENCODER_OPTIONS = {"crf": "18", "preset": "veryfast", "bf": "0", "threads": "2"}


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
