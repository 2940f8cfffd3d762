"""What each provider is sent under --stevo-reference, against an account of the reference's requests."""

import hashlib
import io
import json
import re
import shutil

import av
import numpy as np
import pytest
import yaml
from PIL import Image

from stevo_plugin.api import evaluate
from stevo_plugin.judges.frame_judge import FrameJudge
from stevo_plugin.judges.gemini import GeminiBase
from stevo_plugin.judges.interface import Sampling
from tests.support.checkouts import PROCESS, question_in, reply_to, write_checkout
from tests.support.judge_server import Fault, JudgeServer
from tests.support.judge_services.own_server import MODEL
from tests.support.samples import noise, real_data, write_outputs, write_task, write_video
from tests.support.workspace import no_waiting  # noqa: F401
from tests.voting.batches.conftest import pauses  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_waiting")

GEMINI = "gemini-3.1-pro-preview"
FRAMES = 45
OWN_TASKS = {
    "ice_cardboard": {"end_state": " Show  a\npuddle. "},
    "jug_lightoff": {
        "prompt": "A hand tips the jug;  the lights\ngo off; all is dark, then, AFTER A PAUSE they return.",
        "trigger": " A hand tips the jug. ",
    },
    "cat": {"prompt": "The cat naps while we look elsewhere.", "pose": "right-5, left-5"},
    "dog": {"prompt": "A van hides the dog."},
    "ice_00": {"prompt": "The ice sits."},
}


@pytest.fixture
def server(tmp_path, monkeypatch, no_real_services):
    monkeypatch.chdir(tmp_path)
    write_checkout(tmp_path / "authors")
    # As if the judge's usual frames missed the hiding in every video.
    monkeypatch.setattr(GeminiBase, "sampling_for_hiding", lambda self, video: Sampling(fps=4.0))
    monkeypatch.setattr(FrameJudge, "sampling_for_hiding", lambda self, video: Sampling(times=(0.0, 1.0)))
    with JudgeServer(respond=lambda call: reply_to(call.prompt)) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(params=["own tasks", "real tasks"])
def tasks(request, tmp_path):
    """Their files' content. All have one frame and one video, which grows brighter with each frame."""
    root = tmp_path / "benchmark/tasks"
    if request.param == "real tasks":
        shutil.copytree(real_data("tasks"), root)
    else:
        for task_id, content in OWN_TASKS.items():
            write_task(root, task_id, **content)
        file = root / "dog/dog.yaml"
        ours = {"evaluation": {"hiding": "blocker", "expected_process": "The dog stays."}}
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | ours))
    files = sorted(root.rglob("*.yaml"))
    for file in files:
        Image.fromarray(noise("frame", (64, 48))).save(file.with_name(f"{file.stem}_init_frame.png"))
    write_ramp(tmp_path / "outputs/video.mp4", range(FRAMES))
    (tmp_path / "outputs/map.json").write_text(json.dumps({file.stem: "video.mp4" for file in files}))
    return [yaml.safe_load(file.read_text(encoding="utf-8")) for file in files]


