"""Comparing two small pictures: their detail, how one lies over the other, and what differs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Spectrum = NDArray[np.complex128]
Pixels = NDArray[np.uint8]
"""Colour planes first: 3 x HEIGHT x WIDTH."""

WIDTH, HEIGHT = 128, 72
"""Every clip is squeezed to this size, so a position is a share of the frame whatever its shape."""
CELL = 8
COLUMNS, ROWS = WIDTH // CELL, HEIGHT // CELL
X = np.arange(WIDTH, dtype=np.float32) - (WIDTH - 1) / 2
Y = np.arange(HEIGHT, dtype=np.float32) - (HEIGHT - 1) / 2
"""Each column's and each row's distance from the centre, in pixels."""
_TAPER = np.outer(np.hanning(HEIGHT // 2 + 2)[1:-1], np.hanning(WIDTH // 2 + 2)[1:-1]) ** 0.5
_WEIGHTS = {size: np.full(size, size**-2, np.float32) for size in (2, 4, CELL)}

BLACK = 12
"""The level up to which a pixel shows nothing."""
TEXTURE = 1.5
"""Grey levels of detail below which a cell is flat: compression noise stays under it."""
ALIKE = 0.6
"""The correlation above which two cells show the same thing."""
VISIBLE = 14.0
"""Levels out of 255 by which a colour must differ to count."""
_MOST_GAIN = 4.0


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
    return cells.astype(np.float32).repeat(CELL, axis=1).repeat(CELL, axis=0)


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


@dataclass(frozen=True)
class Move:
    """What lay `p` pixels from the centre now lies at `zoom * p + (x, y)`."""

    x: float = 0.0
    y: float = 0.0
    zoom: float = 1.0

    def then(self, later: "Move") -> "Move":
        return Move(later.zoom * self.x + later.x, later.zoom * self.y + later.y, later.zoom * self.zoom)

    def undone(self) -> "Move":
        return Move(-self.x / self.zoom, -self.y / self.zoom, 1 / self.zoom)

    def since(self, earlier: "Move") -> "Move":
        return earlier.undone().then(self)

    @property
    def shift(self) -> float:
        """How far the centre has moved, as a share of the frame: at 0.5 it is on the edge."""
        return max(abs(self.x) / WIDTH, abs(self.y) / HEIGHT)

    @property
    def size(self) -> float:
        """The farthest that any point has moved, as a share of the frame."""
        return self.shift + abs(self.zoom - 1) / 2

    def _targets(self) -> tuple[Floats, Floats]:
        zoom = np.float32(self.zoom)
        return zoom * Y + np.float32(self.y - Y[0]), zoom * X + np.float32(self.x - X[0])

    def pull_back(self, image: Floats) -> Floats:
        """The later picture, laid over the earlier one."""
        if self.size * WIDTH < 0.05:
            return image
        for axis, places in zip((-2, -1), self._targets(), strict=True):
            inside = np.minimum(np.maximum(places, 0), len(places) - 1.001)
            low = inside.astype(np.intp)
            part = (inside - low).astype(np.float32).reshape((-1, 1) if axis == -2 else -1)
            lower, image = image.take(low, axis), image.take(low + 1, axis)
            image -= lower
            image *= part
            image += lower
        return image

    def kept_pixels(self) -> Mask:
        """The part of the earlier picture that is still in the frame."""
        rows, columns = ((places > -1) & (places < len(places)) for places in self._targets())
        return rows[:, None] & columns

    def kept_cells(self) -> Mask:
        # A cell may lose its outermost pixels.
        kept = self.kept_pixels()
        return kept[1::CELL, 1::CELL] & kept[CELL - 2 :: CELL, CELL - 2 :: CELL]


@dataclass(frozen=True)
class Fit:
    move: Move
    correlation: Floats
    matched: Mask
    """The cells of the earlier picture that are found again."""
    support: float
    """Their number, with the closest matches counting most."""
    share: float
    """Their share of the cells that could have been found."""


def spectrum(details: Floats) -> Spectrum:
    half = pool(details, 2)
    # Strong edges are tamed so that a shift wins by the area that it explains, not by its contrast.
    return np.fft.rfft2(half / (np.abs(half) + 2 * TEXTURE) * _TAPER)


def likely_shifts(earlier: Spectrum, later: Spectrum, count: int = 2) -> list[Move]:
    """The highest peaks of the phase correlation, best first."""
    cross = later * earlier.conj()
    surface = np.fft.irfft2(cross / (np.abs(cross) ** 0.7 + 1e-6))
    height, width = surface.shape
    shifts = []
    for _ in range(count):
        row, column = divmod(int(surface.argmax()), width)
        x, y = (column + width // 2) % width - width // 2, (row + height // 2) % height - height // 2
        shifts.append(Move(2.0 * x, 2.0 * y))
        surface[np.ix_(np.arange(row - 1, row + 2) % height, np.arange(column - 1, column + 2) % width)] = 0
    return shifts


class Template:
    """A picture's detail, ready to be looked for in later pictures."""

    def __init__(self, details: Floats) -> None:
        self.details = details
        self.spectrum = spectrum(details)
        down, across = np.gradient(details)
        self._slopes = np.stack([across, down, across * X + down * Y[:, None]]).reshape(3, -1)

    def find(self, details: Floats, guesses: list[Move]) -> Fit:
        """The best of the guesses, polished."""
        fit, likeness, pulled = max(
            (self._compare(details, guess) for guess in guesses), key=lambda tried: tried[0].support
        )
        for _ in range(3):
            nudge = self._nudge(fit, likeness, pulled)
            if not 0.03 < nudge.size * WIDTH < CELL:
                break
            better, likeness, pulled = self._compare(details, nudge.then(fit.move))
            if better.correlation[fit.matched].sum() < 0.98 * fit.correlation[fit.matched].sum():
                break
            fit = better
            if nudge.size * WIDTH < 0.3:
                break
        return fit

    def compare(self, details: Floats, move: Move) -> Fit:
        return self._compare(details, move)[0]

    def _compare(self, details: Floats, move: Move) -> tuple[Fit, Likeness, Floats]:
        pulled = move.pull_back(details)
        likeness = Likeness.of(self.details, pulled)
        usable = move.kept_cells() & (likeness.first > TEXTURE)
        matched = likeness.matched & usable
        support = float((likeness.correlation[usable].clip(0) ** 3).sum())
        share = float(matched.sum() / max(usable.sum(), 1))
        return Fit(move, likeness.correlation, matched, support, share), likeness, pulled

    def _nudge(self, fit: Fit, likeness: Likeness, pulled: Floats) -> Move:
        """One Lucas-Kanade step, in which each matching cell has one vote and the others have none."""
        weights = fit.matched * likeness.correlation**4 / (likeness.first**2 + 4)
        error = self.details - pulled * spread(likeness.first / (likeness.second + 0.1))
        weighted = self._slopes * spread(weights / CELL**2).ravel()
        # The damping holds still whatever the picture cannot tell, such as a shift along stripes.
        normal = weighted @ self._slopes.T + np.diag([0.02, 0.02, 60.0])
        x, y, zoom = np.linalg.solve(normal, weighted @ error.ravel())
        return Move(float(x), float(y), 1 + float(zoom))


