"""The shapes that every criterion has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stevo_plugin.benchmark.submission import Case

Facts = dict[str, Any]
TEXT = {"type": "string"}
BOOLEAN = {"type": "boolean"}


@dataclass(frozen=True, eq=False)
class Question:
    """One thing that a judge is asked in one call."""

    name: str
    rubric: str
    evidence: Mapping[str, Mapping[str, Any]]
    good: bool = True
    """The answer that speaks for the video."""
    failure: str = ""
    """What the other answer means, in words."""
    request: str | None = None
    """The fact that holds what was asked of the model. `none` is true with no call."""
    answer_type: str = "boolean"

    @cached_property
    def schema(self) -> dict[str, Any]:
        # The evidence comes first, so that the verdict is written after it.
        properties = {**self.evidence, self.name: {"type": self.answer_type}}
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }


@dataclass(frozen=True, eq=False)
class Criterion:
    name: str
    report_kind: str
    questions: tuple[Question, ...]
    facts: Callable[[Case], Facts]
    """All that the rubrics may tell a judge about a case."""
    mode: str = "majority"
    prediction: Question | None = None
    """Asked once of the initial frame; its answer becomes the fact of the same name."""

    @cached_property
    def verdict_names(self) -> tuple[str, ...]:
        return tuple(question.name for question in self.questions)


def hiding_facts(case: Case) -> Facts:
    return {"requested_occlusion": case.requested_occlusion, "hiding": case.hiding}
