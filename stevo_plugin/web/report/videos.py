"""The report's unit: one seed's video of one task, and its status as the table of answers has it."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.runs.result import Status
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.answers import Reason, Row
from stevo_plugin.scoring.table import AnswerTable, SeedAnswers

VideoStatus = Status | Literal["cut_off", "stale", "doubtful"]


@dataclass(frozen=True)
class ShownVideo:
    id: str
    """The task's id. Among several seeds it is TASK@RUN, as in an item's name."""
    seed: SeedAnswers
    task: TaskEntry

    @property
    def run(self) -> Run:
        return self.seed.run

    def row(self, question: str) -> Row:
        return self.seed.rows(question)[self.task.id]

    def question_status(self, question: str) -> VideoStatus:
        row = self.row(question)
        return _status(row.reason, passed=bool(row.passed))

    def metric_status(self, metric: str) -> VideoStatus:
        outcome = self.seed.outcomes(metric)[self.task.id]
        return _status(outcome.reason, passed=outcome.value == 1)


def videos_of(table: AnswerTable) -> list[ShownVideo]:
    """A task's seeds stand together."""
    videos = []
    for task_id in table.tasks:
        for seed in table.seeds:
            if task_id in seed.tasks:
                name = task_id if len(table.seeds) == 1 else f"{task_id}@{seed.run.name}"
                videos.append(ShownVideo(name, seed, seed.tasks[task_id]))
    return videos


def _status(reason: Reason | None, *, passed: bool) -> VideoStatus:
    if reason is None:
        return "passed" if passed else "failed"
    return "not_judged" if reason == "not_selected" else reason
