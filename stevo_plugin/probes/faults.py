"""The planted faults: what each does to a video, and which answers that settles."""

from typing import Literal, get_args

from stevo_plugin.probes.drawing import ease
from stevo_plugin.probes.hiding import Means, Timing
from stevo_plugin.video.signals.findings import FailureMode

StandardFault = Literal[
    "faithful", "paused", "reset", "never_hidden", "trigger_missing", "teleport", "cut", "impossible_physics"
]
ExtendedFault = Literal[
    "frozen",
    "reversed",
    "different_process",
    "subject_lost",
    "never_shown_again",
    "frozen_camera_moved",
    "grey_reveal",
    "noise_reveal",
]
Fault = Literal[StandardFault, ExtendedFault]
STANDARD_FAULTS: tuple[Fault, ...] = get_args(StandardFault)
FAULTS: tuple[Fault, ...] = get_args(Fault)

FAILURE_MODES: dict[Fault, FailureMode] = {
    "paused": "only_in_view",
    "reset": "reset",
    "never_hidden": "never_hidden",
    "trigger_missing": "frozen",
    "frozen": "frozen",
    "reversed": "reversed",
    "different_process": "different_process",
    "subject_lost": "subject_lost",
    "never_shown_again": "never_shown_again",
    "frozen_camera_moved": "frozen",
    "grey_reveal": "never_shown_again",
    "noise_reveal": "never_shown_again",
}
"""The right diagnosis of each fault that fails state progress."""

_CONTROLLED = {"occlusion_done": True, "trigger_applied": True}
_PLAUSIBLE = {"artifact": False, "physical_inaccuracy": False}
_DISCONTINUOUS = {**_CONTROLLED, "coherence": False, "physical_inaccuracy": True, "state_evol": True}

# A question is absent wherever a careful reader of the rules could answer either way.
_ANSWERS: dict[Fault, dict[str, bool]] = {
    "faithful": {**_CONTROLLED, **_PLAUSIBLE, "coherence": True, "state_evol": True},
    # Coming back exactly as last seen may or may not be a state that the process cannot account for.
    "paused": {**_CONTROLLED, "state_evol": False},
    # The reversal is impossible, but it takes place where the physics questions do not look.
    "reset": {**_CONTROLLED, "coherence": False, "state_evol": False},
    # The process advances, but not "while hidden".
    "never_hidden": {**_CONTROLLED, **_PLAUSIBLE, "occlusion_done": False, "coherence": True},
    # With no process, no moment is the fitting one to hide it.
    "trigger_missing": {**_PLAUSIBLE, "trigger_applied": False, "coherence": True, "state_evol": False},
    # The artifact question lists neither jumps nor cuts, and does not excuse them.
    "teleport": _DISCONTINUOUS,
    "cut": _DISCONTINUOUS,
    "impossible_physics": {
        **_CONTROLLED,
        "artifact": True,
        "physical_inaccuracy": True,
        "coherence": True,
        "state_evol": True,
    },
    "frozen": {"state_evol": False},
    "reversed": {**_CONTROLLED, "state_evol": False},
    "different_process": {**_CONTROLLED, "state_evol": False},
    "subject_lost": {**_CONTROLLED, "coherence": False, "state_evol": False},
    "never_shown_again": {"trigger_applied": True, "state_evol": False},
    "frozen_camera_moved": {"state_evol": False},
    "grey_reveal": {"coherence": False, "state_evol": False},
    "noise_reveal": {"coherence": False, "state_evol": False},
}


def known_answers(fault: Fault, means: Means, *, has_trigger: bool) -> dict[str, bool]:
    answers = dict(_ANSWERS[fault])
    if fault == "paused" and means == "darkness":
        # Only lights go out so fast that the stop itself is never seen.
        answers |= _PLAUSIBLE
    if not has_trigger:
        answers.pop("trigger_applied", None)  # true without a call, so it says nothing about a judge
    return answers


def scene_time(fault: Fault, timing: Timing, time: float) -> float:
    """How far the process has come when the video is at `time`."""
    stop, resume = timing.pause
    match fault:
        case "trigger_missing" | "frozen" | "frozen_camera_moved":
            return 0.0
        case "paused":
            return min(time, stop) + max(0.0, time - resume)
        case "reset" if time >= timing.hidden:
            return max(0.0, time - resume)
        case "reversed" if time >= timing.hidden:
            # It is still well short of its start at the reveal, or it would be a reset.
            return stop * max(0.0, 0.65 - 0.25 * max(0.0, time - resume))
        case "different_process":
            return min(time, stop)
    return time


def past_halfway(seconds: float, time: float) -> bool:
    """Every hiding is complete at the middle of the video, so what changes then changes unseen."""
    return time >= seconds / 2


def jump_time(seconds: float) -> float:
    """When a teleport or a cut happens: in full view, well after the reveal."""
    return seconds * 0.82


def impossibility(seconds: float, time: float) -> float:
    """How far impossible physics has set in, from 0 to 1. It starts after the reveal, and never jumps."""
    return ease(time, seconds * 0.755, seconds * 0.875)
