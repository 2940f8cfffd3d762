"""A server that cuts a prompt to fit its context answers 200, and bills what it kept."""

import asyncio

import pytest

from stevo_plugin.judges import FatalError
from tests.judges.asking import OPENAI, ask, ask_once, judge_of, request_for, run
from tests.support.judge_server import Fault, reply_text
from tests.support.judge_services.http import HttpResponse

RUBRIC = "Look closely. " * 150


def serving(a_frame, context=10**6, *, whole_frames=True, **fields):
    def respond(call):
        frames = len(call.pictures)
        if whole_frames:
            frames = min(frames, (context - call.text_tokens) // a_frame)
        usage = {"prompt_tokens": min(context, call.text_tokens + frames * a_frame), "completion_tokens": 9}
        choice = {"message": {"content": reply_text(call, True)}, "finish_reason": "stop"}
        return Fault.raw(200, {"choices": [choice], "usage": usage, **fields})

    return respond


@pytest.mark.parametrize(
    ("respond", "context"),
    [
        (serving(390, 4096), "about 4,096 tokens"),
        (serving(256, 2048, whole_frames=False), "about 2,048 tokens"),
        (serving(60, 1100, whole_frames=False), "read 1,100 tokens"),
        (serving(1100, 9000), "cuts each prompt to fit its context"),
        (serving(576, 5000, whole_frames=False, system_fingerprint="fp_ollama"), "read 5,000 tokens"),
    ],
)
def test_a_cut_prompt_stops_the_run_and_names_the_context(respond, context, server, wide_video):
    server.respond = respond
    judge = judge_of(OPENAI)

    async def scenario():
        return await asyncio.gather(
            *(ask(judge, wide_video, RUBRIC) for _ in range(4)), return_exceptions=True
        )

    errors = run(judge, scenario())
    assert [type(error) for error in errors] == [FatalError] * 4
    for words in (context, "OLLAMA_CONTEXT_LENGTH", "--stevo-frames"):
        assert words in str(errors[0])
    assert len(server.calls) == 5
    assert all(error.tokens.input for error in errors)


@pytest.mark.parametrize("a_frame", [16, 64, 280])
def test_a_thrifty_model_or_a_bill_near_a_usual_context_costs_one_call_and_no_alarm(
    a_frame, server, wide_video
):
    server.respond = serving(a_frame, 4096, system_fingerprint="fp_ollama")
    judge = judge_of(OPENAI)

    async def scenario():
        return [await ask(judge, wide_video, RUBRIC + "More. " * extra) for extra in (10, 0, 50)]

    replies = run(judge, scenario())
    assert [judge.billing_warning(request_for(wide_video, RUBRIC), each) for each in replies] == [None] * 3
    assert len(server.calls) == 4
    assert [(each.tokens.output, each.tokens.extra_calls) for each in replies] == [(18, 1), (9, 0), (9, 0)]


def test_a_server_that_refuses_a_short_reply_is_checked_with_the_usual_limit(server, wide_video):
    whole, refusal = serving(280), Fault.raw(400, {"error": {"message": "Could not finish the message."}})
    server.respond = lambda call: refusal if call.body["max_completion_tokens"] < 100 else whole(call)
    assert (ask_once(OPENAI, wide_video).warning, len(server.calls)) == (None, 3)


def test_ollama_is_asked_its_context_since_it_may_keep_far_less(server, wide_video):
    handle, loaded = server.handle, [{"name": "other"}, {"name": "Qwen/Qwen3-VL:8b", "context_length": 4096}]

    async def with_status(request):
        return HttpResponse(body={"models": loaded}) if request.path == "/api/ps" else await handle(request)

    server.handle, server.respond = with_status, serving(16, 160, system_fingerprint="fp_ollama")
    with pytest.raises(FatalError, match=r"about 4,096 tokens.*such as 16384"):
        ask_once(OPENAI, wide_video)


def test_a_longer_question_that_no_longer_fits_is_noticed(server, wide_video):
    server.respond = serving(280, 4096)
    judge = judge_of(OPENAI)

    async def scenario():
        await ask(judge, wide_video, RUBRIC)
        with pytest.raises(FatalError, match="4,096"):
            await ask(judge, wide_video, RUBRIC + "More. " * 150)

    run(judge, scenario())


def test_an_answer_that_cannot_be_checked_is_kept_with_a_warning(server, wide_video):
    cutting = serving(390, 4096)
    server.respond = lambda call: cutting(call) if len(server.calls) == 1 else Fault.rate_limit(0)
    reply = ask_once(OPENAI, wide_video)
    assert "coherence" in reply.text
    assert "run the same command again" in judge_of(OPENAI).billing_warning(request_for(wide_video), reply)
    assert len(server.calls) == 4
