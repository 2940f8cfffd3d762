"""Reading the bodies of the chat completions protocol, in the dialects of its many servers."""

from typing import Any

from stevo_plugin.judges.responses import at, count_at, list_at, parse, text_at

_ENDLESS_BLANKS = 16
"""Characters of whitespace at the end of a reply that was cut short."""


def ran_into_blanks(body: object) -> bool:
    """A JSON grammar allows any amount of whitespace, and some models then write nothing else."""
    choice = at(body, "choices", 0)
    text = text_at(choice, "message", "content")
    return text_at(choice, "finish_reason") == "length" and len(text) - len(text.rstrip()) >= _ENDLESS_BLANKS


def limit_in(sent: dict[str, Any]) -> int:
    return count_at(sent, "max_completion_tokens") or count_at(sent, "max_tokens")


def answer_text(message: object) -> str:
    """The message without the thoughts that have a field or a part of their own."""
    parts = (
        part for part in list_at(message, "content") if text_at(part, "type") in ("text", "output_text", "")
    )
    text = text_at(message, "content") or "".join(text_at(part, "text") for part in parts)
    if text.strip():
        return text
    # A server that enforces the schema from the first token sees no end of thinking, and files the answer
    # as thoughts. Real thoughts hold more than the object, and a draft among them is no answer.
    thoughts = text_at(message, "reasoning_content") or text_at(message, "reasoning")
    last = thoughts.strip() if parse(thoughts) else thoughts.rpartition("</think>")[2].strip()
    return last if parse(last.removeprefix("```json").strip("`")) else ""


def error_of(body: object) -> tuple[object, str]:
    """The error and its message. OpenRouter wraps the provider's own error in one that says nothing."""
    error = at(body, "error") or body
    said = text_at(error, "message") or text_at(error) or _detail_text(at(body, "detail"))
    if raw := at(error, "metadata", "raw"):
        inner, reason = error_of((parse(raw) or raw) if isinstance(raw, str) else raw)
        return inner if isinstance(inner, dict) else error, f"{said}: {reason or raw}"
    return error, said


def _detail_text(detail: object) -> str:
    """FastAPI's errors are a text, or a list of places and messages."""
    entries = (f"{at(entry, 'loc')}: {text_at(entry, 'msg')}" for entry in list_at(detail))
    return text_at(detail) or "; ".join(entries)
