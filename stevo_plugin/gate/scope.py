"""The tasks that a gate covers, and each metric's values on them, read from the table of answers."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from stevo_plugin.gate.measure import Measure, Values
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.answers import Outcome, Row
from stevo_plugin.scoring.paired import scene_numbers
from stevo_plugin.scoring.parts import criteria_of, with_judges_of, without_twins
from stevo_plugin.scoring.table import AnswerTable, SeedAnswers, with_scenes_of

Selection = Mapping[str, frozenset[str]]
"""By task id, the criteria that a command selected."""
_Bounds = tuple[float, float]
"""A video's value if every lacking answer is bad, and if every one is good."""


class Scope:
    """With no `selection` the gate is on a stored run, and covers all that the run could hold."""

    def __init__(self, spec: GateSpec, runs: Sequence[Run], selection: Selection | None) -> None:
        self.spec = spec
        self.gating_stored_run = selection is None
        self.runs = [without_twins(run) for run in runs]
        self.baselines = [without_twins(with_judges_of(each, runs[0])) for each in spec.baselines]
        self.candidate, self.baseline = AnswerTable(self.runs), AnswerTable(self.baselines)
        self.metrics = self.runs[0].metrics
        self.question_metrics = self.runs[0].protocol.question_metrics
        self.expected_is_known = all(task.digest for task in self.candidate.tasks.values())
        self.tasks = with_scenes_of(self.baseline.tasks, self.candidate.tasks)
        if not self.expected_is_known:
            # The reference leaves out the tasks that it failed on. They must not drop out of the gate too.
            self.tasks = self.baseline.tasks | self.tasks
        self.sample = _sample_of(runs)
        outside = {task_id for run in runs for task_id in run.unscored_twins}
        if self.sample:
            outside |= self.tasks.keys() - self.sample
        chosen = self._everything() if selection is None else selection
        self.selection = {task_id: names for task_id, names in chosen.items() if task_id not in outside}

    def is_selected(self, task_id: str, criterion: str) -> bool:
        return criterion in self.selection.get(task_id, ())

    def tasks_for(self, target: Target) -> list[TaskEntry]:
        """The tasks of which every criterion that the metric needs is selected."""
        needed = frozenset(criteria_of(self.runs[0], [target.metric]))
        if not needed:
            return []
        return [
            task
            for task in self.tasks.values()
            if target.covers(task) and needed.issubset(self.selection.get(task.id, ()))
        ]

    def is_share(self, metric: str) -> bool:
        return metric in self.metrics and self.metrics[metric].share

    def baseline_gives(self, metric: str) -> bool:
        return all(
            metric in seed.run.metrics
            and all(seed.is_put_to_a_judge(name) for name in _questions(seed, metric))
            for seed in self.baseline.seeds
        )

    def candidate_selected(self, metric: str) -> bool:
        """False for a stored run in which no command set out to ask one of its questions."""
        if not self.gating_stored_run:
            return True
        return all(
            seed.was_selected(name) for seed in self.candidate.seeds for name in _questions(seed, metric)
        )

    def measure(self, target: Target) -> Measure:
        """For a comparison with the baseline."""
        if not self.is_share(target.metric):
            return self.measure_on(target.metric, self.tasks_for(target))
        parts = {
            name: [task.id for task in self.tasks_for(Target(name, target.category))]
            for name in self.question_metrics
            if self.baseline_gives(name) and self.candidate_selected(name)
        }
        return self.share_of(parts, self.baseline.seeds)

    def measure_floor(self, target: Target) -> Measure:
        if not self.is_share(target.metric):
            return self.measure(target)
        task_ids, first = [task.id for task in self.tasks_for(target)], self.candidate.seeds[0]
        parts = {
            name: task_ids
            for name, question in self.question_metrics.items()
            if not first.cannot_answer(question)
        }
        return self.share_of(parts, baseline_seeds=[])

    def measure_on(self, metric: str, tasks: Sequence[TaskEntry]) -> Measure:
        """For a metric that is no share."""
        ours = [self.candidate.outcomes(metric, task.id) for task in tasks]
        theirs = [self.baseline.outcomes(metric, task.id) for task in tasks]
        return Measure(
            task_ids=[task.id for task in tasks],
            scenes=scene_numbers([task.scene for task in tasks]),
            candidate=_values([list(map(_outcome_bounds, seeds)) for seeds in ours], len(self.runs)),
            baseline=_values([list(map(_outcome_bounds, seeds)) for seeds in theirs], len(self.baselines)),
            by_rule=np.array([_passes_by_rule(seeds[0]) for seeds in ours], dtype=bool),
            made_of=(metric,),
        )

    def share_of(
        self, parts: Mapping[str, Collection[str]], baseline_seeds: Sequence[SeedAnswers]
    ) -> Measure:
        """The mean of these metrics, each on its task ids. Every run counts the same questions."""
        seeds = [*self.candidate.seeds, *baseline_seeds]
        made_of = []
        asked: dict[str, list[list[Row | None]]] = {}
        for metric, task_ids in parts.items():
            [question] = self.metrics[metric].question_names
            if not task_ids or any(question not in seed.run.protocol.questions for seed in seeds):
                continue
            made_of.append(metric)
            for task_id in task_ids:
                rows = [scored_row(seed, question, task_id) for seed in seeds]
                if not any(row and row.by_rule for row in rows):
                    asked.setdefault(task_id, []).append(rows)
        tasks = [task for task in self.tasks.values() if task.id in asked]
        bounds = [[_share_bounds(video) for video in zip(*asked[task.id], strict=True)] for task in tasks]
        own = len(self.runs)
        return Measure(
            task_ids=[task.id for task in tasks],
            scenes=scene_numbers([task.scene for task in tasks]),
            candidate=_values([videos[:own] for videos in bounds], own),
            baseline=_values([videos[own:] for videos in bounds], len(baseline_seeds)),
            by_rule=np.zeros(len(tasks), dtype=bool),
            made_of=tuple(made_of),
            answers=max(map(len, asked.values()), default=1),
        )

    def selects_all_of(self, task_ids: Collection[str]) -> bool:
        """Whether every criterion of the protocol is selected on these tasks."""
        criteria = self.runs[0].protocol.criteria
        return all(self.is_selected(task_id, name) for task_id in task_ids for name in criteria)

    def was_tried(self, task_ids: Collection[str]) -> bool:
        """Whether every question of the protocol was selected on these tasks, in every seed."""
        if not self.selects_all_of(task_ids):
            return False
        rows = (
            scored_row(seed, question, task_id)
            for seed in self.candidate.seeds
            for question in self.runs[0].protocol.questions
            for task_id in task_ids
        )
        return all(row and row.reason != "not_selected" for row in rows)

    def _everything(self) -> Selection:
        spec, first = self.spec, self.runs[0]
        # A criterion of the user's own stays in the folder when it is no longer used.
        in_use = {target.metric for target in (*spec.floors, *spec.margins, *(spec.metrics or ()))}
        if spec.metrics is None:
            in_use.update(name for baseline in self.baselines for name in baseline.extra_criteria)
        unused = first.extra_criteria.keys() - in_use
        judgings = [each for run in self.runs for name, each in run.active.items() if name not in unused]
        criteria = frozenset([*first.protocol.criteria, *(judging.criterion for judging in judgings)])
        # An id that names no task has an error and nothing else.
        failed = [task_id for each in judgings for task_id, result in each.results.items() if result.error]
        return dict.fromkeys([*self.tasks, *failed], criteria)


