"""A user's own criteria, from the file that --stevo-extra-criteria names."""

import keyword
import re
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, get_args

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import CATEGORY_TITLES, UNCATEGORIZED, Hiding
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import MODES, TEXT, Criterion, Facts, MetricName, Question
from stevo_plugin.criteria.protocols import METRICS, QUESTIONS
from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import read_text, read_yaml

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
    | {"tallies", "notice", "extra_criteria"}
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


def load_extra_criteria(path: Path) -> dict[str, ExtraCriterion]:
    content = read_yaml(path)
    entries = content.get("criteria") if isinstance(content, dict) else None
    if not isinstance(entries, dict) or not entries:
        raise SetupError(
            f"{path} defines no criterion. It needs `criteria:`, under that a name such as `same_object:`, "
            "and under that `question: Is it the same object after the reveal?`."
        )
    if content.get("version") not in (None, 1, "1"):
        raise SetupError(f"{path} has version {content['version']!r}; this release reads 1. Upgrade it.")
    if strays := [key for key in content if key not in ("criteria", "version")]:
        raise SetupError(f"{path} has {strays[0]!r} beside `criteria`. Indent it under that, or remove it.")
    return {_checked_name(name, path): _entry(entry, name, path) for name, entry in entries.items()}


def _checked_name(name: object, path: Path) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise SetupError(
            f"In {path}, {name!r} cannot name a criterion. Use small letters, digits and underscores, "
            "as in same_object."
        )
    if name in RESERVED:
        raise SetupError(f"In {path}, the name {name!r} already has a meaning here. Choose another.")
    return name


def _entry(entry: Any, name: str, path: Path) -> ExtraCriterion:
    def refuse(problem: str) -> SetupError:
        return SetupError(f"In {path}, the criterion {name} {problem}.")

    known = [field.name for field in fields(ExtraCriterion)]
    if not isinstance(entry, dict):
        raise refuse("needs a `question:` on the next line, indented under its name")
    if strays := [key for key in entry if key not in known]:
        raise refuse(f"has the unknown key {strays[0]!r}. Use: {', '.join(known)}")
    entry = {key: value for key, value in entry.items() if value is not None}  # a key left blank is absent
    given = [key for key in ("question", "rubric") if key in entry]
    if len(given) != 1:
        raise refuse("needs either `question` or `rubric`, and not both")
    if not isinstance(text := entry[given[0]], str) or not text.strip():
        raise refuse(f"needs some text after `{given[0]}:`")
    if not isinstance(good := entry.get("good", True), bool):
        raise refuse(f"has `good: {good}`. Write true or false, without quotes")
    if (mode := str(entry.get("mode", "majority")).strip().lower()) not in MODES:
        raise refuse(f"has the unknown mode {mode!r}. Use one of: {', '.join(MODES)}")
    if given == ["rubric"]:
        rubric = path.parent / text.strip().replace("\\", "/")
        return ExtraCriterion(rubric=read_text(rubric), good=good, mode=mode)
    if not text.endswith(("?", ".")) and re.search(rf"{re.escape(text)} +#\w", read_text(path)):
        raise refuse(f"would ask only {text!r}, since # starts a comment. Put the question in quotes")
    return ExtraCriterion(question=" ".join(text.split()), good=good, mode=mode)
