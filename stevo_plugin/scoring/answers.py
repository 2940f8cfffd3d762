"""The rows of the table of answers: one question about one video, with its answer or the reason for none."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from stevo_plugin.criteria.criterion import Metric, Question
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, TaskEntry

Reason = Literal["missing", "not_selected", "abstained", "cut_off", "stale", "pending", "doubtful", "error"]
"""Why there is no answer.

missing: the task has no video. not_selected: no command set out to ask. abstained: the judge cannot say.
cut_off: it was selected, and a stop or a failure in mid-vote left it unfinished. stale: its votes were
discarded. pending: a batch job holds its votes. doubtful: a vote of its item is garbled, or the judge may not
have seen the video. error: the video or the judge failed before any vote.
"""
AWAITED: tuple[Reason, ...] = ("cut_off", "stale", "pending", "doubtful")
"""Leaving these out would bias a rate: a good video settles in fewer votes than a bad one."""
_PRECEDENCE: tuple[Reason, ...] = ("missing", "not_selected", "abstained", *AWAITED, "error")
"""Among a metric's questions, a reason that finishing the run would not remove comes first."""
# A few videos that a judge always blocks must not cost a run its rate. Many leave no fair sample.
_MOST_FAILURES_LEFT_OUT = 2
_LARGEST_SHARE_LEFT_OUT = 0.1


class Row(NamedTuple):
    """It has either `passed` or `reason`. What is known of the task, such as its category, is in `task`."""

    seed: int
    """The run's place among the table's runs."""
    task: TaskEntry
    question: Question
    passed: bool | None
    """Whether the answer is the good one."""
    reason: Reason | None
    by_rule: bool
    """The task requests nothing there, so it passes with no vote."""
    scored: bool
    """False for a visible twin beside hidden tasks, and for a task that has left the tasks folder."""
    sampled: bool
    """The run's sample has the task, or the run has no sample."""
    judging: Judging | None
    result: Result | None
    must_retry: bool = False
    """The judge failed on it, and on too many others for a rate to leave them out."""

    @property
    def scene(self) -> str:
        return self.task.scene

    @property
    def awaited(self) -> bool:
        return self.reason in AWAITED or self.must_retry

    @property
    def judge_failed(self) -> bool:
        return self.reason == "error" and self.result is not None and self.result.judge_failed

    @property
    def verdict(self) -> bool | None:
        """The raw answer, which is true for a video with an artifact."""
        return None if self.passed is None else self.passed == self.question.good

    @property
    def from_judge(self) -> bool:
        return self.passed is not None and not self.by_rule

    @property
    def fault(self) -> str | None:
        """Its item's error, or why a vote is in doubt."""
        if self.result is None:
            return None
        return self.result.error or self.result.warning

    @property
    def imported(self) -> bool:
        return self.result is not None and self.result.imported

    @property
    def judge(self) -> str | None:
        return self.judging.slug if self.judging else None

    @property
    def screening(self) -> bool:
        return self.judging is not None and self.judging.screening


def reason_for(task: TaskEntry, question: Question, judging: Judging | None) -> Reason | None:
    """None where the question has an answer that counts."""
    result = judging.results.get(task.id) if judging else None
    unfinished = judging.unfinished.get(task.id) if judging else None
    if unfinished == "stale":
        return "stale"
    if result is None:
        return "missing" if task.missing else unfinished or "not_selected"
    # An answer by rule goes with its item. Counted alone, it would raise the rate.
    if question.name in result.verdicts and (result.finished or not result.by_rule(question.name)):
        return _reason_against_verdict(result, question.name)
    if result.pending:
        return "pending"
    if unfinished or result.cut_off:
        return "cut_off"
    return "not_selected" if result.error is None else "error"


def _reason_against_verdict(result: Result, question: str) -> Reason | None:
    if result.verdicts[question] is None:
        return "abstained"
    if result.warning is not None and not result.by_rule(question):
        return "doubtful"
    return None


def with_retries_marked(rows: list[Row]) -> list[Row]:
    """`rows` are those of one question in one run. A sample is counted apart from the other tasks."""
    failed = Counter(row.sampled for row in rows if row.judge_failed)
    if not failed:
        return rows
    answered = Counter(row.sampled for row in rows if row.from_judge)
    too_many = {
        part: count > max(_MOST_FAILURES_LEFT_OUT, _LARGEST_SHARE_LEFT_OUT * (count + answered[part]))
        for part, count in failed.items()
    }
    return [row._replace(must_retry=too_many[row.sampled]) if row.judge_failed else row for row in rows]


class Outcome(NamedTuple):
    """One video under one metric. It has either `value` or `reason`."""

    value: float | None
    """1 or 0, or for a share anything between."""
    reason: Reason | None
    rows: Sequence[Row]
    """The questions that count."""

    @property
    def awaited(self) -> bool:
        if self.reason == "error":
            return any(row.must_retry for row in self.rows)
        return self.reason in AWAITED


def outcome_of(metric: Metric, rows: Sequence[Row]) -> Outcome:
    """No value until every question has an answer, since counting the sure failures first would bias a rate.

    A share counts only the questions that a judge can answer.
    """
    if metric.share:
        asked = [row for row in rows if not row.by_rule and row.reason != "abstained"]
        if not asked:
            abstained = any(row.reason == "abstained" for row in rows)
            return Outcome(None, "abstained" if abstained else "not_selected", rows)
        rows = asked
    if reasons := [row.reason for row in rows if row.reason]:
        return Outcome(None, min(reasons, key=_PRECEDENCE.index), rows)
    good = sum(1 for row in rows if row.passed)
    if metric.share:
        return Outcome(good / len(rows), None, rows)
    return Outcome(1 if good == len(rows) else 0, None, rows)
