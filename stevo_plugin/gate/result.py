"""A gate's decision, as an exit code, as JSON, in words and as Markdown."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from stevo_plugin.errors import ExitCode
from stevo_plugin.gate.spec import Target
from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.tables import (
    Block,
    Table,
    as_lines,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)
from stevo_plugin.text import counted, some

Status = Literal["passed", "inconclusive", "failed", "incomplete"]


@dataclass(frozen=True)
class Floor:
    """A floor on a measured rate. A video with no verdict counts as failed."""

    metric: str
    category: str | None
    status: Literal["passed", "failed", "blind", "incomplete"]
    """`blind`: no result could have failed it. `incomplete`: that depends on the tasks without a verdict."""
    minimum: float
    rate: float
    ci95: list[float]
    tasks: int
    reason: str | None = None
    """Why it did not pass."""
    seed_rates: list[float] = field(default_factory=list)
    """One for each of `candidates`."""


@dataclass(frozen=True)
class Comparison:
    """One metric against the baseline, paired by task."""

    metric: str
    category: str | None
    status: Literal["passed", "inconclusive", "failed", "not gated", "blind", "incomplete"]
    """`blind`: no result could have failed it. `incomplete`: that depends on the tasks without a verdict."""
    reason: str | None
    """Why it did not pass, or what to know although it did."""
    baseline_rate: float
    candidate_rate: float
    difference: float
    """The candidate's rate minus the baseline's."""
    ci95: list[float]
    """Below zero exactly when the drop is significant."""
    p_value: float | None
    """One-sided, for a drop. Null where the metric is not gated."""
    p_adjusted: float | None
    """After Holm's correction over the gated metrics."""
    margin: float | None
    detectable_drop: float | None
    """The smallest drop that this run had an 80% chance to detect. Null if it could detect none."""
    tasks: int
    scenes: int
    flipped_down: list[str]
    flipped_up: list[str]
    seed_rates: list[float] = field(default_factory=list)
    baseline_seed_rates: list[float] = field(default_factory=list)
    """One for each of `baselines`, as `seed_rates` has for `candidates`. Empty where it is not gated."""


@dataclass(frozen=True)
class Gap:
    """A task without a verdict. It counts against the candidate, whichever side lacks it."""

    task_id: str
    side: Literal["candidate", "baseline"]
    reason: str


_FLIPS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """A release gate's decision, with its evidence."""

    decision: str = ""
    """One sentence: the decision, what dropped, and the smallest drop that could have been seen."""
    status: Status
    exit_code: ExitCode
    reasons: list[str]
    """Why it did not pass."""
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
    floors: list[Floor]
    comparisons: list[Comparison]
    left_out: dict[str, str] = field(default_factory=dict)
    """The default metrics that are not gated, each with the reason."""
    allow_missing: int
    without_verdict: list[Gap]
    protocol_changes: list[str]
    """How the candidate's protocol differs from the baseline's."""
    allow_protocol_change: bool
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"exit_code": int(self.exit_code)}

    @property
    def headline(self) -> str:
        labels = {
            f"sample of {counted(self.sample or 0, 'task')}": self.sample is not None,
            "partial": self.partial and not self.whole_sample,
            "screening estimate": self.screening,
        }
        note = ", ".join(label for label, applies in labels.items() if applies)
        return f"Gate {self.status.upper()}" + (f" ({note})" if note else "")

    def lines(self) -> list[str]:
        """For a terminal. The status comes again at the end, where a log is read first."""
        ending = [f"{self.headline}, exit code {self.exit_code:d}", *self.reasons]
        return as_lines([self.decision, *self.evidence(), *ending])

    def evidence(self) -> Iterator[Block]:
        if self.floors:
            header = ("metric", "rate (95% interval)", "floor", "tasks", "result")
            yield Table("Floors, in %", header, [_floor_row(floor) for floor in self.floors])
        if self.comparisons:
            yield from self._against_baseline()
        yield from self._seeds()
        for side, outcome in (("candidate", "failed"), ("baseline", "passed")):
            if gaps := [f"{gap.task_id} ({gap.reason})" for gap in self.without_verdict if gap.side == side]:
                yield f"Without a verdict in the {side}, so counted as {outcome} there: {some(gaps)}"
        yield from (f"Protocol differs from the baseline's in {change}" for change in self.protocol_changes)
        yield from (f"Warning: {warning}" for warning in self.warnings)
        if self.screening:
            yield SCREENING_NOTICE

    def _seeds(self) -> Iterator[Block]:
        ours = {name_of(each): each.seed_rates for each in self.comparisons}
        ours |= {name_of(each): each.seed_rates for each in self.floors}
        theirs = {name_of(each): each.baseline_seed_rates for each in self.comparisons}
        for side, names, rates in (
            ("candidate", self.candidates, ours),
            ("baseline", self.baselines, theirs),
        ):
            rows = [[metric, *map(percent, each)] for metric, each in rates.items() if each]
            if len(names) > 1 and rows:
                title = f"The {side} is {len(names)} runs, averaged as seeds of one model. Each one, in %"
                yield Table(title, ("metric", *names), rows)

    def _against_baseline(self) -> Iterator[Block]:
        yield Table(
            f"Against the baseline {' + '.join(self.baselines)}, in %",
            ("metric", "baseline", "this", "change (95% interval)", "detectable", "p (Holm)", "result"),
            [_comparison_row(comparison) for comparison in self.comparisons],
        )
        yield "detectable: the smallest drop that this run had an 80% chance to detect."
        for each in self.comparisons:
            if each.status in ("not gated", "blind") or (each.status == "passed" and not each.margin):
                continue
            margin = f", margin {100 * each.margin:g} points" if each.margin else ""
            yield (
                f"{name_of(each)}: {counted(each.tasks, 'task')} in {counted(each.scenes, 'scene')}, "
                f"{len(each.flipped_down)} flipped down and {len(each.flipped_up)} up{margin}"
            )
            for direction, task_ids in (("down", each.flipped_down), ("up", each.flipped_up)):
                if task_ids:
                    yield f"  {direction}: {some(task_ids, _FLIPS_SHOWN)}"


def name_of(finding: Floor | Comparison) -> str:
    return str(Target(finding.metric, finding.category))


def _floor_row(floor: Floor) -> list[str]:
    rate = percent_with_interval(floor.rate, floor.ci95)
    return [name_of(floor), rate, f"{100 * floor.minimum:g}", str(floor.tasks), floor.status]


def _comparison_row(each: Comparison) -> list[str]:
    tested = ["", ""]
    if each.p_adjusted is not None:
        detectable = "none" if each.detectable_drop is None else percent(each.detectable_drop)
        tested = [detectable, p_text(each.p_adjusted)]
    rates = [percent(each.baseline_rate), percent(each.candidate_rate)]
    return [name_of(each), *rates, points_with_interval(each.difference, each.ci95), *tested, each.status]
