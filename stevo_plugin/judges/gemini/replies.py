"""What Gemini's replies and errors mean."""

import re
from typing import TYPE_CHECKING

from stevo_plugin.judges import failures
from stevo_plugin.judges.interface import FatalError, JudgeError, Reply, Tokens
from stevo_plugin.judges.payload import at, count_at, list_at, text_at

if TYPE_CHECKING:
    from google.genai.errors import APIError

_BLOCKS = {"SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "IMAGE_SAFETY", "MODEL_ARMOR"}
_SETTING_FIELD = re.compile(r"generation_?config|service_?tier", re.IGNORECASE)
# A level that the model lacks is refused in words alone, with no field named.
_SETTING_IN_WORDS = re.compile(
    r"thinking[ _]?(level|config)|media[ _]?resolution|service[ _]?tier", re.IGNORECASE
)


def read_reply(body: object, judge: str) -> Reply:
    tokens = _tokens(at(body, "usageMetadata"))
    if reason := text_at(body, "promptFeedback", "blockReason"):
        raise failures.blocked(judge, reason, tokens)
    finish = text_at(body, "candidates", 0, "finishReason")
    if finish in _BLOCKS:
        raise failures.blocked(judge, finish, tokens)
    if finish in ("MAX_TOKENS", "CONTINUATION"):
        raise failures.cut_short(judge, tokens)
    parts = list_at(body, "candidates", 0, "content", "parts")
    text = "".join(text_at(part, "text") for part in parts if not at(part, "thought"))
    if finish not in ("STOP", "") or not text.strip():
        raise failures.no_answer(judge, finish, tokens)
    return Reply(text=text, model_version=text_at(body, "modelVersion") or None, tokens=tokens)


def _tokens(usage: object) -> Tokens | None:
    if not count_at(usage, "promptTokenCount"):
        return None
    return Tokens(
        input=count_at(usage, "promptTokenCount"),
        output=count_at(usage, "candidatesTokenCount") + count_at(usage, "thoughtsTokenCount"),
        cached=count_at(usage, "cachedContentTokenCount"),
    )


def api_failure(error: "APIError", judge: str, key_variable: str) -> JudgeError:
    said = str(error.message or "")
    quoted = failures.quote(error.code, said)
    details = _details(error)
    if error.code == 401 or "API_KEY_INVALID" in _reasons(error):
        return failures.bad_key(judge, key_variable)
    if error.code == 429:
        delays = (failures.wait_seconds(text_at(detail, "retryDelay")) for detail in details)
        delay = next((each for each in delays if each is not None), None)
        if delay is None:
            delay = failures.retry_after(getattr(error.response, "headers", {}))
        return _spent_quota(details, said, judge) or failures.status_failure(judge, 429, said, delay)
    if error.code == 400 and error.status == "FAILED_PRECONDITION":
        return FatalError(f"{judge} is closed to this project. Check its billing and its region. {quoted}")
    fields = " ".join(_each(details, "fieldViolations", "field"))
    if error.code == 400 and (_SETTING_FIELD.search(fields) or _SETTING_IN_WORDS.search(said)):
        return failures.bad_setting(judge, quoted)
    return failures.status_failure(judge, error.code, said)


def may_be_lost_file(error: "APIError") -> bool:
    """An expired upload is a bare 403. Trouble with the key or the project comes with a reason."""
    return error.code == 403 and not _reasons(error)


def _spent_quota(details: list[object], said: str, judge: str) -> FatalError | None:
    """The limits that no wait within a run would lift."""
    quotas = " ".join(_each(details, "violations", "quotaId"))
    # An allowance of zero is often stated in the message alone.
    if "0" in _each(details, "violations", "quotaValue") or re.search(r"\blimit: 0(?!\.?\d)", said):
        return FatalError(
            f"This project has no quota for {judge}. Turn on billing, or name a model with a free tier."
        )
    if "PerDay" in quotas:
        return FatalError(
            f"The daily quota for {judge} is spent ({quotas}). It resets at midnight Pacific time; "
            "a higher usage tier raises it."
        )
    if "FileStorageBytes" in quotas:
        return FatalError(
            f"The project's quota for uploaded files is full, so {judge} cannot take more videos. "
            "Delete old uploads, or wait: they expire after 48 hours."
        )
    return None


def _details(error: "APIError") -> list[object]:
    return list_at(error.details, "error", "details")


def _reasons(error: "APIError") -> list[str]:
    return [reason for detail in _details(error) if (reason := text_at(detail, "reason"))]


def _each(details: list[object], group: str, field: str) -> list[str]:
    return [text_at(entry, field) for detail in details for entry in list_at(detail, group)]
