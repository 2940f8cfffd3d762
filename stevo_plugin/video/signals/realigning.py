"""Laying two views over each other that lie far apart in time, through perspective, parallax and light."""

import numpy as np

from stevo_plugin.video.signals.pictures import (
    CELL,
    HEIGHT,
    TEXTURE,
    WIDTH,
    Floats,
    Likeness,
    Mask,
    Move,
    Pixels,
    X,
    Y,
    at_one_exposure,
    detail,
    difference,
    pool,
    smooth,
    spread,
)

_U, _V = np.meshgrid(X / (WIDTH / 2), Y / (WIDTH / 2))
_ONE, _NIL = np.ones_like(_U), np.zeros_like(_U)
_SLOPES = np.stack([_ONE, _U, _V])
_PERSPECTIVE = np.array(
    [[_ONE, _U, _V, _NIL, _NIL, _NIL, _U * _U, _U * _V], [_NIL, _NIL, _NIL, _ONE, _U, _V, _U * _V, _V * _V]]
)
"""How each of a small homography's eight terms moves each pixel, across and down."""
_FEWEST_FOR_PERSPECTIVE = 16
"""Cells."""
_PARALLAX = 4
"""Pixels."""


def realigned(earlier: Pixels, later: Pixels, move: Move, *, parallax: bool) -> tuple[Floats, Floats]:
    """As `overlaid`, for views far apart in time: the camera may stand elsewhere, and the light differ."""
    flow = _flow(detail(earlier), detail(later), move)
    kept = _inside(flow, margin=0)
    first, second = at_one_exposure(earlier.astype(np.float32), _warped(later.astype(np.float32), flow), kept)
    if np.abs(flow).max() > 1.5:
        # The rim of one view has no counterpart in the other.
        kept = _inside(flow, _PARALLAX) & _inside(np.zeros_like(flow), 2)
        second = _without_parallax(first, second) if parallax else second
    return first, np.where(kept, _relit(first, second), first)


def _flow(wanted: Floats, details: Floats, move: Move) -> Floats:
    """Where each pixel has gone: by `move`, or with roll and perspective if that clearly matches better."""
    plain = np.stack([move.x + (move.zoom - 1) * _U * WIDTH / 2, move.y + (move.zoom - 1) * _V * WIDTH / 2])
    best = plain = plain.astype(np.float32)
    misfits = _misfits(wanted, details, plain)
    # So few cells may all be the subject, whose growth would be taken for perspective.
    if misfits.size < _FEWEST_FOR_PERSPECTIVE or np.quantile(misfits, 0.6) < 0.06:
        return plain
    least = 0.85 * misfits.mean()
    blurred = [smooth(smooth(each, 2), 3) for each in (wanted, details)]
    # A turned picture can lead the plain fit astray, so a small move is also searched from rest.
    starts = [plain, np.zeros_like(plain)] if 0.02 < move.size < 0.25 else [plain]
    for start in starts:
        flow = _refined(wanted, details, _refined(blurred[0], blurred[1], start))
        misfits = _misfits(wanted, details, flow)
        if misfits.size >= _FEWEST_FOR_PERSPECTIVE and misfits.mean() < least:
            best, least = flow, misfits.mean()
    return best


def _misfits(wanted: Floats, details: Floats, flow: Floats) -> Floats:
    likeness = Likeness.of(wanted, _warped(details, flow))
    usable = (likeness.first > TEXTURE) & _inside(flow, margin=0)[CELL // 2 :: CELL, CELL // 2 :: CELL]
    return (1 - likeness.correlation[usable]).clip(0, 0.6)


def _refined(wanted: Floats, details: Floats, flow: Floats) -> Floats:
    """Lucas-Kanade steps for a small homography, in which the cells that match weigh most."""
    down, across = np.gradient(wanted)
    slopes = (_PERSPECTIVE[0] * across + _PERSPECTIVE[1] * down).reshape(8, -1)
    for _ in range(6):
        pulled = _warped(details, flow)
        likeness = Likeness.of(wanted, pulled)
        trust = likeness.correlation.clip(0.1) ** 2 / (likeness.first**2 + likeness.first.mean() ** 2 + 0.1)
        weighted = slopes * (spread(trust) * _inside(flow, margin=1)).ravel()
        error = wanted - pulled * spread(likeness.first / (likeness.second + 0.1))
        terms = np.linalg.solve(weighted @ slopes.T + 0.05 * np.eye(8), weighted @ error.ravel())
        step = np.tensordot(terms.astype(np.float32), _PERSPECTIVE, (0, 1))
        flow = flow + step
        if np.abs(step).max() < 0.2:
            break
    return flow


def _inside(flow: Floats, margin: float) -> Mask:
    x, y = np.abs(X + flow[0]), np.abs(Y[:, None] + flow[1])
    inside: Mask = (x < WIDTH / 2 - margin) & (y < HEIGHT / 2 - margin / 2)
    return inside


def _warped(image: Floats, flow: Floats) -> Floats:
    x = (X - X[0] + flow[0]).clip(0, WIDTH - 1.001)
    y = ((Y - Y[0])[:, None] + flow[1]).clip(0, HEIGHT - 1.001)
    left, top = np.floor(x), np.floor(y)
    at, flat = (top * WIDTH + left).astype(np.intp), image.reshape(*image.shape[:-2], -1)
    upper, lower = (
        flat.take(row, -1) * (1 + left - x) + flat.take(row + 1, -1) * (x - left) for row in (at, at + WIDTH)
    )
    warped: Floats = (upper + (lower - upper) * (y - top)).astype(np.float32)
    return warped


def _without_parallax(first: Floats, second: Floats) -> Floats:
    """A step aside slides near things across far ones: a little, and all to one side. Growth does not."""
    padded, options = np.pad(second, ((0, 0), (0, 0), (_PARALLAX, _PARALLAX)), "edge"), []
    for side in (1, -1):
        slid = [padded[..., _PARALLAX + side * by :][..., :WIDTH] for by in range(_PARALLAX + 1)]
        costs = np.stack([smooth(smooth(difference(each, first)), 2) for each in slid])
        options.append((float(costs.min(axis=0).sum()), slid, costs))
    _, slid, costs = min(options, key=lambda option: option[0])
    best: Floats = np.choose(costs.argmin(axis=0), slid)
    return best


def _relit(first: Floats, second: Floats) -> Floats:
    """Takes out light that falls off across the whole picture. What darkens in one place is an outlier."""
    ratios = np.log((pool(first) + 8) / (pool(second) + 8)).reshape(3, -1).T
    places, residual = pool(_SLOPES).reshape(3, -1).T, ratios
    for _ in range(3):
        weighted = places.T / (1 + (np.abs(residual).max(axis=1) / 0.04) ** 2)
        terms = np.linalg.solve(weighted @ places + 1e-3 * np.eye(3), weighted @ ratios)
        residual = ratios - places @ terms
    factor = np.exp(np.tensordot(terms.T.astype(np.float32), _SLOPES, 1))
    relit: Floats = np.minimum((second + 8) * factor - 8, 255)
    return relit
