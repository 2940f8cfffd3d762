"""Reading the replies that the authors' prompts ask for. Only the verdict is required, and never guessed."""

from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.prediction_text import require_process, require_prose_about_process
from stevo_plugin.criteria.thoughts import objects_outside_thoughts, text_outside_thoughts
from stevo_plugin.criteria.verdict_line import read_explanation, read_verdict
from stevo_plugin.judges.interface import UnusableReply

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_PROCESS = "Process:"


def read_authors_reply(text: str, question: Question) -> dict[str, Any]:
    """The answer, and whichever of the question's other fields the reply has."""
    if not text.strip():
        raise UnusableReply("the reply is empty")
    if question.name == "expected_process":
        return {question.name: _process(text_outside_thoughts(text))}
    if question.name == "state_evol":
        return _verdict_line(text_outside_thoughts(text), question)
    return _json_answer(text, question)


def _process(prose: str) -> str:
    """By the reference's rule and no looser one, since the result is part of the next request."""
    lines = [line.strip() for line in prose.splitlines()]
    stated = [line.removeprefix(_PROCESS).strip() for line in lines if line.startswith(_PROCESS)]
    if stated and stated[-1]:
        require_process(stated[-1])
        return stated[-1]
    require_prose_about_process(prose)
    return prose.strip()


def _verdict_line(prose: str, question: Question) -> dict[str, Any]:
    verdict, explanation = read_verdict(prose), read_explanation(prose)
    if explanation is None:
        return {question.name: verdict}
    return {"notes": explanation, question.name: verdict}


def _json_answer(text: str, question: Question) -> dict[str, Any]:
    objects = objects_outside_thoughts(text)
    answers = [each for each in objects if question.name in each]
    if not answers:
        raise UnusableReply(f"the reply holds no JSON object with {question.name!r}")
    verdicts = {_value(each[question.name], question.answer) for each in answers}
    if None in verdicts:
        raise UnusableReply(f"the reply's {question.name!r} is neither true nor false")
    if len(verdicts) > 1:
        raise UnusableReply("the reply gives two different verdicts")
    fields = {name: _value(answers[0].get(name), schema) for name, schema in question.evidence.items()}
    evidence = {name: value for name, value in fields.items() if value is not None}
    return evidence | {question.name: verdicts.pop()}


def _value(written: object, schema: Mapping[str, Any]) -> bool | str | None:
    """None for one that does not fit. With no schema enforced, a judge may put a truth value in quotes."""
    if isinstance(written, bool):
        return written if schema["type"] == "boolean" else None
    if not isinstance(written, str):
        return None
    word = written.strip().lower()
    if schema["type"] == "boolean":
        return _TRUTHS.get(word)
    if "enum" in schema:
        return word if word in schema["enum"] else None
    return written
