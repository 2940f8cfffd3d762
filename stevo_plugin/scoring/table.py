"""The table of answers. Which answers count is decided here, and every score is read from here."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import CATEGORY_ORDER, OCCLUSION_ORDER, Run, TaskEntry, joint_name
from stevo_plugin.scoring.answers import Outcome, Row, outcome_of, reason_for, with_retries_marked
from stevo_plugin.scoring.figures import Figure, Figures, TaskOutcomes, Unfinished, figure_of

_NEVER_ASKED = ("not_selected", "missing")


class SeedAnswers:
    """One run's part of the table. Each column is worked out when it is first read."""

    def __init__(self, run: Run, number: int, metrics: dict[str, Metric]) -> None:
        self.run = run
        self.number = number
        self.metrics = metrics | run.metrics
        self.tasks = {task.id: task for task in run.expected}
        self._rows: dict[str, dict[str, Row]] = {}
        self._outcomes: dict[str, dict[str, Outcome]] = {}

    def rows(self, question: str) -> dict[str, Row]:
        """By task id, for every task of the run, scored or not."""
        if question not in self._rows:
            rows = with_retries_marked(list(self._read_rows(question)))
            self._rows[question] = {row.task.id: row for row in rows}
        return self._rows[question]

    def outcomes(self, metric: str) -> dict[str, Outcome]:
        """By task id, for every task of the run, scored or not."""
        if metric not in self._outcomes:
            self._outcomes[metric] = self._read_outcomes(metric)
        return self._outcomes[metric]

    def values(self, metric: str) -> dict[str, float]:
        """Each video's own value, where it has one. Their mean is no score: ask the table for a figure."""
        outcomes = self.outcomes(metric).items()
        return {task_id: each.value for task_id, each in outcomes if each.value is not None}

    def was_selected(self, question: str) -> bool:
        """Whether any command set out to ask it, of any task."""
        return any(row.reason not in _NEVER_ASKED for row in self.rows(question).values())

    def was_answered(self, question: str) -> bool:
        """Whether a judge answered it, for any task."""
        return any(row.from_judge for row in self.rows(question).values())

    def cannot_answer(self, question: str) -> bool:
        """The judge has abstained on it, and never answered. Any passes are then by rule alone."""
        abstained = any(row.reason == "abstained" for row in self.rows(question).values())
        return abstained and not self.was_answered(question)

    def is_put_to_a_judge(self, question: str) -> bool:
        """Whether a judge has answered it, or would have but for errors and stops."""
        rows = self.rows(question).values()
        needs_votes = any(not row.by_rule and row.reason not in _NEVER_ASKED for row in rows)
        return needs_votes and not self.cannot_answer(question)

    def is_awaited(self, question: str) -> bool:
        """Whether answers to it are still to come. Those that came first are then no fair sample."""
        return any(row.awaited and row.scored and row.sampled for row in self.rows(question).values())

    def _read_rows(self, name: str) -> Iterator[Row]:
        run = self.run
        if name in run.questions:
            question, judging = run.questions[name], run.active.get(run.criterion_of(name))
        else:  # a user's criterion that only another seed has
            question, judging = self.metrics[name].questions[0], None
        sample = None if run.sample is None else set(run.sample)
        for task in run.tasks.values():
            result = judging.results.get(task.id) if judging else None
            reason = reason_for(task, question, judging)
            answered = result is not None and reason is None
            yield Row(
                seed=self.number,
                task=task,
                question=question,
                passed=result.verdicts[name] == question.good if result and answered else None,
                reason=reason,
                by_rule=result is not None and answered and result.by_rule(name),
                scored=task.id in self.tasks,
                sampled=sample is None or task.id in sample,
                judging=judging,
                result=result,
            )

    def _read_outcomes(self, name: str) -> dict[str, Outcome]:
        if name not in self.metrics:
            return dict.fromkeys(self.run.tasks, Outcome(None, "not_selected", ()))
        metric = self.metrics[name]
        questions: Sequence[str] = metric.question_names
        if metric.share:
            questions = [each for each in questions if self.was_selected(each)] or questions
        columns = [self.rows(question) for question in questions]
        return {
            task_id: outcome_of(metric, [column[task_id] for column in columns]) for task_id in self.run.tasks
        }


