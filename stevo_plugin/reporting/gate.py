"""A gate's result with its words: what a summary stores, and what every output shows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from stevo_plugin.gate.findings import DropNotRuledOut, MetricLeftOut
from stevo_plugin.gate.result import Comparison, Floor, Gap, GateResult
from stevo_plugin.reporting.differences import mismatch_text
from stevo_plugin.reporting.gate_decision import causes_in_grounds, grounds_text, headline
from stevo_plugin.reporting.gate_findings import (
    cause_words,
    check_words,
    gap_text,
    left_out_text,
    warning_texts,
)
from stevo_plugin.reporting.gate_seeds import seed_advice, seed_commands
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.tables import (
    Block,
    Table,
    as_lines,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)
from stevo_plugin.text import counted, printable, some

_FLIPS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class WordedFloor(Floor):
    """A floor on a measured rate. A video with no verdict counts as failed."""

    reason: str | None = None
    """Its finding, in words."""


@dataclass(frozen=True, kw_only=True)
class WordedComparison(Comparison):
    """One metric against the baseline, paired by task."""

    reason: str | None = None
    """Its finding, in words."""


@dataclass(frozen=True, kw_only=True)
class WordedGap(Gap):
    """A task without a verdict. It counts against the candidate, whichever side lacks it."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class GateReport(GateResult):
    """A release gate's decision, with its evidence. An older one has the words and not the findings."""

    decision: str = ""
    """One sentence: the decision, and what it rules out."""
    grounds: str = ""
    """That sentence after its headline."""
    floors: list[WordedFloor]
    comparisons: list[WordedComparison]
    without_verdict: list[WordedGap]
    reasons: list[str]
    """`causes`, in words."""
    warnings: list[str]
    """`cautions`, in words."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The default metrics that are not gated, each with the reason."""
    protocol_changes: list[str]
    """`differences`, in words."""
    commands: list[str] = field(default_factory=list)
    """Those that make, judge and gate the seeds that are needed."""

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return {"decision": self.decision} | plain

    @property
    def headline(self) -> str:
        return headline(self)

    def lines(self) -> list[str]:
        """For a terminal. The status comes again at the end, where a log is read first."""
        lines = as_lines([self.decision, *self.evidence(), *self.next_steps()])
        # A command is not wrapped, so that it can be pasted.
        lines += [f"  {printable(command)}" for command in self.commands]
        return [*lines, f"{self.headline}, exit code {self.exit_code:d}"]

    def next_steps(self, *, under_decision: bool = False) -> list[str]:
        """What kept it from passing, and what to do. The table has each drop that is not ruled out.

        Straight `under_decision`, a cause that the decision states gives only its advice.
        """
        if not self.causes:  # an older gate has only the words
            return list(self.reasons)
        stated = causes_in_grounds(self) if under_decision else []
        steps = []
        for cause in self.causes:
            words = cause_words(cause)
            step = words.advice if cause in stated else str(words)
            if step and not isinstance(cause, DropNotRuledOut):
                steps.append(step)
        return [*steps, *seed_advice(self)] if self.status == "inconclusive" else steps

    def evidence(self) -> Iterator[Block]:
        if self.floors:
            header = ("metric", "rate (95% interval)", "floor", "tasks", "result")
            yield Table("Floors, in %", header, [_floor_row(floor) for floor in self.floors])
        if self.comparisons:
            yield from self._against_baseline()
        if len(self.candidates) > 1 or len(self.baselines) > 1:
            yield self._seed_ranges()
        for side, outcome in (("candidate", "failed"), ("baseline", "passed")):
            if gaps := [f"{gap.task_id} ({gap.reason})" for gap in self.without_verdict if gap.side == side]:
                yield f"Without a verdict in the {side}, so counted as {outcome} there: {some(gaps)}"
        yield from (f"Protocol differs from the baseline's in {change}" for change in self.protocol_changes)
        yield from (f"Warning: {warning}" for warning in self.warnings)
        if self.screening:
            yield SCREENING_NOTICE

    def _seed_ranges(self) -> Table:
        checks: list[Floor | Comparison] = [*self.comparisons, *self.floors]
        ours, theirs = {}, {}
        for check in checks:
            if check.seed_rates:
                text = _seed_range_text(check.seed_rates)
                ours[metric_name(check.target)] = f"at least {text}" if check.gaps else text
        for each in self.comparisons:
            text = _seed_range_text(each.baseline_seed_rates)
            theirs[metric_name(each.target)] = f"at most {text}" if each.baseline_gaps else text
        header = ["metric", f"this, {counted(len(self.candidates), 'seed')}"]
        rows = [[name, cell] for name, cell in ours.items()]
        if self.baselines:
            header.append(f"baseline, {counted(len(self.baselines), 'seed')}")
            rows = [[name, cell, theirs.get(name, "")] for name, cell in rows]
        return Table(
            "Each side's runs are averaged as seeds of one model. Their own rates, in %", header, rows
        )

    def _against_baseline(self) -> Iterator[Block]:
        yield Table(
            f"Against the baseline {some(self.baselines, 3)}, in %",
            ("metric", "baseline", "this", "change (95% interval)", "margin", "p (Holm)", "result"),
            [_comparison_row(comparison) for comparison in self.comparisons],
        )
        if self.status != "incomplete":
            yield from _detectable_drops(self.comparisons)
        for each in self.comparisons:
            if each.status != "failed":
                continue
            yield (
                f"{metric_name(each.target)}: {counted(each.tasks, 'task')} in "
                f"{counted(each.scenes, 'scene')}, {len(each.flipped_down)} flipped down and "
                f"{len(each.flipped_up)} up"
            )
            for direction, task_ids in (("down", each.flipped_down), ("up", each.flipped_up)):
                if task_ids:
                    yield f"  {direction}: {some(task_ids, _FLIPS_SHOWN)}"


