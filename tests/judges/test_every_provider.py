"""What holds for every provider, through its real SDK."""

import asyncio
import json
import traceback
from dataclasses import replace

import pytest

from stevo_plugin.judges import DailyQuota, FatalError, JudgeError, RateLimited, TransientError, UnusableReply
from tests.judges.asking import (
    ANTHROPIC,
    PROMPT,
    SCHEMA,
    SPECS,
    ask,
    ask_once,
    judge_of,
    refusal,
    reply_limit,
    request_for,
    run,
    until,
)
from tests.support.judge_server import KEY, Fault

pytestmark = pytest.mark.parametrize("spec", SPECS)

FAILURES = [
    (Fault.rate_limit(7), RateLimited, "rate limited"),
    (Fault.server_error, TransientError, "HTTP 500"),
    (Fault.overloaded, TransientError, "failed for now"),
    (Fault.timeout_408, TransientError, "HTTP 408"),
    (Fault.drop, TransientError, "broke"),
    (Fault.web_page, TransientError, "_BASE_URL"),
    (Fault.raw(200, ["not", "an", "object"]), TransientError, "_BASE_URL"),
    (Fault.raw(502, "<html>Bad gateway</html>"), TransientError, "HTTP 502"),
    (Fault.raw(500, [1, 2]), TransientError, "HTTP 500"),
    (Fault.raw(500, {"error": "down"}), TransientError, "HTTP 500"),
    (
        Fault.raw(400, {"error": {"message": f"Bad video for {KEY}\x1b[2J"}}),
        JudgeError,
        "Bad video for [key]",
    ),
    (Fault.raw(200, {}), UnusableReply, "no complete answer"),
    (Fault.daily_quota, DailyQuota, "raise"),
    (Fault.no_credit, FatalError, "credit"),
    (Fault.bad_key, FatalError, "_API_KEY"),
    (Fault.retired_model, FatalError, "--stevo-judge"),
    (Fault.blocked, JudgeError, "blocked"),
    (Fault.max_tokens, UnusableReply, "--stevo-thinking or raise --stevo-reply-limit"),
    (refusal(429, "Your project has exceeded its monthly spending cap."), FatalError, "monthly spending cap"),
    (refusal(429, "Your prepayment credits are depleted."), FatalError, "credits are depleted"),
    (refusal(429, "You hit a spend-based rate limit; see your spending limit."), RateLimited, "spend-based"),
    (refusal(429, "You exceeded your current quota, check your billing details."), RateLimited, "quota"),
    (refusal(407, "Sign in to the proxy"), FatalError, "did not reach"),
    (Fault.raw(200, {"error": "Unexpected endpoint or method."}), FatalError, "_BASE_URL (http://127.0.0.1"),
    (refusal(200, "Upstream failed"), TransientError, "(HTTP 200: Upstream failed)"),
    (Fault.empty, UnusableReply, "no complete answer"),
]


def errors_for(spec, server, video, faults):
    judge = judge_of(spec)

    async def scenario():
        errors = []
        for fault in faults:
            server.respond = lambda call, fault=fault: fault
            with pytest.raises(JudgeError) as caught:
                await ask(judge, video)
            errors.append(caught.value)
        return errors

    return run(judge, scenario())


def test_a_reply_has_its_text_model_version_and_tokens(spec, server, video):
    server.respond = lambda call: False
    server.model_version = "model-002"
    reply = ask_once(spec, video)
    (call,) = server.calls
    assert f"{call.provider}:{call.model}" == spec
    assert call.prompt.endswith(PROMPT)
    assert json.dumps(call.schema) == json.dumps(SCHEMA)
    assert json.loads(reply.text)["coherence"] is False
    assert reply.model_version == "model-002"
    assert reply.tokens.input == call.text_tokens + call.media_tokens
    assert reply.tokens.output > 0


def test_the_file_name_is_never_sent(spec, server, video):
    ask_once(spec, video)
    assert "cret" not in json.dumps([server.calls[0].body, server.upload_labels])


def test_an_image_is_sent_inline(spec, server, image):
    assert json.loads(ask_once(spec, image).text)["coherence"] is True
    assert server.uploads == []


def test_each_failure_is_classified_after_exactly_one_call(spec, server, video):
    errors = errors_for(spec, server, video, [fault for fault, _, _ in FAILURES])
    assert len(server.calls) == len(FAILURES)
    for (fault, kind, words), error in zip(FAILURES, errors, strict=True):
        # Anthropic has no daily quota: the stand-in sends its spending limit.
        assert type(error) is (FatalError if kind is DailyQuota and spec == ANTHROPIC else kind), fault
        assert words in str(error), fault
        assert str(error).isprintable()
        assert KEY not in "".join(traceback.format_exception(error))


