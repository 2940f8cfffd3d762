"""A metric's figure, which carries its standing. Only a final one has a rate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from stevo_plugin.runs.summary_format import FigureRecord
from stevo_plugin.scoring.answers import Outcome, Reason
from stevo_plugin.scoring.intervals import pooled_rate


@dataclass(frozen=True, kw_only=True)
class _Counts:
    passed: float
    """A whole number, except for a share, where a video can pass in part."""
    judged: int
    """Videos with a value. For one seed, that is tasks."""
    lacking: Mapping[Reason, int]
    """The other videos, by why they have none."""


@dataclass(frozen=True, kw_only=True)
class Final(_Counts):
    """Nothing that the run set out to judge is still awaited."""

    rate: float
    ci95: tuple[float, float]
    standing: Literal["final"] = "final"


@dataclass(frozen=True, kw_only=True)
class Unfinished(_Counts):
    """Some verdicts are awaited. Once they are in, the rate lies from `low` to `high`."""

    low: float
    high: float
    awaited: int
    standing: Literal["unfinished"] = "unfinished"


@dataclass(frozen=True, kw_only=True)
class Unmeasured(_Counts):
    """No judge answered, and nothing is awaited. Answers by rule alone make no rate."""

    standing: Literal["unmeasured"] = "unmeasured"


Figure = Final | Unfinished | Unmeasured
Figures = dict[str, Figure]
"""By metric."""
TaskOutcomes = tuple[str, Sequence[Outcome]]
"""A task's scene, and its outcome in each seed."""


def final_rate(figure: Figure) -> float | None:
    return figure.rate if isinstance(figure, Final) else None


def figure_record(figure: Figure) -> FigureRecord:
    """As every JSON file holds it."""
    return {
        "rate": final_rate(figure),
        "passed": figure.passed,
        "judged": figure.judged,
        "ci95": list(figure.ci95) if isinstance(figure, Final) else None,
        "standing": figure.standing,
        "range": [figure.low, figure.high] if isinstance(figure, Unfinished) else None,
        "lacking": {str(reason): count for reason, count in sorted(figure.lacking.items())},
    }


def figure_records(figures: Figures) -> dict[str, FigureRecord]:
    return {metric: figure_record(figure) for metric, figure in figures.items()}


def figure_of(tasks: Sequence[TaskOutcomes], *, answers: int = 1, has_evidence: bool = True) -> Figure:
    """Seeds are averaged within a task. A value is a share of at most `answers` answers."""
    values = [(scene, [each.value for each in seeds if each.value is not None]) for scene, seeds in tasks]
    lacking = dict(Counter(each.reason for _, seeds in tasks for each in seeds if each.reason))
    pooled = pooled_rate(values, answers=answers)
    passed, judged = pooled.passed, pooled.judged
    if awaited := sum(each.awaited for _, seeds in tasks for each in seeds):
        low, high = _ending(tasks, fill=0), _ending(tasks, fill=1)
        return Unfinished(passed=passed, judged=judged, lacking=lacking, low=low, high=high, awaited=awaited)
    if pooled.rate is None or pooled.ci95 is None or not has_evidence:
        return Unmeasured(passed=passed, judged=judged, lacking=lacking)
    low, high = pooled.ci95
    return Final(passed=passed, judged=judged, lacking=lacking, rate=pooled.rate, ci95=(low, high))


def _ending(tasks: Sequence[TaskOutcomes], *, fill: float) -> float:
    """The rate if every open video ends as `fill`. The command that finishes a run tries its errors too."""
    means = []
    for _, seeds in tasks:
        values = [each.value for each in seeds if each.value is not None]
        values += [fill for each in seeds if each.awaited or each.reason == "error"]
        if values:
            means.append(fmean(values))
    return fmean(means)
