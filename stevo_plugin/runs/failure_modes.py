"""The ways in which an item can fail, and which of them its votes name."""

from collections.abc import Iterable, Mapping
from typing import Any

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.runs.layout import read_report_file, report_path, reported_responses
from stevo_plugin.runs.run import Judging, Run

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


def modes_of_votes(question: Question, answers: Iterable[Mapping[str, Any]]) -> list[str]:
    """The modes that at least half of the votes against the video name."""
    named = [question.modes_in(each) for each in answers if each.get(question.name) is (not question.good)]
    if not named:
        return []
    return [mode for mode in question.modes if sum(mode in each for each in named) >= len(named) / 2]


def adopt_reported_modes(run: Run) -> None:
    """For a summary that holds no modes, take them from the votes in the task reports that are there."""
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            if result.status == "failed" and not result.modes and task_id in run.tasks:
                result.modes = _reported_modes(run, judging, task_id)


def _reported_modes(run: Run, judging: Judging, task_id: str) -> list[str]:
    result = judging.results[task_id]
    questions = [each for each in result.criterion.questions if each.modes]
    if not questions:
        return []
    report = read_report_file(report_path(run, judging, task_id)) or {}
    if not result.imported and report.get("video_sha256") != run.tasks[task_id].video_sha256:
        return []
    return [
        mode
        for question in questions
        if report.get(question.name) is result.verdicts.get(question.name)
        for mode in modes_of_votes(question, reported_responses(question, report) or [report])
    ]
