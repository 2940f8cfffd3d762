"""What the report shows of one video: its footage, its verdicts, and its tags for the filters."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.runs.labels import SPLIT, Label, majority
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.web.report.baseline import Change, Changes, question_flips
from stevo_plugin.web.report.footage import Footage, FootageLibrary
from stevo_plugin.web.report.funnel import Funnel
from stevo_plugin.web.report.overview import questions_of
from stevo_plugin.web.report.question_rows import QuestionRow, question_row, report_behind, text_of
from stevo_plugin.web.report.videos import ShownVideo, videos_of

ANY = "any"
Dispute = Literal["lenient", "harsh"]
_MOST_THREADS = 8


@dataclass(frozen=True)
class TaskInRun:
    """A task as one run has it."""

    video: ShownVideo
    footage: Footage
    rows: dict[str, QuestionRow]
    expected: str
    """The process that the video was held to."""

    @property
    def run(self) -> Run:
        return self.video.run

    @property
    def task(self) -> TaskEntry:
        return self.video.task


@dataclass(frozen=True)
class TaskCard:
    own: TaskInRun
    earlier: TaskInRun | None
    """The baseline's, where this video shows a flip."""
    twin: TaskInRun | None
    """The same scene in full view."""
    flips: Mapping[str, Change]
    """By question, against `earlier`."""
    metric_flips: Mapping[str, Change]
    """The changes of its task, over all seeds of both models, in which this video has a part."""
    frame: str | None
    labels: list[Label]
    disputes: Mapping[str, Dispute]
    exit: str
    """Where it left the funnel."""
    set_aside_at: str | None
    """The stage at which it lacked a verdict."""

    @property
    def skipping(self) -> int:
        """How many of its verdicts were settled before every vote was cast."""
        return sum(row.skipped > 0 for row in self.own.rows.values())

    @property
    def tags(self) -> str:
        return " ".join(sorted(set(self._tags())))

    def pictures(self) -> Iterator[str]:
        """Of another run's video only the strip is shown, which keeps a page of flipped tasks small."""
        if self.frame:
            yield self.frame
        if own := self.own.footage.filmstrip:
            yield from (still.picture for still in (*own.tiles, own.before, own.after))
        for other in (self.earlier, self.twin):
            if other and other.footage.filmstrip:
                yield from (still.picture for still in other.footage.filmstrip.tiles)

    def _tags(self) -> Iterator[str]:
        task = self.own.task
        yield from (f"category.{task.category}", f"occlusion.{task.occlusion}", f"stage.{self.exit}")
        if self.set_aside_at:
            yield f"{self.set_aside_at}.undecided"
        yield from self._outcome_tags()
        yield from self._vote_tags()
        for name, change in self.metric_flips.items():
            yield from (f"{name}.{change}", f"{name}.flipped", f"{ANY}.{change}", f"{ANY}.flipped")
        for name, dispute in self.disputes.items():
            if metric := metric_of(name, self.own.run):
                yield from (f"{metric}.{dispute}", f"{metric}.disputed")
            if name in self.own.rows:
                yield from (f"{ANY}.{dispute}", f"{ANY}.disputed")

    def _outcome_tags(self) -> Iterator[str]:
        video, rows = self.own.video, self.own.rows
        for name in video.seed.metrics:
            yield f"{name}.{video.metric_status(name)}"
        # Under no one criterion, a pass means all of them and any other status means at least one.
        yield from (f"{ANY}.{row.status}" for row in rows.values() if row.status != "passed")
        on_own_criteria = {rows[name].status for name in video.run.extra_criteria}
        if self.exit == "passed" and on_own_criteria <= {"passed", "not_judged"}:
            yield f"{ANY}.passed"

    def _vote_tags(self) -> Iterator[str]:
        metrics = self.own.video.seed.metrics.values()
        for name, row in self.own.rows.items():
            for scope in (ANY, *(metric.name for metric in metrics if name in metric.question_names)):
                if row.split:
                    yield f"{scope}.split"
                if row.skipped:
                    yield f"{scope}.early"


