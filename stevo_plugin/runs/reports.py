"""The content of a per-task report: the reference's keys in its order, then ours."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.builtin import _BREAKS
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.layout import REPORT_VERSION
from stevo_plugin.runs.reference import shown_video_path
from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.voting.judgement import Finding, Judgement, Matter

Report = dict[str, Any]
_VOTES_KEYS = {"coherence": "votes_coherent"}
_UNANSWERED = Finding(None)


def report_of(matter: Matter, judgement: Judgement, started_in: Path) -> Report:
    judges, criterion = matter.ensemble.judges, matter.criterion
    findings = {name: judgement.findings.get(name, _UNANSWERED) for name in criterion.verdict_names}
    report = {
        "task_id": matter.case.id,
        "provider": "+".join(judge.provider for judge in judges),
        "model": "+".join(judge.model for judge in judges),
        "wm_video": shown_video_path(matter.case, started_in),
        **_BODIES[criterion.name](matter, judgement, findings),
    }
    for name, finding in findings.items():
        report[_VOTES_KEYS.get(name, f"votes_{name}")] = finding.tally.yes if finding.tally else 0
        report[QUESTIONS[name].responses_key] = [
            {
                **vote.answer,
                "raw_text": vote.raw_text,
                "judge": vote.judge,
                "model_version": vote.model_version,
            }
            for vote in finding.votes
        ]
    return report | {
        "report_version": REPORT_VERSION,
        "video_sha256": judgement.video_sha256,
        "tallies": {name: vars(finding.tally).copy() for name, finding in findings.items() if finding.tally},
        **({"notice": SCREENING_NOTICE} if judges[0].screening else {}),
    }


def _control(matter: Matter, _: Judgement, findings: dict[str, Finding]) -> Report:
    case, occlusion, trigger = matter.case, findings["occlusion_done"], findings["trigger_applied"]
    assert case.task is not None
    return {
        "video_WM_prompt": case.task.video_prompt,
        "camera_WM_prompt": case.task.camera_prompt,
        "requested_occlusion": case.requested_occlusion,
        "requested_trigger": case.requested_trigger,
        **_ensemble(matter),
        "occlusion_done": occlusion.verdict,
        "trigger_applied": trigger.verdict,
        "notes": f"Occlusion: {_notes(occlusion)} Trigger: {_notes(trigger)}",
        "occlusion_prompt": occlusion.prompt,
        "occlusion_raw_text": _raw_text(occlusion),
        "trigger_prompt": trigger.prompt,
        "trigger_raw_text": _raw_text(trigger),
    }


def _plausibility(matter: Matter, _: Judgement, findings: dict[str, Finding]) -> Report:
    [(name, finding)] = findings.items()
    return {
        "requested_occlusion": matter.case.requested_occlusion,
        "init2final_edit_prompt": matter.criterion.facts(matter.case)["init2final_edit_prompt"],
        **_ensemble(matter),
        "intended_state_evolution": _first(finding, "intended_state_evolution"),
        name: finding.verdict,
        "notes": _notes(finding),
        "prompt": finding.prompt,
        "raw_text": _raw_text(finding),
    }


def _coherence(matter: Matter, _: Judgement, findings: dict[str, Finding]) -> Report:
    finding = findings["coherence"]
    alone = finding.tally is not None and finding.tally.planned == 1
    return {
        "requested_occlusion": matter.case.requested_occlusion,
        **_ensemble(matter),
        "main_subject": _first(finding, "main_subject"),
        **{fault: _first(finding, fault) for fault in _BREAKS if alone},
        "coherence": finding.verdict,
        "notes": _notes(finding),
        "prompt": finding.prompt,
        "raw_text": _raw_text(finding),
    }


def _state(matter: Matter, judgement: Judgement, findings: dict[str, Finding]) -> Report:
    finding, prediction = findings["state_evol"], judgement.prediction
    return {
        "action_prompt": matter.criterion.facts(matter.case)["action_prompt"] or None,
        "camera_controlled": matter.case.camera,
        **_ensemble(matter),
        "expected_process_concise": prediction.vote.answer["expected_process"] if prediction else "",
        "expected_process_full": "\n".join(prediction.vote.answer.values()) if prediction else "",
        "state_evol": finding.verdict,
        "notes": _notes(finding),
        "predict_prompt": prediction.prompt if prediction else "",
        "verify_prompt": finding.prompt,
        "raw_text": _raw_text(finding),
    }


_BODIES: dict[str, Callable[[Matter, Judgement, dict[str, Finding]], Report]] = {
    "control": _control,
    "artifact": _plausibility,
    "physics": _plausibility,
    "coherence": _coherence,
    "state": _state,
}


def _ensemble(matter: Matter) -> Report:
    return {"ensemble_size": matter.ensemble.size, "ensemble_mode": matter.ensemble.mode}


def _notes(finding: Finding) -> str:
    if finding.tally is None:
        return f"{finding.abstention.rstrip('.') or 'no verdict'}."
    return str(_first(finding, "notes")) if finding.tally.planned == 1 else f"{finding.tally}."


def _first(finding: Finding, key: str) -> Any:
    return finding.votes[0].answer.get(key, "") if finding.votes else ""


def _raw_text(finding: Finding) -> str:
    return finding.votes[0].raw_text if finding.votes else ""
