"""Gemini's generateContent, however it is sent: building a request, and reading a reply or an error."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import responses
from stevo_plugin.judges.interface import (
    DailyQuota,
    FatalError,
    Judge,
    JudgeError,
    Reply,
    Request,
    Tokens,
    Video,
)
from stevo_plugin.judges.responses import at, count_at, list_at, text_at

if TYPE_CHECKING:
    from google.genai import types
    from google.genai.errors import APIError

DEFAULT_FPS = 1.0
# Base64 adds a third, and 20 MB is the lower of the two limits that Google gives for a request.
INLINE_BYTES = 14_000_000

# The optional fields of a request.
STATIC = "mediaProcessing"
SCHEMA = "responseSchema"

# Left to themselves, these choose which frames to look at, whatever the frame rate.
_NOT_STATIC_BY_DEFAULT = ("gemini-helium",)
_BLOCKS = {"SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "IMAGE_SAFETY", "MODEL_ARMOR"}
_PROCESSING_MODE = re.compile(r"media[ _]?processing|processing mode|\bstatic\b", re.IGNORECASE)
_SCHEMA_FIELD = re.compile(r"response_?schema|property_?ordering|response_?mime_?type", re.IGNORECASE)
_SETTING_FIELD = re.compile(r"generation_?config|service_?tier", re.IGNORECASE)
# A level that the model lacks is refused in words alone, with no field named.
_SETTING_IN_WORDS = re.compile(
    r"thinking[ _]?(level|config)|media[ _]?resolution|service[ _]?tier|json mode|modality is not enabled|"
    r"flex (api|tier|paygo)",
    re.IGNORECASE,
)


def fps_for(video: Video, judge: Judge) -> float:
    raised = video.sampling.fps if video.sampling else None
    return float(raised or judge.settings.fps or DEFAULT_FPS)


def video_options(fps: float, *, static: bool) -> "types.PartDict":
    """What a video's part holds beside the video. Only static processing honours the frame rate."""
    from google.genai import types

    options: types.PartDict = {"media_processing": types.MediaProcessing.STATIC} if static else {}
    if fps != DEFAULT_FPS:
        options["video_metadata"] = {"fps": fps}
    return options


def build_content(request: Request, media: "types.PartDict") -> "types.Content":
    from google.genai import types

    parts = [types.Part.model_validate(media), types.Part(text=request.prompt)]
    if request.as_reference and isinstance(request.media, Video):
        parts.reverse()
    return types.Content(role="user", parts=parts)


def ordered_schema(schema: Mapping[str, Any]) -> "types.Schema":
    """In the form of `responseSchema`, under which keys are written alphabetically unless given an order."""
    from google.genai import types

    properties = schema["properties"]
    return types.Schema(
        type=types.Type.OBJECT,
        properties={name: types.Schema.model_validate(field) for name, field in properties.items()},
        required=list(schema["required"]),
        property_ordering=list(properties),
    )


def prompt_with_keys(request: Request) -> str:
    """For a request whose schema is not sent. The built-in rubrics list its keys, and a user's may not."""
    properties = request.schema["properties"]
    words = [*properties, *(choice for field in properties.values() for choice in field.get("enum", ()))]
    if all(f'"{word}"' in request.prompt for word in words):
        return request.prompt
    return (
        f"{request.prompt}\n\nReply with one JSON object under this schema, its keys in this order:\n"
        f"{json.dumps(request.schema)}"
    )


def build_config(judge: Judge) -> "types.GenerateContentConfig":
    """All of a request but its content, its schema and its tier."""
    from google.genai import types

    config = types.GenerateContentConfig(max_output_tokens=judge.max_output_tokens)
    if resolution := judge.settings.resolution:
        config.media_resolution = types.MediaResolution(f"MEDIA_RESOLUTION_{resolution.upper()}")
    if thinking := judge.settings.thinking:
        config.thinking_config = types.ThinkingConfig(thinking_level=types.ThinkingLevel(thinking.upper()))
    return config


def read_reply(body: object, judge: str) -> Reply:
    """The answer in a GenerateContentResponse, given as it is on the wire, or a `JudgeError`."""
    usage = at(body, "usageMetadata")
    tokens = _tokens(usage)
    if reason := text_at(body, "promptFeedback", "blockReason"):
        raise responses.blocked(judge, reason, tokens)
    finish = text_at(body, "candidates", 0, "finishReason")
    if finish in _BLOCKS:
        raise responses.blocked(judge, finish, tokens)
    if finish in ("MAX_TOKENS", "CONTINUATION"):
        raise responses.cut_short(judge, tokens)
    parts = list_at(body, "candidates", 0, "content", "parts")
    text = "".join(text_at(part, "text") for part in parts if not at(part, "thought"))
    if finish not in ("STOP", "") or not text.strip():
        raise responses.no_answer(judge, finish, tokens)
    version = text_at(body, "modelVersion") or None
    return Reply(text=text, model_version=version, tokens=tokens, media_tokens=_picture_tokens(usage))