class AnswerTable:
    """One model's answers, from one run or from several seeds. Make it once the results are in.

    Figures cover `tasks`: the expected ones, without stray twins, and with `sample_only` just those of each
    run's sample. Seeds are averaged within a task, which stays the unit.
    """

    def __init__(self, runs: Sequence[Run], *, sample_only: bool = False) -> None:
        self.runs = runs
        self.name = joint_name(runs)
        self.metrics = {name: metric for run in runs for name, metric in run.metrics.items()}
        self.seeds = [SeedAnswers(run, number, self.metrics) for number, run in enumerate(runs)]
        for seed in self.seeds:
            if sample_only and seed.run.sample is not None:
                sample = set(seed.run.sample)
                seed.tasks = {task_id: task for task_id, task in seed.tasks.items() if task_id in sample}
        self.tasks = {task_id: task for seed in self.seeds for task_id, task in seed.tasks.items()}
        for seed in reversed(self.seeds):
            self.tasks = with_scenes_of(seed.tasks, self.tasks)

    @property
    def screening(self) -> bool:
        return any(run.screening for run in self.runs)

    @cached_property
    def finished(self) -> bool:
        """No figure waits for a verdict."""
        return not any(isinstance(figure, Unfinished) for figure in self.figures().values())

    def is_judged(self, question: str) -> bool:
        """Whether it was selected, for a judge that does not always abstain on it."""
        if any(seed.was_answered(question) for seed in self.seeds):
            return True
        if any(seed.cannot_answer(question) for seed in self.seeds):
            return False
        return any(seed.was_selected(question) for seed in self.seeds)

    def rows(self) -> Iterator[Row]:
        """All of them, scored or not."""
        for seed in self.seeds:
            columns = [seed.rows(question) for question in seed.run.questions]
            for task_id in seed.run.tasks:
                yield from (column[task_id] for column in columns)

    def outcomes(self, metric: str, task_id: str) -> list[Outcome]:
        """One for each seed. A seed that does not score the task has not selected it."""
        return [
            seed.outcomes(metric)[task_id] if task_id in seed.tasks else Outcome(None, "not_selected", ())
            for seed in self.seeds
        ]

    def figure(
        self, metric: str, tasks: Iterable[TaskEntry] | None = None, *, given: str | None = None
    ) -> Figure:
        """With `given`, over the videos that meet that other metric."""
        covered = []
        for task in self.tasks.values() if tasks is None else tasks:
            outcomes = self.outcomes(metric, task.id)
            if given:
                outcomes = _meeting(outcomes, self.outcomes(given, task.id))
            covered.append((task.scene, outcomes))
        return self.figure_over(metric, covered)

    def figure_over(self, metric: str, covered: Sequence[TaskOutcomes]) -> Figure:
        known = self.metrics.get(metric)
        return figure_of(
            covered,
            answers=len(known.questions) if known and known.share else 1,
            has_evidence=self.has_evidence(metric, [each for _, seeds in covered for each in seeds]),
        )

    def figures(self, tasks: Sequence[TaskEntry] | None = None, *, given: str | None = None) -> Figures:
        return {metric: self.figure(metric, tasks, given=given) for metric in self.metrics}

    def by_category(self) -> dict[str, Figures]:
        return self.grouped(lambda task: task.category, CATEGORY_ORDER)

    def by_occlusion(self) -> dict[str, Figures]:
        return self.grouped(lambda task: task.occlusion, OCCLUSION_ORDER)

    def grouped(self, group_of: Callable[[TaskEntry], str], order: Iterable[str] = ()) -> dict[str, Figures]:
        """The groups that `order` names come first."""
        groups: dict[str, list[TaskEntry]] = {name: [] for name in order}
        for task in self.tasks.values():
            groups.setdefault(group_of(task), []).append(task)
        return {name: self.figures(tasks) for name, tasks in groups.items() if tasks}

    def has_evidence(self, metric: str, outcomes: Sequence[Outcome]) -> bool:
        """False where the values rest on answers by rule, because the judge gave none."""
        if any(outcome.rows and all(row.from_judge for row in outcome.rows) for outcome in outcomes):
            return True
        rows = [row for outcome in outcomes for row in outcome.rows]
        answered = {row.question.name for row in rows if row.from_judge}
        unanswered = {row.question.name for row in rows if row.reason in ("abstained", "error")} - answered
        if metric in self.metrics and self.metrics[metric].share:
            return bool(answered)
        if unanswered:
            return False
        questions = {row.question.name for row in rows}
        if answered or any(seed.was_answered(name) for seed in self.seeds for name in questions):
            return True
        # Tasks that all ask for nothing do pass, in a run that a real judge has answered otherwise.
        return self._judge_has_answered

    @cached_property
    def _judge_has_answered(self) -> bool:
        return any(row.from_judge and not row.screening for row in self.rows())


def with_scenes_of(other: Mapping[str, TaskEntry], tasks: dict[str, TaskEntry]) -> dict[str, TaskEntry]:
    """Tasks whose scenes are known only by their ids take those of the run that they are put beside.

    A run keeps the scenes of the day that it was judged, and must not split those that were found since.
    """
    if any(task.own_scene for task in tasks.values()):
        return tasks
    known = {task_id: task.own_scene for task_id, task in other.items() if task.own_scene}
    return {
        task_id: replace(task, own_scene=known[task_id]) if task_id in known else task
        for task_id, task in tasks.items()
    }


def _meeting(outcomes: Sequence[Outcome], conditions: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes whose condition is met. One whose condition may yet be met is open for that reason."""
    kept = []
    for outcome, condition in zip(outcomes, conditions, strict=True):
        if condition.value:
            kept.append(outcome)
        elif condition.awaited or condition.reason == "error":
            may_count = outcome.value is not None or outcome.reason == "error"
            kept.append(condition if may_count else outcome)
    return kept
