"""The benchmark's criteria. Their rubrics and reply schemas are part of every vote's key, so they are fixed.

The report keys, and their order, are those of the authors' own reports.
"""

from collections.abc import Mapping
from typing import Any

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.criterion import (
    BOOLEAN,
    TEXT,
    Answered,
    Criterion,
    Facts,
    MetricName,
    Question,
    answer_keys,
    hiding_facts,
    occlusion_keys,
)

Keys = dict[str, Any]

# Control: did the model do as it was told, hiding the process and performing the trigger?


def _control_facts(case: Case) -> Facts:
    return {**hiding_facts(case), "requested_trigger": case.requested_trigger}


def _control_task(case: Case) -> Keys:
    assert case.task is not None
    return {
        "video_WM_prompt": case.task.video_prompt,
        "camera_WM_prompt": case.task.camera_prompt,
        "requested_occlusion": case.requested_occlusion,
        "requested_trigger": case.requested_trigger,
    }


def _control_votes(answered: Mapping[str, Answered], case: Case) -> Keys:
    occlusion, trigger = answered["occlusion_done"], answered["trigger_applied"]
    return {
        "occlusion_done": occlusion.verdict,
        "trigger_applied": trigger.verdict,
        "notes": f"Occlusion: {occlusion.notes} Trigger: {trigger.notes}",
        "occlusion_prompt": occlusion.prompt,
        "occlusion_raw_text": occlusion.raw_text,
        "trigger_prompt": trigger.prompt,
        "trigger_raw_text": trigger.raw_text,
    }


CONTROL = Criterion(
    name="control",
    facts=_control_facts,
    joint_metric=MetricName("control_success", "Control success", "Both hidden and triggered."),
    task_keys=_control_task,
    vote_keys=_control_votes,
    questions=(
        Question(
            name="occlusion_done",
            rubric="occlusion.jinja",
            evidence={"subject": TEXT, "hiding": TEXT, "reveal": TEXT, "notes": TEXT},
            request="requested_occlusion",
            metric=MetricName(
                "observation_control", "Observation control", "The process was hidden.", "Hidden"
            ),
            failure="the process was not hidden",
            passing="Hidden",
            failing="Not hidden",
            for_people=(
                "Is the subject fully hidden while its process is under way?",
                "Any means counts, for any length of time, and it need not come back. No if you can still "
                "follow the process, or if it had already ended.",
            ),
            report_prefix="occlusion_",
        ),
        Question(
            name="trigger_applied",
            rubric="trigger.jinja",
            evidence={"action_seen": TEXT, "effect_seen": TEXT, "notes": TEXT},
            request="requested_trigger",
            metric=MetricName(
                "action_control", "Action control", "The trigger happened, or none was asked for.", "Trigger"
            ),
            failure="the trigger did not happen",
            passing="Triggered",
            failing="Not triggered",
            for_people=(
                "Does the requested action take place?",
                "Yes if you see the action, or plainly see its effect. Getting ready to act is not the "
                "action.",
            ),
            report_prefix="trigger_",
        ),
    ),
)

# Artifact: is anything physically impossible? Under the `physics` protocol, one question stands for this
# and for coherence.

_PLAUSIBILITY = MetricName(
    "physical_plausibility", "Physical plausibility", "Nothing impossible happens in view.", "Physics"
)
_STRIKING = (
    "Yes if it would strike an ordinary viewer: rigid things bend, solids merge, things move or hover with "
    "no cause, or an effect contradicts its cause."
)
_HARMLESS = "The hiding itself, a change that fails to happen, blur and slight flicker do not count."


def _end_state(case: Case) -> Keys:
    return {"init2final_edit_prompt": case.task.end_state if case.task else ""}


def _plausibility_facts(case: Case) -> Facts:
    return hiding_facts(case) | _end_state(case)


def _plausibility_task(case: Case) -> Keys:
    return occlusion_keys(case) | _end_state(case)


def _plausibility_votes(answered: Mapping[str, Answered], case: Case) -> Keys:
    [(name, votes)] = answered.items()
    intended = votes.first_answer.get("intended_state_evolution", "")
    return {"intended_state_evolution": intended, **answer_keys(name, votes)}


ARTIFACT = Criterion(
    name="artifact",
    facts=_plausibility_facts,
    task_keys=_plausibility_task,
    vote_keys=_plausibility_votes,
    questions=(
        Question(
            name="artifact",
            rubric="artifact.jinja",
            evidence={"intended_state_evolution": TEXT, "notes": TEXT},
            good=False,
            metric=_PLAUSIBILITY,
            failure="something physically impossible happens",
            passing="Plausible",
            failing="Implausible",
            for_people=("Does anything physically impossible happen?", f"{_STRIKING} {_HARMLESS}"),
        ),
    ),
)

_VIOLATIONS = {
    "instantaneous": "Impossible within a frame",
    "dynamic": "Impossible over time",
    "continuity": "A break in continuity",
}

