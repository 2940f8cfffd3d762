"""What a criterion is made of. The rest of the program takes names, wording and report keys from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, get_args

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.criteria.checkout import PromptFunction

Facts = dict[str, Any]
Verdicts = Mapping[str, bool | None]
"""Raw answers by question. None is an abstention."""
TEXT = {"type": "string"}
BOOLEAN = {"type": "boolean"}
Mode = Literal["majority", "unanimous", "unanimous_true"]
MODES: tuple[str, ...] = get_args(Mode)


@dataclass(frozen=True)
class MetricName:
    name: str
    title: str
    meaning: str
    column: str = ""
    """Its heading in the paper's LaTeX table. Empty for a metric that has no column in any table."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Question:
    """One thing that a judge is asked in one call."""

    name: str
    rubric: str
    """The template's file name."""
    evidence: Mapping[str, Mapping[str, Any]]
    """The reply's other keys, with their schemas."""
    answer: Mapping[str, Any] = field(default_factory=lambda: BOOLEAN)
    template: str | None = None
    """The template itself, for a rubric that is not among the built-in ones."""
    prompt_function: PromptFunction | None = None
    """The authors' own, in place of a template."""
    as_reference: bool = False
    """It is asked as the reference asks it. No schema is sent, and a reply needs only the answer."""
    request: str | None = None
    """The fact that holds what was asked of the model. Where that is `none`, the answer is true by rule."""
    good: bool = True
    """The answer that passes."""
    metric: MetricName | None = None

    failure: str = ""
    """What the other answer means, as a clause."""
    passing: str = ""
    failing: str = ""
    """What a page calls the two answers."""
    for_people: tuple[str, str] = ("", "")
    """The question and its guidance on the labelling page. Yes means that the raw answer is true."""
    for_people_in_view: tuple[str, str] | None = None
    """The same for a task that hides nothing, where it differs."""
    modes: Mapping[str, str] = field(default_factory=dict)
    """The ways to fail that a reply can name, as a true key or as a choice, each with its title."""

    report_prefix: str = ""
    """Of its `responses`, `prompt` and `raw_text` keys, in a task report that two questions share."""
    votes_key: str = ""
    """The task report's key for its count of true votes, if not `votes_<name>`."""

    @cached_property
    def schema(self) -> dict[str, Any]:
        # The evidence comes first, so that the verdict is written after it.
        properties = {**self.evidence, self.name: dict(self.answer)}
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    @property
    def title(self) -> str:
        """A verdict is shown under the name of the metric that it counts towards."""
        return self.metric.title if self.metric else self.name

    @property
    def responses_key(self) -> str:
        return f"{self.report_prefix}responses"

    def is_true_by_rule(self, facts: Facts) -> bool:
        return self.request is not None and bool(facts[self.request].lower() == "none")

    def modes_in(self, answer: Mapping[str, Any]) -> list[str]:
        choices = [answer.get(key) for key, schema in self.schema["properties"].items() if "enum" in schema]
        return [mode for mode in self.modes if answer.get(mode) is True or mode in choices]


class Answered(Protocol):
    """The votes on one question, as a task report needs them."""

    @property
    def verdict(self) -> bool | None: ...
    @property
    def prompt(self) -> str: ...
    @property
    def notes(self) -> str: ...
    @property
    def raw_text(self) -> str: ...
    @property
    def planned(self) -> int: ...
    @property
    def first_answer(self) -> Mapping[str, Any]: ...


def hiding_facts(case: Case) -> Facts:
    return {"requested_occlusion": case.requested_occlusion, "hiding": case.hiding}


def occlusion_keys(case: Case) -> dict[str, Any]:
    return {"requested_occlusion": case.requested_occlusion}


def answer_keys(name: str, answered: Answered) -> dict[str, Any]:
    return {
        name: answered.verdict,
        "notes": answered.notes,
        "prompt": answered.prompt,
        "raw_text": answered.raw_text,
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class Criterion:
    """What one test item decides about one video."""

    name: str
    questions: tuple[Question, ...]
    facts: Callable[[Case], Facts] = hiding_facts
    """All that the rubrics may tell a judge about a case."""
    mode: str = "majority"
    prediction: Question | None = None
    """Asked once of the initial frame, unless the task gives the fact of the same name."""
    diagnosis: Question | None = None
    """Asked once about an item that failed, to name the way in which it did."""
    joint_metric: MetricName | None = None
    """For passing all of several questions."""

    report_kind: str = ""
    """Its task report is `<kind>_report.json`. By default the kind is the name."""
    task_keys: Callable[[Case], dict[str, Any]] = occlusion_keys
    """What its task report says about the task."""
    vote_keys: Callable[[Mapping[str, Answered], Case], dict[str, Any]] | None = None
    """What its task report says about the votes, where that is more than `answer_keys`."""

    @cached_property
    def verdict_names(self) -> tuple[str, ...]:
        return tuple(question.name for question in self.questions)

    @cached_property
    def asked(self) -> tuple[Question, ...]:
        """The questions that its verdicts rest on: its own, and the prediction."""
        return (*self.questions, self.prediction) if self.prediction else self.questions

    @property
    def as_reference(self) -> bool:
        return self.questions[0].as_reference


@dataclass(frozen=True)
class Metric:
    """A figure for each task, of which higher is better."""

    name: str
    title: str
    meaning: str
    column: str
    questions: tuple[Question, ...]
    share: bool = False
    """Its value is the share of good answers, not whether all of them are good."""

    @classmethod
    def of(cls, name: MetricName, *questions: Question, share: bool = False) -> "Metric":
        return cls(name.name, name.title, name.meaning, name.column, questions, share)

    @cached_property
    def question_names(self) -> tuple[str, ...]:
        return tuple(question.name for question in self.questions)

    def met_by(self, verdicts: Verdicts) -> bool | None:
        """For one set of answers, such as a person's. None unless it has every question."""
        if any(verdicts.get(name) is None for name in self.question_names):
            return None
        return all(verdicts[question.name] == question.good for question in self.questions)