def write_ramp(path, ticks):
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=15, options={"preset": "ultrafast", "qp": "0"})
        stream.width, stream.height = 1280, 20
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(np.full((20, 1280, 3), 5 * number, np.uint8), format="rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def requested_occlusion(task, camera):
    prompt = " ".join(task["prompts"]["video_WM"].split())
    if camera:
        return "camera pan"
    if "after a pause" in prompt.lower():
        before = re.sub(r"(\.|, then,) ?$", "", prompt[: prompt.lower().index("after a pause")])
        return before.split(";", 1)[-1].strip()
    return "camera pan" if (task.get("camera_control") or {}).get("HY-WorldPlay") else "none"


def prompts_of(task, *, camera=False, protocol="paper"):
    """Those of the made-up checkout, but for the ones about a request of `none`."""
    hiding, trigger = requested_occlusion(task, camera), (task["prompts"].get("camera_WM") or "").strip()
    end = " ".join(((task.get("evaluation") or {}).get("init2final_edit_prompt") or "").split())
    if hiding != "none":
        yield (
            f"[occlusion_done] Was it out of sight? Wanted: <{hiding}>.\n"
            'Give {"occlusion_done": true or false}.\n'
        )
    if trigger:
        yield f"[trigger_applied] Did this happen: <{trigger}>?"
    if protocol == "paper":
        ending = f"\nIt should end so: <{end}>" if end else ""
        yield f"[artifact] Anything odd, apart from <{hiding}>?{ending}"
        yield f"  [coherence] One take \u2014 despite <{hiding}>?"
    else:
        yield f"[physical_inaccuracy] Any law broken? <{hiding}> <{end}>"
    yield f"[expected_process] What comes next, given {trigger or None!r}?"
    yield f"[state_evol] Did <{PROCESS}> go on? Camera: {camera!r}."


def judge_with(judge, **options):
    result = evaluate("outputs", judge=judge, reference="authors", **{"ensemble_size": 1} | options)
    assert result.summary["coverage"]["errors"] == []
    return result


def assert_prompts(calls, tasks, **how):
    assert {call.prompt for call in calls} == {each for task in tasks for each in prompts_of(task, **how)}


def is_prediction(call):
    return question_in(call.prompt) == "expected_process"


def spelt_alike(value):
    """Google's services take a field's name in either style."""
    if isinstance(value, dict):
        return {key.replace("_", "").lower(): spelt_alike(each) for key, each in value.items()}
    return list(map(spelt_alike, value)) if isinstance(value, list) else value


def assert_sent_to_gemini(call, tmp_path):
    body, text = spelt_alike(call.body), {"text": call.prompt}
    file = next(tmp_path.glob("benchmark/**/*.png" if is_prediction(call) else "outputs/*.mp4"))
    assert call.media_sha256 == hashlib.sha256(file.read_bytes()).hexdigest()
    inline = {"data": file.stat().st_size}
    if is_prediction(call):
        parts = [{"inlinedata": inline | {"mimetype": "image/png"}}, text]
    elif call.provider == "vertex":  # which has no file store
        parts = [text, {"inlinedata": inline | {"mimetype": "video/mp4"}}]
    else:
        uploaded = body["contents"][0]["parts"][1]["filedata"]["fileuri"]
        parts = [text, {"filedata": {"fileuri": uploaded, "mimetype": "video/mp4"}}]
    limit = {"maxoutputtokens": 16384}
    assert body == {"contents": [{"role": "user", "parts": parts}], "generationconfig": limit}


@pytest.mark.parametrize("provider", ["gemini", "vertex"])
def test_gemini_gets_the_text_and_then_the_video_with_no_setting(server, tasks, tmp_path, provider):
    judge_with(f"{provider}:{GEMINI}", camera="off")
    assert_prompts(server.calls, tasks)
    for call in server.calls:
        assert_sent_to_gemini(call, tmp_path)


def test_a_batch_job_holds_the_same_requests(server, tasks, tmp_path):
    judge_with(f"gemini:{GEMINI}", tier="batch", camera="on", protocol="physics")
    assert server.calls == []
    assert_prompts(server.batches.calls, tasks, camera=True, protocol="physics")
    for call in server.batches.calls:
        assert_sent_to_gemini(call, tmp_path)


def frame_numbers(jpegs):
    quality_85 = io.BytesIO()
    Image.new("RGB", (8, 8)).save(quality_85, "JPEG", quality=85)
    pictures = [Image.open(io.BytesIO(each)) for each in jpegs]
    for picture in pictures:
        assert (picture.size, picture.quantization) == ((1024, 16), Image.open(quality_85).quantization)
    return [round(np.asarray(picture).mean() / 5) for picture in pictures]


def keep_frames(server):
    """By the hash of a call's pictures. The server forgets them."""
    kept = {}

    def respond(call):
        kept[call.media_sha256] = list(call.pictures)
        return reply_to(call.prompt)

    server.respond = respond
    return kept


def openai_body(model, prompt, sizes, *, text_first):
    text = [{"type": "text", "text": prompt}]
    images = [{"type": "image_url", "image_url": {"url": size, "detail": "low"}} for size in sizes]
    content = text + images if text_first else images + text
    return {"model": model, "messages": [{"role": "user", "content": content}], "max_completion_tokens": 8192}


def anthropic_body(model, prompt, sizes):
    sources = [{"type": "base64", "media_type": "image/jpeg", "data": size} for size in sizes]
    content = [*({"type": "image", "source": each} for each in sources), {"type": "text", "text": prompt}]
    return {"model": model, "messages": [{"role": "user", "content": content}], "max_tokens": 8192}


@pytest.mark.parametrize("judge", ["openai:gpt-5.6", "anthropic:claude-sonnet-4-6"])
def test_the_others_get_the_references_frames_and_no_other_word(server, tasks, judge):
    kept, model = keep_frames(server), judge.partition(":")[2]
    judge_with(judge, camera="off")
    assert_prompts(server.calls, tasks)
    for call in server.calls:
        sizes = list(map(len, kept[call.media_sha256]))
        if call.provider == "openai":
            assert call.body == openai_body(model, call.prompt, sizes, text_first=not is_prediction(call))
        else:
            assert call.body == anthropic_body(model, call.prompt, sizes)
    [of_image] = {call.media_sha256 for call in server.calls if is_prediction(call)}
    assert len(kept.pop(of_image)) == 1
    [of_video] = kept.values()
    assert frame_numbers(of_video) == [index * FRAMES // 32 for index in range(32)]


@pytest.fixture
def one_task(tmp_path):
    write_task(tmp_path / "benchmark/tasks", "ice_curtain")
    return write_outputs(tmp_path / "outputs", ["ice_curtain"]) / "ice_curtain.mp4"


def test_a_short_video_is_sent_whole_and_a_held_frame_once(server, one_task):
    write_ramp(one_task, [0, 1, 2, 40, 41, 42])
    kept = keep_frames(server)
    judge_with("openai:gpt-5.6", criteria="coherence")
    assert list(map(frame_numbers, kept.values())) == [[0, 1, 2, 3, 4, 5]]


@pytest.mark.parametrize("judge", [f"gemini:{GEMINI}", "openai:gpt-5.6", "anthropic:claude-sonnet-4-6"])
def test_a_second_try_is_the_same_request(server, one_task, judge):
    faults = [Fault.overloaded, "I would rather not say."]
    server.respond = lambda call: faults.pop() if faults else reply_to(call.prompt)
    judge_with(judge, criteria="coherence")
    assert [call.body for call in server.calls] == [server.calls[0].body] * 3


@pytest.mark.parametrize("reports_tokens", [True, False])
@pytest.mark.parametrize("most_frames", [None, 4])
def test_an_own_server_is_checked_on_made_up_prompts_alone(server, one_task, reports_tokens, most_frames):
    write_video(one_task, size=(320, 192))
    server.own.reports_tokens, server.own.most_frames = reports_tokens, most_frames

    def respond(call):
        call.media_tokens = 85 * len(call.pictures[: server.own.most_frames])
        return reply_to(call.prompt) if question_in(call.prompt) else "12"

    server.respond = respond
    result = evaluate("outputs", judge=f"openai:{MODEL}", reference="authors", criteria="coherence")
    assert result.summary["metrics"]["coherence"]["judged"] == (0 if most_frames else 1)
    asked, *checks = server.calls
    sizes = [part["image_url"]["url"] for part in asked.body["messages"][0]["content"][1:]]
    assert (len(sizes), asked.body) == (12, openai_body(MODEL, asked.prompt, sizes, text_first=True))
    assert checks
    assert not any("coherence" in call.prompt or call.media_sha256 == asked.media_sha256 for call in checks)


def test_a_trial_job_of_unreadable_replies_stops_the_run_with_no_other_way_of_asking(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr("stevo_plugin.voting.batch_trial._FIRST_TRIAL_SIZE", 16)
    ids = [f"scene{number}x_curtain" for number in range(5)]
    for task_id in ids:
        write_task(tmp_path / "benchmark/tasks", task_id)
    write_outputs(tmp_path / "outputs", ids)
    server.respond = lambda call: "{}"
    result = evaluate("outputs", reference="authors", tier="batch", criteria="control,artifact")
    assert 0 < len(server.batches.calls) <= 12  # of 20 in the first round
    assert {str(call.body["generationConfig"]) for call in server.batches.calls} == {
        "{'maxOutputTokens': 16384}"
    }
    assert result.summary["metrics"]["physical_plausibility"]["judged"] == 0
