"""Turning the rubric templates, built in or the user's own, into prompts."""

from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, get_args

import jinja2
import jinja2.meta
from jinja2.bccache import Bucket

from stevo_plugin.benchmark.submission import Case
from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.criteria.criterion import Criterion, Facts, Question
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import read_text

BUILT_IN = Path(__file__).with_name("rubrics")
_MOST_RENDERED = 1024


class _CompiledRubrics(jinja2.BytecodeCache):
    """Shared by the runs of one process. Jinja compiles a rubric again if its text has changed."""

    def __init__(self) -> None:
        self._code: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _CompiledRubrics()


@lru_cache
def _parts_of(source: str) -> tuple[str, ...]:
    return tuple(filter(None, jinja2.meta.find_referenced_templates(jinja2.Environment().parse(source))))


class Rubrics:
    """A file in the user's folder replaces the built-in template of the same name."""

    def __init__(self, folder: Path | None = None) -> None:
        self._files = {path.name: path for path in BUILT_IN.glob("*.jinja")}
        self._folder = folder
        if folder is not None:
            own = {path.name: path for path in folder.glob("*.jinja") if not path.name.startswith(".")}
            strays = sorted(name for name in own if name not in self._files and not name.startswith("_"))
            if strays or not own.keys() & self._files.keys():
                found = f"{strays[0]} replaces no rubric" if strays else "it holds no rubric"
                raise SetupError(
                    f"--stevo-rubrics={folder}: {found}. Copy the ones to change from {BUILT_IN} and keep "
                    "their names; a part of your own starts with an underscore."
                )
            self._files |= own
        self._environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            bytecode_cache=_COMPILED,
        )
        self._templates: dict[Question, jinja2.Template] = {}
        self._rendered: dict[tuple[Any, ...], str] = {}

    def prompt(self, question: Question, facts: Facts) -> str:
        if question.prompt_function:
            return question.prompt_function(facts)
        key = (question, *facts.items())
        if key not in self._rendered:
            where = self._files.get(question.rubric, f"of {question.name}")
            try:
                prompt = self._template(question).render(facts).strip()
            except (jinja2.TemplateError, TypeError) as error:
                raise SetupError(
                    f"The rubric {where} cannot be used: {error}. "
                    f"It is a Jinja template that may use: {', '.join(facts)}."
                ) from error
            if not prompt:
                raise SetupError(f"The rubric {where} is empty. Fill it in or delete it.")
            if len(self._rendered) >= _MOST_RENDERED:  # a training loop brings new tasks without end
                self._rendered.clear()
            self._rendered[key] = prompt
        return self._rendered[key]

    def digest(self, criterion: Criterion) -> str:
        """Changes whenever the wording or schemas behind its verdicts do. A broken template fails here."""
        questions = criterion.asked
        if functions := [each.prompt_function.digest for each in questions if each.prompt_function]:
            return json_sha256(functions)[:16]
        own = {each.rubric: each.template for each in questions if each.template is not None}
        if self._folder is not None or own:
            self._try_out(criterion)
        sources: dict[str, str | None] = {}
        waiting = [question.rubric for question in questions]
        while waiting:
            if (name := waiting.pop()) not in sources:
                sources[name] = source = own.get(name) or self._source(name)
                waiting += _parts_of(source or "")
        # A user can change which answer passes, and then the rates are not comparable.
        good = [question.good for question in questions if question.rubric in own]
        return json_sha256([sources, [question.schema for question in questions], *good])[:16]

    def _template(self, question: Question) -> jinja2.Template:
        if question not in self._templates:
            self._templates[question] = (
                self._environment.get_template(question.rubric)
                if question.template is None
                else self._environment.from_string(question.template)
            )
        return self._templates[question]

    def _try_out(self, criterion: Criterion) -> None:
        for hiding, text in product(get_args(Hiding), ("", "some text")):
            facts = dict.fromkeys(criterion.facts(Case("", None, None)), text) | {"hiding": hiding}
            if criterion.prediction:
                self.prompt(criterion.prediction, prediction_facts(facts))
            for question in filter(None, [*criterion.questions, criterion.diagnosis]):
                self.prompt(question, facts)

    def _source(self, name: str) -> str | None:
        return read_text(self._files[name]) if name in self._files else None


def prediction_facts(facts: Facts) -> Facts:
    """A prediction knows nothing of the hiding, so that a scene's variants share one."""
    return {"action_prompt": facts["action_prompt"]}
