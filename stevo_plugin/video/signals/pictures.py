"""Small pictures, and the cell-by-cell comparison of two of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
"""Colour planes first: 3 x HEIGHT x WIDTH."""

WIDTH, HEIGHT = 128, 72
"""Every clip is squeezed to this size, so a position is a share of the frame whatever its shape."""
CELL = 8
COLUMNS, ROWS = WIDTH // CELL, HEIGHT // CELL
_WEIGHTS = {size: np.full(size, size**-2, np.float32) for size in (2, 4, CELL)}

BLACK = 12
"""The level up to which a pixel shows nothing."""
TEXTURE = 1.5
"""Grey levels of detail below which a cell is flat: compression noise stays under it."""
ALIKE = 0.6
"""The correlation above which two cells show the same thing."""


def grey(pixels: Pixels | Floats) -> Floats:
    red, green, blue = pixels.astype(np.float32)
    mixed: Floats = 0.3 * red + 0.59 * green + 0.11 * blue
    return mixed


def smooth(image: Floats, step: int = 1) -> Floats:
    """A 1-2-1 blur over the last two axes, with its taps `step` pixels apart."""
    for _ in range(2):
        padded = np.concatenate([image[..., :step, :], image, image[..., -step:, :]], axis=-2)
        image = (padded[..., : -2 * step, :] + padded[..., 2 * step :, :] + 2 * image).swapaxes(-1, -2)
    return np.ascontiguousarray(image) / np.float32(16)


def detail(pixels: Pixels | Floats) -> Floats:
    """Edges and texture, without the noise above them or the lighting below them."""
    fine = smooth(grey(pixels))
    return fine - smooth(smooth(fine, 2), 3)


def pool(image: Floats, size: int = CELL) -> Floats:
    """The mean of each square of `size` pixels, over the last two axes."""
    *planes, height, width = image.shape
    rows = image.reshape(*planes, height // size, size, width).sum(axis=-2)
    means: Floats = rows.reshape(*planes, height // size, width // size, size) @ _WEIGHTS[size]
    return means


def spread(cells: Floats | Mask) -> Floats:
    """A value a cell, as a value a pixel."""
    return cells.astype(np.float32).repeat(CELL, axis=0).repeat(CELL, axis=1)


@dataclass(frozen=True)
class Likeness:
    """How the detail of two aligned pictures compares in each cell, whatever their exposure."""

    correlation: Floats
    first: Floats
    """The strength of the first picture's detail, in grey levels."""
    second: Floats

    @classmethod
    def of(cls, first: Floats, second: Floats) -> "Likeness":
        one, other = np.sqrt(pool(first * first)), np.sqrt(pool(second * second))
        return cls(pool(first * second) / (one * other + np.float32(0.05)), one, other)

    @property
    def matched(self) -> Mask:
        return (self.first > TEXTURE) & (self.correlation > ALIKE)
