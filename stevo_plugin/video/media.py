"""Opens a video file, and says in plain words what is wrong with one that does not open."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from stevo_plugin.documents import LFS_EXPLANATION, LFS_SIGNATURE
from stevo_plugin.errors import VideoError
from stevo_plugin.video.info import MAX_BYTES

MAX_PIXELS = 8192 * 4320

REPLACE_IT = "Copy or generate it again."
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


def read_head(path: Path) -> bytes:
    """The first bytes of a video or image, after the checks that need no decoder."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise VideoError("The path is a folder or a device, not a file. Correct the path.")
        if status.st_size > MAX_BYTES:
            raise VideoError(f"The file is over the limit of {MAX_BYTES // 2**30} GiB. Compress it.")
        with path.open("rb") as file:
            head = file.read(64)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise VideoError("The file does not exist. Put it there, or correct the path.") from error
    except OSError as error:
        raise VideoError(f"The file cannot be read ({error.strerror}). Check its permissions.") from error
    if not head:
        raise VideoError(f"The file is empty. {REPLACE_IT}")
    if head.startswith(LFS_SIGNATURE):
        raise VideoError(f"The file {LFS_EXPLANATION}")
    return head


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