def scored_row(seed: SeedAnswers, question: str, task_id: str) -> Row | None:
    """None for a task that only another run has."""
    return seed.rows(question)[task_id] if task_id in seed.tasks else None


def metrics_and_tasks(measures: Iterable[Measure]) -> tuple[list[str], dict[str, None]]:
    """The metrics and the task ids that these rest on, in order."""
    metrics: dict[str, None] = {}
    task_ids: dict[str, None] = {}
    for measure in measures:
        metrics |= dict.fromkeys(measure.made_of)
        task_ids |= dict.fromkeys(measure.task_ids)
    return list(metrics), task_ids


def _sample_of(runs: Sequence[Run]) -> set[str] | None:
    if any(run.sample is None for run in runs):
        return None
    return {task_id for run in runs for task_id in run.sample or ()}


def _questions(seed: SeedAnswers, metric: str) -> tuple[str, ...]:
    return seed.metrics[metric].question_names if metric in seed.metrics else ()


def _outcome_bounds(outcome: Outcome) -> _Bounds:
    if outcome.value is None:
        return 0, 1
    return outcome.value, outcome.value


def _share_bounds(rows: Sequence[Row | None]) -> _Bounds:
    answers = [row.passed for row in rows if row]
    return answers.count(True) / len(rows), (len(rows) - answers.count(False)) / len(rows)


def _passes_by_rule(outcome: Outcome) -> bool:
    return bool(outcome.rows) and all(row.by_rule for row in outcome.rows)


def _values(bounds: Sequence[Sequence[_Bounds]], seeds: int) -> Values:
    grid = np.array(bounds, dtype=float).reshape(len(bounds), seeds, 2)
    return Values(lowest=grid[:, :, 0], highest=grid[:, :, 1])
