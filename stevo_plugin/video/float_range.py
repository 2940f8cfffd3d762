"""Tells floats from 0 to 1 from pale ones from -1 to 1, by the initial frame that a video starts with."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stevo_plugin.video.in_memory import MemoryFrames

Range = Literal["signed", "unsigned"]

_THUMBNAIL = (16, 12)
_SAME_PICTURE, _OTHER_PICTURE = 5, 20
"""Mean differences between thumbnails, in levels."""


def range_by_first_frame(video: MemoryFrames, initial_frame: Path | Image.Image | None) -> Range | None:
    """The reading under which its first frame is the initial frame, if under the other it clearly is not."""
    expected = _thumbnail_of_frame(initial_frame)
    if expected is None:
        return None

    def error(frames: MemoryFrames) -> float:
        return float(np.abs(_thumbnail(Image.fromarray(frames[0])) - expected).mean())

    if_signed, if_unsigned = error(video.as_signed()), error(video)
    if min(if_signed, if_unsigned) > _SAME_PICTURE or max(if_signed, if_unsigned) < _OTHER_PICTURE:
        return None
    return "signed" if if_signed < if_unsigned else "unsigned"


def _thumbnail_of_frame(frame: Path | Image.Image | None) -> NDArray[np.float32] | None:
    if not isinstance(frame, Path):
        return None if frame is None else _thumbnail(frame)
    try:
        with Image.open(frame) as opened:
            return _thumbnail(opened)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None  # judging names the fault


def _thumbnail(picture: Image.Image) -> NDArray[np.float32]:
    return np.asarray(picture.convert("RGB").resize(_THUMBNAIL, Image.Resampling.BOX), np.float32)
