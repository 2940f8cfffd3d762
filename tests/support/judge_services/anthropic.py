"""Anthropic's messages."""

from tests.support.judge_services.calls import KEY, Call, require
from tests.support.judge_services.frames import Frames, check_strict_schema, retry_header
from tests.support.judge_services.http import HttpResponse
from tests.support.judge_services.schemas import check_typed

_ERRORS = {
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "daily_quota": (429, "rate_limit_error", "You have reached your usage limit."),
    "no_credit": (402, "billing_error", "Your credit balance is too low."),
    "bad_key": (401, "authentication_error", "invalid x-api-key"),
    "retired_model": (404, "not_found_error", "model: not found"),
    "server_error": (500, "api_error", "Internal server error"),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "timeout_408": (408, "timeout_error", "The request timed out."),
}


def authorized(request):
    return request.headers.get("x-api-key") == KEY or request.headers.get("authorization") == f"Bearer {KEY}"


def read_call(request, body, files):
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    require(len(request.body) <= 32_000_000, "The request is too large.", 413, "request_too_large")
    check_typed(body, "anthropic.types.message_create_params:MessageCreateParamsNonStreaming")
    if schema := body.get("output_config", {}).get("format", {}).get("schema"):
        check_strict_schema(schema)
    frames, texts = Frames(), []
    for block in (block for message in body["messages"] for block in message["content"]):
        require(block["type"] in ("text", "image"), f"Invalid content type: {block['type']}")
        if block["type"] == "text":
            texts.append(block["text"])
        else:
            source = block["source"]
            source["data"] = frames.add(source["data"], source["media_type"])
    require(0 < len(frames.sizes) <= 100, "The stand-in expects 1 to 100 images.")
    require(len(frames.sizes) <= 20 or max(map(max, frames.sizes)) <= 2000, "An image is over 2000 pixels.")
    tokens = sum(-(-width // 28) * -(-height // 28) for width, height in frames.sizes)
    prompt, sha256 = "\n".join(texts), frames.digest.hexdigest()
    return Call("anthropic", body["model"], prompt, schema, sha256, tokens, body, pictures=frames.pictures)


def answer(call, text, version, ending):
    body = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": version,
        "content": [{"type": "text", "text": text}] if text else [],
        "stop_reason": {"blocked": "refusal", "max_tokens": "max_tokens"}.get(ending, "end_turn"),
    }
    if ending != "no_usage":
        body["usage"] = {
            "input_tokens": call.text_tokens + call.media_tokens,
            "output_tokens": len(text) // 4,
        }
    return body


def failure(fault):
    if fault.kind not in _ERRORS:
        return None
    response = _error(*_ERRORS[fault.kind], retry_header(fault))
    if fault.kind == "daily_quota":
        response.body["error"]["details"] = {"error_code": "enforced_spend_limit_reached"}
    return response


def rejection(rejected):
    return _error(rejected.status, rejected.code or "invalid_request_error", str(rejected), {})


def _error(status, kind, message, headers):
    return HttpResponse(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)
