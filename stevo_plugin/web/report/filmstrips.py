"""The stills that a report embeds, and their store in the run folder."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps
from pydantic import TypeAdapter, ValidationError

from stevo_plugin.records import read_stored
from stevo_plugin.storage import file_name, write_bytes
from stevo_plugin.video.check import check_video
from stevo_plugin.video.frames import frames_at
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.video.signals.findings import METHOD_VERSION, HiddenWindow

# The versions are in the folder's name, so no release reads another's filmstrips.
_FORMAT_VERSION = 1
_STORE = Path(".filmstrips", f"v{_FORMAT_VERSION}.{METHOD_VERSION}")
_TILES = 8
# These limits keep 221 tasks, all flipped against a baseline, under 15 MB.
_TILE_SIDE, _TILE_BYTES = 160, 1200
_PAIR_SIDE, _PAIR_BYTES = 480, 7000
_INITIAL_SIDE, _INITIAL_BYTES = 320, 5000
_QUALITIES = (72, 58, 44, 30, 16)


@dataclass(frozen=True)
class Still:
    time: float
    picture: str


@dataclass(frozen=True)
class Filmstrip:
    info: VideoInfo
    hidden: HiddenWindow | None
    tiles: list[Still]
    """Evenly spaced, from the first frame to the last."""
    before: Still
    """The last view before the hidden window, or with none the first frame."""
    after: Still
    """The first view after it, or with none the last frame."""

    def hides(self, time: float) -> bool:
        return self.hidden is not None and self.hidden.start <= time <= self.hidden.end


_FILMSTRIP, _STILL = TypeAdapter(Filmstrip), TypeAdapter(Still)


def make_filmstrip(video: Path, info: VideoInfo | None = None) -> Filmstrip:
    """Raises VideoError for a damaged video. `info`, from an earlier check of it, saves one full decode."""
    info = info or check_video(video)
    hidden = analyze(video).hidden
    pair = [
        hidden.before if hidden else 0.0,
        hidden.after if hidden and hidden.after is not None else info.last_time,
    ]
    even = [info.last_time * index / (_TILES - 1) for index in range(_TILES)]
    frames = frames_at(video, pair + even, longest_side=_PAIR_SIDE)
    before, after = (
        Still(time, embedded(image, longest_side=_PAIR_SIDE, most_bytes=_PAIR_BYTES))
        for time, image in frames[:2]
    )
    tiles = [
        Still(time, embedded(image, longest_side=_TILE_SIDE, most_bytes=_TILE_BYTES))
        for time, image in frames[2:]
    ]
    return Filmstrip(info, hidden, tiles, before, after)


def stored_filmstrip(run_folders: Sequence[Path], video_sha256: str) -> Filmstrip | None:
    for folder in run_folders:
        try:
            return _FILMSTRIP.validate_json(read_stored(_path(folder, video_sha256)))
        except (OSError, ValidationError):
            continue
    return None


def store_filmstrip(run_folder: Path, video_sha256: str, filmstrip: Filmstrip) -> None:
    write_bytes(_path(run_folder, video_sha256), _FILMSTRIP.dump_json(filmstrip))


def initial_frame(run_folder: Path, frame: Path, sha256: str) -> str | None:
    """From the store, where it is put the first time. None for a file that is no picture."""
    with suppress(OSError, ValidationError):
        return _STILL.validate_json(read_stored(_path(run_folder, sha256))).picture
    try:
        with Image.open(frame) as image:
            upright = ImageOps.exif_transpose(image)
            still = Still(0.0, embedded(upright, longest_side=_INITIAL_SIDE, most_bytes=_INITIAL_BYTES))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    write_bytes(_path(run_folder, sha256), _STILL.dump_json(still))
    return still.picture


def _path(run_folder: Path, sha256: str) -> Path:
    return run_folder / _STORE / f"{file_name(sha256)}.json"


def embedded(image: Image.Image, *, longest_side: int, most_bytes: int) -> str:
    """Base64 WebP. Quality gives way first and then size, so that no footage can swell the page."""
    image = image.convert("RGB")
    while True:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
        for quality in _QUALITIES:
            buffer = io.BytesIO()
            image.save(buffer, "WEBP", quality=quality)
            if buffer.tell() <= most_bytes:
                return base64.b64encode(buffer.getvalue()).decode()
        longest_side = max(image.size) * 4 // 5
