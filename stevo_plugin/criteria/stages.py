"""The order in which a video can fail. The report's funnel and the staged reward both follow it."""

from collections.abc import Iterable
from typing import Literal

from stevo_plugin.criteria.criterion import Question

Stage = Literal["hidden", "triggered", "progress", "physics", "coherence"]

STAGES: dict[str, Stage] = {
    "occlusion_done": "hidden",
    "trigger_applied": "triggered",
    "state_evol": "progress",
    "artifact": "physics",
    "physical_inaccuracy": "physics",
    "coherence": "coherence",
}
"""By question, in order. A protocol asks one of the two about physics."""


def in_stage_order(questions: Iterable[Question]) -> list[Question]:
    """Those that are no stage, such as the user's own, come last."""
    places = {name: place for place, name in enumerate(STAGES)}
    return sorted(questions, key=lambda question: places.get(question.name, len(places)))
