"""What a gate found on one metric. These are stored under `gate` in summary.json."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "inconclusive", "failed", "incomplete"]


@dataclass(frozen=True)
class Floor:
    """A floor on a measured rate. A video with no verdict counts as failed."""

    metric: str
    category: str | None
    status: Literal["passed", "failed"]
    minimum: float
    rate: float
    ci95: list[float]
    tasks: int


@dataclass(frozen=True)
class Comparison:
    """One metric against the baseline, paired by task."""

    metric: str
    category: str | None
    status: Literal["passed", "inconclusive", "failed", "not gated"]
    reason: str | None
    """Why it did not pass, or what to know although it did."""
    baseline_rate: float
    candidate_rate: float
    difference: float
    """The candidate's rate minus the baseline's."""
    ci95: list[float]
    p_value: float | None
    """One-sided, for a drop. Null where the metric is not gated."""
    p_adjusted: float | None
    """After Holm's correction for the number of gated metrics."""
    margin: float | None
    detectable_drop: float | None
    """The smallest drop that this run had an 80% chance to detect. Null if it could detect none."""
    tasks: int
    scenes: int
    flipped_down: list[str]
    flipped_up: list[str]


@dataclass(frozen=True)
class Gap:
    """A task without a verdict. It counts against the candidate, whichever side lacks it."""

    task_id: str
    side: Literal["candidate", "baseline"]
    reason: str