def _tokens(usage: object) -> Tokens | None:
    if not count_at(usage, "promptTokenCount"):
        return None
    return Tokens(
        input=count_at(usage, "promptTokenCount"),
        output=count_at(usage, "candidatesTokenCount") + count_at(usage, "thoughtsTokenCount"),
        cached=count_at(usage, "cachedContentTokenCount"),
        tier="flex" if text_at(usage, "trafficType") == "ON_DEMAND_FLEX" else None,
    )


def _picture_tokens(usage: object) -> int | None:
    details = list_at(usage, "promptTokensDetails")
    pictures = (each for each in details if text_at(each, "modality") in ("VIDEO", "IMAGE"))
    return sum(count_at(each, "tokenCount") for each in pictures) if details else None


def api_failure(error: "APIError", judge: str, key_variable: str, route: str) -> JudgeError:
    said = str(error.message or "")
    quoted = responses.quote(error.code, said)
    details = _details(error)
    if error.code == 401 or "API_KEY_INVALID" in _reasons(error):
        return responses.bad_key(judge, key_variable)
    if error.code == 429:
        delays = (responses.wait_seconds(text_at(detail, "retryDelay")) for detail in details)
        delay = next((each for each in delays if each is not None), None)
        if delay is None:
            delay = responses.retry_after(getattr(error.response, "headers", {}))
        return _spent_quota(details, said, judge) or responses.status_failure(judge, 429, said, route, delay)
    if error.code == 400 and error.status == "FAILED_PRECONDITION":
        return FatalError(f"{judge} is closed to this project. Check its billing and its region. {quoted}")
    if error.code == 400 and (_SETTING_FIELD.search(complaint(error)) or _SETTING_IN_WORDS.search(said)):
        return responses.bad_setting(judge, quoted)
    return responses.status_failure(judge, error.code, said, route)


def complaint(error: "APIError") -> str:
    """The error's message, and the fields that it blames."""
    return " ".join([str(error.message or ""), *_each(_details(error), "fieldViolations", "field")])


def refused_field(said: str) -> str | None:
    """The optional field that a refusal names."""
    if _PROCESSING_MODE.search(said):
        return STATIC
    return SCHEMA if _SCHEMA_FIELD.search(said) else None


def is_unexplained(said: str) -> bool:
    """Gemini often refuses a field without naming it."""
    return "contains an invalid argument" in said


def is_static_by_default(model: str) -> bool:
    return not model.rpartition("/")[2].startswith(_NOT_STATIC_BY_DEFAULT)


def needs_static(judge: str, quoted: str) -> FatalError:
    return FatalError(
        f"{judge} does not take static video processing here, and without it would choose its own frames "
        f"and ignore the frame rate. Use another --stevo-tier or another judge. {quoted}"
    )


def may_be_lost_file(error: "APIError") -> bool:
    """An expired upload is a bare 403. Trouble with the key or the project comes with a reason."""
    return error.code == 403 and not _reasons(error)


def _spent_quota(details: list[object], said: str, judge: str) -> FatalError | None:
    """The limits that no wait within a run would lift."""
    quoted = responses.quote(429, said)
    names, sizes = (_each(details, "violations", field) for field in ("quotaId", "quotaValue"))
    # An allowance of zero is often stated in the message alone.
    if "0" in sizes or re.search(r"\blimit: 0(?!\.?\d)", said):
        return FatalError(
            f"This project has no quota for {judge}. Turn on billing, or name a model with a free tier. "
            f"{quoted}"
        )
    daily = {name: size for name, size in zip(names, sizes, strict=True) if "PerDay" in name}
    if daily or (not any(names) and responses.names_daily_limit(said)):
        calls = (int(size) for name, size in daily.items() if "Requests" in name and size.isdecimal())
        quotas = "".join(f" ({name})" for name in daily)
        advice = "It resets at midnight Pacific time; a higher usage tier raises it."
        if judge.startswith("gemini:"):
            advice += " On a paid key, --stevo-tier=batch has a quota of its own, at half the price."
        return DailyQuota(
            f"The daily quota for {judge} is spent{quotas}. {advice} {quoted}",
            daily_calls=min(calls, default=None),
        )
    if any("FileStorageBytes" in name for name in names):
        return FatalError(
            f"The project's quota for uploaded files is full, so {judge} cannot take more videos. "
            f"Delete old uploads, or wait: they expire after 48 hours. {quoted}"
        )
    return None


def _details(error: "APIError") -> list[object]:
    return list_at(error.details, "error", "details")


def _reasons(error: "APIError") -> list[str]:
    return [reason for detail in _details(error) if (reason := text_at(detail, "reason"))]


def _each(details: list[object], group: str, field: str) -> list[str]:
    return [text_at(entry, field) for detail in details for entry in list_at(detail, group)]
