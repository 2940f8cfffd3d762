"""The report's memory curve: where its points are drawn, and which videos each one opens."""

import math
from dataclasses import dataclass

from stevo_plugin.reporting import memory_curve as words
from stevo_plugin.scoring.hidden_lengths import NOT_FOUND
from stevo_plugin.scoring.memory_curve import MemoryCurve, MemoryPoint
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.web.report.videos import ShownVideo

_MOST_LABELS = 6
"""As many as fit side by side on a phone."""


@dataclass(frozen=True)
class ChartMark:
    """In percent of the chart, from its top left."""

    point: MemoryPoint
    x: float
    y: float
    top: float
    bottom: float
    labelled: bool


class MemorySection:
    words = words

    def __init__(self, curve: MemoryCurve | None, shown: AnswerTable) -> None:
        self.curve = curve
        points = curve.points if curve else ()
        self.marks = _marks([point for point in points if point.name != NOT_FOUND])
        self.filters: dict[str, str] = {}
        """By name, the titles of the points whose videos are all in the task list."""
        self._tags: dict[tuple[int, str], str] = {}
        for point in points:
            videos = [(video.seed.number, video.task.id) for video in point.videos]
            if all(task_id in shown.seeds[seed].tasks for seed, task_id in videos):
                self.filters[point.name] = words.point_title(point)
                self._tags |= dict.fromkeys(videos, f"length.{point.name}")

    def tag(self, video: ShownVideo) -> str:
        return self._tags.get((video.seed.number, video.task.id), "")

    @property
    def half(self) -> float:
        """The height of half the progress at the shortest hiding that was made."""
        assert self.curve is not None
        return _height(self.curve.made[0].figure.rate / 2)

    @property
    def band(self) -> tuple[float, float] | None:
        """The left edge and the width of the interval in which progress halves."""
        if self.curve is None or self.curve.halving is None:
            return None
        places = {mark.point.asked: mark.x for mark in self.marks}
        low, high = self.curve.halving.ci95
        right = 100 if high is None else places[high]
        return places[low], round(right - places[low], 2)


def _marks(points: list[MemoryPoint]) -> list[ChartMark]:
    """Evenly spaced, which for lengths that double is a logarithmic scale."""
    marks = []
    for index, point in enumerate(points):
        low, high = point.figure.ci95
        x = round(100 * (index + 0.5) / len(points), 2)
        labelled = index % math.ceil(len(points) / _MOST_LABELS) == 0
        marks.append(ChartMark(point, x, _height(point.figure.rate), _height(high), _height(low), labelled))
    return marks


def _height(rate: float) -> float:
    return round(100 * (1 - rate), 2)
