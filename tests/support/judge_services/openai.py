"""OpenAI's chat completions."""

import json
import re

from tests.support.judge_services.calls import KEY, Call, require
from tests.support.judge_services.frames import Frames, check_strict_schema, retry_header
from tests.support.judge_services.http import HttpResponse
from tests.support.judge_services.schemas import check_typed

_ERRORS = {
    "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached on requests per min (RPM)."),
    "daily_quota": (429, "rate_limit_exceeded", "Rate limit reached on requests per day (RPD)."),
    "no_credit": (429, "insufficient_quota", "You exceeded your current quota."),
    "bad_key": (401, "invalid_api_key", f"Incorrect API key provided: {KEY}."),
    "retired_model": (404, "model_not_found", "The model does not exist or you do not have access to it."),
    "server_error": (500, None, "The server had an error while processing your request."),
    "overloaded": (503, None, "The engine is currently overloaded."),
    "timeout_408": (408, None, "The request timed out."),
}


def authorized(request):
    return request.headers.get("authorization") == f"Bearer {KEY}"


def read_call(request, body, files):
    check_typed(body, "openai.types.chat.completion_create_params:CompletionCreateParamsNonStreaming")
    schema = None
    if "response_format" in body:
        wanted = body["response_format"]["json_schema"]
        require(re.fullmatch(r"[\w-]{1,64}", wanted["name"]), "The schema's name is invalid.")
        schema = wanted["schema"]
        check_strict_schema(schema)
    frames, texts, tokens = Frames(), [], 0
    for part in (part for message in body["messages"] for part in message["content"]):
        require(part["type"] in ("text", "image_url"), f"Invalid content type: {part['type']}")
        if part["type"] == "text":
            texts.append(part["text"])
            continue
        image = part["image_url"]
        head, _, data = image["url"].partition(";base64,")
        image["url"] = frames.add(data, head.removeprefix("data:"))
        tokens += 85 if image.get("detail") == "low" else 765
    require(frames.sizes, "The stand-in expects at least one image.")
    if schema is None and (in_words := re.search(r"under this schema: (\{.*)", texts[-1] if texts else "")):
        schema = json.loads(in_words[1])
    prompt, sha256 = "\n".join(texts), frames.digest.hexdigest()
    return Call("openai", body["model"], prompt, schema, sha256, tokens, body, pictures=frames.pictures)


def answer(call, text, version, ending):
    finish = {"blocked": "content_filter", "max_tokens": "length"}.get(ending, "stop")
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text or None}}
    body = {"id": "c", "object": "chat.completion", "created": 0, "model": version, "choices": [choice]}
    if ending != "no_usage":
        usage = {"prompt_tokens": call.text_tokens + call.media_tokens, "completion_tokens": len(text) // 4}
        body["usage"] = usage | {"total_tokens": sum(usage.values())}
    return body


def failure(fault):
    return _error(*_ERRORS[fault.kind], retry_header(fault)) if fault.kind in _ERRORS else None


def rejection(rejected):
    return _error(rejected.status, rejected.code, str(rejected), {})


def _error(status, code, message, headers):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return HttpResponse(
        status, {"error": {"message": message, "type": kind, "param": None, "code": code}}, headers
    )
