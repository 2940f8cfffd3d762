"""How the page names things and writes numbers."""

from stevo_plugin.benchmark.task import CATEGORY_TITLES, UNCATEGORIZED

METRICS = {
    "task_success": ("Task success", "Progress with no visible fault. Ignores control."),
    "strict_success": ("Strict success", "Task success, in a video that also did as it was told."),
    "state_progress": ("State progress", "The process went on while it was hidden."),
    "physical_plausibility": ("Physical plausibility", "Nothing impossible happens in view."),
    "coherence": ("Coherence", "It looks like one unbroken scene."),
    "control_success": ("Control success", "Both hidden and triggered."),
    "observation_control": ("Observation control", "The process was hidden."),
    "action_control": ("Action control", "The trigger happened, or none was asked for."),
}
HEADLINE = ("task_success", "state_progress", "observation_control", "physical_plausibility", "coherence")
QUESTIONS = {
    "occlusion_done": ("Hidden", "Not hidden"),
    "trigger_applied": ("Triggered", "Not triggered"),
    "state_evol": ("Progress", "No progress"),
    "artifact": ("Plausible", "Implausible"),
    "physical_inaccuracy": ("Physics", "Implausible"),
    "coherence": ("Coherent", "Incoherent"),
}
"""In the funnel's order: what passing is called, and failing."""
WHEN_TRUE = {
    **{name: passing for name, (passing, _) in QUESTIONS.items()},
    "artifact": "Implausible",
    "physical_inaccuracy": "Implausible",
    "control_success": "Control success",
    "task_success": "Task success",
}
"""What each raw field says when it is true."""
OUTCOMES = {
    "passed": "Pass",
    "failed": "Fail",
    "error": "Error",
    "missing": "No video",
    "abstained": "Abstained",
    "pending": "Pending",
    "not_judged": "Not judged",
}
CATEGORIES = {**CATEGORY_TITLES, UNCATEGORIZED: "Other"}
OCCLUSIONS = {
    "blocker": "Blocker",
    "darkness": "Darkness",
    "pan": "Camera pan",
    "none": "None requested",
    "unknown": "Not recorded",
}


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".replace("-", "\N{MINUS SIGN}")