def overlaid(earlier: Pixels, later: Pixels, move: Move) -> tuple[Floats, Floats]:
    """Both pictures in the earlier one's frame and at the brighter exposure; equal outside the overlap."""
    first, second = earlier.astype(np.float32), move.pull_back(later.astype(np.float32))
    return at_one_exposure(first, second, move.kept_pixels())


def at_one_exposure(first: Floats, second: Floats, kept: Mask) -> tuple[Floats, Floats]:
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
    gaps = first - second
    most: Floats = np.abs(gaps, out=gaps).max(axis=0)
    return most


def contrast(picture: Floats) -> Floats:
    """How much each pixel would change if the picture slipped by one pixel."""
    brightness = picture.sum(axis=0) / len(picture)
    across, down = np.abs(np.diff(brightness, axis=1)), np.abs(np.diff(brightness, axis=0))
    most: Floats = np.zeros_like(brightness)
    for part, step in ((most[:, 1:], across), (most[:, :-1], across), (most[1:], down), (most[:-1], down)):
        np.maximum(part, step, out=part)
    return most


def colour_contrast(picture: Floats) -> Floats:
    """As `contrast`, in the colour that changes most. Two colours that meet may be equally bright."""
    most: Floats = np.max([contrast(plane[None]) for plane in picture], axis=0)
    return most


def excess(first: Floats, second: Floats, slip: float) -> Floats:
    """The difference that neither noise nor a misalignment of `slip` pixels explains."""
    allowed = VISIBLE + slip * contrast((first + second) / 2)
    beyond: Floats = np.maximum(difference(first, second) - allowed, 0)
    return beyond
