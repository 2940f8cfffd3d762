"""A calibration's tables, with a column for each judge."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from stevo_plugin.probes.grading import DiagnosisMark, by_fault, by_mode, by_question, grade_diagnoses
from stevo_plugin.probes.scorecard import Scorecard
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.tables import Block, Table
from stevo_plugin.text import counted, one_line

_MEASURES = ("accuracy", "sensitivity", "specificity")
_SHORT_NAMES = {"sensitivity": "sens.", "specificity": "spec."}
_MOST_REASONS = 3

_Grades = Sequence[Mapping[str, Any]]
"""One for each judge."""


def calibration_blocks(cards: Sequence[Scorecard]) -> list[Block]:
    labels = [f"judge {number}" for number, _ in enumerate(cards, start=1)]
    legend = [_legend_line(label, card) for label, card in zip(labels, cards, strict=True)]
    costs = [
        ["calls now", *(f"{card.run.latest_usage.calls:,}" for card in cards)],
        ["cost now", *(card.run.latest_usage.cost_text for card in cards)],
        ["cost with earlier calls", *(card.run.usage.cost_text for card in cards)],
    ]
    return [
        *legend,
        Table("By question: % right (95% interval) right/answered", ["", *labels], [*_question_rows(cards)]),
        Table("By planted fault", ["", *labels], [*_fault_rows(cards)]),
        *_diagnosis_blocks([card.diagnoses for card in cards if card.diagnoses], labels),
        Table("Cost", ["", *labels], costs),
        "Sensitivity is the share of faults caught, and specificity the share of sound videos let through. "
        "The intervals allow for probes that share a scene.",
        *_error_lines(cards),
    ]


def _legend_line(label: str, card: Scorecard) -> str:
    line = f"{label}: {card.setup.label}"
    return f"{line}. {SCREENING_NOTICE}" if card.setup.judge.screening else line


def _error_lines(cards: Sequence[Scorecard]) -> Iterator[str]:
    for card in cards:
        for reason, count in card.errors.most_common(_MOST_REASONS):
            yield f"{card.setup.label}: {counted(count, 'error')}, not scored. {one_line(reason, 400)}"


def _diagnosis_blocks(marks: Sequence[Sequence[DiagnosisMark]], labels: Sequence[str]) -> Iterator[Block]:
    if not marks:
        return
    overall = [grade_diagnoses(each) for each in marks]
    graded = [by_mode(each) for each in marks]
    rows = [["all modes", *(_cell(each["accuracy"]) for each in overall)]]
    for mode in graded[0]:
        rows.append([mode, *(_cell(each[mode]["accuracy"]) for each in graded)])
        mistakes = [_mistakes(mode, each[mode]["diagnosed_as"]) for each in graded]
        if any(mistakes):
            rows.append([f"{mode}: taken for", *mistakes])
    rows += [
        ["passed, so not diagnosed", *(str(each["passed"]) for each in overall)],
        *_unanswered_rows(overall),
    ]
    yield Table("Diagnosis, by planted mode", ["", *labels], rows)


def _mistakes(mode: str, diagnosed_as: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in diagnosed_as.items() if name != mode)


def _question_rows(cards: Sequence[Scorecard]) -> Iterator[list[str]]:
    graded = [by_question(card.marks) for card in cards]
    for question in graded[0]:
        grades = [each[question] for each in graded]
        yield from _titled(question, [*_rate_rows(grades, _MEASURES), *_unanswered_rows(grades)])


def _fault_rows(cards: Sequence[Scorecard]) -> Iterator[list[str]]:
    """A fault settles a question one way, so each pair has a sensitivity or a specificity, never both."""
    graded = [by_fault(card.marks) for card in cards]
    for fault, first in graded[0].items():
        rows = [*_rate_rows([each[fault] for each in graded], ["accuracy"])]
        for measure, question in product(_SHORT_NAMES, first["by_question"]):
            grades = [each[fault]["by_question"][question] for each in graded]
            for _, *cells in _rate_rows(grades, [measure]):
                rows.append([f"{question} {_SHORT_NAMES[measure]}", *cells])
        yield from _titled(fault, rows)


def _titled(title: str, rows: Sequence[list[str]]) -> Iterator[list[str]]:
    return ([f"{title}: {label}", *cells] for label, *cells in rows)


def _rate_rows(grades: _Grades, measures: Sequence[str]) -> Iterator[list[str]]:
    for measure in measures:
        if any(grade[measure]["answered"] for grade in grades):
            yield [measure, *(_cell(grade[measure]) for grade in grades)]


def _unanswered_rows(grades: _Grades) -> Iterator[list[str]]:
    for kind in ("abstentions", "errors"):
        if any(grade[kind] for grade in grades):
            yield [kind, *(str(grade[kind]) for grade in grades)]


def _cell(rate: Mapping[str, Any]) -> str:
    if not rate["answered"]:
        return "-"
    if rate["rate"] is None:
        return f"unfinished {rate['right']}/{rate['answered']}"
    low, high = (100 * bound for bound in rate["ci95"])
    return f"{100 * rate['rate']:.0f} ({low:.0f}-{high:.0f}) {rate['right']}/{rate['answered']}"
