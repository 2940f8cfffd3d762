"""What the report shows of one task: its verdicts, the votes behind them, and its tags for the filters."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.runs.labels import SPLIT, Label, majority
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.result import VERDICTS, Result, Status, status_of_answer
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.report.baseline import Change
from stevo_plugin.web.report.footage import Footage, FootageLibrary
from stevo_plugin.web.report.overview import Funnel, questions_of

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
    status: Status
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

    run: Run
    task: TaskEntry
    footage: Footage
    rows: dict[str, QuestionRow]
    expected: str
    """The process that the video was held to."""


@dataclass(frozen=True)
class TaskCard:
    own: TaskInRun
    earlier: TaskInRun | None
    """The baseline's, where a verdict flipped."""
    flips: Mapping[str, Change]
    """By question and by metric."""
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
        """Of the baseline's video only the strip is shown, which keeps a page of flipped tasks small."""
        if self.frame:
            yield self.frame
        if own := self.own.footage.filmstrip:
            yield from (still.picture for still in (*own.tiles, own.before, own.after))
        if self.earlier and (earlier := self.earlier.footage.filmstrip):
            yield from (still.picture for still in earlier.tiles)

    def _tags(self) -> Iterator[str]:
        run, task, rows = self.own.run, self.own.task, self.own.rows
        yield from (f"category.{task.category}", f"occlusion.{task.occlusion}", f"stage.{self.exit}")
        scopes = {name: metric.question_names for name, metric in run.metrics.items() if not metric.share}
        yield from (f"{name}.{run.metric_status(task, name)}" for name in scopes)
        for name, questions in {ANY: tuple(rows), **scopes}.items():
            asked = [rows[question] for question in questions if question in rows]
            yield from (f"{name}.split" for row in asked if row.split)
            yield from (f"{name}.early" for row in asked if row.skipped)
        for name, change in self.flips.items():
            yield from (f"{name}.{change}", f"{name}.flipped", f"{ANY}.{change}", f"{ANY}.flipped")
        for name, dispute in self.disputes.items():
            for scope in filter(None, (metric_of(name, run), name in rows and ANY)):
                yield from (f"{scope}.{dispute}", f"{scope}.disputed")
        if self.set_aside_at:
            yield f"{self.set_aside_at}.undecided"
        # Under no one criterion, a pass means all of them and any other status means at least one.
        yield from (f"{ANY}.{row.status}" for row in rows.values() if row.status != "passed")
        own = {rows[name].status for name in run.extra_criteria}
        if self.exit == "passed" and own <= {"passed", "not_judged"}:
            yield f"{ANY}.passed"


def make_cards(
    run: Run,
    baseline: Run | None,
    flips: Mapping[str, Mapping[str, Change]],
    funnel: Funnel,
    labels: Mapping[str, list[Label]],
    library: FootageLibrary,
) -> Iterator[TaskCard]:
    """In the tasks' order, each as soon as it is ready."""
    exits = funnel.exits()
    set_aside = {task_id: stage.metric for stage in funnel.stages for task_id in stage.undecided}

    def card(task: TaskEntry) -> TaskCard:
        flipped = flips.get(task.id, {})
        return TaskCard(
            own=_in_run(run, task, library),
            earlier=_in_run(baseline, baseline.tasks[task.id], library) if baseline and flipped else None,
            flips=flipped,
            frame=library.initial_frame(task.frame),
            labels=labels.get(task.id, []),
            disputes=_disputes(run, task.id, labels.get(task.id, [])),
            exit=exits[task.id],
            set_aside_at=set_aside.get(task.id),
        )

    # Decoding releases the interpreter's lock. After an error or Ctrl-C, the waiting tasks are dropped.
    pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
    try:
        yield from pool.map(card, run.tasks.values())
    finally:
        pool.shutdown(cancel_futures=True)


def _in_run(run: Run, task: TaskEntry, library: FootageLibrary) -> TaskInRun:
    results = run.results(task.id)
    reports = {name: report_behind(run, task, result) for name, result in results.items()}
    rows = {}
    for question in questions_of(run):
        if (criterion := run.criterion_of(question.name)) in results:
            rows[question.name] = _question_row(question, results[criterion], reports[criterion])
        else:
            rows[question.name] = QuestionRow(question, run.question_status(task, question.name))
    expected = [
        text_of(reports[name].get(f"{prediction.name}_concise"))
        for name, result in results.items()
        if (prediction := result.criterion.prediction)
    ]
    return TaskInRun(run, task, library.prepare(task), rows, " ".join(expected))


def report_behind(run: Run, task: TaskEntry, result: Result) -> dict[str, Any]:
    """Empty for a task report that is absent, or that another judging of this task left behind."""
    report = (read_report(run, result.criterion.name, task.id) or {}) if result.verdicts else {}
    same_video = report.get("video_sha256") in (None, task.video_sha256)
    same_verdicts = all(report.get(name) == verdict for name, verdict in result.verdicts.items())
    return report if same_video and same_verdicts else {}


def _question_row(question: Question, result: Result, report: Mapping[str, Any]) -> QuestionRow:
    status = result.status_of(question)
    if status == "abstained":
        return QuestionRow(question, status, _abstention(question, result, text_of(report.get("notes"))))
    if status not in VERDICTS:
        earlier = result.earlier.status_of(question) if result.earlier else None
        return QuestionRow(question, status, result.error or "", earlier if earlier in VERDICTS else None)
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


def _disputes(run: Run, task_id: str, labels: Iterable[Label]) -> dict[str, Dispute]:
    """By field. As in the table of the judge against labels, those from split votes are left out."""
    people = majority((label for label in labels if label.queue != SPLIT), run.protocol)
    return {
        name: "lenient" if verdict == _good(name, run) else "harsh"
        for name, verdict in run.protocol.with_derived(run.verdicts(task_id)).items()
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
