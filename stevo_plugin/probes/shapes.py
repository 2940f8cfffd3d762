"""Outlines as lists of points, and the easing that moves them."""

import math
from collections.abc import Sequence
from functools import lru_cache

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
