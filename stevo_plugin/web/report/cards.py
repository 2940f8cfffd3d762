"""What the report shows of one video: its verdicts, the votes behind them, and its tags for the filters."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.runs.labels import SPLIT, Label, majority
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.result import Result, Status, status_of_answer
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.report.baseline import Change, Changes, question_flips
from stevo_plugin.web.report.footage import Footage, FootageLibrary
from stevo_plugin.web.report.funnel import Funnel
from stevo_plugin.web.report.overview import questions_of
from stevo_plugin.web.report.videos import ShownVideo, VideoStatus, videos_of

ANY = "any"
Dispute = Literal["lenient", "harsh"]
_MOST_THREADS = 8
_DECISIVE_ANSWERS = {"unanimous": False, "unanimous_true": True}


@dataclass(frozen=True)
class VoteRow:
    """One vote, as a task report of this program or of the reference has it."""

    status: Status
    judge: str
    reason: str
    evidence: dict[str, str]
    faults: list[str]
    """The faults that the judge ticked."""


@dataclass(frozen=True)
class QuestionRow:
    """One question about one task. `status` is the run's own; the rest explains it."""

    question: Question
    status: VideoStatus
    remark: str = ""
    """The error, why the judge abstained, or a warning about its verdict."""
    earlier: Status | None = None
    """The verdict that stood before a try that gave none. It does not count."""
    tally: Tally | None = None
    votes: list[VoteRow] = field(default_factory=list)
    request: str = ""
    """What the model was asked to do, where the question is about that."""
    decisive: Status | None = None
    """The kind of vote of which one is enough, where the majority does not decide."""

    @property
    def passing_votes(self) -> int:
        return self.tally.voting(self.question.good) if self.tally else 0

    @property
    def complaint(self) -> str:
        """For a failure, the reason of the first vote that failed it."""
        reasons = (vote.reason for vote in self.votes if vote.status == self.status == "failed")
        return next(filter(None, reasons), "")

    @property
    def split(self) -> bool:
        return self.tally is not None and self.tally.split

    @property
    def skipped(self) -> int:
        """Votes that early stopping left uncast."""
        return self.tally.planned - self.tally.cast if self.tally else 0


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
    """The baseline's, where the task flipped."""
    twin: TaskInRun | None
    """The same scene in full view."""
    flips: Mapping[str, Change]
    """By question, against `earlier`."""
    task_flips: Mapping[str, Change]
    """By metric, over all seeds of both models."""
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
        for name, change in self.task_flips.items():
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
        task_flips = changes.flips[video.task.id] if changes else {}
        earlier = changes.counterparts.get(video.id) if changes and task_flips else None
        twin = twins.get(video.id)
        own_labels = labels[video.seed.number].get(video.task.id, [])
        return TaskCard(
            own=_in_run(video, questions, library),
            earlier=_in_run(earlier, questions, library) if earlier else None,
            twin=_in_run(twin, questions, library) if twin else None,
            flips=question_flips(video, earlier),
            task_flips=task_flips,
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
            rows[question.name] = _question_row(question, status, result, reports[result.criterion.name])
    expected = [
        text_of(reports[name].get(f"{prediction.name}_concise"))
        for name, result in results.items()
        if (prediction := result.criterion.prediction)
    ]
    return TaskInRun(video, library.prepare(video.task), rows, " ".join(expected))


def report_behind(run: Run, task: TaskEntry, result: Result) -> dict[str, Any]:
    """Empty for a task report that is absent, or that another judging of this task left behind."""
    report = (read_report(run, result.criterion.name, task.id) or {}) if result.verdicts else {}
    same_video = report.get("video_sha256") in (None, task.video_sha256)
    same_verdicts = all(report.get(name) == verdict for name, verdict in result.verdicts.items())
    return report if same_video and same_verdicts else {}


def _question_row(
    question: Question, status: VideoStatus, result: Result, report: Mapping[str, Any]
) -> QuestionRow:
    if status == "abstained":
        return QuestionRow(question, status, _abstention(question, result, text_of(report.get("notes"))))
    if status not in ("passed", "failed"):
        answer = result.earlier.verdicts.get(question.name) if result.earlier else None
        earlier = None if answer is None else status_of_answer(question, answer)
        return QuestionRow(question, status, result.error or "", earlier)
    tally, votes = result.tallies.get(question.name), _votes(question, report)
    request = text_of(report.get(question.request or ""))
    decisive = _DECISIVE_ANSWERS.get(text_of(report.get("ensemble_mode")))
    return QuestionRow(
        question,
        status,
        remark=result.warning or "",
        tally=tally,
        votes=[] if tally and len(votes) != tally.cast else votes,
        request="" if request == "none" else request,
        decisive=None if decisive is None else status_of_answer(question, decisive),
    )


def _abstention(question: Question, result: Result, notes: str) -> str:
    """Questions that share a report share its note, as in "Occlusion: Too dark. Trigger: No hands."."""
    rest = notes
    for each in reversed(result.criterion.questions):
        rest, found, own = rest.rpartition(f"{each.report_prefix.rstrip('_').capitalize()}: ")
        if each.report_prefix and found and each.name == question.name:
            return own.strip()
    return notes


def _votes(question: Question, report: Mapping[str, Any]) -> list[VoteRow]:
    listed = report.get(question.responses_key)
    if not isinstance(listed, list):
        # The reference lists no votes when there is only one.
        listed = [{**report, "raw_text": report.get(f"{question.report_prefix}raw_text")}] if report else []
    judge = text_of(report.get("model"))
    return [_vote_row(question, each, judge) for each in listed if isinstance(each, dict)]


def _vote_row(question: Question, stored: Mapping[str, Any], default_judge: str) -> VoteRow:
    evidence = {name: stored.get(name) for name in question.evidence if name != "notes"}
    answer = stored.get(question.name)
    return VoteRow(
        status="error" if answer is None else status_of_answer(question, bool(answer)),
        judge=text_of(stored.get("judge")) or default_judge,
        reason=text_of(stored.get("notes")) or text_of(stored.get("raw_text")),
        evidence={name: text for name, value in evidence.items() if (text := text_of(value))},
        faults=[question.modes.get(name, name) for name, value in evidence.items() if value is True],
    )


def text_of(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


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
