"""A protocol is a set of criteria and a success rule. Its metrics are all higher-is-better."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from stevo_plugin.criteria.artifact import ARTIFACT
from stevo_plugin.criteria.coherence import COHERENCE
from stevo_plugin.criteria.control import CONTROL
from stevo_plugin.criteria.physics import PHYSICS
from stevo_plugin.criteria.state import STATE

CRITERIA = {criterion.name: criterion for criterion in (CONTROL, ARTIFACT, COHERENCE, STATE, PHYSICS)}
QUESTIONS = {question.name: question for criterion in CRITERIA.values() for question in criterion.questions}
CRITERION_OF = {name: criterion.name for criterion in CRITERIA.values() for name in criterion.verdict_names}
DERIVED = ("control_success", "task_success")

Verdicts = Mapping[str, bool | None]


@dataclass(frozen=True)
class Protocol:
    name: str
    criteria: tuple[str, ...]
    plausibility: str
    success: tuple[str, ...]

    @cached_property
    def questions(self) -> tuple[str, ...]:
        return tuple(name for criterion in self.criteria for name in CRITERIA[criterion].verdict_names)

    @cached_property
    def metrics(self) -> dict[str, tuple[str, ...]]:
        """Each metric, with the questions that must all have their good answer."""
        control = CONTROL.verdict_names
        return {
            "observation_control": ("occlusion_done",),
            "action_control": ("trigger_applied",),
            "control_success": control,
            "physical_plausibility": (self.plausibility,),
            "coherence": ("coherence",),
            "state_progress": ("state_evol",),
            "task_success": self.success,
            "strict_success": (*self.success, *control),
        }

    def value(self, metric: str, verdicts: Verdicts) -> bool | None:
        """None unless every input is known: counting only the sure failures would bias the rate."""
        met = True
        for name in self.metrics[metric]:
            verdict = verdicts.get(name)
            if verdict is None:
                return None
            met = met and verdict == QUESTIONS[name].good
        return met

    def with_derived(self, verdicts: Verdicts) -> dict[str, bool | None]:
        """The verdicts, and `control_success` and `task_success` where they are known."""
        own = {name: verdict for name, verdict in verdicts.items() if name not in DERIVED}
        return own | {name: value for name in DERIVED if (value := self.value(name, own)) is not None}


PROTOCOLS = {
    "paper": Protocol(
        "paper",
        ("control", "artifact", "coherence", "state"),
        "artifact",
        ("state_evol", "coherence", "artifact"),
    ),
    "physics": Protocol(
        "physics",
        ("control", "physics", "state"),
        "physical_inaccuracy",
        ("state_evol", "physical_inaccuracy"),
    ),
}
METRICS = tuple(PROTOCOLS["paper"].metrics)
