"""The three ways of hiding a picture, and when they happen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from stevo_plugin.probes.drawing import SKIN, ease
from stevo_plugin.probes.room import PAN_REACH, picture_of, texture

Means = Literal["blocker", "darkness", "pan"]
MEANS: tuple[Means, ...] = ("blocker", "darkness", "pan")
Variant = Literal["box", "handheld"]
"""A harder form of one means: a blocker hardly larger than the subject, or a slow pan that shakes."""
MEANS_OF_VARIANT: dict[Variant, Means] = {"box": "blocker", "handheld": "pan"}
Rectangle = tuple[int, int, int, int]
BLOCKERS = ("cardboard", "curtain", "panel")

_TRANSITION_SHARE = {"blocker": 0.07, "darkness": 0.015, "pan": 0.125}
_SWAY = 4


@dataclass(frozen=True)
class Timing:
    """Seconds. The view starts to go at `start`, is gone from `hidden` to `reveal`, and is back at `end`."""

    start: float
    hidden: float
    reveal: float
    end: float
    lead: float = 0.0
    """How far into each transition a process that pauses still runs."""

    @property
    def pause(self) -> tuple[float, float]:
        return self.start + self.lead, self.end - self.lead

    def cover(self, time: float) -> float:
        return ease(time, self.start, self.hidden) - ease(time, self.reveal, self.end)


def timing_of(means: Means, seconds: float, random: Random, variant: Variant | None = None) -> Timing:
    """The first and last quarter of the video stay in view, except in a hand-held pan."""
    if variant == "handheld":
        start, end = seconds * random.uniform(0.12, 0.16), seconds * random.uniform(0.84, 0.88)
        transition = seconds * random.uniform(0.24, 0.28)
        return Timing(start, start + transition, end - transition, end, lead=transition / 2)
    start, end = seconds * random.uniform(0.25, 0.31), seconds * random.uniform(0.69, 0.75)
    transition = seconds * _TRANSITION_SHARE[means] * random.uniform(0.85, 1.15)
    return Timing(start, start + transition, end - transition, end)


@dataclass(frozen=True)
class Hider:
    """At full cover, not one pixel of the subject is left: that is what makes the answers certain."""

    means: Means
    size: tuple[int, int]
    blocker: str
    turn: int
    """1 for right and -1 for left: where the camera turns, or where a panel comes from."""
    surroundings: Image.Image
    """What a pan sweeps over, with the view's place at one end."""
    seed: str
    box: Rectangle | None = None
    """Where a box is held, in place of a sheet over the whole view."""
    handheld: bool = False

    def frame(self, view: Callable[[], Image.Image], cover: float, time: float) -> Image.Image:
        frame = self._covered(view, cover, time)
        if not self.handheld:
            return frame
        sway = (math.sin(1.9 * time) + 0.4 * math.sin(5.3 * time)) / 1.4
        return from_elsewhere(frame, 0.3 * sway + 0.3 * self.turn * ease(time, 1, 6))

    def _covered(self, view: Callable[[], Image.Image], cover: float, time: float) -> Image.Image:
        if cover <= 0:
            return view()
        if self.box:
            return self._boxed(view().copy(), self.box, cover, time)
        seen = view() if cover < 1 else Image.new("RGB", self.size)
        if self.means == "darkness":
            return Image.blend(seen, Image.new("RGB", self.size, (3, 3, 6)), cover)
        return self._panned(seen, cover) if self.means == "pan" else self._blocked(seen, cover, time)

    def _panned(self, seen: Image.Image, cover: float) -> Image.Image:
        width, height = self.size
        shift = self.turn * int(cover * PAN_REACH * width)
        left = shift + (0 if self.turn == 1 else self.surroundings.width - width)
        frame = self.surroundings.crop((left, 0, left + width, height))
        frame.paste(seen, (-shift, 0))
        return frame

    def _blocked(self, seen: Image.Image, cover: float, time: float) -> Image.Image:
        sheet = _sheet(self.blocker, (self.size[0] + 2 * _SWAY, self.size[1] + 2 * _SWAY), self.seed)
        across, down = {"cardboard": (0, 1), "curtain": (0, -1), "panel": (self.turn, 0)}[self.blocker]
        x = across * (1 - cover) * sheet.width + _SWAY * (0.7 * math.sin(time * 2.1) - 1)
        y = down * (1 - cover) * sheet.height + _SWAY * (0.5 * math.sin(time * 1.3) - 1)
        frame = seen.copy()
        frame.paste(sheet, (round(x), round(y)))
        return frame

    def _boxed(self, frame: Image.Image, box: Rectangle, cover: float, time: float) -> Image.Image:
        """A printed carton on the end of an arm, which comes in from one side."""
        left, top, right, bottom = box
        width, height = right - left + 2 * _SWAY, bottom - top + 2 * _SWAY
        travel = self.size[0] - left if self.turn == 1 else -right
        x = round(left + 1.1 * (1 - cover) * travel + _SWAY * (0.7 * math.sin(time * 2.1) - 1))
        y = round(top + _SWAY * (0.5 * math.sin(time * 1.3) - 1))
        draw, grip = ImageDraw.Draw(frame), (x + width // 2, y + height * 0.6)
        draw.line([grip, (grip[0] + self.turn * self.size[0], grip[1] + height)], SKIN, height // 6)
        frame.paste(_sheet("cardboard", (width, height), self.seed), (x, y))
        random = Random(self.seed)
        for row in range(1, 6):
            across = (x + width * random.uniform(0.1, 0.3), x + width * random.uniform(0.6, 0.9))
            ink = random.choice([(40, 70, 150), (236, 232, 220), (170, 40, 40)])
            draw.line([(each, y + height * row / 6) for each in across], ink, height // 10)
        return frame


def from_elsewhere(picture: Image.Image, step: float) -> Image.Image:
    """The picture after a small step aside, from -1 to 1. It rolls, and the near ground shifts most."""
    width, height = picture.size
    x, y, margin = step * width, step * height, abs(step) * 0.045
    left, top, right, bottom = margin * width, margin * height, (1 - margin) * width, (1 - margin) * height
    corners = [
        (left, top + 0.035 * y),
        (left + 0.04 * x, bottom + 0.015 * y),
        (right + 0.04 * x, bottom - 0.035 * y),
        (right, top - 0.015 * y),
    ]
    quad = [value for corner in corners for value in corner]
    return picture.transform(picture.size, Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)


@lru_cache(maxsize=4)
def _sheet(blocker: str, size: tuple[int, int], seed: str) -> Image.Image:
    random = Random(seed)
    y, x = (axis[..., None] for axis in np.mgrid[: size[1], : size[0]].astype(np.float32))
    light = 1.02 - 0.3 * (x / size[0] - 0.4) ** 2 - 0.12 * y / size[1] + 0.012 * texture(random, size, (2, 2))
    if blocker == "cardboard":
        crease = abs(x - size[0] * random.uniform(0.25, 0.75)) < 1.5
        tape = abs(y - size[1] * 0.3) < 16
        light += (
            0.022 * np.sin(x * 0.8) + 0.015 * texture(random, size, (50, 40)) - 0.16 * crease + 0.1 * tape
        )
        colour = random.choice([(186, 146, 98), (168, 128, 86), (200, 166, 120)])
    elif blocker == "curtain":
        light += 0.2 * np.sin(x / random.uniform(6, 9) + 0.7 * texture(random, size, (60, 400))) - 0.1
        colour = random.choice([(150, 40, 50), (46, 84, 140), (46, 112, 88)])
    else:
        light += 0.03 * texture(random, size, (3, 140)) - 0.25 * (x % random.randint(80, 120) < 2)
        colour = random.choice([(206, 204, 198), (120, 132, 142), (150, 108, 72)])
    rim = np.minimum(np.minimum(x, size[0] - 1 - x), np.minimum(y, size[1] - 1 - y)) < 2
    return picture_of((light - 0.3 * rim) * colour)
