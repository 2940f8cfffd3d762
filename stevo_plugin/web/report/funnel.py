"""Where videos are lost. Each is counted once, at the first stage that it does not pass."""

from dataclasses import dataclass, field

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.stages import in_stage_order
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.web.report.videos import ShownVideo, videos_of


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
    total: int
    missing: list[str]
    stages: list[FunnelStage]
    survivors: list[str]

    @property
    def judged(self) -> list[FunnelStage]:
        return [stage for stage in self.stages if stage.judged]

    def exits(self) -> dict[str, str]:
        """By video, where it left the funnel."""
        exits = dict.fromkeys(self.missing, "missing")
        for stage in self.stages:
            exits |= dict.fromkeys(stage.lost, stage.metric) | dict.fromkeys(stage.undecided, "undecided")
        return exits | dict.fromkeys(self.survivors, "passed" if self.judged else "undecided")


def funnel_of(table: AnswerTable) -> Funnel:
    videos = videos_of(table)
    missing = [each.id for each in videos if each.task.missing and not each.run.verdicts(each.task.id)]
    remaining = [each for each in videos if each.id not in missing]
    stages = []
    for question in in_stage_order(table.metrics["strict_success"].questions):
        stage = FunnelStage((question.metric or question).name, question, table.is_judged(question.name))
        stages.append(stage)
        if stage.judged:
            remaining = _pass_through(stage, remaining)
    return Funnel(len(videos), missing, stages, [each.id for each in remaining])


def _pass_through(stage: FunnelStage, entering: list[ShownVideo]) -> list[ShownVideo]:
    going_on = []
    for video in entering:
        passed = video.row(stage.question.name).passed
        if passed is None:
            stage.undecided.append(video.id)
        elif passed:
            stage.passed.append(video.id)
            going_on.append(video)
        else:
            stage.lost.append(video.id)
    return going_on
