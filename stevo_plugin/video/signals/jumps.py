"""Finds the steps at which the picture, or a part of it, jumps."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.pictures import ALIKE, TEXTURE, Likeness, Move, excess, overlaid
from stevo_plugin.video.signals.views import View

NEIGHBOURS = 5
"""Steps on each side. Several, because some clips repeat frames to fill their rate."""
STANDS_OUT = 4.0
SMALLEST_JUMP = 0.004
"""Of the picture."""
_SLIP = 0.005
_NOISE = 0.0125
"""The amount by which compression alone changes a still picture."""
_JOLT = 0.08
"""Of the frame: a camera at rest does not move this far in one step and stop again."""
_RELIT = 1.1
"""The ratio of two pictures' brightness from which the light has changed."""
_INSIDE = np.s_[1:-1, 1:-1]
"""The least move of the camera brings something new into the outermost pixels."""


@dataclass(frozen=True)
class Step:
    time: float
    area: float
    """The share of the picture that changed."""
    amount: float
    """By how many levels, averaged over the whole picture."""
    travel: float
    """How far the camera moved."""


class JumpFinder:
    """Finds the steps between neighbouring views that change far more than the steps around them."""

    def __init__(self) -> None:
        self._jumps: list[Step] = []
        self._steps: deque[Step | None] = deque([None] * NEIGHBOURS, 2 * NEIGHBOURS + 1)

    def add(self, earlier: View, later: View) -> None:
        move = later.pose.since(earlier.pose)
        changed = excess(*overlaid(earlier.pixels, later.pixels, move), slip=0.5)
        if move.size > _SLIP and changed.any():
            # If the picture fits better unmoved, the tracker has slipped and the camera has not jumped.
            unmoved = excess(*overlaid(earlier.pixels, later.pixels, Move()), slip=0.5)
            if unmoved.sum() < changed.sum():
                move, changed = Move(), unmoved
        changed = changed[_INSIDE]
        area = float((changed > 0).mean())
        if area > SMALLEST_JUMP and _relit(earlier, later, move):
            area = 0.0
        self._push(Step(later.time, area, float(changed.mean()), move.size))

    def finish(self) -> list[Step]:
        for _ in range(NEIGHBOURS):
            self._push(None)
        return self._jumps

    def _push(self, newest: Step | None) -> None:
        self._steps.append(newest)
        if len(self._steps) <= 2 * NEIGHBOURS or (step := self._steps[NEIGHBOURS]) is None:
            return
        steps = list(self._steps)
        near = steps[NEIGHBOURS - 2 : NEIGHBOURS] + steps[NEIGHBOURS + 1 : NEIGHBOURS + 3]
        # One whole side is enough: on the other, a reveal may only just have ended.
        sides = [side for side in (steps[:NEIGHBOURS], steps[NEIGHBOURS + 1 :]) if all(side)]
        if any(_stands_out(step, [other for other in (*near, *side) if other]) for side in sides):
            self._jumps.append(step)


def _relit(earlier: View, later: View, move: Move) -> bool:
    """A lamp changes how bright things are, unevenly, and leaves their detail where it was."""
    darker, brighter = sorted((float(earlier.pixels.mean()), float(later.pixels.mean())))
    if brighter < _RELIT * darker:
        return False
    likeness = Likeness.of(earlier.details, move.pull_back(later.details))
    in_both = move.kept_cells() & (np.minimum(likeness.first, likeness.second) > TEXTURE / 2)
    return bool(in_both.sum() >= FEWEST_CELLS and (likeness.correlation[in_both] > ALIKE).mean() > 0.85)


def _stands_out(step: Step, around: list[Step]) -> bool:
    usual_amount = max(_NOISE, *(other.amount for other in around))
    if step.area > SMALLEST_JUMP and step.amount > STANDS_OUT * usual_amount:
        return True
    return step.travel > max(_JOLT, STANDS_OUT * max(other.travel for other in around))
