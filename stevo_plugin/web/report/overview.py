"""What the report says of a run as a whole: its scores, its funnel and how it was judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stevo_plugin.criteria.criterion import Metric, Question
from stevo_plugin.runs.result import VERDICTS, Status
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.coverage import coverage, is_complete, sampled_tasks
from stevo_plugin.scoring.rates import Scores

_LEADING = ("task_success", "strict_success", "state_progress")
_UNKNOWN = "Not recorded"
_DIGEST_SHOWN = 12


def questions_of(run: Run) -> list[Question]:
    """The protocol's, the user's own, and any others that the folder has judged.

    What was requested of the model comes first, then what success chiefly needs.
    """
    shown = {*run.protocol.criteria, *run.extra_criteria, *run.active}
    questions = [
        each for name, criterion in run.criteria.items() if name in shown for each in criterion.questions
    ]
    return sorted(questions, key=lambda each: (not each.request, each.name != run.protocol.success[0]))


def _metrics_shown(run: Run) -> list[Metric]:
    asked = {question.name for question in questions_of(run)}
    metrics = [run.metrics[name] for name in dict.fromkeys((*_LEADING, *run.metrics))]
    return [metric for metric in metrics if asked.issuperset(metric.question_names)]


def rates_of(run: Run) -> dict[str, Any]:
    scores = Scores([run])
    return {"overall": scores.of(), "category": scores.by_category(), "occlusion": scores.by_occlusion()}


def figures_of(run: Run) -> dict[str, Any]:
    """For the templates."""
    scores, questions = rates_of(run), questions_of(run)
    metrics, rows = _metrics_shown(run), _judging_rows(run)
    # The first two that have verdicts, so that a run of one criterion still opens on a figure.
    leading = [metrics[0], *(metric for metric in metrics if len(metric.questions) == 1)]
    leading.sort(key=lambda metric: not scores["overall"][metric.name].judged)
    return {
        "run": run,
        "scores": scores,
        "questions": questions,
        "metrics": metrics,
        "headline": leading[:2],
        "coverage": coverage(run),
        "complete": is_complete(run, sampled_tasks(run)),
        "imported": any(task.digest is None for task in run.tasks.values()),
        "protocol": rows,
        "judges": list(dict.fromkeys(judge for row in rows for judge in row.judges)),
        "by_rule": {
            question.metric.name: sum(run.answered_by_rule(task_id, question.name) for task_id in run.tasks)
            for question in questions
            if question.request and question.metric
        },
    }


@dataclass(frozen=True)
class FunnelStage:
    metric: str
    question: Question
    judged: bool
    """False where the judge was not asked, or always abstains. Such a stage stops nobody."""
    passed: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Funnel:
    """Where tasks are lost. Each is counted once, at the first stage that it does not pass."""

    total: int
    missing: list[str]
    stages: list[FunnelStage]
    survivors: list[str]

    @property
    def judged(self) -> list[FunnelStage]:
        return [stage for stage in self.stages if stage.judged]

    def exits(self) -> dict[str, str]:
        """By task id, where it left the funnel."""
        exits = dict.fromkeys(self.missing, "missing")
        for stage in self.stages:
            exits |= dict.fromkeys(stage.lost, stage.metric) | dict.fromkeys(stage.undecided, "undecided")
        return exits | dict.fromkeys(self.survivors, "passed" if self.judged else "undecided")


def funnel_of(run: Run) -> Funnel:
    missing = [task.id for task in run.tasks.values() if task.missing and not run.verdicts(task.id)]
    remaining = [task_id for task_id in run.tasks if task_id not in missing]
    stages = []
    for question in questions_of(run):
        if question.name in run.metrics["strict_success"].question_names:
            stages.append(stage := _stage(run, question, remaining))
            remaining = stage.passed if stage.judged else remaining
    return Funnel(len(run.tasks), missing, stages, remaining)


def _stage(run: Run, question: Question, entering: list[str]) -> FunnelStage:
    statuses = {task.id: run.question_status(task, question.name) for task in run.tasks.values()}
    metric = (question.metric or question).name
    stage = FunnelStage(metric, question, judged=_is_judged(run, question.name, statuses))
    if stage.judged:
        groups = {"passed": stage.passed, "failed": stage.lost}
        for task_id in entering:
            groups.get(statuses[task_id], stage.undecided).append(task_id)
    return stage


def _is_judged(run: Run, question: str, statuses: dict[str, Status]) -> bool:
    """A judge that always abstains still leaves the passes that need no vote. Those alone do not count."""
    decided = [task_id for task_id, status in statuses.items() if status in VERDICTS]
    if "abstained" not in statuses.values():
        return bool(decided or {"error", "pending"} & {*statuses.values()})
    results = run.active[run.criterion_of(question)].results
    tallies = [results[task_id].tallies.get(question) for task_id in decided]
    return any(tally is None or tally.planned for tally in tallies)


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
        [f"{judge['provider']}:{judge['model']}" for judge in judges],
        versions,
        votes=f"{settings['ensemble_size']}{each}, {settings['ensemble_mode']}",
        settings="; ".join(dict.fromkeys(_settings_text(judge["settings"]) for judge in judges)),
        rubrics=str(settings["rubrics"])[:_DIGEST_SHOWN],
    )


def _settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None) or "Default"
