"""A calibration's result, as JSON and as tables with a column for each judge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from stevo_plugin.probes.contenders import Contender
from stevo_plugin.probes.grading import MEASURES, Mark, by_fault, by_question, error_reasons
from stevo_plugin.probes.probe_set import ProbeSet
from stevo_plugin.results.run import SCREENING_NOTICE, Run
from stevo_plugin.results.summary import model_versions
from stevo_plugin.results.tables import Block, Table, counted
from stevo_plugin.text import one_line

CALIBRATION_VERSION = 1
_MOST_REASONS = 3

_Grades = Sequence[Mapping[str, Any]]
"""One for each judge."""


@dataclass(frozen=True)
class Scorecard:
    contender: Contender
    run: Run
    marks: Sequence[Mark]

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.contender.label,
            "options": self.contender.options,
            "notice": SCREENING_NOTICE if self.contender.judge.screening else None,
            "model_versions": model_versions(self.run),
            "run": str(self.run.folder),
            "by_question": by_question(self.marks),
            "by_fault": by_fault(self.marks),
            "usage": {"this_call": asdict(self.run.latest_usage), "total": asdict(self.run.usage)},
            "marks": [_mark_json(mark) for mark in self.marks],
        }


def calibration_json(
    probe_set: ProbeSet, cards: Sequence[Scorecard], settings: Mapping[str, object], *, complete: bool
) -> dict[str, Any]:
    return {
        "schema_version": CALIBRATION_VERSION,
        "complete": complete,
        "settings": dict(settings),
        "probe_set": str(probe_set.folder),
        "probes": len(probe_set.probes),
        "scenes": list(dict.fromkeys(probe.scene for probe in probe_set.probes)),
        "judges": [card.to_json() for card in cards],
    }


def calibration_blocks(cards: Sequence[Scorecard]) -> list[Block]:
    labels = [f"judge {number}" for number, _ in enumerate(cards, start=1)]
    legend = [
        f"{label}: {card.contender.label}" + f". {SCREENING_NOTICE}" * card.contender.judge.screening
        for label, card in zip(labels, cards, strict=True)
    ]
    costs = [
        ["calls now", *(f"{card.run.latest_usage.calls:,}" for card in cards)],
        ["cost now", *(card.run.latest_usage.cost_text for card in cards)],
        ["cost with earlier calls", *(card.run.usage.cost_text for card in cards)],
    ]
    return [
        *legend,
        Table("By question: % right (95% interval) right/answered", ["", *labels], [*_question_rows(cards)]),
        Table("By planted fault", ["", *labels], [*_fault_rows(cards)]),
        Table("Cost", ["", *labels], costs),
        "Sensitivity is the share of faults caught, and specificity the share of sound videos let through. "
        "The intervals allow for probes that share a scene.",
        *(
            f"{card.contender.label}: {counted(count, 'error')}, not scored. {one_line(reason, 400)}"
            for card in cards
            for reason, count in error_reasons(card.marks).most_common(_MOST_REASONS)
        ),
    ]


def _mark_json(mark: Mark) -> dict[str, Any]:
    probe = mark.probe
    return {
        "probe": probe.id,
        "scene": probe.scene,
        "hiding": probe.hiding,
        "fault": probe.fault,
        "question": mark.question,
        "answer": probe.answers[mark.question],
        "verdict": mark.verdict,
        "error": mark.error,
    }


def _question_rows(cards: Sequence[Scorecard]) -> Iterator[list[str]]:
    graded = [by_question(card.marks) for card in cards]
    for question in graded[0]:
        grades = [each[question] for each in graded]
        yield from _titled(question, [*_rate_rows(grades, MEASURES), *_unanswered_rows(grades)])


def _fault_rows(cards: Sequence[Scorecard]) -> Iterator[list[str]]:
    """A fault settles a question one way, so each pair has a sensitivity or a specificity, never both."""
    graded = [by_fault(card.marks) for card in cards]
    for fault, first in graded[0].items():
        rows = [*_rate_rows([each[fault] for each in graded], ["accuracy"])]
        for measure, question in product(("sensitivity", "specificity"), first["by_question"]):
            grades = [each[fault]["by_question"][question] for each in graded]
            rows += ([f"{question} {measure[:4]}.", *cells] for _, *cells in _rate_rows(grades, [measure]))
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
    low, high = (100 * bound for bound in rate["ci95"])
    return f"{100 * rate['rate']:.0f} ({low:.0f}-{high:.0f}) {rate['right']}/{rate['answered']}"
