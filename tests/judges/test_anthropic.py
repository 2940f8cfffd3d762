import pytest

from stevo_plugin.judges import FatalError, Tokens, UnusableReply
from tests.judges.asking import ANTHROPIC, ask_once
from tests.support.judge_server import Fault


def test_thinking_sets_the_effort(server, image):
    ask_once(ANTHROPIC, image)
    ask_once(ANTHROPIC, image, thinking="max")
    usual, chosen = (call.body for call in server.calls)
    assert "thinking" not in usual
    assert (chosen["thinking"], chosen["output_config"]["effort"]) == ({"type": "adaptive"}, "max")


def test_thoughts_are_left_out_and_cached_tokens_count_as_input(server, image):
    content = [{"type": "thinking", "thinking": "Hm {"}, {"type": "text", "text": "{}"}]
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
        "output_tokens": 7,
    }
    server.respond = lambda call: Fault.raw(
        200, {"content": content, "stop_reason": "end_turn", "usage": usage}
    )
    reply = ask_once(ANTHROPIC, image)
    assert (reply.text, reply.tokens) == ("{}", Tokens(input=100, output=7, cached=60, cache_writes=30))


def test_a_reply_that_stopped_for_another_reason_is_unusable(server, image):
    body = {"content": [{"type": "text", "text": "{}"}], "stop_reason": "schema_enforcement_failed"}
    server.respond = lambda call: Fault.raw(200, body)
    with pytest.raises(UnusableReply, match="schema_enforcement_failed"):
        ask_once(ANTHROPIC, image)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("Your credit balance is too low.", "Add credit"),
        ("output_config.effort: unsupported", "--stevo-thinking"),
        ("prompt is too long: 210000 tokens > 200000 maximum", "--stevo-frames"),
    ],
)
def test_a_rejection_that_every_call_would_get_is_fatal(message, words, server, image):
    server.respond = lambda call: Fault.raw(
        400, {"error": {"type": "invalid_request_error", "message": message}}
    )
    with pytest.raises(FatalError, match=words):
        ask_once(ANTHROPIC, image)
