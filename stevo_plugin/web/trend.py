"""trend.html: a training curve as one offline page, with a chart for each metric."""

from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from stevo_plugin.runs.layout import REPORT
from stevo_plugin.scoring.trend import Curve, Point
from stevo_plugin.tables import p_text
from stevo_plugin.web.page import render_page
from stevo_plugin.web.report.build import without_folders

# The top of a chart's scale, in percent. Models near the floor would be a flat line under 100.
_CEILINGS = (20, 40, 60, 80, 100)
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


def render_trend(curve: Curve, reported: Collection[Path]) -> bytes:
    """`reported` are the run folders that have a report. They lie beside the page."""
    places = _places(curve.points)
    return render_page(
        "stevo_plugin.web",
        "trend.html",
        styles=("trend.css",),
        curve=curve,
        places=places,
        labelled=_labelled(places),
        plots={metric.name: _chart(curve, metric.name, places) for metric in curve.metrics},
        reports={
            point.step: {
                each.name: f"{quote(each.name)}/{REPORT}" for each in point.folders if each in reported
            }
            for point in curve.points
        },
        TRENDS=_TREND_TITLES,
        p_text=p_text,
        without_folders=without_folders,
    )


def _places(points: Sequence[Point]) -> dict[int, float]:
    steps = [point.step for point in points]
    if len(steps) < 2:
        return dict.fromkeys(steps, 50.0)
    return {step: round(3 + 94 * (step - steps[0]) / (steps[-1] - steps[0]), 2) for step in steps}


def _labelled(places: dict[int, float]) -> list[int]:
    """The first step, the last, and those between that have room."""
    steps = list(places)
    chosen = steps[:1]
    for step in steps[1:-1]:
        if places[chosen[-1]] + _LABEL_ROOM <= places[step] <= places[steps[-1]] - _LABEL_ROOM:
            chosen.append(step)
    return chosen + steps[1:][-1:]


def _chart(curve: Curve, metric: str, places: dict[int, float]) -> _Chart:
    highest = max((end for point in curve.judged for end in point.rates[metric].ci95 or ()), default=1)
    ceiling = next(each for each in _CEILINGS if each >= 100 * highest)

    def mark(point: Point) -> _Dot:
        rate = point.rates[metric]
        heights = (round(100 - 10_000 * each / ceiling, 2) for each in (rate.rate or 0, *(rate.ci95 or ())))
        return _Dot(point, places[point.step], *heights)

    groups = groupby(curve.points, key=lambda point: point.gap is None)
    return _Chart(ceiling, [list(map(mark, points)) for judged, points in groups if judged])
