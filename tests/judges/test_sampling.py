"""A judge whose usual frames would all miss a video's hiding is shown others."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.api import evaluate
from stevo_plugin.digests import file_sha256
from stevo_plugin.evaluation.live_exam import USUAL_VIDEO
from stevo_plugin.judges import Video
from stevo_plugin.judges.sampling import times_at_rate
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.cautions import HidingMayBeUnseen, drift
from stevo_plugin.scoring.unseen_hidings import unseen_hidings
from stevo_plugin.video.measurement import Measurement
from stevo_plugin.video.signals.findings import HiddenWindow
from tests.judges.asking import ANTHROPIC, GEMINI, OPENAI, VERTEX, judge_of
from tests.support.judge_server import good_verdict
from tests.support.project import UserFolder
from tests.video.signals.footage import darkened, scene, write_clip
from tests.voting.batches.conftest import pauses  # noqa: F401


def write_darkness(path, start, end):
    return write_clip(path, lambda time: darkened(scene(time), start <= round(time, 2) < end))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The lights are out from 2.2 to 2.8 s in one video, and across a whole second in another."""
    root = tmp_path_factory.mktemp("clips")
    write_darkness(root / "jug_lightoff.mp4", 2.2, 2.8)
    write_darkness(root / "ice_curtain.mp4", 2.0, 2.6)
    return root


@pytest.fixture
def folder(tmp_path, monkeypatch, server, clips):
    monkeypatch.chdir(tmp_path)
    folder = UserFolder(tmp_path)
    shutil.copytree(clips, folder.outputs, dirs_exist_ok=True)
    folder.brief = file_sha256(clips / "jug_lightoff.mp4")
    return folder


def judged(**options):
    return evaluate("outputs/run", **{"criteria": "coherence"} | options)


def rates(calls):
    parts = {call.media_sha256: call.body["contents"][0]["parts"][0] for call in calls}
    return {video: part["videoMetadata"]["fps"] for video, part in parts.items() if "videoMetadata" in part}


@pytest.mark.parametrize("options", [{"judge": GEMINI}, {"judge": VERTEX}, {"tier": "batch"}])
def test_gemini_gets_a_higher_rate_for_that_video_alone(folder, server, options):
    seen = []
    server.respond = lambda call: seen.append(call) or good_verdict(call)
    assert judged(**options).exit_code == 0
    assert rates(seen) == {folder.brief: 4}
    assert list(folder.report("jug_lightoff", "coherence_report")["sampling"].values()) == [{"fps": 4}]
    assert "sampling" not in folder.report("ice_curtain", "coherence_report")
    summary = folder.summary()
    assert list(summary["judgings"][0]["items"]["jug_lightoff"]["sampling"].values()) == [{"fps": 4}]
    assert {"kind": "hiding_shown", "task_ids": ["jug_lightoff"]} in summary["findings"]


def test_an_earlier_releases_no_on_an_unseen_hiding_is_asked_again(folder, server):
    server.respond = lambda call: call.media_sha256 != folder.brief and good_verdict(call)
    judged(criteria="control", fps=1)
    earlier = {key: value for key, value in folder.summary().items() if key != "stevo_version"}
    (folder.run_folder / "summary.json").write_text(json.dumps(earlier))
    baseline = load_run(folder.run_folder)

    assert judged(criteria="control", pattern="ice_*").exit_code == 0
    assert load_run(folder.run_folder).active["control"].usual_frames_only
    assert judged(criteria="control", offline=True).exit_code == 10
    assert load_run(folder.run_folder).results("jug_lightoff")["control"].earlier["occlusion_done"] is False
    server.respond, before = good_verdict, len(server.calls)
    assert judged(criteria="control").exit_code == 0
    assert {call.media_sha256 for call in server.calls[before:]} == {folder.brief}
    cautions = drift(load_run(folder.run_folder), baseline, ["observation_control"], [])
    assert cautions == [HidingMayBeUnseen("output_map", ("jug_lightoff",))]


def test_only_that_videos_votes_have_new_keys_and_an_overwrite_finds_them(folder, server):
    judged(fps=1, run_name="usual")
    assert (len(server.calls), rates(server.calls)) == (3, {})
    judged()
    assert [call.media_sha256 for call in server.calls[3:]] == [folder.brief]
    assert folder.summary()["protocol"] == folder.summary("usual")["protocol"]
    judged()
    assert len(server.calls) == 4
    judged(overwrite=True)
    assert len(server.calls) == 7


def test_a_batch_whose_service_ignores_the_raised_rate_is_doubted(folder, server):
    server.gemini.ignores_fps = True
    judged(tier="batch")
    results = load_run(folder.run_folder).active["coherence"].results
    doubted = [task_id for task_id, result in results.items() if result.warning]
    assert doubted == ["jug_lightoff"]


@pytest.mark.parametrize("spec", [OPENAI, ANTHROPIC])
def test_a_judge_of_frames_is_sent_a_hidden_one_and_no_more_than_it_takes(folder, server, spec):
    darkest = []

    def respond(call):
        assert len(call.pictures) == 4
        darkest.append(min(np.mean(Image.open(io.BytesIO(each))) for each in call.pictures))
        return True

    server.respond = respond
    judged(judge=spec, frames=4)
    assert sum(level < 20 for level in darkest) == 2


def a_minute(start, end):
    info = replace(USUAL_VIDEO, frames=1440, duration=60.0, last_time=60 - 1 / 24)
    hiding = HiddenWindow(start=start, end=end, how="blocker", returned=True, before=start - 1, after=end + 1)
    return Video(path=None, sha256="", info=info, measurement=Measurement(hiding))


def test_a_brief_hiding_in_a_minute_gets_four_of_the_32_frames():
    times = judge_of(OPENAI).sampling_for_hiding(a_minute(29.3, 30.7)).times
    assert (len(times), times[0], round(times[-1])) == (32, 0, 60)
    assert sum(29.3 <= time < 30.7 for time in times) >= 2
    assert {28.3, 31.7} < set(times)
    assert judge_of(OPENAI).sampling_for_hiding(a_minute(28.3, 29.7)) is None
    assert judge_of(OPENAI, fps=0.5).sampling_for_hiding(a_minute(30.3, 31.7)) is None


@pytest.mark.parametrize("seconds", [0.2, 0.35, 0.5, 0.9])
def test_the_raised_rate_lands_in_the_hiding(seconds):
    video = a_minute(7.05, 7.05 + seconds)
    fps = judge_of(GEMINI).sampling_for_hiding(video).fps
    assert any(7.05 <= time < 7.05 + seconds for time in times_at_rate(video.info, fps))


def test_a_video_of_panes_is_an_error_and_costs_no_call(folder, server):
    path = folder.outputs / "ice_cardboard.mp4"
    write_clip(path, lambda time: np.hstack([scene(0), scene(time)]), seconds=1, size=(256, 72))
    assert judged().exit_code == 10
    assert file_sha256(path) not in {call.media_sha256 for call in server.calls}
    assert "coherence" not in folder.entry("ice_cardboard")
    assert judged(estimate=True).exit_code == 0


def test_a_baseline_at_a_set_rate_does_not_pass_for_one_that_was_shown_its_hidings(folder, server):
    server.respond = lambda call: call.media_sha256 != folder.brief and good_verdict(call)
    judged(criteria="control", fps=1, run_name="usual")
    server.respond = good_verdict
    judged(criteria="control")
    usual, shown = load_run(folder.path / "runs/usual"), load_run(folder.run_folder)
    assert [each.among for each in unseen_hidings(usual, shown, usual.tasks)] == [("jug_lightoff",)]
