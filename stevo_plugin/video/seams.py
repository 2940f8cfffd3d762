"""Finds the upright lines at which one pane of a picture may end and the next begin."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from stevo_plugin.video.signals.pictures import Floats

RIM = 3
"""Pixels by which a seam may be out of place."""
MOST_SEAMS = 4
FAINT_SEAM, SEAM, CLEAR_SEAM = 0.25, 0.5, 0.65
"""Shares of a line's length along which it is an edge."""

_EDGE = 8
"""Levels by which the two sides of a seam differ."""
_BUSY_SEAM = 0.4
"""Between pictures that are full of edges themselves, a seam stands out less."""
_NARROWEST = 0.14
"""Of the frame."""
_STRIP = 7
"""Pixels that stand for one side of a seam."""
_UNRELATED, _WHOLLY_UNRELATED = 0.8, 0.97
"""Shares of a line's length along which two pictures differ. The sides of a drawn line are alike."""


def seam_shares(picture: Image.Image) -> Floats:
    """For each column, the share of the rows in which it is an edge that stands out from those beside it."""
    planes = np.stack([np.asarray(plane, np.int16) for plane in picture.split()])
    edges = np.abs(planes[..., 2:] - planes[..., :-2]).max(axis=0)
    padded = np.pad(edges, ((0, 0), (3, 3)))
    beside = padded[:, :-6] + padded[:, 6:]
    shares: Floats = np.pad((edges > np.maximum(_EDGE, beside)).mean(axis=0, dtype=np.float32), 1)
    return shares


def seams_in(shares: Floats, least: float = SEAM) -> list[int]:
    """The clearest columns that leave room for a pane between them."""
    width = len(shares)
    found = [0, width]
    for column in np.argsort(-shares, kind="stable")[: (shares >= least).sum()].tolist():
        if all(abs(column - other) > _NARROWEST * width for other in found):
            found.append(column)
    return sorted(found[2 : 2 + MOST_SEAMS])


def share_near(shares: Floats, column: int) -> float:
    return float(shares[max(0, column - RIM) : column + RIM + 1].max())


def is_lasting_seam(pictures: Sequence[Image.Image], column: int) -> bool:
    """Whether the column parts two pictures for most of a video. A scene's own edge moves, or is covered."""
    clear = float(np.median([share_near(seam_shares(picture), column) for picture in pictures]))
    unrelated = float(np.median([_share_that_differs(picture, column) for picture in pictures]))
    if unrelated >= _WHOLLY_UNRELATED:
        return clear >= _BUSY_SEAM
    return unrelated >= _UNRELATED and clear >= CLEAR_SEAM


def _share_that_differs(picture: Image.Image, column: int) -> float:
    def strip_from(left: int) -> Floats:
        strip = np.asarray(picture.crop((left, 0, left + _STRIP, picture.height)), np.float32)
        colours: Floats = strip.mean(axis=1)
        return colours

    differences = np.abs(strip_from(column - RIM - _STRIP) - strip_from(column + RIM))
    return float((differences.max(axis=1) > _EDGE).mean())
