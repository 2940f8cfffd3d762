"""What differs between two pictures once the camera's move and the exposure are taken out."""

import numpy as np

from stevo_plugin.video.signals.motion import Move
from stevo_plugin.video.signals.pictures import Floats, Mask, Pixels

VISIBLE = 14.0
"""Levels out of 255 by which a colour must differ to count."""
_MOST_GAIN = 4.0


def overlaid(earlier: Pixels, later: Pixels, move: Move) -> tuple[Floats, Floats]:
    """Both pictures in the earlier one's frame and at the brighter exposure; equal outside the overlap."""
    first, second = earlier.astype(np.float32), move.pull_back(later.astype(np.float32))
    kept = move.kept_pixels()
    factor = gain(first[:, 2::5, 2::5], second[:, 2::5, 2::5], kept[2::5, 2::5])
    first *= np.maximum(1 / factor, 1)
    second *= np.maximum(factor, 1)
    # The brighter exposure could not record more than white.
    np.minimum(first, 255, out=first)
    np.minimum(second, 255, out=second)
    np.copyto(second, first, where=~kept)
    return first, second


def gain(first: Floats, second: Floats, where: Mask) -> Floats:
    """For each colour, the factor that brings most of the second picture to the first one's exposure."""
    ratios = ((first + 2) / (second + 2))[:, where]
    if not ratios.size:
        return np.ones((3, 1, 1), np.float32)
    middle = ratios.shape[1] // 2
    medians: Floats = np.partition(ratios, middle)[:, middle, None, None]
    return medians.clip(1 / _MOST_GAIN, _MOST_GAIN)


def difference(first: Floats, second: Floats) -> Floats:
    gap: Floats = np.abs(first - second).max(axis=0)
    return gap


def contrast(picture: Floats) -> Floats:
    """How much each pixel would change if the picture slipped by one pixel."""
    brightness = picture.sum(axis=0) / 3
    across, down = np.abs(np.diff(brightness, axis=1)), np.abs(np.diff(brightness, axis=0))
    most: Floats = np.zeros_like(brightness)
    for part, step in ((most[:, 1:], across), (most[:, :-1], across), (most[1:], down), (most[:-1], down)):
        np.maximum(part, step, out=part)
    return most


def excess(first: Floats, second: Floats, slip: float) -> Floats:
    """The difference that neither noise nor a misalignment of `slip` pixels explains."""
    allowed = VISIBLE + slip * contrast((first + second) / 2)
    beyond: Floats = np.maximum(difference(first, second) - allowed, 0)
    return beyond