def test_a_suggested_wait_is_passed_on_within_reason(spec, server, video):
    faults = [Fault.rate_limit(delay) for delay in (7, 2**63 - 1, None, "soon")]
    assert [error.retry_after for error in errors_for(spec, server, video, faults)] == [7, 120, None, None]


def test_a_bad_reply_carries_its_bill(spec, server, video):
    errors = errors_for(spec, server, video, [Fault.blocked, Fault.max_tokens, Fault.empty])
    call = server.calls[0]
    assert [error.tokens.input for error in errors] == [call.text_tokens + call.media_tokens] * 3


def test_only_a_call_that_went_unanswered_may_have_been_billed(spec, server, video):
    errors = errors_for(spec, server, video, [Fault.drop, Fault.overloaded])
    assert [error.maybe_billed for error in errors] == [True, False]


@pytest.mark.parametrize("fault", [Fault.hang, Fault.trickle], ids=["hang", "trickle"])
def test_the_timeout_bounds_the_whole_call(spec, fault, server, image):
    server.respond = lambda call: fault
    with pytest.raises(TransientError, match=r"--stevo-timeout|could not be reached"):
        ask_once(spec, image, timeout=0.15)


def test_the_reply_limit_reaches_the_wire_and_the_budget(spec, server, image):
    judge = judge_of(spec, reply_limit=777)
    run(judge, ask(judge, image))
    assert reply_limit(server.calls[0]) == judge.max_output_tokens == 777


@pytest.mark.parametrize(
    "said",
    [
        "max_tokens is too large: 8192. This model supports at most 4096 completion tokens.",
        "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens for m-20240307",
    ],
)
def test_a_refused_reply_limit_is_fitted_unless_the_user_chose_it(spec, said, server, image):
    if "gemini" in spec:
        said = (
            "It has a maxOutputTokens value of 16384 but the range is from 1 (inclusive) to 4097 (exclusive)."
        )
    server.respond = lambda call: refusal(400, said) if reply_limit(call) > 4096 else True
    judge = judge_of(spec)

    async def scenario():
        await asyncio.gather(ask(judge, image), ask(judge, image))
        del server.calls[:]
        await ask(judge, image)

    run(judge, scenario())
    assert list(map(reply_limit, server.calls)) == [judge.max_output_tokens] == [4096]
    with pytest.raises(FatalError, match="--stevo-reply-limit=4096"):
        ask_once(spec, image, reply_limit=8192)


def test_only_a_bill_without_the_video_gets_a_warning(spec, server, wide_video):
    judge = judge_of(spec)

    async def warning_after(answer):
        server.respond = lambda call: answer
        return judge.billing_warning(request_for(wide_video), await ask(judge, wide_video))

    async def scenario():
        return [await warning_after(answer) for answer in (True, Fault.no_usage, Fault.video_not_billed)]

    honest, unknown, dropped = run(judge, scenario())
    assert honest is unknown is None
    assert "run the same command again" in dropped


def test_a_call_that_goes_astray_names_the_proxy_and_hides_passwords(spec, monkeypatch):
    judge = judge_of(spec)
    monkeypatch.setenv(judge.url_variable, "http://me:hunter2@127.0.0.1:1/v1?token=abc")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:2")
    assert "(http://127.0.0.1:1/v1)" in judge.route
    assert "HTTP_PROXY" in judge.route
    assert ("should not end in /v1" in judge.route) == (judge.provider != "openai")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "PROXY" not in judge.route


def test_an_unreachable_server_is_named_and_costs_nothing(spec, server, video, monkeypatch, refusing_url):
    judge = judge_of(spec)
    monkeypatch.setenv(judge.url_variable, refusing_url)
    with pytest.raises(TransientError, match=judge.url_variable) as caught:
        run(judge, ask(judge, video))
    assert not caught.value.maybe_billed


def test_a_reply_without_usage_has_unknown_tokens(spec, server, video):
    server.respond = lambda call: Fault.no_usage
    assert ask_once(spec, video).tokens is None


def test_a_cancelled_call_hangs_up_and_the_next_one_works(spec, server, video):
    judge = judge_of(spec)
    server.respond = lambda call: Fault.hang if len(server.calls) == 1 else True

    async def scenario():
        first = asyncio.create_task(ask(judge, video))
        await until(lambda: server.in_flight)
        first.cancel()
        await until(lambda: not server.in_flight)
        return await ask(judge, video)

    assert json.loads(run(judge, scenario()).text)["coherence"] is True


def test_a_file_that_has_gone_is_that_items_error(spec, server, video, tmp_path):
    with pytest.raises(JudgeError, match="could not be") as caught:
        ask_once(spec, replace(video, path=tmp_path / "sécret.mp4"))
    assert type(caught.value) is JudgeError
    assert "cret" not in str(caught.value)
    assert server.calls == []
