"""Lights off: most of what was lit loses most of its light, whatever still glows."""

from collections.abc import Iterator, Sequence

import numpy as np

from stevo_plugin.video.signals.gaps import Gap, gap_around, stretches
from stevo_plugin.video.signals.pictures import Floats, grey, pool
from stevo_plugin.video.signals.reel import View

DARK = 0.4
"""Of the opening's pixel values, which is about an eighth of its light."""
DIM = 64.0
"""The median grey level above which a picture is not dark, however bright the opening was."""
_OPENING = 1.0
"""Seconds in which a clip may still be fading in."""
_MIDDLE = np.s_[:, 2:-2, 4:-4]


def dark_gaps(views: Sequence[View]) -> Iterator[Gap]:
    cells = np.stack([pool(grey(view.pixels)) for view in views])
    lit = int(cells[: sum(view.time <= _OPENING for view in views)].mean(axis=(1, 2)).argmax())
    light = _light_left(cells, lit)
    dark = (light < DARK) & (_light_left(cells[_MIDDLE], lit) < 1.5 * DARK)
    dark &= np.median(cells, axis=(1, 2)) < DIM
    dark[:lit] = False
    loss = (1 - light).clip(0)
    for run in stretches(views, dark):
        gap = gap_around("darkness", loss, run, full=float(np.median(loss[run])) - 0.08, clear=0.5)
        if _swept(cells, gap):
            gap = Gap("blocker", gap.before, gap.first, gap.last, gap.after)
        yield gap


def _light_left(cells: Floats, lit: int) -> Floats:
    """Each view's brightness against the lit one's: a median, in which the brighter cells weigh more.

    Cells are paired by rank, not by place, so it does not matter if the camera or the subject moves.
    """
    ranked = np.sort(cells.reshape(len(cells), -1), axis=1) + 1
    ratios = ranked / ranked[lit]
    order = ratios.argsort(axis=1)
    middle = (ranked[lit][order].cumsum(axis=1) < ranked[lit].sum() / 2).sum(axis=1)
    left: Floats = np.take_along_axis(ratios, order, axis=1)[np.arange(len(cells)), middle]
    return left


def _swept(cells: Floats, gap: Gap) -> bool:
    """A lamp dims everything at once. Something dark that moves in leaves a part as bright as it was."""
    clear, covered = cells[max(gap.before - 2, 0)], cells[gap.first]
    falls = clear - covered > 15
    if not falls.any():
        return False
    progress = (clear - cells[gap.before : gap.first])[:, falls] / (clear - covered)[falls]
    return bool((((progress < 0.1).mean(axis=1) > 0.2) & ((progress > 0.8).mean(axis=1) > 0.2)).any())