def gate_report(gate: GateResult) -> GateReport:
    left_out = [each for each in gate.cautions if isinstance(each, MetricLeftOut)]
    grounds = grounds_text(gate)
    words: dict[str, Any] = {
        "decision": f"{headline(gate)}: {grounds}",
        "grounds": grounds,
        "floors": [WordedFloor(**vars(each), reason=_reason(each)) for each in gate.floors],
        "comparisons": [WordedComparison(**vars(each), reason=_reason(each)) for each in gate.comparisons],
        "without_verdict": [WordedGap(**vars(gap), reason=gap_text(gap)) for gap in gate.without_verdict],
        "reasons": [str(cause_words(cause)) for cause in gate.causes],
        "warnings": warning_texts(gate.cautions, several_seeds=len(gate.candidates) > 1),
        "left_out": {each.metric: left_out_text(each) for each in left_out},
        "protocol_changes": [mismatch_text(difference) for difference in gate.differences],
        "commands": seed_commands(gate.more_seeds) if gate.more_seeds else [],
    }
    return GateReport(**(vars(gate) | words))


def _reason(check: Floor | Comparison) -> str | None:
    return str(check_words(check.finding)) if check.finding else None


def _floor_row(floor: Floor) -> list[str]:
    rate = percent_with_interval(floor.rate, floor.ci95)
    if floor.gaps or floor.status == "incomplete":
        rate = f"at least {percent(floor.rate)}"
    return [metric_name(floor.target), rate, f"{100 * floor.minimum:g}", str(floor.tasks), floor.status]


def _comparison_row(each: Comparison) -> list[str]:
    name, margin = metric_name(each.target), "" if each.margin is None else f"{100 * each.margin:g}"
    baseline, candidate = percent(each.baseline_rate), percent(each.candidate_rate)
    change = points_with_interval(each.difference, each.ci95)
    # With a gap the figures are the worst case, and no result.
    if each.baseline_gaps:
        baseline = f"at most {baseline}"
    if each.gaps:
        candidate = f"at least {candidate}"
    if each.gaps or each.baseline_gaps:
        change = f"at worst {change}"
    if each.status == "incomplete":
        return [name, baseline, "n/a", "", margin, "", each.status]
    return [
        name,
        baseline,
        candidate,
        change,
        margin,
        "" if each.p_adjusted is None else p_text(each.p_adjusted),
        each.status,
    ]


def _detectable_drops(comparisons: Sequence[Comparison]) -> Iterator[str]:
    drops = sorted(
        (each.detectable_drop, metric_name(each.target)) for each in comparisons if each.detectable_drop
    )
    if not drops:
        return
    smallest, name = drops[0]
    text = f"The smallest drop that it had an 80% chance to catch is {percent(smallest)} points in {name}"
    yield f"{text}, and up to {percent(drops[-1][0])} in the others." if len(drops) > 1 else f"{text}."


def _seed_range_text(rates: Sequence[float]) -> str:
    if not rates:
        return ""
    lowest, highest = percent(min(rates)), percent(max(rates))
    return lowest if lowest == highest else f"{lowest} to {highest}"
