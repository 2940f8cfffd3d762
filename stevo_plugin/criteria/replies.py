"""Reading a judge's reply. Anything short of a whole answer under the schema is unusable, never a "no"."""

import json
from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.judges.interface import UnusableReply

_TYPES = {"string": str, "boolean": bool}


def parse_reply(text: str, question: Question) -> dict[str, Any]:
    """The schema's fields. Reasoning, a code fence or a sentence around the object does no harm."""
    answer = _json_object(text)
    properties = question.schema["properties"]
    for name, schema in properties.items():
        if problem := _problem(answer, name, schema):
            raise UnusableReply(f"the reply's {name!r} {problem}")
    if isinstance(answer[question.name], str) and not answer[question.name].strip():
        raise UnusableReply(f"the reply's {question.name!r} is empty")
    return {name: answer[name] for name in properties}


def _problem(answer: Mapping[str, Any], name: str, schema: Mapping[str, Any]) -> str | None:
    if name not in answer:
        return "is missing"
    if not isinstance(answer[name], _TYPES[schema["type"]]):
        return f"is not a {schema['type']}"
    if "enum" in schema and answer[name] not in schema["enum"]:
        return f"is not one of {', '.join(schema['enum'])}"
    return None


def _json_object(text: str) -> dict[str, Any]:
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    start, end = text.find("{"), text.rfind("}")
    if start < 0:
        raise UnusableReply("the reply holds no JSON object" if text.strip() else "the reply is empty")
    try:
        answer: dict[str, Any] = json.loads(
            text[start : end + 1], object_pairs_hook=_unambiguous, strict=False
        )
    except (ValueError, RecursionError) as error:
        raise UnusableReply("the reply is not one whole JSON object") from error
    return answer


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    answer = dict(pairs)
    if any(answer[name] != value for name, value in pairs):
        raise UnusableReply("the reply gives two values for one key")
    return answer
