"""What the report says of a model as a whole: its scores, its coverage and how it was judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stevo_plugin.criteria.criterion import Metric, Question
from stevo_plugin.criteria.stages import in_stage_order
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.runs.summary_format import judge_names
from stevo_plugin.scoring.coverage import coverage, is_complete, sampled_tasks
from stevo_plugin.scoring.figures import Unmeasured
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.usage import Usage
from stevo_plugin.web.report.videos import ShownVideo, videos_of

_LEADING = ("task_success", "strict_success", "state_progress")
_UNKNOWN = "Not recorded"
_DIGEST_SHOWN = 12


def questions_of(table: AnswerTable) -> list[Question]:
    """The protocol's, the user's own, and any others that the folders have judged."""
    questions: dict[str, Question] = {}
    for run in table.runs:
        shown = {*run.protocol.criteria, *run.extra_criteria, *run.active}
        for name, criterion in run.criteria.items():
            if name in shown:
                questions |= {question.name: question for question in criterion.questions}
    return in_stage_order(questions.values())


def _metrics_shown(table: AnswerTable) -> list[Metric]:
    asked = {question.name for question in questions_of(table)}
    metrics = [table.metrics[name] for name in dict.fromkeys((*_LEADING, *table.metrics))]
    return [metric for metric in metrics if asked.issuperset(metric.question_names)]


def rates_of(table: AnswerTable) -> dict[str, Any]:
    return {"overall": table.figures(), "category": table.by_category(), "occlusion": table.by_occlusion()}


def overview_of(table: AnswerTable) -> dict[str, Any]:
    """For the templates. Seeds share one protocol, so the first stands for how all were judged."""
    run, videos = table.runs[0], videos_of(table)
    scores, questions = rates_of(table), questions_of(table)
    metrics, rows = _metrics_shown(table), _judging_rows(run)
    # The first two that have a figure, so that a run of one criterion still opens on one.
    leading = [metrics[0], *(metric for metric in metrics if len(metric.questions) == 1)]
    leading.sort(key=lambda metric: isinstance(scores["overall"][metric.name], Unmeasured))
    return {
        "table": table,
        "run": run,
        "unit": "task" if len(table.seeds) == 1 else "video",
        "scores": scores,
        "questions": questions,
        "metrics": metrics,
        "own_criteria": {name for each in table.runs for name in each.extra_criteria},
        "headline": leading[:2],
        "coverage": _coverage(table, videos, questions),
        "complete": all(is_complete(each, sampled_tasks(each)) for each in table.runs),
        "imported": any(task.digest is None for task in table.tasks.values()),
        "usage": sum((each.usage for each in table.runs), Usage()),
        "latest_usage": sum((each.latest_usage for each in table.runs), Usage()),
        "protocol": rows,
        "judges": list(dict.fromkeys(judge for row in rows for judge in row.judges)),
        "by_rule": {
            question.metric.name: sum(video.row(question.name).by_rule for video in videos)
            for question in questions
            if question.request and question.metric
        },
    }


def _coverage(
    table: AnswerTable, videos: Sequence[ShownVideo], questions: Sequence[Question]
) -> dict[str, Any]:
    names = {(video.seed.number, video.task.id): video.id for video in videos}
    judged, errors = 0, []
    for seed in table.seeds:
        covered = coverage(seed.run)
        judged += covered["tasks_judged"]
        errors += [
            {**error, "video": names.get((seed.number, error["task_id"]))} for error in covered["errors"]
        ]
    statuses = [{video.question_status(question.name) for question in questions} for video in videos]
    lacking = {
        status: sum(status in found for found in statuses)
        for status in ("missing", "pending", "cut_off", "stale", "doubtful")
    }
    return {"judged": judged, "expected": len(videos), "errors": errors, "lacking": lacking}


@dataclass(frozen=True)
class JudgingRow:
    """How one criterion was judged, in words."""

    criterion: str
    judges: list[str]
    versions: str
    votes: str = _UNKNOWN
    settings: str = _UNKNOWN
    rubrics: str = "The reference's"


def _judging_rows(run: Run) -> list[JudgingRow]:
    versions = model_versions(run)
    return [_judging_row(run.active[name], ", ".join(versions[name]) or _UNKNOWN) for name in versions]


def _judging_row(judging: Judging, versions: str) -> JudgingRow:
    settings = judging.settings
    if settings is None:
        return JudgingRow(judging.criterion, [judging.slug], versions)
    judges = settings["judges"]
    each = " from each judge" if len(judges) > 1 else ""
    return JudgingRow(
        judging.criterion,
        judge_names(settings),
        versions,
        votes=f"{settings['ensemble_size']}{each}, {settings['ensemble_mode']}",
        settings="; ".join(dict.fromkeys(_settings_text(judge["settings"]) for judge in judges)),
        rubrics=_rubrics_text(judging, str(settings["rubrics"])[:_DIGEST_SHOWN]),
    )


def _rubrics_text(judging: Judging, digest: str) -> str:
    if not judging.by_authors:
        return digest
    commit = f", commit {judging.commit}" if judging.commit else ""
    return f"The authors' prompts, {digest}{commit}"


def _settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None) or "Default"
