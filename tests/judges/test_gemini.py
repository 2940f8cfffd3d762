import json
from dataclasses import replace

import av
import numpy as np
import PIL.Image
import pytest

from stevo_plugin.judges import (
    DailyQuota,
    FatalError,
    JudgeError,
    RateLimited,
    Reply,
    Tokens,
    TransientError,
    UnusableReply,
)
from tests.judges.asking import GEMINI, VERTEX, ask, ask_once, image_of, judge_of, request_for, run, video_of
from tests.support.judge_server import Fault
from tests.video import clips


def write_clip(path, codec, pixel_format, container):
    with av.open(str(path), "w", format=container) as output:
        stream = output.add_stream(codec, rate=5, width=64, height=48, pix_fmt=pixel_format)
        for shade in range(5):
            picture = np.full((48, 64, 3), 40 * shade, np.uint8)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        output.mux(stream.encode())
    return video_of(path)


def error(code, status, message="", **detail):
    return Fault.raw(code, {"error": {"status": status, "message": message, "details": [detail]}})


def test_the_default_call_leaves_sampling_to_the_service(server, video):
    ask_once(GEMINI, video, fps=1)
    body = server.calls[0].body
    media, question = body["contents"][0]["parts"]
    assert set(media) == {"fileData", "mediaProcessing"}
    assert media["mediaProcessing"] == "STATIC"
    assert set(question) == {"text"}
    assert set(body) == {"contents", "generationConfig"}
    assert set(body["generationConfig"]) == {"responseMimeType", "responseJsonSchema", "maxOutputTokens"}
    assert body["generationConfig"]["maxOutputTokens"] == judge_of(GEMINI).max_output_tokens == 16384


@pytest.mark.parametrize("spec", [GEMINI, VERTEX])
def test_settings_reach_the_wire_and_the_estimate(spec, server, video):
    judge = judge_of(spec, fps=4, resolution="high", thinking="low", tier="flex")
    run(judge, ask(judge, video))
    (call,) = server.calls
    assert call.media_sha256 == video.sha256
    assert call.media_tokens == judge.media_tokens(video) == 2 * 4 * 280
    assert list(call.body["generationConfig"]["thinkingConfig"].values()) == ["LOW"]
    by_field, by_header = (
        call.body.get("serviceTier"),
        call.headers.get("x-vertex-ai-llm-shared-request-type"),
    )
    assert (by_field, by_header) == (("flex", None) if spec == GEMINI else (None, "flex"))
    assert judge.timeout > 15 * 60


def test_a_bill_shows_an_ignored_fps(video):
    at_one_fps, judge = judge_of(GEMINI).media_tokens(video), judge_of(GEMINI, fps=2)
    assert at_one_fps < judge.least_media_tokens(video) < judge.media_tokens(video)


@pytest.mark.parametrize(
    ("seconds", "billed", "words"),
    [(8, 8 * 66, None), (8, 4 * 70, "280 of about 560"), (0.5, 70, None), (0.5, 0, "Raise --stevo-fps")],
)
def test_the_videos_own_token_count_decides_the_warning(seconds, billed, words, video):
    request = request_for(replace(video, info=replace(video.info, duration=seconds)))
    reply = Reply(text="", tokens=Tokens(input=9000), media_tokens=billed)
    warning = judge_of(GEMINI).billing_warning(request, reply)
    assert words in warning if words else warning is None


