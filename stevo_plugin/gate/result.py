"""A gate's decision and its evidence, as data. Later fields have defaults, so that stored gates open."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from stevo_plugin.errors import ExitCode
from stevo_plugin.gate.findings import CheckFinding, GateCause, GateCaution, Side
from stevo_plugin.gate.more_seeds import MoreSeeds
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.answers import Reason
from stevo_plugin.scoring.differences import Mismatch

Status = Literal["passed", "inconclusive", "failed", "incomplete"]
ComparisonStatus = Literal["passed", "inconclusive", "failed", "not gated", "blind", "incomplete"]
GapCause = Reason | Literal["no_verdict"]


@dataclass(frozen=True, kw_only=True)
class _Check:
    metric: str
    category: str | None
    finding: CheckFinding | None = None
    """Why it did not pass, or what to know although it did."""
    gaps: int = 0
    """The candidate's tasks without a verdict. With any, its rate is the lowest that it can be."""
    tasks: int
    seed_rates: list[float] = field(default_factory=list)
    """One for each of `candidates`. Empty where the metric is not gated."""

    @property
    def target(self) -> Target:
        return Target(self.metric, self.category)


@dataclass(frozen=True, kw_only=True)
class Floor(_Check):
    """A floor on a measured rate. A video with no verdict counts as failed."""

    status: Literal["passed", "failed", "blind", "incomplete"]
    """`blind`: no result could have failed it. `incomplete`: that depends on the tasks without a verdict."""
    minimum: float
    rate: float
    ci95: list[float]


@dataclass(frozen=True, kw_only=True)
class Comparison(_Check):
    """One metric against the baseline, paired by task."""

    status: ComparisonStatus
    """`blind`: no result could have failed it. `incomplete`: that depends on the tasks without a verdict."""
    baseline_rate: float
    candidate_rate: float
    difference: float
    """The candidate's rate minus the baseline's."""
    ci95: list[float]
    """The 95% interval of the difference, with no correction for the number of metrics."""
    p_value: float | None
    """One-sided, for a drop. Null where the metric is not gated."""
    p_adjusted: float | None
    """After Holm's correction over the gated metrics."""
    margin: float | None
    """The drop that a pass must rule out: the user's margin, or else the default one."""
    detectable_drop: float | None
    """The smallest drop that this run had an 80% chance to detect. Null if it could detect none."""
    scenes: int
    flipped_down: list[str]
    flipped_up: list[str]
    baseline_seed_rates: list[float] = field(default_factory=list)
    """One for each of `baselines`. Empty where the metric is not gated."""
    baseline_gaps: int = 0
    """The baseline's tasks without a verdict. With any, its rate is the highest that it can be."""


@dataclass(frozen=True)
class Gap:
    """A task without a verdict. It counts against the candidate, whichever side lacks it."""

    task_id: str
    side: Side
    cause: GapCause = "no_verdict"
    subject: str = ""
    """The criterion or the metric that lacks it."""


@dataclass(frozen=True, kw_only=True)
class GateResult:
    status: Status
    exit_code: ExitCode
    seeds_needed: int | None = None
    """In an inconclusive gate, the seeds for each side that should decide it. Null if none would."""
    more_seeds: MoreSeeds | None = None
    """What is left to make, with `seeds_needed`."""
    causes: list[GateCause] = field(default_factory=list)
    """The findings that kept it from passing."""
    cautions: list[GateCaution] = field(default_factory=list)
    """The findings that did not change the decision."""
    partial: bool
    """It covers only some of the tasks or criteria."""
    sample: int | None = None
    """The size of the sample that it is confined to."""
    whole_sample: bool = False
    """It covers every task and criterion of that sample."""
    screening: bool
    candidates: list[str]
    baselines: list[str]
    alpha: float
    floors: Sequence[Floor]
    comparisons: Sequence[Comparison]
    allow_missing: int
    without_verdict: Sequence[Gap]
    differences: list[Mismatch] = field(default_factory=list)
    """How the candidate's protocol differs from the baseline's."""
    allow_protocol_change: bool
