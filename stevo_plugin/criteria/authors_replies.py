"""Reading the replies that the authors' prompts ask for. Only the verdict is required, and never guessed."""

import re
from collections.abc import Mapping
from typing import Any

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.thoughts import objects_outside_thoughts, text_outside_thoughts
from stevo_plugin.judges.interface import UnusableReply

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_PROCESS = "Process:"
_MARKS = r"[ \t*_`#>\[\]()\"']*"
# The label with its colon, or alone on a line as a heading. The verdict is on that line or the next one.
_VERDICT = re.compile(
    rf"(?:(?<![a-z])verdict{_MARKS}[:\uff1a=]"
    rf"|^[^a-z\n]{{0,12}}(?:final )?verdict{_MARKS}(?:$|[-\u2013\u2014]))"
    r"[\W_]{0,40}(?=(?P<rest>.{0,300}))",
    re.IGNORECASE | re.MULTILINE,
)
_YES_OR_NO = re.compile(r"^(yes|no)(?![a-z])", re.IGNORECASE)
# Yes or no as an answer of its own, and not as the start of "no idea" or "no-one".
_ANSWER = re.compile(
    r"(?<![a-z])(yes|no)(?![a-z?]|-[a-z])(?! +(?!(?:because|since|the|it)\b)[a-z])", re.IGNORECASE
)
_BLANK_FORM = re.compile(rf"yes{_MARKS}(?:/|\||or){_MARKS}no(?![a-z])", re.IGNORECASE)
_EXPLANATION = re.compile(rf"explanation{_MARKS}(?::|$)[\s*_]*", re.IGNORECASE | re.MULTILINE)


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
    process = stated[-1] if stated and stated[-1] else prose.strip()
    if not any(map(str.isalpha, process.removeprefix(_PROCESS))):
        raise UnusableReply("the reply predicts no process")
    return process


def _verdict_line(prose: str, question: Question) -> dict[str, Any]:
    prose = "\n".join(prose.splitlines())
    lines = [_EXPLANATION.split(label["rest"])[0] for label in _VERDICT.finditer(prose)]
    lines = [line for line in lines if _YES_OR_NO.match(line) and not _BLANK_FORM.match(line)]
    if not any(map(_ANSWER.match, lines)):
        raise UnusableReply("the reply has no verdict line that says yes or no")
    # A line such as "No progress" is too loose to be the verdict, and clear enough to contradict one.
    words = [word for line in lines for word in (*_YES_OR_NO.findall(line), *_ANSWER.findall(line))]
    verdicts = {_TRUTHS[word.lower()] for word in words}
    explained = _EXPLANATION.split(prose, maxsplit=1)[1:]
    notes = {"notes": explained[0].strip()} if explained else {}
    return notes | {question.name: _only(verdicts)}


def _json_answer(text: str, question: Question) -> dict[str, Any]:
    found = objects_outside_thoughts(text)
    objects = [each for each in found if each is not None]
    if len(objects) < len(found):
        raise UnusableReply("the reply is not one whole JSON object")
    answers = [each for each in objects if question.name in each]
    if not answers:
        raise UnusableReply(f"the reply holds no JSON object with {question.name!r}")
    verdicts = [_value(each[question.name], question.answer) for each in answers]
    if None in verdicts:
        raise UnusableReply(f"the reply's {question.name!r} is neither true nor false")
    fields = {name: _value(answers[0].get(name), schema) for name, schema in question.evidence.items()}
    evidence = {name: value for name, value in fields.items() if value is not None}
    return evidence | {question.name: _only(set(map(bool, verdicts)))}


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


def _only(verdicts: set[bool]) -> bool:
    if len(verdicts) > 1:
        raise UnusableReply("the reply gives two different verdicts")
    return verdicts.pop()
