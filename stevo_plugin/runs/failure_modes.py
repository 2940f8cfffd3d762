"""The ways in which a run's items failed, ranked. They come from stored votes, and change no score."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.runs.layout import read_report_file, report_path
from stevo_plugin.runs.result import VERDICTS
from stevo_plugin.runs.run import CATEGORY_ORDER, OCCLUSION_ORDER, Run, TaskEntry
from stevo_plugin.runs.summary_format import CriterionModes, ModeCount, ModeRanking

UNCLEAR = "unclear"
"""The diagnosis that names nothing. It ranks last, however common it is."""


def _titles_of(criterion: Criterion) -> dict[str, str]:
    questions = filter(None, (*criterion.questions, criterion.diagnosis))
    return {mode: title for question in questions for mode, title in question.modes.items()}


MODE_TITLES = {
    name: titles
    for name, criterion in sorted(CRITERIA.items(), key=lambda pair: pair[1].diagnosis is None)
    if (titles := _titles_of(criterion))
}
"""By criterion, for those that have modes. The diagnosed one comes first."""


class FailedVideo(NamedTuple):
    task: TaskEntry
    modes: Sequence[str]


def modes_of_votes(question: Question, answers: Iterable[Mapping[str, Any]]) -> list[str]:
    """The modes that at least half of the votes against the video name."""
    named = [question.modes_in(each) for each in answers if each.get(question.name) is (not question.good)]
    return [mode for mode in question.modes if 2 * sum(mode in each for each in named) >= len(named) > 0]


def adopt_reported_modes(run: Run) -> None:
    """For a summary that holds no modes, take them from the votes in the task reports that are there."""
    for judging in run.judgings:
        for question in (each for each in run.criteria[judging.criterion].questions if each.modes):
            for task_id, result in judging.results.items():
                if result.modes or result.status != "failed" or task_id not in run.tasks:
                    continue
                report = read_report_file(report_path(run, judging, task_id)) or {}
                same_video = result.imported or report.get("video_sha256") == run.tasks[task_id].video_sha256
                if same_video and report.get(question.name) is result.verdicts.get(question.name):
                    result.modes = modes_of_votes(question, _answers_in(report, question))


def _answers_in(report: dict[str, Any], question: Question) -> list[dict[str, Any]]:
    """The reference's report of a single vote has no list of responses."""
    responses = report.get(question.responses_key)
    listed = [each for each in responses if isinstance(each, dict)] if isinstance(responses, list) else []
    return listed or [report]


def judged_tasks(run: Run, criterion: str) -> set[str]:
    """The ids of the scored tasks that have a verdict under the criterion."""
    results = run.active[criterion].results if criterion in run.active else {}
    return {task.id for task in run.expected if task.id in results and results[task.id].status in VERDICTS}


def failed_videos(runs: Iterable[Run], criterion: str) -> list[FailedVideo]:
    return [
        FailedVideo(task, result.modes)
        for run in runs
        if (judging := run.active.get(criterion))
        for task in run.expected
        if (result := judging.results.get(task.id)) and result.status == "failed"
    ]


def failure_modes(runs: Sequence[Run]) -> dict[str, CriterionModes]:
    """By criterion, for those that have a verdict. With several seeds, each seed's video counts."""
    found: dict[str, CriterionModes] = {}
    for name in MODE_TITLES:
        if any(judged_tasks(run, name) for run in runs):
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
    groups = {name: [video for video in failed if group_of(video.task) == name] for name in order}
    return {name: ranking(criterion, videos) for name, videos in groups.items() if videos}
