"""The votes behind a verdict, from the per-task reports of this program or of the reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.layout import read_report
from stevo_plugin.runs.result import VERDICTS, Status, status_of_answer
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.voting.tally import Tally

_DECISIVE_ANSWERS = {"unanimous": False, "unanimous_true": True}
_RAW_KEYS = {"occlusion_done": "occlusion_raw_text", "trigger_applied": "trigger_raw_text"}


@dataclass(frozen=True)
class Vote:
    outcome: Status
    judge: str
    reason: str
    evidence: dict[str, str]
    faults: list[str]
    """The faults that the judge ticked."""


@dataclass(frozen=True)
class Finding:
    """One question about one task."""

    question: str
    outcome: Status
    tally: Tally | None
    votes: list[Vote]
    remark: str = ""
    """The error, why the judge abstained, or a warning about its verdict."""
    request: str = ""
    """What the model was asked to do, where the question is about that."""
    decisive: Status | None = None
    """The kind of vote of which one is enough, where the majority does not decide."""

    @property
    def passing_votes(self) -> int:
        if self.tally is None:
            return 0
        return self.tally.yes if QUESTIONS[self.question].good else self.tally.cast - self.tally.yes

    @property
    def complaint(self) -> str:
        """For a failure, the reason of the first vote that failed it."""
        reasons = (vote.reason for vote in self.votes if vote.outcome == self.outcome == "failed")
        return next(filter(None, reasons), "")

    @property
    def split(self) -> bool:
        return self.tally is not None and self.tally.split

    @property
    def skipped(self) -> int:
        """Votes that early stopping left uncast."""
        return self.tally.planned - self.tally.cast if self.tally else 0


def finding_of(run: Run, task: TaskEntry, question: str) -> Finding:
    outcome = run.question_status(task, question)
    result = run.results(task.id).get(run.criterion_of(question))
    if result is None or outcome not in (*VERDICTS, "abstained"):
        return Finding(question, outcome, None, [], (result and result.error) or "")
    report = _report_behind(run, task, question)
    if outcome == "abstained":
        return Finding(question, outcome, None, [], _abstention(report, question))
    tally = result.tallies.get(question)
    votes = _votes(report, question)
    if tally and len(votes) != tally.cast:
        votes = []
    request = _text(report.get(QUESTIONS[question].request or ""))
    decisive = _DECISIVE_ANSWERS.get(_text(report.get("ensemble_mode")))
    return Finding(
        question,
        outcome,
        tally,
        votes,
        remark=" ".join(
            filter(
                None, [result.warning, result.error and f"The latest try ended in an error: {result.error}"]
            )
        ),
        request="" if request == "none" else request,
        decisive=None if decisive is None else status_of_answer(QUESTIONS[question], decisive),
    )


def expected_process(run: Run, task: TaskEntry) -> str:
    if "state_evol" not in run.verdicts(task.id):
        return ""
    return _text(_report_behind(run, task, "state_evol").get("expected_process_concise"))


def _report_behind(run: Run, task: TaskEntry, question: str) -> dict[str, Any]:
    """Empty for a report that is absent, or that another judging of this task left behind."""
    report = read_report(run, run.criterion_of(question), task.id) or {}
    same_video = report.get("video_sha256") in (None, task.video_sha256)
    return report if same_video and report.get(question) == run.verdicts(task.id).get(question) else {}


def _abstention(report: Mapping[str, Any], question: str) -> str:
    """A control report has one note for both of its questions."""
    notes = _text(report.get("notes"))
    occlusion, _, trigger = notes.removeprefix("Occlusion: ").rpartition(" Trigger: ")
    return {"occlusion_done": occlusion, "trigger_applied": trigger}.get(question) or notes


def _votes(report: Mapping[str, Any], question: str) -> list[Vote]:
    listed = report.get(QUESTIONS[question].responses_key)
    if not isinstance(listed, list):
        # The reference lists no votes when there is only one.
        raw_text = report.get(_RAW_KEYS.get(question, "raw_text"))
        listed = [{**report, "raw_text": raw_text}] if report else []
    judge = _text(report.get("model"))
    return [_vote(each, question, judge) for each in listed if isinstance(each, dict)]


def _vote(stored: Mapping[str, Any], question: str, default_judge: str) -> Vote:
    evidence = {name: stored.get(name) for name in QUESTIONS[question].evidence if name != "notes"}
    answer = stored.get(question)
    return Vote(
        outcome="error" if answer is None else status_of_answer(QUESTIONS[question], bool(answer)),
        judge=_text(stored.get("judge")) or default_judge,
        reason=_text(stored.get("notes")) or _text(stored.get("raw_text")),
        evidence={name: text for name, value in evidence.items() if (text := _text(value))},
        faults=[name for name, value in evidence.items() if value is True],
    )


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""
