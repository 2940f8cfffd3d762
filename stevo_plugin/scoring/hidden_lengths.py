"""A model's videos, grouped by how long their subject was hidden as the pixels show it."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.scoring.answers import Outcome
from stevo_plugin.scoring.figures import Figure, Figures
from stevo_plugin.scoring.table import AnswerTable, SeedAnswers

NOT_FOUND = "none"
_EDGES = (0, 1, 2, 4, 8, 16, 32)
_RANGES = (*(f"{low}-{high}" for low, high in pairwise(_EDGES)), f"{_EDGES[-1]}+")
"""In seconds. Each holds its lower end."""


class SeedVideo(NamedTuple):
    """Each seed's video of a task has a length of its own."""

    seed: SeedAnswers
    task: TaskEntry

    def outcome(self, metric: str) -> Outcome:
        return self.seed.outcomes(metric)[self.task.id]


def by_measured_length(table: AnswerTable) -> dict[str, list[SeedVideo]]:
    """The scored videos that were to hide their subject, shortest first. Empty if none was seen to."""
    groups: dict[str, list[SeedVideo]] = {name: [] for name in (*_RANGES, NOT_FOUND)}
    for seed in table.seeds:
        for task in seed.tasks.values():
            if task.occlusion != "none" and not task.missing:
                groups[_range_of(task.hidden_seconds)].append(SeedVideo(seed, task))
    if not any(groups[name] for name in _RANGES):
        return {}
    return {name: videos for name, videos in groups.items() if videos}


def by_hidden_seconds(table: AnswerTable) -> dict[str, Figures]:
    groups = by_measured_length(table)
    figures: dict[str, Figures] = {name: {} for name in groups}
    for metric in table.metrics:
        # A video that is still to be judged may not have been measured, and can end in any group.
        unplaced = [video for video in groups.get(NOT_FOUND, ()) if video.outcome(metric).awaited]
        for name, videos in groups.items():
            covered = videos if name == NOT_FOUND else [*videos, *unplaced]
            figures[name][metric] = figure_of_videos(table, metric, covered)
    return figures


def figure_of_videos(table: AnswerTable, metric: str, videos: Iterable[SeedVideo]) -> Figure:
    """Those of one task are averaged, so that it stays the unit."""
    tasks: dict[str, tuple[str, list[Outcome]]] = {}
    for video in videos:
        scene = table.tasks.get(video.task.id, video.task).scene
        _, outcomes = tasks.setdefault(video.task.id, (scene, []))
        outcomes.append(video.outcome(metric))
    return table.figure_over(metric, list(tasks.values()))


def measured_lengths(videos: Sequence[SeedVideo]) -> list[float]:
    return [video.task.hidden_seconds for video in videos if video.task.hidden_seconds is not None]


def _range_of(seconds: float | None) -> str:
    return NOT_FOUND if seconds is None else _RANGES[bisect_right(_EDGES[1:], seconds)]
