import io
import json
import tempfile
from dataclasses import replace
from functools import cache

import numpy as np
import PIL.Image
import pytest

from stevo_plugin.cli import check
from stevo_plugin.cli.main import main
from stevo_plugin.evaluation.live_check import check_live
from stevo_plugin.evaluation.live_exam import USUAL_VIDEO
from stevo_plugin.judges import Image, Judge, Reply, Tokens, make_judge
from stevo_plugin.judges.number_cards import with_number
from stevo_plugin.judges.prices import Prices
from stevo_plugin.video.frames import frames_at
from tests.judges.asking import GEMINI, OPENAI, SPECS, judge_of, refusal
from tests.support.judge_server import KEY, Fault, JudgeServer
from tests.support.samples import write_task, write_video

SMALL = replace(USUAL_VIDEO, width=96, height=64, frames=81, duration=81 / 16, last_time=5.0)
PRICES = Prices.load()


@pytest.fixture
def server(monkeypatch):
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def card(picture):
    return np.asarray(picture.convert("L").crop((26, 15, 70, 49)), np.int32)


@cache
def cards():
    blank = PIL.Image.new("L", (96, 64), 128)
    numbered = (with_number(blank.copy(), str(number)) for number in range(1, 100))
    return np.stack([card(each) for each in (blank, *numbered)])


def reading(pictures, schema):
    """The reply of a model that has only these pictures to go by."""
    read = (np.square(cards() - card(each)).sum(axis=(1, 2)).argmin() for each in pictures)
    numbers = ", ".join(f"{number} (at 0:15.25)" for number in dict.fromkeys(filter(None, read)))
    return json.dumps(dict(zip(schema["properties"], [numbers, "plain", True], strict=False)))


def seeing(kept=slice(None)):
    def respond(call):
        pictures = [PIL.Image.open(io.BytesIO(each)) for each in call.pictures]
        return reading(pictures[kept] if len(pictures) > 1 else pictures, call.schema)

    return respond


@pytest.mark.parametrize(
    ("settings", "sent"), [({}, 32), ({"frames": 3}, 3), ({"frames": 4}, 4), ({"fps": 24}, 81)]
)
def test_a_judge_that_sees_every_frame_passes(settings, sent, server):
    server.respond = seeing()
    result = check_live(judge_of(OPENAI, **settings), PRICES, SMALL)
    assert result.ok, result.lines()
    assert [call.media_tokens // 85 for call in server.calls[:2]] == [1, sent]
    assert result.usage.input_tokens == sum(call.text_tokens + call.media_tokens for call in server.calls)
    assert "saw the whole clip" in "\n".join(result.lines())


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        (slice(-9, None), "missed the start and the middle"),
        (slice(4, None), "missed the start,"),
        (slice(27), "missed the end,"),
        (slice(None, None, -1), "order"),
        (slice(0), "none of them"),
    ],
)
def test_frames_that_were_dropped_are_named_even_if_they_were_billed(kept, words, server):
    server.respond = seeing(kept)
    (problem,) = check_live(judge_of(OPENAI), PRICES, SMALL).problems
    assert words in problem


@pytest.mark.parametrize("spec", SPECS)
def test_a_judge_that_guesses_fails_and_leaves_nothing_behind(spec, server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    result = check_live(judge_of(spec), PRICES, SMALL)
    assert (result.ok, result.usage.calls, len(result.problems)) == (False, len(server.calls), 2)
    assert result.lines()[0] == f"Live check of {spec}: FAILED."
    assert (server.rejected, server.live_files, list(tmp_path.iterdir())) == ([], [], [])
    assert bool(result.usage.cost_usd) == ("gemini" in spec)


@pytest.mark.parametrize(
    ("spec", "fault", "words", "calls"),
    [
        (GEMINI, Fault.bad_key, "GOOGLE_API_KEY", 2),
        (GEMINI, Fault.max_tokens, "--stevo-reply-limit", 3),
        (GEMINI, Fault.rate_limit(0), "rate limited", 4),
        (GEMINI, Fault.video_not_billed, "too few input tokens", 2),
        (OPENAI, refusal(400, "At most 8 images"), "--stevo-frames=8", 2),
        (OPENAI, f"Nice video, {KEY}", "enforces a JSON schema", 4),
    ],
)
def test_a_failure_names_its_fix_after_a_few_calls(spec, fault, words, calls, server):
    server.respond = lambda call: call.question == "number" or fault
    result = check_live(judge_of(spec), PRICES, SMALL)
    report = "\n".join(result.lines())
    assert words in report
    assert KEY not in report
    assert (result.ok, result.usage.calls, len(server.calls), server.live_files) == (False, calls, calls, [])


def test_what_is_known_without_a_call_costs_none(server, monkeypatch):
    assert "--stevo-fps" in check_live(judge_of(GEMINI, fps=0.25), PRICES, SMALL).problems[0]
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert "needs a key" in check_live(judge_of(GEMINI), PRICES, SMALL).problems[0]
    assert check_live(make_judge("screen"), PRICES).ok
    assert server.calls == []


class VideoModel(Judge):
    """Takes one frame from each whole second, `offset` into it, as a video service may."""

    provider, offset = "gemini", 0.0

    def sample_times(self, info):
        return judge_of(GEMINI).sample_times(info)

    async def ask(self, request):
        media = request.media
        if isinstance(media, Image):
            pictures = [PIL.Image.open(io.BytesIO(media.path.read_bytes()))]
        else:
            times = [second + self.offset for second in range(int(media.info.duration))]
            pictures = [picture for _, picture in frames_at(media.path, times, longest_side=96)]
        return Reply(text=reading(pictures, request.schema), tokens=Tokens(input=100_000))


@pytest.mark.parametrize("offset", [0, 0.5, 0.9])
def test_a_video_service_may_sample_anywhere(offset):
    judge = VideoModel("gemini-3.1-pro-preview")
    judge.offset = offset
    result = check_live(judge, PRICES, SMALL)
    assert result.ok, result.lines()
    assert result.usage.cost_usd == pytest.approx(0.4)


def test_the_command_checks_every_judge_with_no_outputs_folder(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "USUAL_VIDEO", SMALL)
    server.respond = lambda call: call.model == "blind" or seeing()(call)
    assert main(["check"]) == 4
    assert main(["check", "--live", "--judge=openai:a", "--frames=5"]) == 0
    assert main(["check", "--live", "--judge=openai:blind", "--criterion-judge=state=openai:b"]) == 10
    heads = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Live check of ")]
    assert [each[14:] for each in heads] == [
        "openai:a: passed.",
        "openai:blind: FAILED.",
        "openai:b: passed.",
    ]
    assert list(tmp_path.iterdir()) == []


def test_the_clip_is_like_the_largest_video_of_an_outputs_folder(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (outputs := tmp_path / "outputs").mkdir()
    for name, frames in [("cup", 6), ("jug", 18)]:
        write_task(tmp_path / "tasks", name)
        write_video(outputs / f"{name}.mp4", frames=frames, size=(96, 64))
    (outputs / "output_map.json").write_text(json.dumps({"cup": "cup.mp4", "jug": "jug.mp4"}))
    server.respond = seeing()
    assert main(["check", "outputs", "--live", "--tasks=tasks", "--judge=openai:a"]) == 0
    printed = capsys.readouterr().out
    assert "Coverage: 2 of 2" in printed
    assert "a clip of 3 s at 96x64 as 18 frames" in printed
