"""What scenes are drawn with: outlines, easing, a painter that shades them, and a hand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

Point = tuple[float, float]
Outline = Sequence[Point]


def ramp(time: float, start: float, end: float) -> float:
    """0 until `start`, 1 from `end`, and a straight line between."""
    return min(1.0, max(0.0, (time - start) / (end - start)))


def ease(time: float, start: float, end: float) -> float:
    part = ramp(time, start, end)
    return part * part * (3 - 2 * part)


def arc(x: float, y: float, across: float, up: float, start: float, end: float) -> list[Point]:
    """Part of an ellipse, between two angles in degrees."""
    steps = max(3, round(abs(end - start) / 360 * min(56, 14 + max(across, up))))
    return [(x + across * cos, y + up * sin) for cos, sin in _unit_arc(start, end, steps)]


@lru_cache(maxsize=256)
def _unit_arc(start: float, end: float, steps: int) -> list[Point]:
    angles = (math.radians(start + (end - start) * step / steps) for step in range(steps + 1))
    return [(math.cos(angle), math.sin(angle)) for angle in angles]


def oval(x: float, y: float, across: float, up: float | None = None) -> list[Point]:
    return arc(x, y, across, across if up is None else up, 0, 360)


def box(left: float, bottom: float, right: float, top: float, radius: float = 0) -> list[Point]:
    radius = min(radius, (right - left) / 2, (top - bottom) / 2)
    if radius <= 0:
        return [(left, bottom), (right, bottom), (right, top), (left, top)]
    return [
        *arc(right - radius, top - radius, radius, radius, 0, 90),
        *arc(left + radius, top - radius, radius, radius, 90, 180),
        *arc(left + radius, bottom + radius, radius, radius, 180, 270),
        *arc(right - radius, bottom + radius, radius, radius, 270, 360),
    ]


def lathe(x: float, profile: Outline) -> list[Point]:
    """The silhouette of a turned object, from its radius at each height."""
    return [(x + radius, y) for radius, y in profile] + [(x - radius, y) for radius, y in reversed(profile)]


def placed(outline: Outline, x: float, y: float, degrees: float = 0) -> list[Point]:
    """Turned anticlockwise about the origin, then moved."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in outline]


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


SECONDS = 8.0
TOUCH = 0.55
"""When a trigger's hand arrives."""

SKIN = (222, 168, 132)
_SLEEVE = (62, 84, 122)


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One process that is under way before 2 s and still going at `SECONDS`.

    It stands on y = 0, within 200 of x = 0. Nothing in it gives light, so darkness hides all of it.
    """

    name: str
    level: int
    subject: str
    end_state: str
    draw: Callable[[Painter, float, Colour], None]
    """Paints the scene at a time on its own clock, with its main object in the given colour."""
    trigger: str = ""
    """The action that starts the process. At time 0 it has not begun."""
    extent: Point | None = None
    """How far the subject ever reaches to either side and upwards, if a box can cover it."""


def poke(paint: Painter, time: float, x: float, y: float, degrees: float = -25) -> None:
    """A hand that waits near (x, y), pushes there with one finger, and leaves."""
    away = 34 * (1 - ease(time, 0.05, TOUCH)) - 4 * ease(time, TOUCH, 0.7) + 300 * ease(time, 1.15, 2.0)
    if away > 290:
        return

    def part(left: float, bottom: float, right: float, top: float, radius: float, colour: Colour) -> None:
        paint.fill(placed(box(left - away, bottom, right - away, top, radius), x, y, degrees), colour)

    part(-92, -20, -54, 2, 6, SKIN)
    for row in (3, 2, 1):
        part(-50, -4 - 7 * row, -20 - 2.5 * row, 4 - 7 * row, 4, mixed(SKIN, (150, 96, 70), 0.18))
    part(-68, -25, -33, 6, 12, SKIN)
    part(-48, -4, 0, 4.5, 4.5, SKIN)
    part(-7, 0.5, -1, 4, 2, mixed(SKIN, WHITE, 0.5))
    part(-58, -13, -27, -4, 4.5, mixed(SKIN, WHITE, 0.1))
    part(-84, -23, -76, 5, 2, WHITE)
    sleeve = placed(box(-440 - away, -25, -81 - away, 7), x, y, degrees)
    paint.fill(sleeve, _SLEEVE, "flat")
