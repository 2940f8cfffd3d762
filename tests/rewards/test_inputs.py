"""What a scorer takes as videos, tasks and options, and what reaches the judge and the disk."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.api import SetupError, Task
from stevo_plugin.rewards.model_range import RangeAssumed
from tests.rewards.rollouts import PROMPT, TASK, MemoryJudge, rollout
from tests.support.checkouts import reply_to, write_checkout
from tests.support.judge_server import Fault, good_verdict
from tests.support.samples import write_video

NOISE = np.random.default_rng(0).integers(0, 256, (2, 6, 16, 24, 3), np.uint8)
LAYOUTS = {
    "verl": [video.transpose(0, 3, 1, 2) for video in NOISE],
    "flow_factory": [[Image.fromarray(frame) for frame in video] for video in NOISE],
    "flow_grpo": NOISE.transpose(0, 1, 4, 2, 3) / np.float32(255),
    "fastvideo": NOISE.transpose(0, 4, 1, 2, 3) / np.float32(255),
    "signed": NOISE / 127.5 - 1,
    "generator": iter(NOISE),
}


def test_every_layout_reaches_the_judge_as_the_same_frames_and_writes_nothing(scorer, server, folder):
    def respond(call):
        written.extend(folder.iterdir())
        return good_verdict(call)

    written, seen, scoring = [], {}, scorer("openai:own")
    server.respond = respond
    for name, videos in LAYOUTS.items():
        del server.calls[:]
        assert [score.reward for score in scoring.score(TASK, videos, fps=4)] == [1, 1]
        seen[name] = frozenset(call.media_sha256 for call in server.calls if call.question == "coherence")
    assert [len(each) for each in set(seen.values())] == [2]
    scoring.close()
    assert written + list(folder.iterdir()) == []


def test_frames_are_sampled_as_a_files_are_and_encoded_once(scorer, server, folder, monkeypatch):
    from stevo_plugin.video import frames

    encoded, encode = [], frames.jpeg_bytes
    monkeypatch.setattr(frames, "jpeg_bytes", lambda image: encoded.append(image.size) or encode(image))
    task, scoring = (
        Task(PROMPT, expected_process="It falls."),
        scorer("openai:own", frames=7, resolution="low"),
    )
    scoring.score(task, np.zeros((41, 48, 1024, 3), np.uint8), fps=16)
    assert encoded == [(512, 24)] * 7
    write_video(folder / "same.mp4", frames=41, fps=16)
    scoring.score(task, folder / "same.mp4")
    in_memory, in_file = (
        [part["text"] for part in call.body["messages"][0]["content"] if "text" in part][:7]
        for call in (server.calls[0], server.calls[-1])
    )
    assert in_memory == in_file


def test_with_the_authors_prompts_frames_are_asked_about_as_a_file_is(scorer, server, folder):
    def respond(call):
        seen.append((call.prompt, call.schema, len(call.pictures)))
        return reply_to(call.prompt)

    write_checkout(folder / "authors")
    seen, server.respond, scoring = [], respond, scorer("openai:own", reference="authors")
    [in_memory] = scoring.score(TASK, [rollout(frames=41)], fps=16)
    asked = [each for each in seen if each[2] > 1]
    del seen[:]
    assert scoring.score(TASK, [write_video(folder / "same.mp4", frames=41, fps=16)]) == [in_memory]
    assert (seen, in_memory.reward, {each[1:] for each in seen}) == (asked, 1, {(None, 32)})
    unseen_hiding = Task("A van hides the dog, then drives off.", image=rollout()[0], hiding="blocker")
    with pytest.raises(SetupError, match="After a pause"):
        scoring.score(unseen_hiding, [rollout()], fps=4)
    with pytest.raises(SetupError, match="reference="):
        scorer("screen", reference="authors")


def test_a_short_hiding_is_shown_to_a_judge_that_is_sent_few_frames(scorer, server):
    def respond(call):
        darkest.append(min(np.asarray(Image.open(io.BytesIO(jpeg))).mean() for jpeg in call.pictures))
        return False

    darkest, server.respond = [], respond
    video = np.kron(NOISE[0, :1], np.ones((48, 4, 4, 1), np.uint8))
    video[20:26] = 0
    scorer("openai:own", frames=4).score(TASK, [video], fps=12)
    assert max(darkest) < 5


@pytest.mark.parametrize("judge", ["gemini:gemini-3.1-pro-preview", "vertex:gemini-3.1-pro-preview"])
def test_a_judge_that_needs_files_gets_some_that_do_not_last(scorer, server, folder, judge):
    scoring = scorer(judge)
    assert [score.reward for score in scoring.score(TASK, [NOISE[0], NOISE[1], NOISE[0]], fps=4)] == [1] * 3
    server.respond = lambda call: Fault.bad_key
    with pytest.raises(SetupError, match="GOOGLE_API_KEY"):
        scoring.score(TASK, NOISE, fps=4)
    assert (list(folder.iterdir()), server.live_files) == ([], [])


def test_a_pale_video_is_read_in_the_range_that_its_batch_shows(scorer):
    judge = MemoryJudge()
    scorer(judge).score(TASK, [rollout(0) / 127.5 - 1, rollout(200) / 127.5 - 1], fps=4)
    assert {level for level, _ in judge.calls} == {None, 0, 200}


def test_the_range_holds_for_later_calls_except_on_floats_that_stop_at_0(scorer):
    clamped = rollout(51) / 255
    clamped[-1] = 0
    judge = MemoryJudge()
    scoring = scorer(judge)
    for video in (rollout(10) / 127.5 - 1, rollout(200) / 127.5 - 1, clamped):
        scoring.score(TASK, video, fps=4)
    assert {level for level, _ in judge.calls} == {None, 10, 200, 51}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("as_floats", [lambda pixels: pixels / 127.5 - 1, lambda pixels: pixels / 255])
def test_the_tasks_image_shows_the_range_of_a_model_whose_every_video_is_pale(scorer, as_floats):
    judge = MemoryJudge()
    scoring = scorer(judge)
    scoring.score(
        Task(PROMPT, image=rollout(160)[0]), as_floats(np.stack([rollout(200), rollout(160)])), fps=4
    )
    scoring.score(TASK, as_floats(rollout(110)), fps=4)
    assert {level for level, _ in judge.calls} == {None, 200, 160, 110}


def test_one_rollout_that_diverged_below_0_does_not_change_how_its_group_is_read(scorer):
    judge = MemoryJudge()
    videos = [rollout(0) - 1.0, rollout(60) / 255]
    scorer(judge).score(Task(PROMPT, image=rollout(60)[0]), videos, fps=4)
    assert {level for level, _ in judge.calls} == {None, 0, 60}


def test_floats_whose_range_nothing_shows_are_never_judged_in_silence(scorer):
    judge = MemoryJudge()
    scoring = scorer(judge)
    [below_0] = scoring.score(TASK, rollout(110) / 127.5 - 1, fps=4)
    assert (below_0.reward, judge.calls) == (None, [])
    with pytest.warns(RangeAssumed):
        assert scoring.score(TASK, rollout(200) / 255, fps=4)[0].reward == 1


def test_a_video_that_cannot_be_read_costs_only_its_own_reward(scorer, server, folder):
    (folder / "cut.mp4").write_bytes(write_video(folder / "whole.mp4").read_bytes()[:300])
    broken = [rollout() * np.nan, None, folder / "cut.mp4", "absent.mp4", b"junk"]
    scoring = scorer("openai:own")
    *lost, whole = scoring.score(TASK, [*broken, (folder / "whole.mp4").read_bytes()], fps=4)
    assert [(score.reward, bool(score.error)) for score in lost] == [(None, True)] * 5
    assert whole.reward == 1
    assert scoring.score(TASK, broken[:1], fps=4)[0].reward is None
    assert sorted(path.name for path in folder.iterdir()) == ["cut.mp4", "whole.mp4"]


def test_a_grid_of_rollouts_is_not_taken_for_one(scorer):
    pane = np.kron(NOISE[0, :, :6, :8], np.ones((1, 12, 12, 1), np.uint8))
    [score] = scorer(MemoryJudge()).score(Task(PROMPT, image=pane[0]), [np.tile(pane, (1, 1, 2, 1))], fps=4)
    assert (score.reward, "panes" in score.error) == (None, True)


def test_with_a_store_a_file_has_a_runs_votes_and_frames_are_bought_once(scorer, workspace):
    workspace.answer(ice_curtain={"state_evol": False})
    workspace.evaluate()
    calls = len(workspace.judge.calls)
    scoring = scorer(workspace.judge, cache_dir="runs/.votes")
    [score] = scoring.score("ice_curtain", [workspace.outputs / "ice_curtain.mp4"])
    assert (score.stage, len(workspace.judge.calls)) == ("progress", calls)

    judge = MemoryJudge()
    first = scorer(judge, cache_dir="votes").score(TASK, [rollout()], fps=4)
    offline = scorer(judge, cache_dir="votes", offline=True)
    assert offline.score(pickle.loads(pickle.dumps(TASK)), [rollout() / 255], fps=4) == first
    assert offline.score(TASK, [rollout()], fps=8)[0].reward is None
    assert len(judge.calls) == 10


def test_each_video_may_have_its_own_task_and_each_task_is_predicted_once(scorer):
    judge, other = MemoryJudge(), Task(PROMPT, image=np.zeros((3, 16, 24), np.float32))
    scoring = scorer(judge)
    for _ in range(2):
        scores = scoring.score([TASK, other] * 2, [rollout()] * 4, fps=4)
        assert ["trigger_applied" in score.verdicts for score in scores] == [True, False] * 2
    assert (len(judge.questions(None)), scoring.usage.calls) == (2, len(judge.calls))
    assert scoring.score(TASK, [], fps=4) == []


@pytest.mark.parametrize(
    ("task", "videos", "fps", "named"),
    [
        (TASK, [rollout()], None, "fps=16"),
        (TASK, [rollout()], "16", "fps"),
        (TASK, [rollout()], float("nan"), "fps"),
        (TASK, [rollout()], 0.001, "limit"),
        (TASK, [rollout(200) * 1.0] * 2, 4, "255"),
        (TASK, None, 4, "None"),
        ([TASK], [rollout()] * 2, 4, "one for each"),
        (rollout(), [rollout()], 4, "ndarray"),
        (PROMPT, [rollout()], 4, "prompt="),
        (Task(PROMPT), [rollout()], 4, "image="),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_mistake_that_every_call_would_repeat_raises_before_any(scorer, task, videos, fps, named):
    judge = MemoryJudge()
    with pytest.raises(SetupError, match=named):
        scorer(judge).score(task, videos, fps=fps)
    assert judge.calls == []


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": " "},
        {"prompt": [PROMPT]},
        {"hiding": "curtain"},
        {"image": "absent.png"},
        {"image": rollout()},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_wrong_field_of_a_task_is_named(fields):
    with pytest.raises(SetupError, match=next(iter(fields))):
        Task(**{"prompt": PROMPT} | fields)


@pytest.mark.parametrize(
    ("judge", "options", "named"),
    [
        ("gemini:model", {}, "GOOGLE_API_KEY"),
        ("gemini:model", {"tier": "batch"}, "tier=batch"),
        ("openai:own", {"budget": 5}, "prices="),
        ("screen", {"offline": True}, "cache_dir="),
        ("screen", {"run_name": "x"}, "run_name"),
    ],
)
def test_options_that_cannot_work_are_refused_at_once(scorer, judge, options, named):
    with pytest.raises(SetupError, match=named):
        scorer(judge, **options)
