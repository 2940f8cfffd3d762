"""Tells a fast zoom from a blocker: both replace every cell."""

import numpy as np

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.hiding import MIDDLE
from stevo_plugin.video.signals.pictures import (
    VISIBLE,
    Move,
    Template,
    detail,
    difference,
    likely_shifts,
    pool,
    spectrum,
)
from stevo_plugin.video.signals.views import View

_ZOOMS = np.geomspace(1.08, 3, 14).tolist()


def zoomed(one: View, other: View) -> bool:
    """Whether either view is a closer look at the other."""
    return _magnifies(one, other) or _magnifies(other, one)


def _magnifies(close: View, wide: View) -> bool:
    template, pixels = Template(close.details), wide.pixels.astype(np.float32)
    for zoom in _ZOOMS:
        enlarged = Move(zoom=1 / zoom).pull_back(pixels)
        details = detail(enlarged)
        fit = template.find(details, [Move(), *likely_shifts(template.spectrum, spectrum(details), 1)])
        if fit.share < 0.6 or fit.matched[MIDDLE].sum() < FEWEST_CELLS:
            continue
        # Among so many tries, some edge in the scene will line up with a sheet's crease.
        recoloured = pool(difference(close.pixels.astype(np.float32), fit.move.pull_back(enlarged)))
        if (recoloured[MIDDLE] < VISIBLE).mean() > 0.6:
            return True
    return False
