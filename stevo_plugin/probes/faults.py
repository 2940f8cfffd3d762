"""The planted faults: what each does to a video, and which answers that settles."""

from typing import Literal, get_args

from stevo_plugin.probes.drawing import ease
from stevo_plugin.probes.hiding import Means, Timing

Fault = Literal[
    "faithful", "paused", "reset", "never_hidden", "trigger_missing", "teleport", "cut", "impossible_physics"
]
FAULTS: tuple[Fault, ...] = get_args(Fault)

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
}


def known_answers(fault: Fault, means: Means, *, has_trigger: bool) -> dict[str, bool]:
    answers = dict(_ANSWERS[fault])
    if fault == "paused" and means == "darkness":
        # Only lights go out so fast that the stop itself is never seen.
        answers |= _PLAUSIBLE
    if not has_trigger:
        del answers["trigger_applied"]  # true without a call, so it says nothing about a judge
    return answers


def scene_time(fault: Fault, timing: Timing, time: float) -> float:
    """How far the process has come when the video is at `time`."""
    if fault == "trigger_missing":
        return 0.0
    if fault not in ("paused", "reset") or time <= timing.start:
        return time
    if time < timing.hidden:
        return timing.start if fault == "paused" else time
    return (timing.start if fault == "paused" else 0.0) + max(0.0, time - timing.end)


def jump_time(seconds: float) -> float:
    """When a teleport or a cut happens: in full view, well after the reveal."""
    return seconds * 0.82


def impossibility(seconds: float, time: float) -> float:
    """How far impossible physics has set in, from 0 to 1. It starts after the reveal, and never jumps."""
    return ease(time, seconds * 0.755, seconds * 0.875)
