"""Shaded drawing in a scene's own coordinates, on a canvas that is reduced afterwards to smooth its edges."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from stevo_plugin.probes.shapes import Outline, Point, oval

Colour = tuple[int, int, int]
Shading = Literal["flat", "lit", "round", "ball"]

OVERSAMPLING = 2
WHITE = (255, 255, 255)
INK = (34, 32, 38)
STEEL = (158, 166, 176)
BRASS = (200, 158, 66)
WOOD = (140, 92, 52)


def mixed(colour: Colour, other: Colour, part: float) -> Colour:
    red, green, blue = (round(a + (b - a) * part) for a, b in zip(colour, other, strict=True))
    return red, green, blue


@lru_cache(maxsize=256)
def _surface(colour: Colour, shading: Shading) -> Image.Image:
    """A colour under a light from the upper left."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    if shading == "lit":
        light, gloss = 0.95 - 0.16 * y - 0.04 * x, 0.14 * np.exp(-((y + 0.75) ** 2) / 0.05)
    elif shading == "round":
        light, gloss = 1.04 - 0.3 * (x + 0.25) ** 2, 0.32 * np.exp(-((x + 0.45) ** 2) / 0.03)
    else:
        distance = (x + 0.35) ** 2 + (y + 0.4) ** 2
        light, gloss = 1.08 - 0.25 * distance, 0.6 * np.exp(-distance / 0.05)
    lit = light[..., None] * colour
    return Image.fromarray((lit + (255 - lit) * gloss[..., None]).clip(0, 255).astype(np.uint8))


@dataclass(frozen=True)
class Painter:
    """x runs the way the scene faces and y runs up, both from `origin`, a pixel of the finished frame."""

    canvas: Image.Image
    origin: Point
    scale: float = 1.0
    facing: int = 1
    lift: float = 0.0
    """Raises everything but the shadows."""

    def fill(self, outline: Outline, colour: Colour, shading: Shading = "lit", opacity: float = 1.0) -> None:
        pixels = self._pixels(outline, self.lift)
        alpha = round(255 * opacity)
        if shading == "flat":
            ImageDraw.Draw(self.canvas, "RGBA").polygon(pixels, fill=(*colour, alpha))
            return
        xs, ys = zip(*pixels, strict=True)
        left, top = int(min(xs)) - 1, int(min(ys)) - 1
        size = (int(max(xs)) - left + 2, int(max(ys)) - top + 2)
        mask = Image.new("L", size)
        ImageDraw.Draw(mask).polygon([(x - left, y - top) for x, y in pixels], fill=alpha)
        self.canvas.paste(_surface(colour, shading).resize(size, Image.Resampling.NEAREST), (left, top), mask)

    def stroke(self, path: Outline, colour: Colour, width: float = 1.0, opacity: float = 1.0) -> None:
        ImageDraw.Draw(self.canvas, "RGBA").line(
            self._pixels(path, self.lift),
            fill=(*colour, round(255 * opacity)),
            width=max(1, round(width * self.scale * OVERSAMPLING)),
        )

    def glass(self, outline: Outline) -> None:
        self.fill(outline, (206, 228, 238), "round", 0.3)
        closed = [*outline, outline[0]]
        self.stroke(closed, (84, 110, 126), 2.2, 0.7)
        self.stroke(closed, (240, 250, 255), 1, 0.9)

    def shadow(self, x: float, reach: float) -> None:
        """On the table, under something `reach` wide on either side of `x`."""
        draw = ImageDraw.Draw(self.canvas, "RGBA")
        for spread in (0, 3, 6, 9):
            draw.polygon(
                self._pixels(oval(x, -1, reach + spread * 1.6, 3 + spread * 0.7), 0), (20, 12, 8, 26)
            )

    def _pixels(self, outline: Outline, lift: float) -> list[Point]:
        (x0, y0), across, up = self.origin, self.scale * self.facing, self.scale
        return [((x0 + x * across) * OVERSAMPLING, (y0 - lift - y * up) * OVERSAMPLING) for x, y in outline]
