"""Follows the camera through a clip."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stevo_plugin.video.signals.pictures import (
    COLUMNS,
    ROWS,
    TEXTURE,
    Fit,
    Floats,
    Mask,
    Move,
    Template,
    likely_shifts,
    pool,
    spectrum,
)
from stevo_plugin.video.signals.views import View

FEWEST_CELLS = 10
"""A match on fewer cells may be chance, or one moving object."""
AWAY = 1 / 3
"""Of the frame. By then a subject composed on the near third has left it."""
NEW_KEY_AFTER = 0.04
MOVING = 0.015
"""Shares of the frame: since the key picture, and in one step."""


class Camera:
    """Looks for a key picture in each new one, and takes a new key only once the camera has moved.

    Comparing neighbours would not do: a sheet that slides over a still scene soon becomes the dominant
    motion. It is not in the key, so here it only lowers the number of matches.
    """

    def __init__(self, details: Floats) -> None:
        self.pose = Move()
        """From the first picture to the latest."""
        self._key = Template(details)
        self._key_pose = self.pose
        self._spectrum = self._key.spectrum
        self._step = Move()
        self._lost = False
        self._travelling = False
        self._share = 1.0

    def follow(self, details: Floats) -> Move:
        earlier, self._spectrum = self._spectrum, spectrum(details)
        steps = [step for step in likely_shifts(earlier, self._spectrum) if step.size]
        if self._step.size > MOVING / 3:
            steps.append(self._step)
        held = self.pose.since(self._key_pose)
        guesses = [held, *(held.then(step) for step in steps)]
        if self._lost:
            guesses += [Move(), *likely_shifts(self._key.spectrum, self._spectrum, 1)]
        fit = self._key.find(details, guesses)
        convincing, was_found, self._share = self._convincing(fit, held), self._share > 0.7, fit.share
        if convincing:
            self._accept(fit, details)
        elif self._turning:
            # A turning camera that meets blur or a bare wall has not stopped dead.
            self._move_to(self.pose.then(Move(0.7 * self._step.x, 0.7 * self._step.y)))
            self._take_key(details)
        elif was_found and _has_texture(details):
            # All was there a moment ago and nothing is now: a cut. The new shot is followed from here.
            self._step = Move()
            self._take_key(details)
        else:
            self._step, self._lost = Move(), True
        return self.pose

    @property
    def _turning(self) -> bool:
        return self._travelling and self._step.shift > MOVING

    def _accept(self, fit: Fit, details: Floats) -> None:
        if fit.move.size <= NEW_KEY_AFTER:
            self._move_to(self._key_pose.then(fit.move))
        elif self._turning or fit.share > 0.85 or _widespread(self._moved_cells(fit, details)):
            self._move_to(self._key_pose.then(fit.move))
            self._travelling = True
            self._take_key(details)
        else:
            # One thing has moved, in front of a background that looks the same wherever it lies.
            self._step = Move()

    def _moved_cells(self, fit: Fit, details: Floats) -> Mask:
        return fit.matched & (fit.correlation > self._key.compare(details, Move()).correlation + 0.15)

    def _convincing(self, fit: Fit, held: Move) -> bool:
        if self._turning:
            return fit.matched.sum() >= FEWEST_CELLS / 2 and fit.share > 0.25
        if fit.matched.sum() < FEWEST_CELLS:
            return False
        if fit.move.since(held).size <= MOVING:
            return fit.share > 0.2
        # A camera that sets off keeps most of what was there. Behind a blocker, a weak match is chance.
        return fit.share > (max(0.3, 0.6 * self._share) if self._share > 0.35 else 0.6)

    def _move_to(self, pose: Move) -> None:
        self._step = Move() if self._lost else pose.since(self.pose)
        self.pose, self._lost = pose, False
        self._travelling &= self._step.size > MOVING / 3

    def _take_key(self, details: Floats) -> None:
        self._key, self._key_pose = Template(details), self.pose


def _has_texture(details: Floats) -> bool:
    return bool((pool(np.abs(details)) > TEXTURE).mean() > 0.4)


def _widespread(cells: Mask) -> bool:
    rows, columns = np.nonzero(cells)
    if len(rows) < FEWEST_CELLS:
        return False
    # Cells that fill a box evenly deviate from its centre by its side over the root of 12.
    return bool(12 * rows.std() * columns.std() > 0.25 * ROWS * COLUMNS)


def close_loop(views: Sequence[View]) -> list[View]:
    """Take the drift out of the way back, if the opening view is recognised there."""
    farthest = _farthest(views)
    way_back = views[farthest + 1 :]
    if max(view.pose.shift for view in views) < AWAY or not way_back:
        return list(views)
    home = Template(views[0].details)
    tried = [*way_back[:: -max(len(way_back) // 5, 1)], min(way_back, key=lambda view: view.pose.shift)]
    fits = [
        (home.find(view.details, [view.pose, *likely_shifts(home.spectrum, spectrum(view.details))]), view)
        for view in tried
    ]
    fit, view = max(fits, key=lambda pair: pair[0].support)
    if fit.share < 0.5 or fit.matched.sum() < 20 or fit.move.shift > AWAY:
        return list(views)
    if fit.move.since(view.pose).shift > AWAY:
        # The way back was missed, as happens after a bare wall. It is followed anew, outwards from home.
        at = views.index(view)
        outwards = _retraced(views[at:farthest:-1], fit.move)
        reached = _farthest(outwards)
        return [*views[: at - reached], *outwards[reached:0:-1], *_retraced(views[at:], fit.move)]
    back = max(range(len(views)), key=lambda index: views[index].pose.shift) + 1
    corrected = [replace(later, pose=fit.move.then(later.pose.since(view.pose))) for later in views[back:]]
    return [*views[:back], *corrected]


def _farthest(views: Sequence[View]) -> int:
    """Where the camera first gets as far as it goes. A tracker that is lost stays there, and creeps."""
    shifts = np.array([view.pose.shift for view in views])
    return int((shifts >= 0.97 * shifts.max()).argmax())


def _retraced(views: Sequence[View], start: Move) -> list[View]:
    camera = Camera(views[0].details)
    return [replace(view, pose=start.then(camera.follow(view.details))) for view in views]
