"""The three ways of hiding a picture, and when they happen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Literal

import numpy as np
from PIL import Image

from stevo_plugin.probes.drawing import ease
from stevo_plugin.probes.room import PAN_REACH, picture_of, texture

Means = Literal["blocker", "darkness", "pan"]
MEANS: tuple[Means, ...] = ("blocker", "darkness", "pan")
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

    def cover(self, time: float) -> float:
        return ease(time, self.start, self.hidden) - ease(time, self.reveal, self.end)


def timing_of(means: Means, seconds: float, random: Random) -> Timing:
    """The first and last quarter of the video stay in view."""
    start, end = seconds * random.uniform(0.25, 0.31), seconds * random.uniform(0.69, 0.75)
    transition = seconds * _TRANSITION_SHARE[means] * random.uniform(0.85, 1.15)
    return Timing(start, start + transition, end - transition, end)


@dataclass(frozen=True)
class Hider:
    """At full cover, not one pixel of the view is left: that is what makes the answers certain."""

    means: Means
    size: tuple[int, int]
    blocker: str
    turn: int
    """1 for right and -1 for left: where the camera turns, or where a panel comes from."""
    surroundings: Image.Image
    """What a pan sweeps over, with the view's place at one end."""
    seed: str

    def frame(self, view: Callable[[], Image.Image], cover: float, time: float) -> Image.Image:
        if cover <= 0:
            return view()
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


@lru_cache(maxsize=4)
def _sheet(blocker: str, size: tuple[int, int], seed: str) -> Image.Image:
    random = Random(seed)
    y, x = (axis[..., None] for axis in np.mgrid[: size[1], : size[0]].astype(np.float32))
    light = 1.02 - 0.3 * (x / size[0] - 0.4) ** 2 - 0.12 * y / size[1] + 0.012 * texture(random, size, (2, 2))
    if blocker == "cardboard":
        crease, tape = abs(x - size[0] * random.uniform(0.25, 0.75)) < 1.5, abs(y - size[1] * 0.3) < 16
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
