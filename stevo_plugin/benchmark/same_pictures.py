"""Finds the files that hold one picture, as a PNG and the JPEG that was saved from it do."""

import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageChops, ImageStat

from stevo_plugin.digests import Stamp, file_stamp

_THUMBNAIL = (32, 32)
_LEVELS = 6
"""Of 255: the most that saving a picture again moves the mean colour of a thumbnail's cell."""


def same_pictures(files: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
    """Each pair that looks the same everywhere. A file that is no picture is in none."""
    thumbnails = {file: small for file in files if (small := _thumbnail(file, file_stamp(file)))}
    brightness = {file: ImageStat.Stat(small).mean[1] for file, small in thumbnails.items()}
    ordered = sorted(thumbnails, key=brightness.__getitem__)
    for index, file in enumerate(ordered):
        for other in ordered[index + 1 :]:
            if brightness[other] - brightness[file] > _LEVELS:
                break
            if max(ImageChops.difference(thumbnails[file], thumbnails[other]).tobytes()) <= _LEVELS:
                yield file, other


@lru_cache(maxsize=4096)
def _thumbnail(file: Path, stamp: Stamp | None) -> Image.Image | None:
    """`stamp` is there for the cache. The check of a task's frame says what is wrong with a bad one."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=("PNG", "JPEG", "WEBP")) as image,
        ):
            return image.convert("RGB").resize(_THUMBNAIL, Image.Resampling.BOX)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
