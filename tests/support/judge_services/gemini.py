"""Gemini's generateContent, with an API key and on Vertex."""

import base64
import hashlib
import json
import math
import re
from dataclasses import dataclass

from stevo_plugin.criteria.builtin import CRITERIA
from tests.support.judge_services.calls import KEY, Call, require, schemas_within
from tests.support.judge_services.gemini_files import VIDEO_TYPES, VideoFacts
from tests.support.judge_services.http import HttpResponse
from tests.support.judge_services.schemas import camel, check_gemini, check_vertex

THINKING_TOKENS = 400

_RETIRED = ("gemini-3-pro-preview", "gemini-4-argon")
_SCHEMA_KEYS = {
    *("type", "enum", "properties", "required", "additionalProperties", "items", "prefixItems", "minItems"),
    *(
        "maxItems",
        "minimum",
        "maximum",
        "anyOf",
        "oneOf",
        "format",
        "title",
        "description",
        "propertyOrdering",
    ),
    *("$id", "$defs", "$ref", "$anchor"),
}
_IMAGE_STARTS = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/webp": b"RIFF"}
_ERRORS = {
    "rate_limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    "daily_quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    "no_credit": (402, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
    "bad_key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "retired_model": (404, "NOT_FOUND", "This model is no longer available."),
    "server_error": (500, "INTERNAL", "An internal error has occurred."),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded."),
    "timeout_408": (408, "DEADLINE_EXCEEDED", "The request timed out."),
}


@dataclass
class Quirks:
    """Behaviour that users report of Gemini and Vertex. All of it is off until a test turns it on."""

    garbles: tuple = ()
    """Replies are garbled under these of "responseJsonSchema", "responseSchema" and "no schema"."""
    garbling: str = "key names"
    """Or "empty texts", or "nulls"."""
    sound_replies: int = 0
    """So many of the next replies about videos escape the garbling."""
    unknown_fields: tuple = ()
    """A request that has one is refused, and so is a job, as it is created."""
    denies_uploads: bool = False
    """Every use of an upload gets a 403, though the file store calls it active."""
    cut_downloads: int = 0
    """So many of the next downloads of a job's results end in mid-line."""
    ignores_fps: bool = False

    def unknown_field_in(self, body):
        return next((field for field in self.unknown_fields if f'"{field}":' in json.dumps(body)), None)

    def spoil(self, call, text):
        config = call.body.get("generationConfig", {})
        way = next(
            (field for field in ("responseJsonSchema", "responseSchema") if field in config), "no schema"
        )
        if way not in self.garbles or not call.schema:
            return text
        if self.sound_replies and not _is_about_image(call):
            self.sound_replies -= 1
            return text
        names = list(call.schema["properties"])
        reply = {}
        for name, next_name in zip(names, names[1:] + names[-1:], strict=True):
            field = call.schema["properties"][name]
            filler = next_name if self.garbling == "key names" else ""
            value = field.get("enum", [filler])[0] if field["type"] == "string" else False
            reply[name] = None if self.garbling == "nulls" else value
        return json.dumps(reply)


@dataclass
class GeminiCall(Call):
    quirks: Quirks | None = None


def authorized(request):
    return request.headers.get("x-goog-api-key") == KEY or (
        "/projects/" in request.path and request.headers.get("authorization") == f"Bearer {KEY}"
    )


def read_call(request, body, files):
    provider = "vertex" if "/publishers/" in request.path else "gemini"
    model = re.search(r"models/(.+):generateContent", request.path)[1]
    require(model not in _RETIRED, f"This model models/{model} is no longer available.", 404, "NOT_FOUND")
    (check_vertex if provider == "vertex" else check_gemini)(_without_media(body))
    quirks = files.server.gemini
    unknown = quirks.unknown_field_in(_without_media(body))
    require(not unknown, f'Invalid JSON payload received. Unknown name "{unknown}": Cannot find field.')
    config = body.get("generationConfig", {})
    _check_config(config)
    parts = [part for content in body["contents"] for part in content["parts"]]
    media = [part for part in parts if "text" not in part]
    require(len(media) == 1, "The stand-in expects exactly one video or image.")
    require(provider == "gemini" or len(request.body) <= 20_000_000, "The request is over 20 MB.")
    require(provider == "gemini" or "fileData" not in media[0], "Vertex has no file store.")
    sha256, tokens = _read_media(media[0], config, files, model)
    if provider == "vertex" and _camel(media[0]["inlineData"])["mimeType"] in _IMAGE_STARTS:
        require(media[0]["inlineData"]["data"] <= 7_000_000, "The image is over 7 MB.")
    prompt = "\n".join(part["text"] for part in parts if "text" in part)
    schema = _schema_asked_for(config, prompt)
    return GeminiCall(provider, model, prompt, schema, sha256, tokens, body, quirks=quirks)


def _schema_asked_for(config, prompt):
    """As JSON Schema, with the keys in the order in which the model would write them."""
    if schema := config.get("responseSchema"):
        fields = schema["properties"]
        order = schema.get("propertyOrdering", sorted(fields))
        properties = {name: fields[name] | {"type": fields[name]["type"].lower()} for name in order}
        return {"type": "object", "properties": properties}
    return config.get("responseJsonSchema") or _schema_in_words(prompt)


def _schema_in_words(prompt):
    """What a model would make of a prompt that lists the keys of its reply."""
    _, asks, keys = prompt.rpartition("Reply with one JSON object")
    if not asks:
        return None
    if keys.endswith("}"):
        return json.loads(keys.splitlines()[-1])
    for criterion in CRITERIA.values():
        for question in filter(None, (*criterion.questions, criterion.prediction, criterion.diagnosis)):
            if all(f'"{name}"' in keys for name in question.schema["properties"]):
                return question.schema
    return None


def _without_media(value):
    """Decoding megabytes once more, only to check a field's type, would slow every benchmark."""
    if isinstance(value, dict):
        return {key: "" if key == "data" else _without_media(each) for key, each in value.items()}
    return list(map(_without_media, value)) if isinstance(value, list) else value


def _check_config(config):
    require(config.get("candidateCount", 1) == 1, "Multiple candidates is not enabled for this model")
    thinking = _camel(config.get("thinkingConfig", {}))
    require(not {"thinkingLevel", "thinkingBudget"} <= set(thinking), "Set a thinking level or a budget.")
    require(
        thinking.get("thinkingLevel", "LOW") in ("MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"), "Bad level."
    )
    if schema := config.get("responseSchema"):
        require(config.get("responseMimeType") == "application/json", "A schema needs the JSON type.")
        require("responseJsonSchema" not in config, "Set only one schema.")
        require("additionalProperties" not in schema, 'Unknown name "additionalProperties".')
    if schema := config.get("responseJsonSchema"):
        require(config.get("responseMimeType") == "application/json", "A schema needs the JSON type.")
        unknown = {key for each in schemas_within(schema) for key in each} - _SCHEMA_KEYS
        require(not unknown, f"The schema has unsupported keywords: {unknown}")


def _read_media(part, config, files, model):
    quirks = files.server.gemini
    if "fileData" in part:
        source = _camel(part["fileData"])
        file = files.find("files/" + source["fileUri"].rpartition("/")[2])
        require(not quirks.denies_uploads, "The caller does not have permission", 403, "PERMISSION_DENIED")
        message = f"The File {file.name[6:]} is not in an ACTIVE state and usage is not allowed."
        require(file.state == "ACTIVE", message, code="FAILED_PRECONDITION")
        facts = file.facts
    else:
        source = _camel(part["inlineData"])
        data = base64.b64decode(source["data"], altchars=b"-_", validate=True)
        part["inlineData"]["data"] = len(data)
        if start := _IMAGE_STARTS.get(source["mimeType"]):
            require(data.startswith(start) and "videoMetadata" not in part, "Unable to process input image.")
            return hashlib.sha256(data).hexdigest(), 1120
        facts = VideoFacts().feed(data)
    require(source["mimeType"] in VIDEO_TYPES, f"Unsupported MIME type: {source['mimeType']}")
    require(facts.readable, "The video could not be read.")
    fps = part.get("videoMetadata", {}).get("fps", 1)
    require(0 < fps <= 24, "The fps must be in (0, 24].")
    if quirks.ignores_fps:
        fps = 1
    if model == "gemini-helium" and part.get("mediaProcessing") != "STATIC":
        fps = 0.25  # it looks at a few frames of its own choosing
    a_frame = 280 if config.get("mediaResolution") == "MEDIA_RESOLUTION_HIGH" else 70
    audio = round(25 * facts.seconds) if facts.has_audio else 0
    return facts.digest.hexdigest(), math.ceil(facts.seconds * fps) * a_frame + audio


def _camel(fields):
    return {camel(key): value for key, value in fields.items()}


def answer(call, text, version, ending):
    usage = {"promptTokenCount": call.text_tokens + call.media_tokens}
    if ending == "blocked":
        return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
    if ending == "stop" and call.quirks:
        text = call.quirks.spoil(call, text)
    usage |= {"candidatesTokenCount": len(text) // 4, "thoughtsTokenCount": THINKING_TOKENS}
    candidate = {"index": 0, "finishReason": "MAX_TOKENS" if ending == "max_tokens" else "STOP"}
    if text:
        candidate["content"] = {"role": "model", "parts": [{"text": text}]}
    body = {"candidates": [candidate], "modelVersion": version, "responseId": "r"}
    if ending != "no_usage":
        body["usageMetadata"] = usage | {"totalTokenCount": sum(usage.values())} | _usage_details(call)
    return body


def _is_about_image(call):
    return "'image/" in repr(call.body["contents"][0]["parts"][0])


def _usage_details(call):
    kind = "IMAGE" if _is_about_image(call) else "VIDEO"
    counts = {"TEXT": call.text_tokens, kind: call.media_tokens}
    details = {"promptTokensDetails": [{"modality": key, "tokenCount": n} for key, n in counts.items() if n]}
    if call.provider == "vertex":
        flex = call.headers.get("x-vertex-ai-llm-shared-request-type") == "flex"
        regional = re.search(r"/locations/(?!global/)", call.path)
        details["trafficType"] = "ON_DEMAND_FLEX" if flex and not regional else "ON_DEMAND"
    return details


def failure(fault):
    if fault.kind not in _ERRORS:
        return None
    details = []
    if fault.kind == "bad_key":
        details = [_detail("ErrorInfo", reason="API_KEY_INVALID")]
    elif fault.kind == "daily_quota":
        details = _quota("GenerateRequestsPerDayPerProjectPerModel", 34)
    elif fault.kind == "rate_limit" and fault.retry_delay is not None:
        details = _quota("GenerateRequestsPerMinutePerProjectPerModel", fault.retry_delay)
    return _error(*_ERRORS[fault.kind], details)


def rejection(rejected):
    return _error(rejected.status, rejected.code or "INVALID_ARGUMENT", str(rejected), [])


def _quota(quota_id, delay):
    return [
        _detail("QuotaFailure", violations=[{"quotaId": quota_id}]),
        _detail("RetryInfo", retryDelay=f"{delay}s"),
    ]


def _detail(kind, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def _error(code, status, message, details):
    return HttpResponse(
        code, {"error": {"code": code, "message": message, "status": status, "details": details}}
    )
