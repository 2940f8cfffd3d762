"""What can be said about a video file without a video library: its description, and the cheap refusals."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.documents import LFS_EXPLANATION, LFS_SIGNATURE, is_litter
from stevo_plugin.errors import VideoError

MAX_BYTES = 2 * 2**30
REPLACE_IT = "Copy or generate it again."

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
    duration: float
    last_time: float
    """When the last frame is shown, in seconds after the first."""
    has_audio: bool
    size: int


def refuse_unreadable(path: Path) -> None:
    """Raises VideoError for a file that is not worth hashing. The message leaves the path to the caller."""
    read_head(path)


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
