"""Reading a judge's reply. Anything short of a whole answer under the schema is unusable, never a "no"."""

import string
from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.thoughts import objects_outside_thoughts
from stevo_plugin.judges.interface import UnusableReply

_TYPES = {"string": str, "boolean": bool}
_PUNCTUATION = string.whitespace + '"{}[]:,'


def parse_reply(text: str, question: Question) -> dict[str, Any]:
    if question.as_reference:
        from stevo_plugin.criteria.authors_replies import read_authors_reply  # its patterns are slow to build

        return read_authors_reply(text, question)
    answer = read_fields(text, question)
    if is_nonsense(answer, question):
        raise UnusableReply("the reply is garbled: its texts are empty, or only repeat the names of its keys")
    if question.name == "expected_process":
        from stevo_plugin.criteria.prediction_text import require_no_refusal  # likewise

        require_no_refusal(str(answer[question.name]))
    return answer


def read_fields(text: str, question: Question) -> dict[str, Any]:
    """The schema's fields. Thoughts, a code fence or a sentence around the object does no harm."""
    answer = _json_object(text, question.name)
    properties = question.schema["properties"]
    for name, schema in properties.items():
        if problem := _problem(answer, name, schema):
            raise UnusableReply(f"the reply's {name!r} {problem}")
    if isinstance(answer[question.name], str) and not answer[question.name].strip():
        raise UnusableReply(f"the reply's {question.name!r} is empty")
    return {name: answer[name] for name in properties}


def is_nonsense(answer: Mapping[str, Any], question: Question) -> bool:
    """Whether it fits the schema and says nothing, as when a service fills the schema in by itself."""
    if question.as_reference:  # which sends no schema, and needs no text
        return False
    properties = question.schema["properties"]
    texts = [
        name for name, schema in properties.items() if schema["type"] == "string" and "enum" not in schema
    ]
    if question.name in texts:  # then the answer is a text itself, and no evidence can make up for it
        texts = [question.name]
    fillers = {"", "string", *(name.lower() for name in properties)}

    def is_filler(text: object) -> bool:
        return isinstance(text, str) and text.strip(_PUNCTUATION).lower() in fillers

    return bool(texts) and all(is_filler(answer.get(name)) for name in texts)


def _problem(answer: Mapping[str, Any], name: str, schema: Mapping[str, Any]) -> str | None:
    if name not in answer:
        return "is missing"
    if not isinstance(answer[name], _TYPES[schema["type"]]):
        return f"is not a {schema['type']}"
    if "enum" in schema and answer[name] not in schema["enum"]:
        return f"is not one of {', '.join(schema['enum'])}"
    return None


def _json_object(text: str, verdict: str) -> dict[str, Any]:
    """The one object outside the thoughts that has a verdict."""
    objects = objects_outside_thoughts(text)
    if not objects:
        raise UnusableReply(
            "the reply holds no JSON object outside its thoughts" if text.strip() else "the reply is empty"
        )
    answers = [each for each in objects if verdict in each] or objects[:1]
    if any(each != answers[0] for each in answers):
        raise UnusableReply("the reply gives two different answers")
    return answers[0]