@pytest.mark.parametrize("spec", [GEMINI, VERTEX])
@pytest.mark.parametrize(
    "fault",
    [
        error(400, "INVALID_ARGUMENT", 'Unknown name "mediaProcessing": Cannot find field.'),
        error(400, "INVALID_ARGUMENT", fieldViolations=[{"field": "contents[0].parts[0].media_processing"}]),
        error(400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
    ],
)
def test_a_refused_processing_mode_is_left_out_from_then_on(spec, fault, server, video):
    server.respond = lambda call: fault if "mediaProcessing" in str(call.body) else True
    judge = judge_of(spec, fps=2)

    async def scenario():
        await ask(judge, video)
        await ask(judge, video)

    run(judge, scenario())
    assert [call.media_tokens for call in server.calls] == [4 * 70] * 3


@pytest.mark.parametrize(("spec", "first_tier"), [(GEMINI, 250), (VERTEX, None)])
def test_a_daily_quota_gives_its_size_and_names_batches_where_there_are_some(spec, first_tier, server, image):
    quota = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel", "quotaValue": "20"}
    server.respond = lambda call: error(429, "RESOURCE_EXHAUSTED", "Over quota.", violations=[quota])
    with pytest.raises(DailyQuota, match="Over quota") as caught:
        ask_once(spec, image)
    assert (caught.value.daily_calls, judge_of(spec).daily_calls) == (20, first_tier)
    assert ("--stevo-tier=batch" in str(caught.value)) == (spec == GEMINI)


def test_sound_is_billed_too(video):
    with_sound = replace(video, info=replace(video.info, has_audio=True))
    assert judge_of(GEMINI).media_tokens(with_sound) == 2 * 70 + 2 * 25


def test_the_vertex_switch_does_not_redirect_a_gemini_judge(server, video, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_ENTERPRISE", "true")
    ask_once(GEMINI, video)
    assert server.calls[0].provider == "gemini"


@pytest.mark.parametrize(
    ("codec", "pixel_format", "container", "converted"),
    [
        ("libvpx-vp9", "yuv420p", "webm", False),
        ("libx264", "yuv444p", "mov", False),
        ("libx264", "yuv420p", "matroska", True),
        ("mjpeg", "yuvj420p", "mov", True),
        ("gif", "rgb8", "gif", True),
    ],
)
def test_only_what_gemini_cannot_take_is_converted(
    codec, pixel_format, container, converted, server, tmp_path
):
    video = write_clip(tmp_path / "wrong extension.mp4", codec, pixel_format, container)
    ask_once(GEMINI, video)
    assert (server.calls[0].media_sha256 != video.sha256) == converted
    assert server.calls[0].media_tokens == 70


def test_a_video_of_one_frame_is_sent_as_five_frozen_seconds(server, tmp_path):
    ask_once(GEMINI, video_of(clips.write_clip(tmp_path / "one.mp4", times=[0])))
    assert server.calls[0].media_tokens == 5 * 70


@pytest.mark.parametrize(("kind", "converted"), [("PNG", False), ("JPEG", False), ("BMP", True)])
def test_an_images_type_is_told_by_its_content(kind, converted, server, tmp_path):
    PIL.Image.new("RGB", (20, 10)).save(tmp_path / "frame.png", kind)
    image = image_of(tmp_path / "frame.png")
    ask_once(GEMINI, image)
    assert (server.calls[0].media_sha256 != image.sha256) == converted


def test_thoughts_are_billed_and_left_out_of_the_text(server, image):
    parts = [{"text": "Hm {", "thought": True}, {"text": '{"coherence":'}, {"text": " true}"}]
    usage = {
        "promptTokenCount": 900,
        "cachedContentTokenCount": 800,
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 50,
    }
    body = {"candidates": [{"finishReason": "STOP", "content": {"parts": parts}}], "usageMetadata": usage}
    server.respond = lambda call: Fault.raw(200, body)
    reply = ask_once(GEMINI, image)
    assert json.loads(reply.text) == {"coherence": True}
    assert reply.tokens == Tokens(input=900, output=55, cached=800)


def finishing(reason):
    return Fault.raw(200, {"candidates": [{"finishReason": reason, "content": {"parts": [{"text": "{}"}]}}]})


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (finishing("SAFETY"), JudgeError, "blocked"),
        (finishing("CONTINUATION"), UnusableReply, "output tokens"),
        (finishing("SOMETHING_NEW"), UnusableReply, "SOMETHING_NEW"),
        (error(400, "FAILED_PRECONDITION"), FatalError, "region"),
        (
            error(400, "INVALID_ARGUMENT", fieldViolations=[{"field": "generation_config.x"}]),
            FatalError,
            "setting",
        ),
        (error(403, "PERMISSION_DENIED", reason="API_KEY_SERVICE_BLOCKED"), FatalError, "denied"),
        (error(429, "RESOURCE_EXHAUSTED", "Quota exceeded, limit: 0, model: m"), FatalError, "no quota"),
        (error(429, "RESOURCE_EXHAUSTED", "Limit of 250 requests per day"), DailyQuota, "midnight"),
        (error(429, "RESOURCE_EXHAUSTED", "Quota exceeded, limit: 0.5"), RateLimited, "rate limited"),
        (
            error(429, "RESOURCE_EXHAUSTED", violations=[{"quotaId": "FileStorageBytes"}]),
            FatalError,
            "uploads",
        ),
    ],
)
def test_geminis_own_failures(fault, kind, words, server, video):
    server.respond = lambda call: fault
    with pytest.raises(JudgeError, match=words) as caught:
        ask_once(GEMINI, video)
    assert type(caught.value) is kind
    assert len(server.calls) == 1


def test_a_file_that_is_not_active_yet_is_waited_for(server, video):
    server.respond = lambda call: error(
        400, "FAILED_PRECONDITION", f"{server.live_files[0][6:]} is not ACTIVE"
    )
    with pytest.raises(TransientError, match="not ready"):
        ask_once(GEMINI, video)


def test_a_thinking_level_that_the_model_lacks_stops_the_run(server, image):
    said = "Thinking level MINIMAL is not supported for this model."
    server.respond = lambda call: error(400, "INVALID_ARGUMENT", said)
    with pytest.raises(FatalError, match="--stevo-thinking"):
        ask_once(GEMINI, image, thinking="minimal")
