"""What can be said about a video file without a video library: its description, and what its bytes show."""

import os
import re
import stat
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from stevo_plugin.errors import VideoError
from stevo_plugin.user_files import LFS_EXPLANATION, LFS_SIGNATURE, is_litter

MAX_BYTES = 2 * 2**30
MAX_SECONDS = 600
ANIMATIONS = ("gif", "apng", "webp")
# A video of equal frames may be saved as one picture, with no length. It is given this one.
FROZEN_SECONDS = 5.0
# An animation whose shortest frame lasts longer than this has only held frames.
SLOWEST_STEP = 0.3
READING_VERSION = 3
"""Rises when a file may get another VideoInfo or fault, so that remembered checks are made again."""

REPLACE_IT = "Copy or generate it again."
CUT_SHORT = f"The video is cut short: its writer was not closed, or its copy did not finish. {REPLACE_IT}"
ZERO_FILLED = f"The video is damaged: part of the file is filled with zeros. {REPLACE_IT}"
SOUND_ONLY = "The file has sound and no video stream. Name the file that has the pictures."
NO_FRAMES = (
    "The video has no frames: its writer was given none, or dropped them, as OpenCV does with frames of "
    "another size than it was opened with. Generate it again."
)
STILL_IMAGE = (
    "The file is a still image, not a video. Name the video itself. Pillow writes such a file when every "
    "frame is the same: to have that scored as a frozen video, end its name in .apng."
)

_SIGNATURES = (
    (rb"\x89PNG|GIF8", f"The animation is cut short or damaged. {REPLACE_IT}"),
    (rb"\xff\xd8\xff|BM|II\*\x00|MM\x00\*", "The file is a still image, not a video. Name the video itself."),
    (rb"RIFF....WAVE|ID3|fLaC|\xff[\xf1\xf3\xf9\xfb]", SOUND_ONLY),
    (rb"\x93NUMPY|PK\x03\x04", "The file is an array, a tensor or an archive. Save the frames as an MP4."),
    (rb"\s*[<{]", f"The file holds text, perhaps a server's error page, and no video. {REPLACE_IT}"),
    (
        rb"....ftyp.*\0\0\0\0mdat",
        "The video has no index, because its writer was never closed: the generator crashed, is still "
        "running, or lacks a call to release() or close(). Generate it again.",
    ),
    (rb"....ftyp", f"The video is cut short or damaged: its index is missing or unreadable. {REPLACE_IT}"),
    (rb"\x1a\x45\xdf\xa3|RIFF....AVI ", f"The video is cut short or damaged in its header. {REPLACE_IT}"),
)
# What browsers give a frame that declares no delay.
_DEFAULT_DELAY = 0.1
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".exr")


@dataclass(frozen=True)
class VideoInfo:
    container: str
    """By content, whatever the extension: mp4, mov, webm, mkv, gif or the demuxer's own name."""
    codec: str
    pixel_format: str
    width: int
    """As displayed, after rotation."""
    height: int
    rotation: int
    frames: int
    """A held frame counts once for each of the equal frames that it stands for."""
    duration: float
    last_time: float
    """When the last frame is shown, in seconds after the first."""
    has_audio: bool
    size: int
    one_picture: bool = False
    """The file stores one picture, which is read as a frozen video. A player may show it for an instant."""

    def as_record(self) -> dict[str, Any]:
        return {**asdict(self), "reading": READING_VERSION}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self | None:
        """None for a record that is damaged, or that another reading of the file made."""
        fields = dict(record)
        if fields.pop("reading", None) != READING_VERSION:
            return None
        try:
            return cls(**fields)
        except TypeError:
            return None


def refuse_unreadable(path: Path) -> None:
    """Raises VideoError for a file that is not worth hashing. The message leaves the path to the caller."""
    read_head(path)
    if path.suffix.lower() not in (".png", ".apng") and is_plain_png(path):
        raise VideoError(STILL_IMAGE)


