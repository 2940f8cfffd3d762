"""What became of one item. Every output takes its pass or failure from `Result.status`."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.voting.store import Vote

Status = Literal["passed", "failed", "error", "pending", "missing", "abstained", "not_judged"]
"""Only the first two are verdicts. `pending` waits for a batch job, and `missing` has no video."""


def status_of_answer(question: Question, answer: bool | None) -> Status:
    if answer is None:
        return "abstained"
    return "passed" if answer == question.good else "failed"


@dataclass
class Result:
    """One video under one criterion. `result["state_evol"]` is the raw answer to that question."""

    criterion: Criterion = field(repr=False, compare=False)
    verdicts: dict[str, bool | None] = field(default_factory=dict)
    """By question. An abstention is None, and a question that ended in an error is absent."""
    tallies: dict[str, Tally] = field(default_factory=dict)
    error: str | None = None
    cut_off: bool = False
    """The error is a stop, or came after some vote. Leaving such a video out would bias a rate."""
    judge_failed: bool = False
    """The error is the judge's, and not a fault of the video or the task."""
    pending: bool = False
    warning: str | None = None
    """Why a vote is in doubt. The verdicts are kept, since they were paid for, but they do not count."""
    model_versions: list[str] = field(default_factory=list)
    sampling: dict[str, Any] = field(default_factory=dict)
    """By judge, the rate or the moments that it was shown, where its usual frames would miss the hiding."""
    prediction: str | None = None
    """The key, in `Run.predictions`, of the process that the video was held to."""
    imported: bool = False
    """The reference cast this verdict, under its own rubrics."""
    modes: list[str] = field(default_factory=list)
    """The ways in which it failed, by its votes or its diagnosis."""
    diagnosis_error: str | None = None
    overwrites: list[str] = field(default_factory=list)
    """The overwrites of this item that came before its votes. Any other makes it stale."""
    earlier: "Result | None" = None
    """What stood before a try that gave no verdict. It was paid for, so it is kept, but it does not count."""

    # On the way to the run folder, which keeps these elsewhere.
    video_sha256: str | None = field(default=None, compare=False)
    report: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    predicted: Vote | None = field(default=None, repr=False, compare=False)

    def __getitem__(self, question: str) -> bool | None:
        if question not in self.criterion.verdict_names:
            known = ", ".join(self.criterion.verdict_names)
            raise LookupError(f"The {self.criterion.name} criterion has no {question!r}. It has: {known}.")
        return self.verdicts.get(question)

    @property
    def status(self) -> Status:
        if self.error is not None:
            return "error"
        if self.pending:
            return "pending"
        if self.warning is not None:
            return "error"
        statuses = [status_of_answer(each, self.verdicts.get(each.name)) for each in self.criterion.questions]
        if "failed" in statuses:
            return "failed"
        return "abstained" if "abstained" in statuses else "passed"

    @property
    def finished(self) -> bool:
        return self.error is None and not self.pending

    @property
    def has_votes(self) -> bool:
        return any(tally.cast for tally in self.tallies.values())

    @property
    def last_with_votes(self) -> "Result":
        """The result whose votes this one holds, whether or not they count."""
        return self.earlier or self

    def status_of(self, question: Question) -> Status:
        if question.name in self.verdicts:
            return status_of_answer(question, self.verdicts[question.name])
        return "not_judged" if self.finished else self.status

    def by_rule(self, question: str) -> bool:
        """The task requests nothing there, so the answer is true with no vote."""
        return question in self.tallies and self.tallies[question].planned == 0

    def keeping_previous(self, earlier: "Result | None") -> "Result":
        """This result in the place of `earlier`, whose verdicts are kept if this one lacks them."""
        if earlier is None or self.finished:
            return self
        if earlier.last_with_votes.verdicts.keys() <= self.verdicts.keys():
            return self
        kept = replace(earlier.last_with_votes, error=None, cut_off=False, judge_failed=False, pending=False)
        return replace(self, imported=kept.imported, earlier=kept, report=None)

    def with_error(self, error: str) -> "Result":
        return Result(self.criterion, error=error, video_sha256=self.video_sha256).keeping_previous(self)
