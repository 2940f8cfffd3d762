"""A zoom too fast for the tracker replaces every cell, as a blocker does, but the subject is still there."""

import numpy as np

from stevo_plugin.video.signals.camera import FEWEST_CELLS
from stevo_plugin.video.signals.differences import VISIBLE, difference
from stevo_plugin.video.signals.motion import Move, Template, likely_shifts, spectrum
from stevo_plugin.video.signals.pictures import detail, pool
from stevo_plugin.video.signals.reel import View

_ZOOMS = np.geomspace(1.08, 3, 14).tolist()
_MIDDLE = np.s_[2:-2, 4:-4]


def zoomed(one: View, other: View) -> bool:
    """Whether either view is a closer look at the other."""
    return _magnifies(one, other) or _magnifies(other, one)


def _magnifies(close: View, wide: View) -> bool:
    template, pixels = Template(close.details), wide.pixels.astype(np.float32)
    for zoom in _ZOOMS:
        enlarged = Move(zoom=1 / zoom).pull_back(pixels)
        details = detail(enlarged)
        fit = template.find(details, [Move(), *likely_shifts(template.spectrum, spectrum(details), 1)])
        if fit.share < 0.6 or fit.matched[_MIDDLE].sum() < FEWEST_CELLS:
            continue
        # Among so many tries, some edge in the scene will line up with a sheet's crease.
        recoloured = pool(difference(close.pixels.astype(np.float32), fit.move.pull_back(enlarged)))
        if (recoloured[_MIDDLE] < VISIBLE).mean() > 0.6:
            return True
    return False
