"""The black bars around a picture of another shape. They would hold the camera still and never be covered."""

import numpy as np

from stevo_plugin.video.signals.pictures import BLACK, Pixels

_THINNEST, _THICKEST = 0.015, 0.36
"""Of the frame, on each side. An upright 9:16 picture in a 16:9 frame has bars of 0.34."""
_LOGO = 0.1
"""The share of a bar's line that a watermark may light."""


def bars(pixels: Pixels) -> tuple[float, float]:
    """The share of the height and of the width that one bar takes."""
    lit = pixels.max(axis=0) > BLACK
    across = _bar(lit.mean(axis=1).tolist())
    return (across, 0.0) if across else (0.0, _bar(lit.mean(axis=0).tolist()))


def _bar(lit: list[float]) -> float:
    """Bars come in equal pairs and end in a straight edge, which a subject on a black ground does not."""
    lines = np.flatnonzero(np.array(lit) > _LOGO)
    if not lines.size:
        return 0.0
    first, last = int(lines[0]), int(lines[-1])
    one, other = first, len(lit) - 1 - last
    if abs(one - other) > 2 or not _THINNEST < one / len(lit) < _THICKEST:
        return 0.0
    # The outermost line of the picture may be part bar.
    return (max(one, other) + 1) / len(lit) if max(lit[first + 1], lit[last - 1]) > 0.4 else 0.0
