"""A user's own criteria, from the file that --stevo-extra-criteria names."""

import keyword
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from stevo_plugin.benchmark.categories import CATEGORY_TITLES, UNCATEGORIZED
from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import MODES, TEXT, Criterion, Facts, MetricName, Question
from stevo_plugin.criteria.protocols import METRICS, QUESTIONS
from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import read_text, read_yaml

_UNKNOWN_KEY = ("extra_forbidden", "invalid_key")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")
# The name becomes a marker, a metric, a column, and a key in replies, reports, labels and the summary.
RESERVED = frozenset(
    {*CRITERIA, *QUESTIONS, *METRICS, *CATEGORY_TITLES, UNCATEGORIZED, *get_args(Hiding)}
    | {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout", "forked"}
    | {"expected_process", "failure_mode", "failure_modes", "observed", "notes", "se", "human", "any"}
    | {"task_id", "task_level", "llm_evals", "annotations", "scene", "category", "occlusion", "prompt"}
    | {"init_frame", "video", "video_sha256", "derived", "annotator", "format_version", "queue", "seed"}
    | {"schema_version", "run", "level", "criterion", "outcome", "passed", "votes_for", "votes_cast", "split"}
    | {"judge", "model_version", "screening", "imported", "error", "warning", "provider", "model", "wm_video"}
    | {"requested_occlusion", "ensemble_size", "ensemble_mode", "raw_text", "responses", "report_version"}
    | {"no_verdict_reason", "tallies", "notice", "extra_criteria"}
    | {"judge_reason", "hidden_for", "hidden_seconds", "benchmark_task"}
)


@dataclass(frozen=True)
class ExtraCriterion:
    """A criterion of the user's own, as the summary keeps it."""

    question: str | None = None
    rubric: str | None = None
    """The text of its own template, in place of the question."""
    good: bool = True
    mode: str = "majority"


def _facts(case: Case) -> Facts:
    return {
        "hiding": case.hiding,
        "requested_occlusion": case.requested_occlusion,
        "requested_trigger": case.requested_trigger,
        "init2final_edit_prompt": case.task.end_state if case.task else "",
    }


@cache
def as_criterion(name: str, extra: ExtraCriterion) -> Criterion:
    title = name.replace("_", " ").capitalize()
    text = extra.question or f"{title}?"
    # As Jinja literals, so that braces in a question stay text.
    asking = f"{{% set question, name = {text!r}, {name!r} %}}{{% include '_question.jinja' %}}"
    question = Question(
        name=name,
        rubric=name,
        template=asking if extra.rubric is None else extra.rubric,
        evidence={"observed": TEXT, "notes": TEXT},
        good=extra.good,
        metric=MetricName(name, title, f"{text} {'Yes' if extra.good else 'No'} passes.", name),
        failure=f"the answer to {text!r} is {'no' if extra.good else 'yes'}",
        passing=title if extra.good else f"No {title.lower()}",
        failing=f"Not {title.lower()}" if extra.good else title,
        for_people=(text, ""),
    )
    return Criterion(name=name, questions=(question,), facts=_facts, mode=extra.mode)


# Most runs have no such file, so the models are built on first use.
_CONFIG = ConfigDict(extra="forbid", defer_build=True)
_Text = Annotated[str, StringConstraints(strict=True, strip_whitespace=True, min_length=1)]


class _Entry(BaseModel):
    """One criterion, as the file has it."""

    model_config = _CONFIG

    question: _Text | None = None
    rubric: _Text | None = None
    good: StrictBool = True
    mode: str = "majority"

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, entry: object) -> object:
        """A key of ours that is left blank is absent."""
        if not isinstance(entry, dict):
            return entry
        return {
            key: value for key, value in entry.items() if value is not None or key not in cls.model_fields
        }

    @field_validator("mode", mode="before")
    @classmethod
    def _known_mode(cls, written: object) -> str:
        mode = str(written).strip().lower()
        if mode not in MODES:
            raise ValueError(mode)
        return mode


class _CriteriaFile(BaseModel):
    model_config = _CONFIG

    criteria: Annotated[dict[Any, Any], Field(min_length=1)]
    version: Literal[1, "1"] | None = None


def load_extra_criteria(path: Path) -> dict[str, ExtraCriterion]:
    try:
        entries = _CriteriaFile.model_validate(read_yaml(path)).criteria
    except ValidationError as error:
        raise SetupError(f"{path} {_file_fault(error)}.") from None
    criteria = {}
    for written, entry in entries.items():
        name = _checked_name(written, path)
        criteria[name] = _criterion(entry, path, about=f"In {path}, the criterion {name}")
    return criteria


def _file_fault(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["loc"] == ("version",):
        return f"has version {problem['input']!r}; this release reads 1. Upgrade it"
    if problem["type"] in _UNKNOWN_KEY:
        return f"has {problem['loc'][0]!r} beside `criteria`. Indent it under that, or remove it"
    return (
        "defines no criterion. It needs `criteria:`, under that a name such as `same_object:`, "
        "and under that `question: Is it the same object after the reveal?`"
    )


def _checked_name(name: object, path: Path) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise SetupError(
            f"In {path}, {name!r} cannot name a criterion. Use small letters, digits and underscores, "
            "as in same_object."
        )
    if name in RESERVED:
        raise SetupError(f"In {path}, the name {name!r} already has a meaning here. Choose another.")
    return name


def _criterion(written: object, path: Path, *, about: str) -> ExtraCriterion:
    try:
        entry = _Entry.model_validate(written)
    except ValidationError as error:
        raise SetupError(f"{about} {_entry_fault(error)}.") from None
    if entry.rubric and not entry.question:
        rubric = read_text(path.parent / entry.rubric.replace("\\", "/"))
        return ExtraCriterion(rubric=rubric, good=entry.good, mode=entry.mode)
    if entry.rubric or not entry.question:
        raise SetupError(f"{about} needs either `question` or `rubric`, and not both.")
    if _is_cut_by_comment(entry.question, path):
        raise SetupError(
            f"{about} would ask only {entry.question!r}, since # starts a comment. "
            "Put the question in quotes."
        )
    return ExtraCriterion(question=" ".join(entry.question.split()), good=entry.good, mode=entry.mode)


def _entry_fault(error: ValidationError) -> str:
    problem = error.errors()[0]
    if not problem["loc"]:
        return "needs a `question:` on the next line, indented under its name"
    key, value = problem["loc"][0], problem["input"]
    if problem["type"] in _UNKNOWN_KEY:
        return f"has the unknown key {key!r}. Use: {', '.join(_Entry.model_fields)}"
    if key == "good":
        return f"has `good: {value}`. Write true or false, without quotes"
    if key == "mode":
        return f"has the unknown mode {value!r}. Use one of: {', '.join(MODES)}"
    return f"needs some text after `{key}:`"


def _is_cut_by_comment(question: str, path: Path) -> bool:
    """As in `question: Is cup #1 the same?`."""
    if question.endswith(("?", ".")):
        return False
    return re.search(rf"{re.escape(question)} +#\w", read_text(path)) is not None
