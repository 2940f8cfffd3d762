"""The stretches in which the subject is out of sight, whatever their cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.findings import HiddenWindow, How
from stevo_plugin.video.signals.pictures import COLUMNS, ROWS, Floats, Mask
from stevo_plugin.video.signals.views import View

MIDDLE = np.zeros((ROWS, COLUMNS), np.bool_)
MIDDLE[2:-2, 4:-4] = True
SHORTEST = 0.2
"""Seconds. Anything briefer is a flicker, whether it hides or shows."""
_NEARBY = 24
"""Views: about two seconds."""
_LEVEL = 0.025
"""Of the whole fall. With less than this to go in the next two views, the transition is over."""


@dataclass(frozen=True)
class HiddenGap:
    """Positions in the list of views."""

    how: How
    before: int
    first: int
    last: int
    after: int | None

    def window(self, views: Sequence[View]) -> HiddenWindow:
        last = views[self.last]
        # A GIF, or a clip of variable rate, may hold one black frame for the whole window.
        end = max(last.time, last.until - SHORTEST)
        return HiddenWindow(
            start=views[self.first].time,
            end=views[-1].until if self.after is None else end,
            how=self.how,
            returned=self.after is not None,
            before=views[self.before].time,
            after=None if self.after is None else views[self.after].time,
        )

    def shifted(self, by: int) -> "HiddenGap":
        after = None if self.after is None else self.after + by
        return HiddenGap(self.how, self.before + by, self.first + by, self.last + by, after)

    def overlaps(self, other: "HiddenGap") -> bool:
        return self.first <= other.last and other.first <= self.last


def stretches(views: Sequence[View], hidden: Mask) -> Iterator[slice]:
    """The runs of hidden views that follow a clear one, joined across flickers."""
    runs: list[list[int]] = []
    for index in np.flatnonzero(hidden).tolist():
        if runs and (index == runs[-1][1] + 1 or views[index - 1].time - views[runs[-1][1]].time < SHORTEST):
            runs[-1][1] = index
        else:
            runs.append([index, index])
    for first, last in runs:
        if first and views[min(last + 1, len(views) - 1)].time - views[first].time >= SHORTEST:
            yield slice(first, last + 1)


def gap_around(how: How, measure: Floats, run: slice, *, full: float, clear: float) -> HiddenGap:
    """The part of a run where the measure reaches `full`, and the clear views on either side of the run."""
    inside = np.flatnonzero(measure[run] >= full) + run.start
    before = _transition_end(measure, range(run.start - 1, -1, -1), full, clear)
    after = _transition_end(measure, range(run.stop, len(measure)), full, clear)
    return HiddenGap(how, before or 0, int(inside[0]), int(inside[-1]), after)


def _transition_end(measure: Floats, outwards: range, full: float, clear: float) -> int | None:
    """Where the measure is at most `clear`, near the lowest that it gets nearby, and no longer falling."""
    lowest = min((measure[index] for index in outwards[:_NEARBY]), default=full)
    clear = min(clear, lowest + (full - lowest) / 3)
    level = _LEVEL * (full - lowest)
    for index in outwards:
        ahead = [step for step in (index + outwards.step, index + 2 * outwards.step) if step in outwards]
        if measure[index] <= clear and all(measure[step] > measure[index] - level for step in ahead):
            return index
    return None
