"""The ways in which a run's items failed, ranked. They come from stored votes, and change no score."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.runs.failure_modes import MODE_TITLES, UNCLEAR
from stevo_plugin.runs.run import CATEGORY_ORDER, OCCLUSION_ORDER, Run, TaskEntry
from stevo_plugin.runs.summary_format import CriterionModes, ModeCount, ModeRanking
from stevo_plugin.scoring.answers import Row
from stevo_plugin.scoring.table import AnswerTable


class FailedVideo(NamedTuple):
    task: TaskEntry
    modes: Sequence[str]


def criterion_rows(runs: Sequence[Run], criterion: str) -> list[Row]:
    """Of the scored tasks in every seed. A criterion that has modes asks one question."""
    [question] = CRITERIA[criterion].verdict_names
    return [row for seed in AnswerTable(runs).seeds for row in seed.rows(question).values() if row.scored]


def failed_videos(runs: Sequence[Run], criterion: str) -> list[FailedVideo]:
    rows = criterion_rows(runs, criterion)
    return [FailedVideo(row.task, row.result.modes) for row in rows if row.result and row.passed is False]


def failure_modes(runs: Sequence[Run]) -> dict[str, CriterionModes]:
    """By criterion, for those that have a verdict. With several seeds, each seed's video counts."""
    found: dict[str, CriterionModes] = {}
    for name in MODE_TITLES:
        if any(row.from_judge for row in criterion_rows(runs, name)):
            failed = failed_videos(runs, name)
            found[name] = {
                **ranking(name, failed),
                "by_category": _grouped(name, failed, lambda task: task.category, CATEGORY_ORDER),
                "by_occlusion": _grouped(name, failed, lambda task: task.occlusion, OCCLUSION_ORDER),
            }
    return found


def ranking(criterion: str, failed: Sequence[FailedVideo]) -> ModeRanking:
    modes: list[ModeCount] = [
        {"mode": mode, "title": title, "count": len(ids), "tasks": sorted(set(ids))}
        for mode, title in MODE_TITLES[criterion].items()
        if (ids := [video.task.id for video in failed if mode in video.modes])
    ]
    unnamed = [video.task.id for video in failed if MODE_TITLES[criterion].keys().isdisjoint(video.modes)]
    return {
        "failed": len(failed),
        "modes": sorted(modes, key=lambda each: (each["mode"] == UNCLEAR, -each["count"])),
        "unnamed": len(unnamed),
        "unnamed_tasks": sorted(set(unnamed)),
    }


def _grouped(
    criterion: str, failed: Sequence[FailedVideo], group_of: Callable[[TaskEntry], str], order: Iterable[str]
) -> dict[str, ModeRanking]:
    """The groups that `order` names come first."""
    groups: dict[str, list[FailedVideo]] = {name: [] for name in order}
    for video in failed:
        groups.setdefault(group_of(video.task), []).append(video)
    return {name: ranking(criterion, videos) for name, videos in groups.items() if videos}
