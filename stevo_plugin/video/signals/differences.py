"""What differs between two pictures once the camera's move and the exposure are taken out."""

import numpy as np

from stevo_plugin.video.signals.motion import Move
from stevo_plugin.video.signals.pictures import Floats, Mask, Pixels

VISIBLE = 14.0
"""Levels out of 255 by which a colour must differ to count."""
_MOST_GAIN = 4.0


def residual(earlier: Pixels, later: Pixels, move: Move) -> Floats:
    """The later picture minus the earlier one, in the earlier one's frame and at the brighter exposure."""
    first, second = earlier.astype(np.float32), move.pull_back(later.astype(np.float32))
    kept = move.kept_pixels()
    gain = _gain(first, second, kept)
    left: Floats = (second * np.maximum(gain, 1) - first * np.maximum(1 / gain, 1)) * kept
    return left


def _gain(first: Floats, second: Floats, kept: Mask) -> Floats:
    """The factor for each colour on which most of the picture agrees."""
    ratios = ((first[:, 2::5, 2::5] + 2) / (second[:, 2::5, 2::5] + 2))[:, kept[2::5, 2::5]]
    if not ratios.size:
        return np.ones((3, 1, 1), np.float32)
    middle = ratios.shape[1] // 2
    medians: Floats = np.partition(ratios, middle)[:, middle, None, None]
    return medians.clip(1 / _MOST_GAIN, _MOST_GAIN)


def difference(earlier: Pixels, later: Pixels, move: Move) -> Floats:
    gap: Floats = np.abs(residual(earlier, later, move)).max(axis=0)
    return gap


def differing(earlier: Pixels, later: Pixels, move: Move) -> Mask:
    return difference(earlier, later, move) > VISIBLE
