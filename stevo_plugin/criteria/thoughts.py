"""Telling a judge's answer from the thoughts that an open model writes before it."""

import json
import re
from typing import Any

from stevo_plugin.judges.interface import UnusableReply

_TAG = r"(?:seed:)?(?:think|thinking|thoughts?|reasoning)"
# How open models open and close their thoughts, and the start of a JSON object.
_MARKS = re.compile(
    rf"(?P<opening><{_TAG}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought))"
    rf"|(?P<closing></{_TAG}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final|<channel\|>)"
    r'|(?P<object>\{(?=\s*"))',
    re.IGNORECASE,
)


def text_outside_thoughts(text: str) -> str:
    kept, thinking, position = "", False, 0
    for mark in _MARKS.finditer(text):
        if mark.lastgroup == "object":
            continue
        opens = mark.lastgroup == "opening"
        if opens and not thinking:
            kept += text[position : mark.start()]
        elif not thinking:
            kept = ""  # a closing tag with no opening one ends thoughts that began in the prompt
        thinking, position = opens, mark.end()
    return kept if thinking else kept + text[position:]


def objects_outside_thoughts(text: str) -> list[dict[str, Any]]:
    """Raises UnusableReply if one of them is broken."""
    found = _objects(text)
    whole = [each for each in found if each is not None]
    if len(whole) < len(found):
        raise UnusableReply("the reply is not one whole JSON object")
    return whole


def _objects(text: str) -> list[dict[str, Any] | None]:
    """None stands for a broken one. Each object is read whole, so a tag inside one of its strings is text."""
    decoder = json.JSONDecoder(object_pairs_hook=_unambiguous, strict=False)
    found: list[dict[str, Any] | None] = []
    thinking, position = False, 0
    while mark := _MARKS.search(text, position):
        position = mark.end()
        if mark.lastgroup == "opening":
            thinking = True
        elif mark.lastgroup == "closing":
            # Many chat templates put the opening tag in the prompt. Then all that came before was thought.
            if not thinking:
                found = []
            thinking = False
        else:
            try:
                value, position = decoder.raw_decode(text, mark.start())
            except ValueError:
                value = None
            except RecursionError:
                return [None]
            if not thinking:
                found.append(value)
    return found


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    answer = dict(pairs)
    if any(answer[name] != value for name, value in pairs):
        raise ValueError("two values for one key")
    return answer
