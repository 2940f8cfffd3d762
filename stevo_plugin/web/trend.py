"""trend.html: a training curve as one offline page, with a chart for each metric."""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from stevo_plugin.reporting.curve import tasks_text
from stevo_plugin.reporting.curve_best import against_best, best_sentences, next_round_text
from stevo_plugin.reporting.curve_findings import curve_finding_text, curve_problem_text
from stevo_plugin.reporting.curve_gaps import curve_gap_text
from stevo_plugin.reporting.task_set import task_set_title
from stevo_plugin.runs.layout import REPORT
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_points import Point
from stevo_plugin.tables import p_text
from stevo_plugin.web.page import render_page

# The top of a chart's scale, in percent. Models near the floor would be a flat line under 100.
_CEILINGS = (20, 40, 60, 80, 100)
_MARGIN = 3
_LABEL_ROOM = 17
"""Between two labels of steps, in percent of the width: enough for six digits on a phone."""
_TREND_TITLES = {"rising": "Rising", "falling": "Falling", "unclear": "No clear trend"}


class _Dot(NamedTuple):
    """A point's place, in percent of the chart from its top left."""

    point: Point
    x: float
    y: float
    low: float
    high: float


class _Chart(NamedTuple):
    ceiling: int
    stretches: list[list[_Dot]]
    """The line is broken at each gap."""
    peak: int | None


class _Column(NamedTuple):
    """The part of the chart that is nearest to a step, in percent of its width."""

    left: float
    width: float


def render_trend(curve: Curve, reported: Collection[Path]) -> bytes:
    """`reported` are the run folders that have a report. They lie beside the page."""
    places = _places(curve.points)
    return render_page(
        "stevo_plugin.web",
        "trend.html",
        styles=("trend.css",),
        curve=curve,
        task_set=task_set_title([run for point in curve.points for run in point.runs]),
        places=places,
        columns=_columns(places),
        labelled=_labelled(places),
        plots={metric.name: _chart(curve, metric.name, places) for metric in curve.metrics},
        reports={
            point.step: {
                each.name: f"{quote(each.name)}/{REPORT}" for each in point.folders if each in reported
            }
            for point in curve.points
        },
        smaller_samples={point.step for point in curve.judged if point.evidence.tasks < len(curve.tasks)},
        leaders=curve.leaders,
        control=curve.control,
        advice=next_round_text(curve),
        against_best=against_best,
        best_sentences=best_sentences,
        finding_text=curve_finding_text,
        gap_text=curve_gap_text,
        problem_text=curve_problem_text,
        tasks_text=tasks_text,
        TRENDS=_TREND_TITLES,
        p_text=p_text,
    )


def _places(points: Sequence[Point]) -> dict[int, float]:
    steps = [point.step for point in points]
    if len(steps) < 2:
        return dict.fromkeys(steps, 50.0)
    span, width = steps[-1] - steps[0], 100 - 2 * _MARGIN
    return {step: round(_MARGIN + width * (step - steps[0]) / span, 2) for step in steps}


def _columns(places: dict[int, float]) -> dict[int, _Column]:
    if not places:
        return {}
    edges = [0.0, *((left + right) / 2 for left, right in pairwise(places.values())), 100.0]
    return {
        step: _Column(round(left, 3), round(right - left, 3))
        for step, (left, right) in zip(places, pairwise(edges), strict=True)
    }


def _labelled(places: dict[int, float]) -> list[int]:
    """The first step, the last, and those between that have room."""
    steps = list(places)
    chosen = steps[:1]
    for step in steps[1:-1]:
        if places[chosen[-1]] + _LABEL_ROOM <= places[step] <= places[steps[-1]] - _LABEL_ROOM:
            chosen.append(step)
    return list(dict.fromkeys([*chosen, *steps[-1:]]))


def _chart(curve: Curve, metric: str, places: dict[int, float]) -> _Chart:
    highest = max((point.final(metric).ci95[1] for point in curve.judged), default=1)
    ceiling = next(each for each in _CEILINGS if each >= 100 * highest)

    def from_top(rate: float) -> float:
        return round(100 * (1 - 100 * rate / ceiling), 2)

    def dot(point: Point) -> _Dot:
        figure = point.final(metric)
        low, high = figure.ci95
        return _Dot(point, places[point.step], from_top(figure.rate), from_top(low), from_top(high))

    groups = groupby(curve.points, key=lambda point: point.gap is None)
    return _Chart(
        ceiling, [list(map(dot, points)) for judged, points in groups if judged], curve.peak(metric)
    )
