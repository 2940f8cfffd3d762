import json
from contextlib import nullcontext

import pytest

from stevo_plugin.judges import FatalError, JudgeError, RateLimited, Tokens, TransientError, UnusableReply
from tests.judges.asking import OPENAI, SCHEMA, ask, ask_once, judge_of, refusal, reply_limit, run
from tests.support.judge_server import Fault
from tests.support.judge_services.http import HttpResponse, LoopbackServer


def wrapped(raw):
    return {"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}


def test_a_server_of_ones_own_needs_no_key(server, image, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.needs_key = False
    assert judge_of(OPENAI).missing_setup() is None
    assert json.loads(ask_once(OPENAI, image).text)["coherence"] is True


@pytest.mark.parametrize(
    "response",
    [
        HttpResponse(404, b"404 page not found"),
        HttpResponse(200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}),
        HttpResponse(200, "<html>A chat page</html>"),
    ],
)
def test_a_base_url_without_its_version_is_fatal(response, server, image, monkeypatch):
    async def handle(request):
        return response

    with LoopbackServer() as plain:
        plain.handle = handle
        monkeypatch.setenv("OPENAI_BASE_URL", plain.url)
        with pytest.raises(FatalError, match=r"OPENAI_BASE_URL .*ends in /v1") as caught:
            ask_once(OPENAI, image)
    assert "502" not in str(caught.value).replace(plain.url, "")


def test_a_reply_limit_that_overflows_the_context_is_left_to_the_server(server, video):
    def respond(call):
        asked = reply_limit(call) or 0
        said = (
            f"The maximum context length is {context} tokens. However, you requested {asked} output tokens."
        )
        return call.media_tokens + asked <= context or refusal(400, said)

    server.respond, context = respond, 8192
    assert ask_once(OPENAI, video).text
    assert list(map(reply_limit, server.calls)) == [8192, None]
    with pytest.raises(FatalError, match="lower --stevo-reply-limit"):
        ask_once(OPENAI, video, reply_limit=8000)
    context = 512
    with pytest.raises(FatalError, match=r"--max-model-len.*--stevo-frames.*is 512 tokens"):
        ask_once(OPENAI, video)


@pytest.mark.parametrize(
    ("spec", "resolution", "tokens", "noted"),
    [
        ("openai:gpt-5.4", None, 576, True),
        ("openai:gpt-5.4", "high", 576, False),
        (OPENAI, None, 576, False),
    ],
)
def test_the_first_estimate_does_not_count_on_a_frame_being_shrunk(spec, resolution, tokens, noted):
    judge = judge_of(spec, resolution=resolution)
    assert judge.picture_tokens(1024, 576) == tokens
    assert ("detail: low" in (judge.sampling_note() or "")) == noted


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": '{"a": 1}', "reasoning_content": '{"a": 2}'}, '{"a": 1}'),
        ({"content": [{"type": "thinking", "text": '{"a": 2}'}, {"type": "text", "text": "No."}]}, "No."),
        ({"content": None, "reasoning_content": '{"a": "</think>"}\n'}, '{"a": "</think>"}'),
        ({"content": "", "reasoning": 'Maybe {"a": 2}</think>{"a": 1}'}, '{"a": 1}'),
        ({"content": None, "reasoning": 'Maybe {"a": 2}'}, None),
        ({"content": None, "reasoning": '{"a": 2} But wait.'}, None),
    ],
)
def test_thoughts_are_not_the_answer_but_an_answer_filed_as_thoughts_is(message, text, server, image):
    server.respond = lambda call: Fault.raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]})
    with nullcontext() if text else pytest.raises(UnusableReply):
        assert ask_once(OPENAI, image).text == text


def test_settings_reach_the_wire(server, image):
    ask_once(OPENAI, image)
    ask_once(OPENAI, image, thinking="high", tier="flex", resolution="high")
    usual, chosen = (call.body for call in server.calls)
    assert set(usual) == {"model", "messages", "response_format", "max_completion_tokens"}
    assert (chosen["reasoning_effort"], chosen["service_tier"]) == ("high", "flex")
    details = [body["messages"][0]["content"][1]["image_url"]["detail"] for body in (usual, chosen)]
    assert details == ["low", "high"]


