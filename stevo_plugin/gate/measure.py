"""One metric's values on both sides of a gate. The checks need nothing else of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.scoring.paired import Grid, Paired, PairGrid


@dataclass(frozen=True)
class Values:
    """One side's results. The two grids differ only in a gap."""

    lowest: Grid
    """If every lacking answer is bad."""
    highest: Grid
    """If every lacking answer is good."""

    @property
    def seeds(self) -> int:
        return int(self.lowest.shape[1])

    @property
    def has_gap(self) -> NDArray[np.bool_]:
        """For each task, whether some seed lacks an answer."""
        return np.asarray((self.lowest != self.highest).any(axis=1))

    @property
    def has_verdict(self) -> bool:
        return bool((self.lowest == self.highest).any())


@dataclass(frozen=True)
class Measure:
    task_ids: Sequence[str]
    scenes: NDArray[np.intp]
    """Each task's scene, numbered from 0 up."""
    candidate: Values
    baseline: Values
    by_rule: NDArray[np.bool_]
    """The tasks that pass whatever their video shows."""
    made_of: tuple[str, ...]
    """The metric itself or, for a share, the metric of each question that it counts."""
    answers: int = 1
    """The most answers that one value is a share of."""

    def gaps(self, side: Values) -> list[str]:
        return [self.task_ids[row] for row in np.flatnonzero(side.has_gap).tolist()]

    @property
    def has_gaps(self) -> bool:
        return bool(self.candidate.has_gap.any() or self.baseline.has_gap.any())

    def gaps_against_candidate(self) -> Paired:
        return self._paired(self.candidate.lowest, self.baseline.highest)

    def gaps_for_candidate(self) -> Paired:
        return self._paired(self.candidate.highest, self.baseline.lowest)

    def worst_candidate(self) -> Paired:
        worst = np.zeros_like(self.candidate.lowest)
        worst[self.by_rule] = 1
        return self._paired(worst, self.baseline.highest)

    def _paired(self, candidate: Grid, baseline: Grid) -> Paired:
        return Paired(PairGrid(self.task_ids, self.scenes, candidate, baseline, self.answers))
