import asyncio
import hashlib
import math
import re
from dataclasses import replace

import pytest

from stevo_plugin.judges import FatalError, JudgeError
from stevo_plugin.video import frames
from tests.judges.asking import ANTHROPIC, OPENAI, PROMPT, ask, ask_once, judge_of, refusal, run, video_of
from tests.support.samples import write_video


def labelled_times(call):
    return re.findall(r"Frame at ([\d.]+) s", call.prompt)


@pytest.mark.parametrize(("spec", "kind"), [(OPENAI, "image_url"), (ANTHROPIC, "image")])
def test_every_frame_of_a_short_video_is_sent_with_its_time_before_the_question(spec, kind, server, video):
    ask_once(spec, video)
    (call,) = server.calls
    content = call.body["messages"][0]["content"]
    assert [part["type"] for part in content] == ["text", kind] * 12 + ["text"]
    assert content[-1]["text"] == PROMPT
    assert labelled_times(call) == [f"{number / 6:.2f}" for number in range(12)]
    jpegs = (frames.jpeg_bytes(frames.upright(frame)) for _, frame in frames.decode(video.path))
    assert call.media_sha256 == hashlib.sha256(b"".join(jpegs)).hexdigest()


@pytest.mark.parametrize(("count", "sent"), [(31, 31), (121, 32)])
def test_the_first_and_last_frames_are_sent_when_times_are_rounded(count, sent, server, tmp_path):
    ask_once(OPENAI, video_of(write_video(tmp_path / "clip.mkv", frames=count, fps=30)))
    times = labelled_times(server.calls[0])
    assert (len(set(times)), times[0], times[-1]) == (sent, "0.00", f"{(count - 1) / 30:.2f}")


@pytest.mark.parametrize(("fps", "count"), [(None, 32), (0.001, 2), (1, 11), (4, 41), (24, 100)])
def test_fps_sets_the_number_of_frames_up_to_a_cap(fps, count, video):
    times = judge_of(OPENAI, fps=fps).sample_times(replace(video.info, frames=241, last_time=10.0))
    assert (len(set(times)), times[0], times[-1]) == (count, 0, 10)


@pytest.mark.parametrize(("fps", "most", "count"), [(None, 8, 8), (None, 120, 120), (4, 8, 8), (1, 50, 11)])
def test_frames_sets_the_number_or_caps_a_rate(fps, most, count, video):
    times = judge_of(OPENAI, fps=fps, frames=most).sample_times(
        replace(video.info, frames=241, last_time=10.0)
    )
    assert (len(set(times)), times[0], times[-1]) == (count, 0, 10)


@pytest.mark.parametrize("spec", [OPENAI, ANTHROPIC])
@pytest.mark.parametrize(
    "said",
    [
        "At most 8 image(s) may be provided in one prompt.",
        "Exceeded maximum number of images (8) allowed in the request.",
        "Image count 12 exceeds limit 8 per request.",
        "too much media: 0 document pages + 12 images > 8",
    ],
)
def test_a_limit_on_images_stops_the_run_with_a_fix_that_works(spec, said, server, video):
    server.respond = lambda call: refusal(400, said) if len(call.pictures) > 8 else True
    with pytest.raises(FatalError, match="--stevo-frames=8") as caught:
        ask_once(spec, video)
    assert said in str(caught.value)
    assert ask_once(spec, video, frames=8).text


@pytest.mark.parametrize("spec", [OPENAI, ANTHROPIC])
def test_an_oversized_request_stops_the_run_unless_another_video_has_fitted(spec, server, video):
    server.respond = lambda call: len(server.calls) == 2 or refusal(413, "Too large")
    judge = judge_of(spec)

    async def scenario():
        return [(await asyncio.gather(ask(judge, video), return_exceptions=True))[0] for _ in range(3)]

    first, _, third = run(judge, scenario())
    assert (type(first), type(third)) == (FatalError, JudgeError)
    assert "--stevo-frames" in str(third)


@pytest.mark.parametrize(
    ("spec", "marker"), [(ANTHROPIC, "cache_control"), ("openai:gpt-5.6", "prompt_cache_breakpoint")]
)
def test_the_frames_are_cached_by_a_first_vote_that_goes_ahead(spec, marker, server, video, image):
    answered = []
    server.latency, server.respond = 0.02, lambda call: answered.append(len(server.calls)) or True
    judge = judge_of(spec)

    async def scenario():
        await asyncio.gather(*(ask(judge, video) for _ in range(3)))
        await ask(judge, image)

    run(judge, scenario())
    marked = [[marker in part for part in call.body["messages"][0]["content"]] for call in server.calls]
    assert marked == [[False] * 23 + [True, False]] * 3 + [[False] * 3]
    assert answered[0] == 1

    server.respond = lambda call: refusal(400, f"Unknown: {marker}") if marker in str(call.body) else True
    assert ask_once(spec, video).text


def test_a_single_frame_is_sent_once(video):
    assert judge_of(OPENAI).sample_times(replace(video.info, frames=1, last_time=0.0)) == [0]


def test_resolution_sets_the_longest_side_and_an_honest_bill_raises_no_alarm(server, tmp_path):
    video = video_of(write_video(tmp_path / "wide.mp4", frames=2, size=(1600, 100)))
    for resolution, side in [("low", 512), (None, 1024), ("high", 1536)]:
        judge = judge_of(ANTHROPIC, resolution=resolution)
        run(judge, ask(judge, video))
        assert server.calls[-1].media_tokens == 2 * math.ceil(side / 28) * math.ceil(side / 16 / 28)
        assert 0 < judge.least_media_tokens(video) < server.calls[-1].media_tokens


def test_a_video_is_sampled_once_until_it_is_released(server, video, monkeypatch):
    decoded, decode = [], frames.decode
    monkeypatch.setattr(frames, "decode", lambda path: decoded.append(path) or decode(path))
    judge = judge_of(OPENAI, fps=1)

    async def scenario():
        await asyncio.gather(*(ask(judge, video) for _ in range(3)))
        assert len(decoded) == 1
        await judge.release(video)
        await ask(judge, video)

    run(judge, scenario())
    assert len(decoded) == 2
