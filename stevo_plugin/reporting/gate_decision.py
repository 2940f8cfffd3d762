"""A gate's first sentence: the decision, and what it rules out."""

from operator import attrgetter
from typing import assert_never

from stevo_plugin.gate.findings import (
    CheckFinding,
    DropNotRuledOut,
    DropWithinMargin,
    GateCause,
    MetricLeftOut,
    TasksLeftOut,
    VideosOfBaseline,
)
from stevo_plugin.gate.result import Comparison, Floor, GateResult
from stevo_plugin.reporting.gate_findings import cause_words, check_words, listed
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.text import counted

_FAILURES_NAMED = 2


def headline(gate: GateResult) -> str:
    notes = []
    if gate.sample is not None:
        notes.append(f"sample of {counted(gate.sample, 'task')}")
    if gate.partial and not gate.whole_sample:
        notes.append("partial")
    if gate.screening:
        notes.append("screening estimate")
    text = f"Gate {gate.status.upper()}"
    return f"{text} ({', '.join(notes)})" if notes else text


def grounds_text(gate: GateResult) -> str:
    match gate.status:
        case "passed":
            clauses = _passed(gate)
        case "failed":
            clauses = [_failures(gate)]
        case "inconclusive":
            clauses = _inconclusive(gate)
        case "incomplete":
            clauses = [cause_words(gate.causes[0]).clause]
            if failures := _failures(gate):
                clauses.append(f"whatever the gaps hold, {failures}")
        case _:
            assert_never(gate.status)
    return f"{'; '.join(clauses)}."


def causes_in_grounds(gate: GateResult) -> list[GateCause]:
    """Those that the first sentence states in full."""
    if gate.status == "failed":
        return [*_failed_checks(gate)[:_FAILURES_NAMED]]
    return gate.causes[:1]


def _failures(gate: GateResult) -> str:
    clauses = [check_words(finding).clause for finding in _failed_checks(gate)]
    return listed(clauses, most=_FAILURES_NAMED) if clauses else ""


def _failed_checks(gate: GateResult) -> list[CheckFinding]:
    """Floors, then the largest drops."""
    checks: list[Floor | Comparison] = [*gate.floors, *sorted(gate.comparisons, key=attrgetter("difference"))]
    return [each.finding for each in checks if each.finding and each.status == "failed"]


def _passed(gate: GateResult) -> list[str]:
    clauses = []
    if gated := [each for each in gate.comparisons if each.status != "not gated"]:
        clauses.append(f"it rules out {_ruled_out(gated)}")
    if floors := [metric_name(floor.target) for floor in gate.floors if floor.status == "passed"]:
        meet = "meets its floor" if len(floors) == 1 else "meet their floors"
        clauses.append(f"{listed(floors, most=3)} {meet}")
    if allowed := [check_words(each).clause for each in gate.cautions if isinstance(each, DropWithinMargin)]:
        clauses.append(listed(allowed, most=1))
    if left_out := [metric_name(each.metric) for each in gate.cautions if isinstance(each, MetricLeftOut)]:
        clauses.append(f"it leaves out {listed(left_out, most=2)}")
    if narrowed := [each for each in gate.cautions if isinstance(each, TasksLeftOut)]:
        gaps = [f"{counted(len(each.task_ids), 'task')} from {metric_name(each.metric)}" for each in narrowed]
        clauses.append(f"it leaves out {listed(gaps, most=2)}")
    if gate.differences:
        clauses.append("the baseline was judged differently")
    if shared := sum(len(each.task_ids) for each in gate.cautions if isinstance(each, VideosOfBaseline)):
        clauses.append(f"the baseline has {shared} of its videos too")
    return clauses


def _ruled_out(gated: list[Comparison]) -> str:
    by_margin: dict[float, list[str]] = {}
    for each in gated:
        by_margin.setdefault(each.margin or 0, []).append(metric_name(each.target))
    parts: list[str] = []
    for margin, names in by_margin.items():
        where = listed(names) if len(names) <= 2 else f"each of {len(names)} metrics"
        size = f"of {100 * margin:g}" if parts else f"a drop of {100 * margin:g} points"
        parts.append(f"{size} in {where}")
    return listed(parts)


def _inconclusive(gate: GateResult) -> list[str]:
    first = gate.causes[0]
    if isinstance(first, DropNotRuledOut):
        open_drops = [each for each in gate.causes if isinstance(each, DropNotRuledOut)]
        widest = max(open_drops, key=lambda each: each.largest_drop / each.margin)
        return [check_words(widest).clause, _way_out(gate)]
    words = cause_words(first)
    return [words.clause] if words.advice else [words.clause, "select more tasks"]


def _way_out(gate: GateResult) -> str:
    if gate.seeds_needed is None:
        return "no number of seeds would decide it"
    advice = f"{gate.seeds_needed} seeds a side should decide it"
    return f"{advice}, if the models are alike" if gate.more_seeds and gate.more_seeds.if_alike else advice
