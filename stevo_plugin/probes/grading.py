"""Grades judges against the probes' known answers. A fault is the positive class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.probes.faults import FAULTS
from stevo_plugin.probes.probe_set import Probe
from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.intervals import rate_interval
from stevo_plugin.scoring.table import AnswerTable

_NOT_JUDGED = "It was not judged."


@dataclass(frozen=True)
class Mark:
    probe: Probe
    question: str
    verdict: bool | None
    """None for an abstention or an error."""
    error: str | None = None
    awaited: bool = False
    """A rate without it would be biased, as after a stop."""

    @property
    def answered(self) -> bool:
        return self.verdict is not None

    @property
    def faulty(self) -> bool:
        return self.probe.answers[self.question] != QUESTIONS[self.question].good

    @property
    def right(self) -> bool:
        return self.verdict == self.probe.answers[self.question]


def marks_of(run: Run, probes: Sequence[Probe], questions: Sequence[str]) -> list[Mark]:
    [answers] = AnswerTable([run]).seeds
    marks = []
    for probe in probes:
        for question in questions:
            if question not in probe.answers:
                continue
            row = answers.rows(question)[probe.id]
            if row.reason in (None, "abstained"):
                marks.append(Mark(probe, question, row.verdict))
            else:
                marks.append(Mark(probe, question, None, row.fault or _NOT_JUDGED, row.awaited))
    return marks


def grade(marks: Sequence[Mark]) -> dict[str, Any]:
    """The three measures over the answers given, with what was not answered counted beside them."""
    answered = [mark for mark in marks if mark.answered]
    errors = sum(mark.error is not None for mark in marks)
    return {
        "accuracy": _rate(marks),
        "sensitivity": _rate([mark for mark in marks if mark.faulty]),
        "specificity": _rate([mark for mark in marks if not mark.faulty]),
        "abstentions": len(marks) - len(answered) - errors,
        "errors": errors,
    }


def by_question(marks: Sequence[Mark]) -> dict[str, dict[str, Any]]:
    groups = {question: [mark for mark in marks if mark.question == question] for question in QUESTIONS}
    return {question: grade(group) for question, group in groups.items() if group}


def by_fault(marks: Sequence[Mark]) -> dict[str, dict[str, Any]]:
    groups = {fault: [mark for mark in marks if mark.probe.fault == fault] for fault in FAULTS}
    return {fault: grade(each) | {"by_question": by_question(each)} for fault, each in groups.items() if each}


@dataclass(frozen=True)
class DiagnosisMark:
    """A probe with a planted failure mode. Only one whose state the judge failed can have a diagnosis."""

    probe: Probe
    diagnosis: str | None
    passed: bool = False
    """The judge let its state through, so it was not asked."""
    error: str | None = None
    awaited: bool = False
    """Its state has no verdict yet."""

    @property
    def answered(self) -> bool:
        return bool(self.diagnosis)

    @property
    def right(self) -> bool:
        return self.diagnosis == self.probe.failure_mode


def diagnosis_marks_of(run: Run, probes: Sequence[Probe]) -> list[DiagnosisMark]:
    rows = AnswerTable([run]).seeds[0].rows("state_evol")
    marks = []
    for probe in probes:
        if not probe.failure_mode:
            continue
        result, awaited = rows[probe.id].result, rows[probe.id].awaited
        if result is None:
            marks.append(DiagnosisMark(probe, None, error=_NOT_JUDGED, awaited=awaited))
            continue
        diagnosis = next(iter(result.modes), None)
        error = result.error or result.diagnosis_error
        marks.append(DiagnosisMark(probe, diagnosis, result.status == "passed", error, awaited))
    return marks


def grade_diagnoses(marks: Sequence[DiagnosisMark]) -> dict[str, Any]:
    """An `unclear` is an answer, and a wrong one."""
    answered = [mark for mark in marks if mark.diagnosis]
    passed = sum(mark.passed for mark in marks)
    errors = sum(mark.error is not None for mark in marks)
    return {
        "accuracy": _rate(marks),
        "diagnosed_as": dict(Counter(mark.diagnosis for mark in answered).most_common()),
        "passed": passed,
        "abstentions": len(marks) - len(answered) - passed - errors,
        "errors": errors,
    }


def by_mode(marks: Sequence[DiagnosisMark]) -> dict[str, dict[str, Any]]:
    groups = {
        mode: [mark for mark in marks if mark.probe.failure_mode == mode] for mode in MODE_TITLES["state"]
    }
    return {mode: grade_diagnoses(group) for mode, group in groups.items() if group}


def _rate(marks: Sequence[Mark | DiagnosisMark]) -> dict[str, Any]:
    """Only the counts while an answer is awaited: the videos that a judge lets through finish first."""
    outcomes = [(mark.probe.scene, mark.right) for mark in marks if mark.answered]
    right = sum(is_right for _, is_right in outcomes)
    counts = {"rate": None, "right": right, "answered": len(outcomes), "ci95": None}
    if not outcomes or any(mark.awaited for mark in marks):
        return counts
    return counts | {"rate": right / len(outcomes), "ci95": list(rate_interval(outcomes))}
