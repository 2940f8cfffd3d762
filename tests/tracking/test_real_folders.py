"""What trainers do to their output folders: weights and logs beside videos, slow writes, and pruning."""

import json
import shutil

import pytest

from stevo_plugin import digests
from stevo_plugin.cli import track
from stevo_plugin.voting.batch_planner import Planner, committed_by_job
from stevo_plugin.web.report import filmstrips
from stevo_plugin.web.report.build import build_report
from tests.support.samples import write_video
from tests.tracking.conftest import CALLS, TASKS, THROUGH_THE_SDK, ScriptedClock

ICE, JUG = TASKS
BATCH = ("outputs", "--tier=batch", "--wait=0", "--poll=60")


def nothing():
    pass


def weights(lab, *names):
    for name in names:
        (folder := lab.path / "outputs" / name).mkdir(parents=True, exist_ok=True)
        (folder / "model.safetensors").write_bytes(b"weights")
        (folder / "config.json").write_text('{"_class_name": "Transformer", "num_layers": 2}')


@pytest.mark.parametrize("outputs", ["outputs", "outputs/*"])
def test_weights_and_logs_beside_the_videos_are_no_checkpoints(lab, outputs):
    weights(lab, "wandb/run-20261225_163725-ab3xk9qz", "checkpoint-100/global_step99", "ema-100", "epoch3")
    videos = lab.checkpoint("samples/step100", seed=1)
    assert (lab.track(outputs), lab.points()) == (0, {100: 1})
    shutil.rmtree(videos)
    weights(lab, "checkpoint-200", "200", "300")
    assert (lab.track(outputs), lab.points()) == (10, {100: 1, 200: "waiting", 300: "waiting"})


@pytest.mark.parametrize("videos", ["checkpoint-100/videos", "samples/step100"])
def test_videos_that_come_after_the_weights_take_their_step(lab, videos):
    weights(lab, "checkpoint-100/global_step100")
    seen = []
    actions = [lambda: seen.append(lab.points()), lambda: lab.checkpoint(videos, seed=0)]
    assert lab.watch("outputs", actions=actions) == 0
    assert (seen, lab.points()) == ([{100: "waiting"}], {100: 1})


def cost(lab):
    endings = [json.loads(path.read_text()) for path in lab.path.glob("runs/.votes/**/ended.json")]
    return sum(usage["cost_usd"] for ending in endings for usage in ending["content"]["usage"].values())


@THROUGH_THE_SDK
def test_a_watch_counts_each_round_of_batch_jobs_once(lab, monkeypatch):
    lab.checkpoint("step1", seed=0), lab.checkpoint("step2", seed=0)
    choose, rooms, split = Planner.plan, [], [False]
    # One dissenting vote makes a third round.
    lab.server.respond = lambda call: (
        split.pop() if split and call.question != "expected_process" else lab.verdict(call)
    )

    def record_room(planner, ballots, most_tokens, ours):
        rooms.append(
            (
                planner.options.budget
                - sum((planner.options.earlier_jobs | committed_by_job(ours)).values()),
                cost(lab),
            )
        )
        return choose(planner, ballots, most_tokens, ours)

    monkeypatch.setattr(Planner, "plan", record_room)
    assert lab.watch(*BATCH, "--budget=5", actions=[nothing] * 6) == 0
    assert len(rooms) == 4
    assert [room + spent for room, spent in rooms] == pytest.approx([5] * len(rooms))


@THROUGH_THE_SDK
def test_the_job_of_a_pruned_checkpoint_is_collected_and_counts_against_the_budget(lab):
    queue, seen = lab.server.batches, []
    first = lab.checkpoint("step1", seed=0)
    queue.hold()

    def prune():
        shutil.rmtree(first), lab.checkpoint("step2", seed=0)

    def release():
        seen.append((lab.points(), len(queue.jobs)))
        shutil.rmtree(lab.path / "outputs/step2"), queue.release()

    assert lab.watch(*BATCH, "--budget=5", actions=[prune, release]) == 10
    assert seen == [({1: "failed", 2: "waiting"}, 1)]
    assert len(list(lab.path.glob("runs/.votes/**/cleaned.json"))) == 1
    assert f"This command: {len(queue.calls)} calls" in lab.text
    assert cost(lab) > 0


def test_a_single_pass_waits_for_videos_that_are_being_written(lab, monkeypatch):
    video, seen = lab.checkpoint("step1") / f"{JUG}.mp4", []

    def grow():
        seen.append(len(lab.server.calls))
        write_video(video, frames=6 + len(seen))

    monkeypatch.setattr(track, "Clock", lambda: ScriptedClock([grow, nothing, grow, *[nothing] * 20]))
    assert (lab.track("outputs", "--settle=20"), lab.points()) == (0, {1: 1})
    assert (seen, len(lab.calls)) == ([0, 0], CALLS + len(TASKS))


