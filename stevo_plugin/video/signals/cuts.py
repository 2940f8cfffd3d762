"""Jumps in plain view: a step that changes far more than the steps around it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.differences import differing
from stevo_plugin.video.signals.pictures import Floats, pool
from stevo_plugin.video.signals.reel import View

NEIGHBOURS = 3
"""Steps on each side. More than one, because some clips repeat frames to fill their rate."""
STANDS_OUT = 3.0
SMALLEST_JUMP = 0.003
"""Shares of the picture."""
WHOLE_PICTURE = 0.3


@dataclass(frozen=True)
class Jump:
    time: float
    area: float


class JumpFinder:
    """Is given each pair of neighbouring views in turn, and keeps only the last few steps."""

    def __init__(self) -> None:
        self._jumps: list[Jump] = []
        self._steps: deque[tuple[float, Floats] | None] = deque([None] * NEIGHBOURS, 2 * NEIGHBOURS + 1)

    def add(self, earlier: View, later: View) -> None:
        moved = differing(earlier.pixels, later.pixels, later.pose.since(earlier.pose))
        self._push((later.time, pool(moved.astype(np.float32))))

    def finish(self) -> list[Jump]:
        for _ in range(NEIGHBOURS):
            self._push(None)
        return self._jumps

    def _push(self, newest: tuple[float, Floats] | None) -> None:
        self._steps.append(newest)
        if len(self._steps) <= 2 * NEIGHBOURS or (step := self._steps[NEIGHBOURS]) is None:
            return
        time, cells = step
        area = float(cells.mean())
        around = [float(other[1].mean()) for other in self._steps if other and other is not step]
        if around and area > max(SMALLEST_JUMP, STANDS_OUT * max(around)):
            self._jumps.append(Jump(time, area))