@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ("max_completion_tokens", Fault.raw(400, {"error": {"param": "max_completion_tokens"}})),
        ("max_completion_tokens", Fault.raw(422, {"detail": [{"loc": ["body", "max_completion_tokens"]}]})),
        ("response_format", Fault.raw(400, {"message": "json_schema is not supported"})),
    ],
)
def test_a_refused_parameter_is_left_out_from_then_on(parameter, fault, server, image):
    server.respond = lambda call: fault if parameter in call.body else True
    judge = judge_of(OPENAI)

    async def scenario():
        await ask(judge, image)
        await ask(judge, image)

    run(judge, scenario())
    _, _, second = server.calls
    assert judge.max_output_tokens in (
        second.body.get("max_tokens"),
        second.body.get("max_completion_tokens"),
    )
    assert second.schema == SCHEMA or json.dumps(SCHEMA) in second.prompt


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (200, {"error": {"message": "Upstream failed"}}, TransientError, "Upstream failed"),
        (200, {"error": {"code": 429}, "choices": None}, RateLimited, "rate limited"),
        (200, {"error": {"code": 402}}, FatalError, "credit"),
        (200, {"choices": []}, UnusableReply, "no complete answer"),
        (200, {"choices": [{"message": None}], "usage": "none"}, UnusableReply, "no complete answer"),
        (
            200,
            {"choices": [{"message": {"content": "{}"}, "finish_reason": "error"}]},
            UnusableReply,
            "error",
        ),
        (200, {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}, JudgeError, "blocked"),
        (400, {"error": {"code": "context_length_exceeded"}}, FatalError, "--stevo-frames"),
        (400, {"error": {"type": "exceed_context_size_error", "n_ctx": 2048}}, FatalError, "is 2,048 tokens"),
        (500, {"error": {"message": "image input is not supported"}}, FatalError, "vision model"),
        (400, wrapped('{"error": {"message": "At most 0 images."}}'), FatalError, "--limit-mm-per-prompt"),
        (400, wrapped({"error": {"code": "insufficient_quota"}}), FatalError, "credit"),
        (429, wrapped("Busy upstream"), RateLimited, "Provider returned error: Busy upstream"),
        (400, {"message": "'max_completion_tokens' is too large: 8192"}, FatalError, "--stevo-reply-limit"),
        (
            429,
            {"error": {"message": "Request too large for m on tokens per min"}},
            FatalError,
            "--stevo-frames",
        ),
        (
            403,
            {"error": {"metadata": {"reasons": ["violence"], "flagged_input": "x"}}},
            JudgeError,
            "blocked",
        ),
        (400, {"error": {"param": "reasoning_effort"}}, FatalError, "--stevo-thinking"),
        (400, {"error": {"code": "model_not_found"}}, FatalError, "not found"),
        (400, {"error": {"message": "Bad image: " + "QUJD" * 999}}, JudgeError, r"Bad image: \[data\]"),
    ],
)
def test_odd_replies_are_never_answers(status, body, kind, words, server, image):
    server.respond = lambda call: Fault.raw(status, body)
    with pytest.raises(JudgeError, match=words) as caught:
        ask_once(OPENAI, image)
    assert type(caught.value) is kind


def test_content_in_parts_and_thoughts_counted_only_in_the_total(server, image):
    usage = {"prompt_tokens": 90, "completion_tokens": 5, "total_tokens": 150}
    usage["prompt_tokens_details"] = {"cached_tokens": 64, "cache_write_tokens": 20}
    message = {"content": [{"type": "text", "text": "{"}, {"type": "text", "text": "}"}]}
    server.respond = lambda call: Fault.raw(
        200, {"choices": [{"message": message}], "usage": usage, "service_tier": "default"}
    )
    reply = ask_once(OPENAI, image, tier="flex")
    assert (reply.text, reply.tokens) == (
        "{}",
        Tokens(input=90, output=60, cached=64, cache_writes=20, tier="standard"),
    )