def read_head(path: Path) -> bytes:
    """The first bytes of a video or image, after the checks that need no decoder."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise VideoError(_folder_fault(path))
        if not stat.S_ISREG(status.st_mode):
            raise VideoError("The path is a pipe or a device, not a file. Correct the path.")
        if status.st_size > MAX_BYTES:
            raise VideoError(f"The file is over the limit of {MAX_BYTES // 2**30} GiB. Compress it.")
        with path.open("rb") as file:
            head = file.read(64)
    except (FileNotFoundError, NotADirectoryError) as error:
        if path.is_symlink():
            raise VideoError(
                f"The file is a link to {path.readlink()}, which does not exist. Restore that file."
            ) from error
        raise VideoError(
            "The file does not exist. If its generation failed, generate it again; if not, correct the path."
        ) from error
    except OSError as error:
        fix = "Check its permissions" if isinstance(error, PermissionError) else "Check its path and its disk"
        raise VideoError(f"The file cannot be read ({error.strerror}). {fix}.") from error
    if not head:
        raise VideoError(f"The file is empty: its writer or its copy stopped before any data. {REPLACE_IT}")
    if head.startswith(LFS_SIGNATURE):
        raise VideoError(f"The file {LFS_EXPLANATION}")
    return head


def unreadable_fault(head: bytes) -> str:
    """Why a file that starts with `head` did not open."""
    faults = (fault for signature, fault in _SIGNATURES if re.match(signature, head, re.DOTALL))
    return next(faults, f"The file is damaged, or is not a video in a format that can be read. {REPLACE_IT}")


def is_webp(head: bytes) -> bool:
    return head[:4] + head[8:12] == b"RIFFWEBP"


def is_animation(path: Path) -> bool:
    """Whether a PNG or a WebP has several frames."""
    head = _picture_head(path)
    if is_webp(head):
        return head[12:16] == b"VP8X" and bool(int.from_bytes(head[20:21]) & 2)
    return head.startswith(b"\x89PNG") and b"acTL" in head.partition(b"IDAT")[0]


def is_plain_png(path: Path) -> bool:
    before, pixels, _ = _picture_head(path).partition(b"IDAT")
    return before.startswith(b"\x89PNG") and bool(pixels) and b"acTL" not in before


def _picture_head(path: Path) -> bytes:
    """Empty where the file cannot be read."""
    try:
        if not (head := read_head(path)).startswith(b"\x89PNG"):
            return head
        with path.open("rb") as file:
            return file.read(2**20)  # ComfyUI may put its workflow first
    except (OSError, VideoError):
        return b""


def webp_delays(path: Path) -> list[float]:
    """Each frame's seconds, from the file's row of chunks. Raises VideoError unless they are all there."""
    delays = []
    with path.open("rb") as file:
        end, position = 8 + int.from_bytes(file.read(8)[4:], "little"), 12
        if end > path.stat().st_size:
            raise VideoError(CUT_SHORT)
        while position < end:
            file.seek(position)
            header = file.read(24)
            length = int.from_bytes(header[4:8], "little")
            position += 8 + length + length % 2
            if not any(header[:4]):
                raise VideoError(ZERO_FILLED)
            if header.startswith(b"ANMF"):
                delays.append(int.from_bytes(header[20:23], "little") / 1000 or _DEFAULT_DELAY)
    return delays if len(delays) > 1 or sum(delays) > SLOWEST_STEP else [FROZEN_SECONDS]


def _folder_fault(folder: Path) -> str:
    with os.scandir(folder) as entries:
        names = [entry.name.lower() for entry in entries if not is_litter(entry.name)]
    pictures = sum(name.endswith(_PICTURE_SUFFIXES) for name in names)
    if pictures > 1:
        return (
            f"The path is a folder of {pictures:,} frames, which have no frame rate. "
            "Join them into one video file, such as an MP4, and name that."
        )
    return "The path is a folder, not a file. Name the file itself."
