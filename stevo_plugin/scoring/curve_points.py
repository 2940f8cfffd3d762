"""One step of a training curve. It has either a final figure for every metric, or a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.answers import Row
from stevo_plugin.scoring.best import Evidence
from stevo_plugin.scoring.cautions import doubtful_verdicts
from stevo_plugin.scoring.curve_findings import PointFinding, RunCaution, RunNotice
from stevo_plugin.scoring.curve_gaps import (
    CurveGap,
    CurveGapCause,
    ItemsPending,
    ItemsWithoutVerdict,
    JudgeAbstained,
    VotesOverwritten,
)
from stevo_plugin.scoring.figures import Figures, Final
from stevo_plugin.scoring.notices import input_warnings
from stevo_plugin.scoring.table import AnswerTable


@dataclass(frozen=True, eq=False)
class Point:
    step: int
    folders: Sequence[Path]
    """A run folder for each seed."""
    runs: Sequence[Run] = ()
    gap: CurveGap | None = None
    remarks: Sequence[PointFinding] = ()
    """What is known of it beside its runs."""

    @property
    def status(self) -> str:
        return self.gap.status if self.gap else "judged"

    @cached_property
    def table(self) -> AnswerTable:
        return AnswerTable(self.runs)

    @cached_property
    def figures(self) -> Figures:
        return self.table.figures()

    def final(self, metric: str) -> Final:
        """For a point that a `Curve` counts as judged."""
        figure = self.figures[metric]
        if not isinstance(figure, Final):
            raise ValueError(f"Step {self.step} has no final {metric}.")
        return figure

    def abstentions(self, metric: str) -> int:
        return self.final(metric).lacking.get("abstained", 0)

    def values(self, metric: str, task_id: str) -> list[float] | None:
        """One for each seed. None where the judge abstained in any."""
        values = [each.value for each in self.table.outcomes(metric, task_id) if each.value is not None]
        return values if len(values) == len(self.runs) else None

    @cached_property
    def evidence(self) -> Evidence:
        scenes = {task.scene for task in self.table.tasks.values()}
        return Evidence(len(self.table.tasks), len(scenes), len(self.runs))

    @cached_property
    def scopes(self) -> set[frozenset[object]]:
        """What its seeds are about: each task's content, under a camera mode."""
        return {frozenset((run.camera, task.id, task.digest) for task in run.expected) for run in self.runs}

    @cached_property
    def findings(self) -> list[PointFinding]:
        found = list(self.remarks)
        for run in self.runs:
            found += map(RunNotice, input_warnings(run))
            found += map(RunCaution, doubtful_verdicts(run, run.metrics, run.tasks))
        return found


def gap_in(table: AnswerTable, metrics: Sequence[Metric]) -> CurveGapCause | None:
    """Why these answers make no point. A point leaves out only the videos on which the judge abstained."""
    items = _items(table, metrics)
    lacking = [row for row in items if row.reason not in (None, "abstained")]
    if stale := [row for row in lacking if row.reason == "stale"]:
        return VotesOverwritten(len(stale), len(items))
    if pending := [row for row in lacking if row.reason == "pending"]:
        return ItemsPending(len(pending), len(items))
    if lacking:
        first = next((row for row in lacking if row.fault), lacking[0])
        return ItemsWithoutVerdict(len(lacking), len(items), first.task.id, first.fault)
    for metric in metrics:
        if not isinstance(table.figure(metric.name), Final):
            return JudgeAbstained(metric.name)
    return None


def _items(table: AnswerTable, metrics: Sequence[Metric]) -> list[Row]:
    """A row for each video and criterion. Of a criterion's questions, one without an answer stands for it."""
    items: dict[tuple[int, str, str], Row] = {}
    for seed in table.seeds:
        questions = {name: None for metric in metrics for name in _asked(metric, seed.run)}
        for question in questions:
            criterion = seed.run.criterion_of(question)
            for task_id in seed.tasks:
                row, key = seed.rows(question)[task_id], (seed.number, task_id, criterion)
                if key not in items or items[key].reason in (None, "abstained"):
                    items[key] = row
    return list(items.values())


def _asked(metric: Metric, run: Run) -> list[str]:
    """A share is over those of its questions that the run judges."""
    known = [name for name in metric.question_names if name in run.questions]
    return [name for name in known if run.criterion_of(name) in run.active] if metric.share else known
