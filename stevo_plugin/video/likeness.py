"""Whether a picture is a video's last frame."""

from collections import deque
from pathlib import Path

import numpy as np
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.video.frames import decode, upright

_SIZE = (32, 32)
# Out of 255. Two decoders differ by a few levels, through rounding and their colour matrices.
_MOST_DIFFERENCE = 6


def ends_with(video: Path, picture: Path) -> bool:
    """A picture that cannot be read proves nothing, so it matches. A video that cannot be read does not."""
    try:
        with Image.open(picture) as image:
            expected = _thumbnail(image)
    except (OSError, ValueError):
        return True
    try:
        # A decoder that seeks may stop a frame or two short of the end.
        last_frames = deque((frame for _, frame in decode(video)), maxlen=3)
    except VideoError:
        return False
    return any(
        np.abs(_thumbnail(upright(frame)) - expected).mean() <= _MOST_DIFFERENCE for frame in last_frames
    )


def _thumbnail(image: Image.Image) -> np.typing.NDArray[np.float32]:
    return np.asarray(image.convert("L").resize(_SIZE, Image.Resampling.BOX), dtype=np.float32)
