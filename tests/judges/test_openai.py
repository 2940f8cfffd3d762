import json

import pytest

from stevo_plugin.judges import FatalError, JudgeError, RateLimited, Tokens, TransientError, UnusableReply
from tests.judges.asking import OPENAI, SCHEMA, ask, ask_once, judge_of, run
from tests.support.judge_server import Fault


def test_a_server_of_ones_own_needs_no_key(server, image, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.needs_key = False
    assert judge_of(OPENAI).missing_setup() is None
    assert json.loads(ask_once(OPENAI, image).text)["coherence"] is True


def test_a_base_url_without_its_version_is_fatal(server, image, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with pytest.raises(FatalError, match="base URL"):
        ask_once(OPENAI, image)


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
        with pytest.raises(TransientError, match=parameter):
            await ask(judge, image)
        await ask(judge, image)

    run(judge, scenario())
    _, second = server.calls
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
        (400, {"error": {"code": "context_length_exceeded"}}, JudgeError, "--stevo-fps"),
        (400, {"message": "'max_completion_tokens' is too large: 8192"}, JudgeError, "--stevo-fps"),
        (429, {"error": {"message": "Request too large for m on tokens per min"}}, JudgeError, "--stevo-fps"),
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
    usage["prompt_tokens_details"] = {"cached_tokens": 64}
    message = {"content": [{"type": "text", "text": "{"}, {"type": "text", "text": "}"}]}
    server.respond = lambda call: Fault.raw(200, {"choices": [{"message": message}], "usage": usage})
    reply = ask_once(OPENAI, image)
    assert (reply.text, reply.tokens) == ("{}", Tokens(input=90, output=60, cached=64))