def test_a_single_pass_leaves_a_gap_for_videos_that_keep_changing(lab, monkeypatch):
    video = lab.checkpoint("step1") / f"{JUG}.mp4"

    def grow():
        video.write_bytes(video.read_bytes() + b"\0")

    monkeypatch.setattr(track, "Clock", lambda: ScriptedClock([grow] * 40))
    assert (lab.track("outputs", "--settle=20"), lab.points(), lab.calls) == (10, {1: "generating"}, [])


def test_a_single_pass_does_not_wait_for_old_videos_or_those_of_a_manifest(lab, monkeypatch):
    monkeypatch.setattr(track, "Clock", lambda: ScriptedClock([]))
    lab.checkpoint("step1", seed=0)
    assert lab.track("outputs", "--settle=1000") == 0
    lab.checkpoint("step2")
    assert (lab.track("outputs", "--settle=0.000001"), lab.points()) == (0, {1: 1, 2: 1})


def test_videos_that_differ_from_their_manifest_keep_a_notice(lab):
    write_video(lab.checkpoint("step1", seed=0) / f"{JUG}.mp4", frames=7)
    assert lab.watch("outputs", actions=[nothing] * 3) == 0
    assert (lab.track("outputs"), lab.calls) == (0, [])
    assert "Notice: Step 1: The manifest lists other videos" in lab.text
    assert f"cut short or edited: {JUG}." in (lab.curve / "trend.html").read_text()


def test_a_checkpoint_s_report_does_not_check_its_videos_again(lab, monkeypatch):
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", -1)
    lab.checkpoint("step1", seed=0)
    assert lab.track("outputs") == 0
    monkeypatch.setattr(filmstrips, "check_video", lambda video: pytest.fail(f"{video} was checked again"))
    (lab.curve / "step1/report.html").unlink()
    build_report(lab.curve / "step1")
    assert "data:image/webp" in (lab.curve / "step1/report.html").read_text()


@THROUGH_THE_SDK
def test_a_diagnosis_that_waits_for_a_batch_job_is_collected(lab):
    lab.checkpoint("step1", seed=0, failing=[ICE])

    def modes():
        summary = json.loads((lab.curve / "step1/summary.json").read_text())
        return [mode["tasks"] for mode in summary["failure_modes"]["state"]["modes"]]

    exit_codes = [lab.track(*BATCH, "--diagnose")]
    while exit_codes[-1] == 10 and len(exit_codes) < 6:
        exit_codes.append(lab.track(*BATCH, "--diagnose"))
    assert (exit_codes[-1], lab.points(), modes()) == (0, {1: 0.5}, [])
    assert "Diagnoses wait" in lab.text
    assert (lab.track(*BATCH, "--diagnose"), modes()) == (0, [[ICE]])
    assert (lab.server.live_files, "Diagnoses wait" in lab.text) == ([], False)

    lab.checkpoint("step2", seed=0, failing=[JUG])
    assert lab.watch(*BATCH, "--diagnose", actions=[nothing] * 5) == 0
    assert all(job.ended for job in lab.server.batches.jobs)


@pytest.mark.parametrize("header", [{}, {"seed": 0}], ids=["a map", "a manifest"])
def test_a_deleted_video_is_named_with_its_place_and_costs_no_point(lab, header):
    judged = lab.checkpoint("step1", **header)
    assert lab.track("outputs") == 0
    for folder in (judged, lab.checkpoint("step2", **header)):
        (folder / f"{JUG}.mp4").unlink()
    assert (lab.track("outputs"), lab.points(), lab.calls) == (10, {1: 1, 2: "partial"}, [])
    assert lab.rows()[2]["reason"].startswith(f"outputs/step2 no longer has the video of {JUG}.")
    assert f"Step 1: outputs/step1 no longer has the video of {JUG}." in lab.text

    write_video(judged / f"{ICE}.mp4", seed="another")
    shutil.rmtree(lab.path / "outputs/step2")
    assert (lab.track("outputs"), lab.points()) == (10, {1: "partial", 2: "failed"})
    reason = lab.rows()[2]["reason"]
    assert reason.index("videos were in outputs/step2") < reason.index("results in runs/toy/step2")


def test_a_gap_outside_the_working_folder_has_no_absolute_path(lab, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("scratch")
    (lab.checkpoint("step1") / f"{JUG}.mp4").write_bytes(b"not a video")
    (lab.path / "outputs/step2").mkdir()
    (lab.path / "outputs").rename(elsewhere / "samples")
    assert (lab.track(elsewhere / "samples"), lab.points()) == (10, {1: "failed", 2: "waiting"})
    assert JUG in lab.rows()[1]["reason"]
    assert ".../samples/step2" in lab.rows()[2]["reason"]
    for name in ("trend.csv", "trend.html", "step1/checkpoint.json"):
        assert str(elsewhere) not in (lab.curve / name).read_text()
