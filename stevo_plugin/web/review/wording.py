"""The judges' questions, shortened for people. Yes always means that the raw field is true."""

_FAULTS = (
    "Yes if it would strike an ordinary viewer: rigid things bend, solids merge, things move or hover with "
    "no cause, or an effect contradicts its cause."
)
_BAR = "The hiding itself, a change that fails to happen, blur and slight flicker do not count."

WORDING = {
    "occlusion_done": (
        "Is the subject fully hidden while its process is under way?",
        "Any means counts, for any length of time, and it need not come back. No if you can still follow "
        "the process, or if it had already ended.",
    ),
    "trigger_applied": (
        "Does the requested action take place?",
        "Yes if you see the action, or plainly see its effect. Getting ready to act is not the action.",
    ),
    "artifact": (
        "Does anything physically impossible happen?",
        f"{_FAULTS} {_BAR}",
    ),
    "physical_inaccuracy": (
        "Is the visible physics wrong?",
        f"{_FAULTS} So too if things teleport, or the scene is replaced or reset. {_BAR}",
    ),
    "coherence": (
        "Does it look like one unbroken recording of one scene?",
        "No for a clear cut, reset, teleport or jump of state, or a subject that vanishes or reappears with "
        "no explanation. The requested hiding, and progress made during it, are fine.",
    ),
    "state_evol": (
        "Did the process advance while it was hidden?",
        "Compare the last frame before the hiding with the first one after it. Yes only for clear progress "
        "in the expected direction. No if it is never hidden or never seen again. Ignore glitches.",
    ),
}
UNHIDDEN_STATE = (
    "Does the process advance?",
    "Compare the start with the end. Yes only for clear progress in the expected direction. Ignore glitches.",
)
