"""Videos and frames in a form that a browser shows, and that tells nothing of what made them."""

import mmap
import threading
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from stevo_plugin.video.check import check_frame, check_video
from stevo_plugin.video.convert import convert_to_mp4, plays_in_browser
from stevo_plugin.video.frames import decode, jpeg_bytes, open_video
from stevo_plugin.web.review.catalog import ReviewVideo

_FRAME_SIDE = 1280
_FORMAT_TAGS = {"major_brand", "minor_version", "compatible_brands", "language", "vendor_id", "duration"}
# Content credentials and XMP, which lie in boxes that a demuxer passes over.
_PROVENANCE_MARKS = (b"c2pa", b"xmpmeta")
_STOCK_VALUES = ("Lavf", "Lavc", "VideoHandler", "SoundHandler")


@dataclass(frozen=True)
class Playable:
    path: Path
    media_type: str
    times: list[float]
    """When each frame is shown."""


class PlayableVideos:
    """Checks each video once. Conversions are kept in the run folder, under the video's hash."""

    def __init__(self) -> None:
        self._ready: dict[tuple[str, str], Playable] = {}
        self._locks: dict[str, threading.Lock] = {}

    def playable(self, item: ReviewVideo, sha256: str) -> Playable:
        with self._locks.setdefault(sha256, threading.Lock()):
            if (item.id, sha256) not in self._ready:
                self._ready[item.id, sha256] = _prepare(item, sha256)
            return self._ready[item.id, sha256]


def frame_jpeg(path: Path) -> bytes:
    """Encoded afresh, so that nothing but the picture is sent."""
    check_frame(path)
    with Image.open(path) as image:
        picture = image.convert("RGB")
    picture.info.clear()
    picture.thumbnail((_FRAME_SIDE, _FRAME_SIDE))
    return jpeg_bytes(picture)


def _prepare(item: ReviewVideo, sha256: str) -> Playable:
    path, container = item.run.folder / ".review" / f"{sha256}.mp4", "mp4"
    if not path.is_file():
        info = check_video(item.video)
        if plays_in_browser(info) and not _is_tagged(item.video) and not _has_provenance(item.video):
            path, container = item.video, info.container
        else:
            convert_to_mp4(item.video, path)
    return Playable(path, f"video/{container}", [round(time, 5) for time, _ in decode(path)])


def _is_tagged(video: Path) -> bool:
    """Generators write their names and settings into a file's tags."""
    with open_video(video) as (container, _):
        tags = [*container.metadata.items(), *(tag for s in container.streams for tag in s.metadata.items())]
    return any(key.lower() not in _FORMAT_TAGS and not value.startswith(_STOCK_VALUES) for key, value in tags)


def _has_provenance(video: Path) -> bool:
    with video.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(mark) >= 0 for mark in _PROVENANCE_MARKS)
