"""Finds the stretches in which the light is out."""

from collections.abc import Iterator, Sequence

import numpy as np

from stevo_plugin.video.signals.hiding import MIDDLE, HiddenGap, gap_around, stretches
from stevo_plugin.video.signals.pictures import BLACK, Floats, Mask, grey
from stevo_plugin.video.signals.views import View

DARK = 0.4
"""Of the opening's pixel values, which is about an eighth of its light."""
DIM = 64.0
"""The median grey level above which a picture is not dark, however bright the opening was."""
_OPENING, _HELD = 1.0, 0.5
"""Seconds in which a lamp may still come on, and for which it must stay on to be more than a flash."""


def dark_gaps(views: Sequence[View]) -> Iterator[HiddenGap]:
    """Most of what was lit loses most of its light, whatever still glows."""
    colours = np.stack([view.cells for view in views], axis=1)
    cells = grey(colours)
    lit = _lit(views, cells.mean(axis=(1, 2)))
    light, dark = np.ones(len(views), np.float32), np.zeros(len(views), np.bool_)
    for at in range(lit, len(views)):
        room = ~_glowing(colours[:, lit], colours[:, at])
        light[at] = _light_left(cells[lit], cells[at], room)
        if light[at] < DARK and np.median(cells[at][room]) < DIM:
            # A subject in a spotlight is not hidden. Amid a burner's glow, there is no telling.
            middle = room & MIDDLE
            dark[at] = (
                middle.sum() < MIDDLE.sum() / 4 or _light_left(cells[lit], cells[at], middle) < 1.5 * DARK
            )
    loss = (1 - light).clip(0)
    for run in stretches(views, dark):
        gap = gap_around("darkness", loss, run, full=float(np.median(loss[run])) - 0.08, clear=0.5)
        if _swept(cells, gap):
            gap = HiddenGap("blocker", gap.before, gap.first, gap.last, gap.after)
        yield gap


def _lit(views: Sequence[View], levels: Floats) -> int:
    """The first view, unless the opening soon holds a brighter level."""
    times = np.array([view.time for view in views]) - views[0].time
    held = [levels[(times >= time) & (times <= time + _HELD)].min() for time in times[times <= _OPENING]]
    return int(np.argmax([levels[0], *held[1:]]))


def _glowing(lit: Floats, now: Floats) -> Mask:
    """Heat makes its own light, red or orange, and keeps it when the lamp goes out."""
    red, _, blue = now
    glowing: Mask = (red > DIM) & (red > 2.5 * blue) & (red > 0.6 * lit[0])
    # On a black ground, what glows is all that there is to judge by.
    return glowing if (grey(lit)[~glowing] > BLACK).sum() > glowing.size / 4 else np.zeros_like(glowing)


def _light_left(lit: Floats, now: Floats, where: Mask) -> float:
    """A view's brightness against the lit one's: a median, in which the brighter cells weigh more.

    Cells are paired by rank, not by place, so it does not matter if the camera or the subject moves.
    """
    weights = np.sort(lit[where]) + 1
    ratios = (np.sort(now[where]) + 1) / weights
    order = ratios.argsort()
    return float(ratios[order][(weights[order].cumsum() < weights.sum() / 2).sum()])


def _swept(cells: Floats, gap: HiddenGap) -> bool:
    """A lamp dims everything at once. Something dark that moves in leaves a part as bright as it was."""
    clear, covered = cells[max(gap.before - 2, 0)], cells[gap.first]
    falls = clear - covered > 15
    if not falls.any():
        return False
    progress = (clear - cells[gap.before : gap.first])[:, falls] / (clear - covered)[falls]
    return bool((((progress < 0.1).mean(axis=1) > 0.2) & ((progress > 0.8).mean(axis=1) > 0.2)).any())
