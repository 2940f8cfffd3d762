"""One judge's grades on the probes, and the calibration's JSON."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from stevo_plugin.probes.grading import DiagnosisMark, Mark, by_fault, by_mode, by_question, grade_diagnoses
from stevo_plugin.probes.judge_setups import JudgeSetup
from stevo_plugin.probes.probe_set import ProbeSet
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary import model_versions

CALIBRATION_VERSION = 1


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