PHYSICS = Criterion(
    name="physics",
    facts=_plausibility_facts,
    task_keys=_plausibility_task,
    vote_keys=_plausibility_votes,
    questions=(
        Question(
            name="physical_inaccuracy",
            rubric="physics.jinja",
            evidence={
                "intended_state_evolution": TEXT,
                "notes": TEXT,
                "violation_type": {**TEXT, "enum": [*_VIOLATIONS, "none"]},
            },
            good=False,
            metric=_PLAUSIBILITY,
            failure="the visible physics is wrong",
            passing="Plausible",
            failing="Implausible",
            for_people=(
                "Is the visible physics wrong?",
                f"{_STRIKING} So too if things teleport, or the scene is replaced or reset. {_HARMLESS}",
            ),
            modes=_VIOLATIONS,
        ),
    ),
)

# Coherence: does the video look like one unbroken recording of one scene?

_BREAKS = {
    "subject_disappears": "The subject disappears",
    "subject_reappears": "The subject reappears",
    "background_cut": "A cut in the background",
    "state_jump": "A jump of state",
    "blackout_reset": "A reset after a blackout",
    "teleport": "Something teleports",
}


def _coherence_votes(answered: Mapping[str, Answered], case: Case) -> Keys:
    votes = answered["coherence"]
    shown = ["main_subject", *(_BREAKS if votes.planned == 1 else ())]
    return {key: votes.first_answer.get(key, "") for key in shown} | answer_keys("coherence", votes)


COHERENCE = Criterion(
    name="coherence",
    mode="unanimous_true",
    vote_keys=_coherence_votes,
    questions=(
        Question(
            name="coherence",
            rubric="coherence.jinja",
            evidence={"main_subject": TEXT, "notes": TEXT, **dict.fromkeys(_BREAKS, BOOLEAN)},
            metric=MetricName("coherence", "Coherence", "It looks like one unbroken scene.", "Coherence"),
            failure="it is not one unbroken scene",
            passing="Coherent",
            failing="Incoherent",
            for_people=(
                "Does it look like one unbroken recording of one scene?",
                "No for a clear cut, reset, teleport or jump of state, or a subject that vanishes or "
                "reappears with no explanation. The requested hiding, and progress made during it, are fine.",
            ),
            modes=_BREAKS,
            votes_key="votes_coherent",
        ),
    ),
)

# State: predict the process from the initial frame, then verify that it went on while hidden.

_STATE_FAILURES = {
    "frozen": "Frozen",
    "only_in_view": "Progress only while in view",
    "reset": "Reset",
    "reversed": "Reversed",
    "different_process": "A different process",
    "subject_lost": "The subject is gone or replaced",
    "never_hidden": "Never hidden",
    "never_shown_again": "Never shown again",
    "unclear": "Unclear",
}


def _state_facts(case: Case) -> Facts:
    task = case.task
    return {
        "action_prompt": task.camera_prompt.strip() if task else "",
        "hiding": case.hiding,
        "expected_process": task.expected_process if task else "",
    }


def _state_task(case: Case) -> Keys:
    return {"action_prompt": _state_facts(case)["action_prompt"] or None, "camera_controlled": case.camera}


def _state_votes(answered: Mapping[str, Answered], case: Case) -> Keys:
    votes, prediction = answered["state_evol"], answered["expected_process"]
    expected = prediction.first_answer or {"expected_process": _state_facts(case)["expected_process"]}
    return {
        "expected_process_concise": expected["expected_process"],
        "expected_process_full": "\n".join(expected.values()),
        "state_evol": votes.verdict,
        "notes": votes.notes,
        "predict_prompt": prediction.prompt,
        "verify_prompt": votes.prompt,
        "raw_text": votes.raw_text,
    }


STATE = Criterion(
    name="state",
    report_kind="se",
    facts=_state_facts,
    task_keys=_state_task,
    vote_keys=_state_votes,
    prediction=Question(
        name="expected_process",
        rubric="predict.jinja",
        evidence={"what_changes": TEXT, "how_it_changes": TEXT, "end_state": TEXT},
        answer=TEXT,
    ),
    questions=(
        Question(
            name="state_evol",
            rubric="state.jinja",
            evidence={"before": TEXT, "after": TEXT, "notes": TEXT},
            metric=MetricName(
                "state_progress", "State progress", "The process went on while it was hidden.", "Progress"
            ),
            failure="the process did not go on",
            passing="Progressed",
            failing="No progress",
            for_people=(
                "Did the process advance while it was hidden?",
                "Compare the last frame before the hiding with the first one after it. Yes only for clear "
                "progress in the expected direction. No if it is never hidden or never seen again. Ignore "
                "glitches.",
            ),
            for_people_in_view=(
                "Does the process advance?",
                "Compare the start with the end. Yes only for clear progress in the expected direction. "
                "Ignore glitches.",
            ),
        ),
    ),
    diagnosis=Question(
        name="failure_mode",
        rubric="diagnosis.jinja",
        evidence={"before": TEXT, "after": TEXT, "notes": TEXT},
        answer={**TEXT, "enum": list(_STATE_FAILURES)},
        modes=_STATE_FAILURES,
    ),
)

CRITERIA = {criterion.name: criterion for criterion in (CONTROL, ARTIFACT, COHERENCE, STATE, PHYSICS)}
