"""One question about one video, with the votes that its task report holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.result import Result, Status, status_of_answer
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.report.videos import VideoStatus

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
    """The error, why the judge abstained, or why a vote is in doubt."""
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


def report_behind(run: Run, task: TaskEntry, result: Result) -> dict[str, Any]:
    """Empty for a task report that is absent, or that another judging of this task left behind."""
    report = (read_report(run, result.criterion.name, task.id) or {}) if result.verdicts else {}
    same_video = report.get("video_sha256") in (None, task.video_sha256)
    same_verdicts = all(report.get(name) == verdict for name, verdict in result.verdicts.items())
    return report if same_video and same_verdicts else {}


def question_row(
    question: Question, status: VideoStatus, result: Result, report: Mapping[str, Any]
) -> QuestionRow:
    if status == "abstained":
        return QuestionRow(question, status, _abstention(question, result, text_of(report.get("notes"))))
    if status == "doubtful":
        return QuestionRow(question, status, result.warning or "")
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
