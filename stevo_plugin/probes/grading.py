"""Marking a judge's verdicts against the known answers. A fault is the positive class."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stevo_plugin.criteria.protocols import CRITERION_OF, QUESTIONS
from stevo_plugin.probes.faults import FAULTS
from stevo_plugin.probes.probe_set import Probe
from stevo_plugin.results.intervals import rate_interval
from stevo_plugin.results.run import Result, Run

MEASURES = ("accuracy", "sensitivity", "specificity")


@dataclass(frozen=True)
class Mark:
    probe: Probe
    question: str
    verdict: bool | None
    """None for an abstention or an error."""
    error: str | None = None

    @property
    def faulty(self) -> bool:
        return self.probe.answers[self.question] != QUESTIONS[self.question].good

    @property
    def right(self) -> bool:
        return self.verdict == self.probe.answers[self.question]


def marks_of(run: Run, probes: Sequence[Probe], questions: Sequence[str]) -> list[Mark]:
    marks = []
    for probe in probes:
        results = run.results(probe.id)
        for question in (question for question in questions if question in probe.answers):
            result = results.get(CRITERION_OF[question], Result())
            error = None if question in result.verdicts else result.error or "It was not judged."
            marks.append(Mark(probe, question, result.verdicts.get(question), error))
    return marks


def grade(marks: Sequence[Mark]) -> dict[str, Any]:
    """The three measures over the answers given, with what was not answered counted beside them."""
    answered = [mark for mark in marks if mark.verdict is not None]
    errors = sum(mark.error is not None for mark in marks)
    return {
        "accuracy": _rate(answered),
        "sensitivity": _rate(mark for mark in answered if mark.faulty),
        "specificity": _rate(mark for mark in answered if not mark.faulty),
        "abstentions": len(marks) - len(answered) - errors,
        "errors": errors,
    }


def by_question(marks: Sequence[Mark]) -> dict[str, dict[str, Any]]:
    groups = {question: [mark for mark in marks if mark.question == question] for question in QUESTIONS}
    return {question: grade(group) for question, group in groups.items() if group}


def by_fault(marks: Sequence[Mark]) -> dict[str, dict[str, Any]]:
    groups = {fault: [mark for mark in marks if mark.probe.fault == fault] for fault in FAULTS}
    return {fault: grade(each) | {"by_question": by_question(each)} for fault, each in groups.items() if each}


def error_reasons(marks: Sequence[Mark]) -> Counter[str]:
    return Counter(mark.error for mark in marks if mark.error)


def _rate(marks: Iterable[Mark]) -> dict[str, Any]:
    outcomes = [(mark.probe.scene, mark.right) for mark in marks]
    right = sum(is_right for _, is_right in outcomes)
    return {
        "rate": right / len(outcomes) if outcomes else None,
        "right": right,
        "answered": len(outcomes),
        "ci95": list(rate_interval(outcomes)) if outcomes else None,
    }
