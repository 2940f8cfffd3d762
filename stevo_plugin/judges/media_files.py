"""Media files on their way to a judge: reading them, and converting those that a service cannot take."""

import asyncio
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stevo_plugin.errors import StevoError
from stevo_plugin.judges.interface import Image, JudgeError, Video
from stevo_plugin.judges.per_loop import PerLoop

# What Gemini takes as it is.
_VIDEO_TYPES = {"mp4": "video/mp4", "mov": "video/quicktime", "webm": "video/webm"}
_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg4"}
_IMAGE_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_LONGEST_SIDES = (1280, 854, 480)
_LONGEST_IMAGE_SIDE = 2048


@dataclass(frozen=True)
class MediaFile:
    path: Path
    mime_type: str
    size: int

    @classmethod
    def of(cls, path: Path, mime_type: str) -> "MediaFile":
        return cls(path, mime_type, path.stat().st_size)

    def read(self, offset: int, count: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            data = file.read(count)
        if len(data) != min(count, self.size - offset):
            raise JudgeError("The file changed while it was being sent. Run again when it is finished.")
        return data


@contextmanager
def unreadable() -> Iterator[None]:
    """A file that cannot be read or converted is that item's error."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or type(error).__name__
        raise JudgeError(f"The media could not be read or converted for the judge: {reason}.") from None
    except StevoError as error:
        raise JudgeError(f"The media could not be prepared for the judge: {error}") from None


def image_as_jpeg(image: Image, longest_side: int) -> bytes:
    import PIL.Image
    import PIL.ImageOps

    from stevo_plugin.video.frames import jpeg_bytes

    if image.picture is not None:
        picture = image.picture.copy()
    else:
        with unreadable(), PIL.Image.open(image.path) as opened:
            picture = PIL.ImageOps.exif_transpose(opened).convert("RGB")
    picture.thumbnail((longest_side, longest_side))
    return jpeg_bytes(picture)


class StagedVideo:
    """A video in a form that Gemini takes, in a folder of its own, under a name that says nothing."""

    def __init__(self, video: Video, most_bytes: int) -> None:
        folder = Path(tempfile.mkdtemp(prefix="stevo-"))
        # A finalizer also covers a conversion whose caller was cancelled while the thread ran on.
        self.discard = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        try:
            self.file = _stage(video, folder / "video.mp4", most_bytes)
        except BaseException:
            self.discard()
            raise


class VideoStager:
    """Converts one video at a time, since each conversion uses several cores."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._conversions = PerLoop(asyncio.Lock)

    async def stage(self, video: Video) -> StagedVideo:
        with unreadable():
            if _fits(video, self._most_bytes):
                return await asyncio.to_thread(StagedVideo, video, self._most_bytes)
            async with self._conversions.get():
                return await asyncio.to_thread(StagedVideo, video, self._most_bytes)


def _fits(video: Video, most_bytes: int) -> bool:
    info = video.info
    playable = info.container in _VIDEO_TYPES and info.codec in _CODECS and not info.one_picture
    return playable and info.size <= most_bytes


def _stage(video: Video, target: Path, most_bytes: int) -> MediaFile:
    if _fits(video, most_bytes):
        try:
            target.symlink_to(video.path.resolve())
        except OSError:
            shutil.copyfile(video.path, target)
        return MediaFile.of(target, _VIDEO_TYPES[video.info.container])

    from stevo_plugin.video.convert import convert_to_mp4

    own_side = max(video.info.width, video.info.height)
    for side in sorted({min(side, own_side) for side in _LONGEST_SIDES}, reverse=True):
        convert_to_mp4(video.path, target, longest_side=side)
        if target.stat().st_size <= most_bytes:
            return MediaFile.of(target, "video/mp4")
    raise JudgeError(
        f"The video is over the judge's limit of {most_bytes // 10**6} MB, even when scaled down. "
        "A gemini: judge takes larger videos than a vertex: judge."
    )


def image_to_send(image: Image, most_bytes: int) -> tuple[MediaFile | bytes, str]:
    """The image and its type, which is told by content: a .png can hold a JPEG."""
    with unreadable():
        with image.path.open("rb") as opened:
            start = opened.read(8)
        for signature, mime_type in _IMAGE_TYPES.items():
            if start.startswith(signature) and image.path.stat().st_size <= most_bytes:
                return MediaFile.of(image.path, mime_type), mime_type
    return image_as_jpeg(image, _LONGEST_IMAGE_SIDE), "image/jpeg"
