"""What became of each task. Only a judge's verdict is a pass or a failure."""

from typing import Literal

from stevo_plugin.criteria.protocols import CRITERION_OF, QUESTIONS
from stevo_plugin.results.run import Run, TaskEntry

Outcome = Literal["passed", "failed", "error", "missing", "abstained", "unjudged"]
VERDICTS: tuple[Outcome, ...] = ("passed", "failed")
_NO_VERDICT: tuple[Outcome, ...] = ("error", "missing", "abstained", "unjudged")


def question_outcome(run: Run, task: TaskEntry, question: str) -> Outcome:
    result = run.results(task.id).get(CRITERION_OF[question])
    if result is None:
        return "missing" if task.missing else "unjudged"
    if (verdict := result.verdicts.get(question)) is not None:
        return outcome_of(question, verdict)
    if question in result.verdicts:
        return "abstained"
    return "unjudged" if result.error is None else "error"


def outcome_of(question: str, answer: bool) -> Outcome:
    return "passed" if answer == QUESTIONS[question].good else "failed"


def metric_outcome(run: Run, task: TaskEntry, metric: str) -> Outcome:
    """As in the scores, a metric has no verdict until all of its questions have one."""
    outcomes = {question_outcome(run, task, question) for question in run.protocol.metrics[metric]}
    return next((each for each in (*_NO_VERDICT, "failed") if each in outcomes), "passed")