def make_cards(
    table: AnswerTable,
    changes: Changes | None,
    twins: Mapping[str, ShownVideo],
    funnel: Funnel,
    labels: Sequence[Mapping[str, list[Label]]],
    library: FootageLibrary,
) -> Iterator[TaskCard]:
    """In the tasks' order, each as soon as it is ready. `twins` is by video, and `labels` by seed."""
    exits, questions = funnel.exits(), questions_of(table)
    set_aside = {video_id: stage.metric for stage in funnel.stages for video_id in stage.undecided}

    def card(video: ShownVideo) -> TaskCard:
        metric_flips = changes.flips[video.id] if changes else {}
        earlier = changes.counterparts.get(video.id) if changes and metric_flips else None
        twin = twins.get(video.id)
        own_labels = labels[video.seed.number].get(video.task.id, [])
        return TaskCard(
            own=_in_run(video, questions, library),
            earlier=_in_run(earlier, questions, library) if earlier else None,
            twin=_in_run(twin, questions, library) if twin else None,
            flips=question_flips(video, earlier),
            metric_flips=metric_flips,
            frame=library.initial_frame(video.task.frame),
            labels=own_labels,
            disputes=_disputes(video, own_labels),
            exit=exits[video.id],
            set_aside_at=set_aside.get(video.id),
        )

    # Decoding releases the interpreter's lock. After an error or Ctrl-C, the waiting tasks are dropped.
    pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
    try:
        yield from pool.map(card, videos_of(table))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_run(video: ShownVideo, questions: Sequence[Question], library: FootageLibrary) -> TaskInRun:
    results = video.run.results(video.task.id)
    reports = {name: report_behind(video.run, video.task, result) for name, result in results.items()}
    rows = {}
    for question in questions:
        if question.name not in video.run.questions:
            rows[question.name] = QuestionRow(question, "not_judged")
            continue
        status, result = video.question_status(question.name), video.row(question.name).result
        if result is None:
            rows[question.name] = QuestionRow(question, status)
        else:
            rows[question.name] = question_row(question, status, result, reports[result.criterion.name])
    expected = [
        text_of(reports[name].get(f"{prediction.name}_concise"))
        for name, result in results.items()
        if (prediction := result.criterion.prediction)
    ]
    return TaskInRun(video, library.prepare(video.task), rows, " ".join(expected))


def _disputes(video: ShownVideo, labels: Iterable[Label]) -> dict[str, Dispute]:
    """By field. As in the table of the judge against labels, those from split votes are left out."""
    run = video.run
    people = majority((label for label in labels if label.queue != SPLIT), run.protocol)
    verdicts = {name: video.row(name).verdict for name in run.questions}
    return {
        name: "lenient" if verdict == _good(name, run) else "harsh"
        for name, verdict in run.protocol.with_derived(verdicts).items()
        if {verdict, people.get(name)} == {True, False}
    }


def any_worse(cards: Iterable[TaskCard], metric: str, category: str | None) -> bool:
    in_scope = (card for card in cards if category in (None, card.own.task.category))
    return any(card.metric_flips.get(metric) == "worse" for card in in_scope)


def dispute_counts(row: Mapping[str, Any], run: Run) -> dict[Dispute, int]:
    """From a row of the agreement figures."""
    said_true, said_false = row["confusion"]["false_positive"], row["confusion"]["false_negative"]
    lenient, harsh = (said_true, said_false) if _good(row["field"], run) else (said_false, said_true)
    return {"lenient": lenient, "harsh": harsh}


def metric_of(name: str, run: Run) -> str | None:
    """The metric that a label's field decides. None for a question of the other protocol."""
    found = (each for each in run.metrics.values() if each.name == name or each.question_names == (name,))
    return next((metric.name for metric in found), None)


def _good(name: str, run: Run) -> bool:
    """A field that is no question is a metric, such as task_success."""
    return name not in run.questions or run.questions[name].good
