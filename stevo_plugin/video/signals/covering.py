"""What the searches for large and small blockers share: how a cover arrives, and the shape that it takes."""

from collections.abc import Sequence

import numpy as np

from stevo_plugin.video.signals.pictures import CELL, Floats, Mask, difference, pool
from stevo_plugin.video.signals.views import View

EVERYTHING = 0.8
"""Of the frame."""
ARRIVAL = 1.5
"""Seconds in which a blocker crosses the frame."""
MOMENT = 0.21
"""Seconds."""
QUICK, BRISK = 0.8, 0.6
"""Shares of a cell's whole change that the edge of a blocker makes within a moment."""
CAMERA_STILL = 0.15
"""Of the frame. Views that lie no further apart than this are compared."""


def abruptness(views: Sequence[View], where: Mask) -> float:
    """The share of its whole change that a typical cell makes within one moment."""
    cells = np.stack([steadied(view, views[0], CELL)[:, where] for view in views], axis=1)
    times = np.array([view.time for view in views])
    ahead = np.minimum(np.searchsorted(times, times + MOMENT), len(views) - 1)
    sudden = difference(cells, cells[:, ahead]).max(axis=0)
    return float(np.median(sudden / (difference(cells[:, :1], cells).max(axis=0) + 1)))


def steadied(view: View, reference: View, size: int) -> Floats:
    return pool(view.pose.since(reference.pose).pull_back(view.pixels.astype(np.float32)), size)


def dilated(cells: Mask) -> Mask:
    wider = cells.copy()
    wider[1:] |= cells[:-1]
    wider[:-1] |= cells[1:]
    wider[:, 1:] |= cells[:, :-1]
    wider[:, :-1] |= cells[:, 1:]
    return wider


def connected(cells: Mask, seeds: Mask) -> Mask:
    """The cells that hang together with any of the seeds."""
    joined = cells & seeds
    while ((wider := dilated(joined) & cells) != joined).any():
        joined = wider
    return joined


def rim(cells: Mask) -> list[int]:
    """How many lie along the top, bottom, left and right. A camera that drifts loses the outermost ones."""
    return [int(side.any(axis=0).sum()) for side in (cells[:2], cells[-2:], cells.T[:2], cells.T[-2:])]
