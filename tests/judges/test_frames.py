import asyncio
import hashlib
import re
from dataclasses import replace

import pytest

from stevo_plugin.video import frames
from tests.judges.asking import ANTHROPIC, OPENAI, PROMPT, ask, ask_once, judge_of, run, video_of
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


def test_a_single_frame_is_sent_once(video):
    assert judge_of(OPENAI).sample_times(replace(video.info, frames=1, last_time=0.0)) == [0]


def test_resolution_sets_the_longest_side_and_an_honest_bill_raises_no_alarm(server, tmp_path):
    video = video_of(write_video(tmp_path / "wide.mp4", frames=2, size=(1600, 100)))
    for resolution, side in [("low", 512), (None, 1024), ("high", 1536)]:
        judge = judge_of(ANTHROPIC, resolution=resolution)
        run(judge, ask(judge, video))
        assert server.calls[-1].media_tokens == 2 * (side * side // 16 // 750)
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
