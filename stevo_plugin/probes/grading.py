"""Grades judges against the probes' known answers, as JSON and as tables. A fault is the positive class."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, TypeVar

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.digests import json_sha256
from stevo_plugin.judges import Judge, JudgeSettings, make_judge
from stevo_plugin.probes.faults import FAULTS
from stevo_plugin.probes.probe_set import Probe, ProbeSet
from stevo_plugin.runs.failure_modes import MODE_TITLES
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.intervals import rate_interval
from stevo_plugin.storage import file_name
from stevo_plugin.tables import Block, Table
from stevo_plugin.text import counted, one_line

_Setting = TypeVar("_Setting")


@dataclass(frozen=True)
class JudgeSetup:
    """A judge with one combination of settings: a column of the calibration."""

    judge: Judge
    options: dict[str, str]
    """The --stevo-* options that set it up, without the prefix."""

    @property
    def label(self) -> str:
        settings = (f"{name}={value}" for name, value in self.options.items() if name != "judge")
        return " ".join([self.judge.name, *settings])

    @property
    def run_name(self) -> str:
        return file_name(self.label.replace(" ", "_"))


def judge_setups(
    specs: Sequence[str],
    *,
    fps: Sequence[float] = (),
    resolutions: Sequence[str] = (),
    thinking: Sequence[str] = (),
    sizes: Sequence[int] = (),
) -> list[JudgeSetup]:
    """Every combination, except those that a judge cannot tell apart."""
    found: dict[str, JudgeSetup] = {}
    for spec, rate, resolution, level, size in product(
        specs, _or_default(fps), _or_default(resolutions), _or_default(thinking), _or_default(sizes)
    ):
        judge = make_judge(spec, JudgeSettings(fps=rate, resolution=resolution, thinking=level))
        given = {
            "fps": rate and f"{rate:g}",
            "resolution": resolution,
            "thinking": level,
            "ensemble-size": size,
        }
        options = {name: str(value) for name, value in given.items() if value and not judge.screening}
        key = json_sha256([judge.name, judge.fingerprint(), options.get("ensemble-size")])
        found.setdefault(key, JudgeSetup(judge, {"judge": spec, **options}))
    return list(found.values())


def _or_default(values: Sequence[_Setting]) -> Sequence[_Setting | None]:
    return values or [None]


MEASURES = ("accuracy", "sensitivity", "specificity")
_NOT_JUDGED = "It was not judged."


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
            result = results.get(name := run.criterion_of(question)) or Result(run.criteria[name])
            error = None if question in result.verdicts else result.error or _NOT_JUDGED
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


@dataclass(frozen=True)
class DiagnosisMark:
    """A probe with a planted failure mode. Only one whose state the judge failed can have a diagnosis."""

    probe: Probe
    diagnosis: str | None
    passed: bool = False
    """The judge let its state through, so it was not asked."""
    error: str | None = None

    @property
    def right(self) -> bool:
        return self.diagnosis == self.probe.failure_mode


def diagnosis_marks_of(run: Run, probes: Sequence[Probe]) -> list[DiagnosisMark]:
    marks = []
    for probe in (probe for probe in probes if probe.failure_mode):
        if (result := run.results(probe.id).get("state")) is None:
            marks.append(DiagnosisMark(probe, None, error=_NOT_JUDGED))
        else:
            diagnosis, error = next(iter(result.modes), None), result.error or result.diagnosis_error
            marks.append(DiagnosisMark(probe, diagnosis, result.status == "passed", error))
    return marks


def grade_diagnoses(marks: Sequence[DiagnosisMark]) -> dict[str, Any]:
    """An `unclear` is an answer, and a wrong one."""
    answered = [mark for mark in marks if mark.diagnosis]
    passed, errors = sum(mark.passed for mark in marks), sum(mark.error is not None for mark in marks)
    return {
        "accuracy": _rate(answered),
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


def _rate(marks: Iterable[Mark | DiagnosisMark]) -> dict[str, Any]:
    outcomes = [(mark.probe.scene, mark.right) for mark in marks]
    right = sum(is_right for _, is_right in outcomes)
    return {
        "rate": right / len(outcomes) if outcomes else None,
        "right": right,
        "answered": len(outcomes),
        "ci95": list(rate_interval(outcomes)) if outcomes else None,
    }


CALIBRATION_VERSION = 1
_MOST_REASONS = 3

_Grades = Sequence[Mapping[str, Any]]
"""One for each judge."""


@dataclass(frozen=True)
class Scorecard:
    setup: JudgeSetup
    run: Run
    marks: Sequence[Mark]
    diagnoses: Sequence[DiagnosisMark] | None = None

    @property
    def errors(self) -> Counter[str]:
        """By reason. An error in a probe's state counts once."""
        counted_once = {mark.probe.id for mark in self.marks if mark.error and mark.question == "state_evol"}
        others = [mark.error for mark in self.diagnoses or () if mark.probe.id not in counted_once]
        return Counter(filter(None, (*(mark.error for mark in self.marks), *others)))

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.setup.label,
            "options": self.setup.options,
            "notice": SCREENING_NOTICE if self.setup.judge.screening else None,
            "model_versions": model_versions(self.run),
            "run": str(self.run.folder),
            "by_question": by_question(self.marks),
            "by_fault": by_fault(self.marks),
            "usage": {"this_call": asdict(self.run.latest_usage), "total": asdict(self.run.usage)},
            "marks": [_mark_json(mark) for mark in self.marks],
            "diagnosis": None if self.diagnoses is None else _diagnoses_json(self.diagnoses),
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
        f"{label}: {card.setup.label}" + f". {SCREENING_NOTICE}" * card.setup.judge.screening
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
        *_diagnosis_blocks([card.diagnoses for card in cards if card.diagnoses], labels),
        Table("Cost", ["", *labels], costs),
        "Sensitivity is the share of faults caught, and specificity the share of sound videos let through. "
        "The intervals allow for probes that share a scene.",
        *(
            f"{card.setup.label}: {counted(count, 'error')}, not scored. {one_line(reason, 400)}"
            for card in cards
            for reason, count in card.errors.most_common(_MOST_REASONS)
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


def _diagnoses_json(marks: Sequence[DiagnosisMark]) -> dict[str, Any]:
    rows = [
        {
            "probe": mark.probe.id,
            "fault": mark.probe.fault,
            "answer": mark.probe.failure_mode,
            "diagnosis": mark.diagnosis,
            "error": mark.error,
        }
        for mark in marks
    ]
    return grade_diagnoses(marks) | {"by_mode": by_mode(marks), "marks": rows}


def _diagnosis_blocks(marks: Sequence[Sequence[DiagnosisMark]], labels: Sequence[str]) -> Iterator[Block]:
    if not marks:
        return
    overall, graded = [grade_diagnoses(each) for each in marks], [by_mode(each) for each in marks]
    rows = [["all modes", *(_cell(each["accuracy"]) for each in overall)]]
    for mode in graded[0]:
        rows.append([mode, *(_cell(each[mode]["accuracy"]) for each in graded)])
        wrong = [
            ", ".join(f"{count} {name}" for name, count in each[mode]["diagnosed_as"].items() if name != mode)
            for each in graded
        ]
        rows += [[f"{mode}: taken for", *wrong]] * any(wrong)
    rows += [
        ["passed, so not diagnosed", *(str(each["passed"]) for each in overall)],
        *_unanswered_rows(overall),
    ]
    yield Table("Diagnosis, by planted mode", ["", *labels], rows)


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
