"""A training curve: its points, each metric's trend and best checkpoint, and what bears on them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.scoring.best import CONTROL_METRICS, Contest, NextRound, contest_among, plan_next_round
from stevo_plugin.scoring.cautions import drift
from stevo_plugin.scoring.curve_findings import (
    AbstentionsLeftOut,
    AtSteps,
    CheckpointsShareVideos,
    CurveFinding,
    CurveProblem,
    PointFinding,
    PromptsAlongCurve,
    RunCaution,
    SamplesDiffer,
    SeedCountsDiffer,
    TooFewScenesForTrend,
)
from stevo_plugin.scoring.curve_gaps import CurveGap, OtherTasks
from stevo_plugin.scoring.curve_points import Point, gap_in
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.seeds import video_digests
from stevo_plugin.scoring.trend import LEAST_SCENES, Trend, trends
from stevo_plugin.voting.usage import Usage

_MOST_LEADERS = 6


@dataclass(frozen=True)
class TaskPool:
    """What a larger sample could draw on."""

    tasks: int
    scenes: int


class Curve:
    def __init__(
        self,
        name: str,
        points: Sequence[Point],
        metrics: Sequence[Metric],
        *,
        judges: Sequence[str],
        screening: bool,
        protocol: str = "",
        problems: Sequence[CurveProblem] = (),
        remarks: Sequence[CurveFinding] = (),
        pool: TaskPool | None = None,
    ) -> None:
        """The first of `metrics` picks the best checkpoint. `protocol` is a digest of the settings."""
        self.name, self.metrics, self.problems = name, metrics, problems
        self.judges, self.screening, self.protocol = judges, screening, protocol
        self._remarks, self._pool = remarks, pool
        in_order = sorted(points, key=lambda point: point.step)
        self.points = _on_the_same_tasks([_final_or_gap(point, metrics) for point in in_order])
        self.judged = [point for point in self.points if not point.gap]
        self.at = {point.step: point for point in self.judged}
        self.gaps = [(point.step, point.gap) for point in self.points if point.gap]
        self.tasks = list(
            {key: task for each in self.judged for key, task in each.table.tasks.items()}.values()
        )
        """Those of the largest sample."""

    @property
    def complete(self) -> bool:
        return bool(self.judged) and not (self.gaps or self.problems)

    @cached_property
    def trends(self) -> dict[str, Trend]:
        """Empty with fewer than two points."""
        if len(self.judged) < 2:
            return {}
        tasks = self._tasks_for_trend()
        results = {metric.name: self._results_for_trend(metric.name, tasks) for metric in self.metrics}
        return trends([task.scene for task in tasks], results)

    @cached_property
    def contests(self) -> dict[str, Contest[int]]:
        """By metric, and within each by step. Empty with fewer than two points."""
        tables = {point.step: point.table for point in self.judged}
        held = {metric.name: contest_among(tables, metric.name) for metric in self.metrics}
        return {metric: contest for metric, contest in held.items() if contest}

    @property
    def contest(self) -> Contest[int] | None:
        """The one that picks the checkpoint."""
        return self.contests.get(self.metrics[0].name)

    def peak(self, metric: str) -> int | None:
        """The step of the best checkpoint, unless all are level."""
        contest = self.contests.get(metric)
        return contest.best if contest and not contest.level else None

    def ends_below_peak(self, metric: str) -> bool:
        contest = self.contests.get(metric)
        last = contest.rivals.get(self.judged[-1].step) if contest else None
        return last is not None and last.below

    @property
    def leaders(self) -> list[Point]:
        """The best checkpoint, its closest rivals and the last checkpoint."""
        if self.contest is None:
            return []
        steps = [self.contest.best, *self.contest.rivals][:_MOST_LEADERS]
        return [self.at[step] for step in dict.fromkeys([*steps, self.judged[-1].step])]

    @property
    def control(self) -> Metric | None:
        """To show beside the leaders: a model that stops hiding its subject makes progress in view."""
        others = {metric.name: metric for metric in self.metrics[1:]}
        return next((others[name] for name in CONTROL_METRICS if name in others), None)

    @cached_property
    def next_round(self) -> NextRound[int] | None:
        if self.contest is None:
            return None
        pool = self._pool or TaskPool(len(self.tasks), len({task.scene for task in self.tasks}))
        judged = {point.step: point.evidence for point in self.judged}
        return plan_next_round(self.contest, judged, tasks=pool.tasks, scenes=pool.scenes)

    @cached_property
    def paid_videos(self) -> tuple[int, Usage]:
        """How many videos lie in the runs that made calls, and what those runs used."""
        runs = [run for point in self.judged for run in point.runs if run.usage.calls]
        return sum(len(run.expected) for run in runs), sum((run.usage for run in runs), Usage())

    @cached_property
    def findings(self) -> list[CurveFinding]:
        return [
            *self._remarks,
            *self._about_prompts(),
            *self._about_shared_videos(),
            *self._about_abstentions(),
            *self._about_evidence(),
            *self._about_steps(),
        ]

    def _tasks_for_trend(self) -> list[TaskEntry]:
        """Of each scene, those at the most steps. They share their steps, so the scene reverses as one."""
        steps = Counter(task_id for point in self.judged for task_id in point.table.tasks)
        most: dict[str, int] = defaultdict(int)
        for task in self.tasks:
            most[task.scene] = max(most[task.scene], steps[task.id])
        return [task for task in self.tasks if steps[task.id] == most[task.scene]]

    def _results_for_trend(self, metric: str, tasks: Sequence[TaskEntry]) -> list[list[float]]:
        # A mean over more seeds varies less, and then the reverse order would not be as likely.
        seeds = min(len(point.runs) for point in self.judged)
        rows = [[math.nan] * len(tasks) for _ in self.judged]
        for column, task in enumerate(tasks):
            cells = {
                row: point.values(metric, task.id)
                for row, point in enumerate(self.judged)
                if task.id in point.table.tasks
            }
            answered = {row: values for row, values in cells.items() if values}
            if len(answered) == len(cells):  # a task on which the judge ever abstained leans neither way
                for row, values in answered.items():
                    rows[row][column] = sum(values[:seeds])
        return rows

    def _about_prompts(self) -> Iterator[CurveFinding]:
        def steps_where(benchmark_prompts: bool | None) -> tuple[int, ...]:
            return tuple(
                point.step
                for point in self.judged
                if any(run.made_with("benchmark_prompts") is benchmark_prompts for run in point.runs)
            )

        benchmark, rewritten, unrecorded = steps_where(True), steps_where(False), steps_where(None)
        if rewritten or (benchmark and unrecorded):
            yield PromptsAlongCurve(benchmark, rewritten, unrecorded)

    def _about_shared_videos(self) -> Iterator[CurveFinding]:
        first_holder: dict[str, str] = {}
        shared = []
        for run in (run for point in self.judged for run in point.runs):
            holders = Counter(first_holder.setdefault(each, run.name) for each in video_digests(run).values())
            shared += [(run.name, count, name) for name, count in holders.items() if name != run.name]
        if shared:
            yield CheckpointsShareVideos(tuple(shared))

    def _about_abstentions(self) -> Iterator[CurveFinding]:
        for metric in self.metrics:
            counts = {point.step: point.abstentions(metric.name) for point in self.judged}
            if by_step := {step: count for step, count in counts.items() if count}:
                yield AbstentionsLeftOut(metric.name, by_step)

    def _about_evidence(self) -> Iterator[CurveFinding]:
        if len(self.judged) < 2:
            return
        sizes = sorted({point.evidence.tasks for point in self.judged})
        if len(sizes) > 1:
            yield SamplesDiffer(
                {n: tuple(p.step for p in self.judged if p.evidence.tasks == n) for n in sizes}
            )
        seed_counts = {point.evidence.seeds for point in self.judged}
        if len(seed_counts) > 1:
            yield SeedCountsDiffer(min(seed_counts))
        if (scenes := len({task.scene for task in self.tasks})) < LEAST_SCENES:
            yield TooFewScenesForTrend(scenes)

    def _about_steps(self) -> Iterator[CurveFinding]:
        steps: dict[PointFinding, dict[int, None]] = defaultdict(dict)
        for point in self.judged:
            for finding in point.findings:
                steps[finding][point.step] = None
        names = [metric.name for metric in self.metrics]
        for before, point in pairwise(self.judged):
            for caution in drift(before.runs[0], point.runs[0], names, point.table.tasks):
                steps[RunCaution(caution)][point.step] = None
        return (AtSteps(tuple(where), finding) for finding, where in steps.items())


def _final_or_gap(point: Point, metrics: Sequence[Metric]) -> Point:
    if point.gap or all(isinstance(point.figures.get(metric.name), Final) for metric in metrics):
        return point
    return Point(point.step, point.folders, gap=CurveGap(gap_in(point.table, metrics) or OtherTasks()))


def _on_the_same_tasks(points: Sequence[Point]) -> list[Point]:
    """A point becomes a gap unless its tasks are those of most points, or a smaller or larger sample."""
    scopes = Counter(scope for point in points for scope in point.scopes)
    usual = max(scopes, key=scopes.__getitem__, default=frozenset())

    def fits(point: Point) -> bool:
        return all(scope <= usual or scope >= usual for scope in point.scopes)

    return [
        each if fits(each) else Point(each.step, each.folders, gap=CurveGap(OtherTasks())) for each in points
    ]
