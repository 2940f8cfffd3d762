import json
import os
import shutil
import signal

import pytest

from stevo_plugin.benchmark.manifest import CLAIMS, this_machine
from stevo_plugin.judges import FatalError
from stevo_plugin.recording.editing import editing
from stevo_plugin.storage import leased
from tests.support.judge_server import Fault
from tests.support.samples import write_task, write_video
from tests.tracking.conftest import CALLS, TASKS, THROUGH_THE_SDK

ICE, JUG = TASKS


def nothing():
    pass


def test_a_later_command_adds_to_the_curve_and_judges_only_what_is_new(lab):
    lab.checkpoint("step100", failing=TASKS), lab.checkpoint("step300")
    assert lab.track("outputs") == 0
    assert len(lab.calls) == 2 * CALLS + len(TASKS), "the checkpoints share their predictions"
    assert (lab.path / "runs/.votes").is_dir()
    lab.checkpoint("step200", failing=[ICE])
    assert lab.track("outputs/step200") == 0
    assert (len(lab.calls), lab.reported) == (CALLS, ["step200"])
    assert lab.points() == {100: 0, 200: 0.5, 300: 1}
    summary = json.loads((lab.curve / "step200/summary.json").read_text())
    row = lab.rows()[200]
    assert [float(row["ci95_low"]), float(row["ci95_high"])] == summary["metrics"]["state_progress"]["ci95"]
    assert list(row)[:3] == ["step", "metric", "rate"]


def test_replaced_videos_are_judged_again_and_are_a_gap_until_then(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.track("outputs")
    lab.checkpoint("step1", videos="again", failing=TASKS)
    assert lab.track("outputs", "--offline") == 10
    assert lab.points() == {1: "failed", 2: 1}
    assert lab.track("outputs/step2") == 0
    assert (lab.points(), lab.reported) == ({1: 0, 2: 1}, ["step1"])


def test_a_point_outlasts_its_videos_but_not_a_change_of_settings(lab):
    gone, pruned, _, _ = (lab.checkpoint(f"step{step}", seed=0) for step in (1, 2, 3, 4))
    lab.track("outputs")
    shutil.rmtree(gone)
    for video in pruned.glob("*.mp4"):
        video.unlink()
    assert (lab.track("outputs"), lab.points()) == (0, {1: 1, 2: 1, 3: 1, 4: 1})
    assert lab.track("outputs/step4", "--fps=3") == 10
    assert (lab.points(), lab.reported) == ({1: "stale", 2: "stale", 3: "stale", 4: 1}, ["step4"])
    assert (lab.track("outputs"), lab.calls) == (0, [])


@THROUGH_THE_SDK
def test_another_judge_is_refused_and_the_curve_stays(lab):
    lab.checkpoint("step1")
    lab.track("outputs")
    lab.checkpoint("step2")
    for judge in ("screen", "openai:other"):
        assert lab.track("outputs/step2", "--judge", judge) == 4
        assert "choose another --name" in lab.text
    assert lab.points() == {1: 1}


def test_the_curve_is_over_the_sample_and_the_criteria_of_the_command_alone(lab):
    lab.checkpoint("step1", failing=[ICE])
    lab.track("outputs", criteria="state,coherence")
    assert lab.points("mean_pass_rate") == {1: 0.5}
    assert (lab.track("outputs", "--sample=1"), lab.calls) == (0, [])
    [chosen] = json.loads((lab.curve / "step1/summary.json").read_text())["sample"]["tasks"]
    assert lab.points() == {1: chosen != ICE}
    assert (lab.rows()[1]["judged"], lab.rows()[1]["tasks"], lab.rows("coherence")) == ("1", "1", {})


def test_visible_twins_beside_hidden_tasks_are_neither_needed_nor_counted(lab, stevo):
    assert stevo("twins", "--out", "twins")[0] == 0
    shutil.copytree(lab.path / "twins/ice_00", lab.path / "benchmark/tasks/ice_00")
    lab.checkpoint("step1", failing=TASKS), lab.checkpoint("step2", failing=TASKS, tasks=[*TASKS, "ice_00"])
    assert (lab.track("outputs"), lab.points()) == (0, {1: 0, 2: 0})
    assert [(row["tasks"], row["reason"]) for row in lab.rows().values()] == [("2", "")] * 2


def test_a_criterion_of_the_user_has_its_curve_and_its_test(lab):
    (lab.path / "own.yaml").write_text("criteria:\n  same_object:\n    question: Is it the same object?\n")
    lab.checkpoint("step1", failing=TASKS), lab.checkpoint("step2")
    assert lab.track("outputs", "--extra-criteria=own.yaml", criteria="same_object") == 0
    assert lab.points("same_object") == {1: 0, 2: 1}
    assert lab.rows("same_object")[2]["trend"] == "unclear"
    assert "No trend can be shown on 2 scenes" in lab.text


def test_each_unfinished_checkpoint_is_a_gap_with_its_reason(lab):
    lab.checkpoint("step1")
    (lab.path / "outputs/step2").mkdir()
    lab.checkpoint("step3", tasks=[ICE], sample=1)
    lab.checkpoint("step4", tasks=[ICE], state="failed")
    (lab.checkpoint("step5") / f"{JUG}.mp4").write_bytes(b"not a video")
    start_generating(lab.checkpoint("step6", state="running"))
    assert lab.track("outputs") == 10
    assert lab.points() == {1: 1, 2: "waiting", 3: "partial", 4: "failed", 5: "failed", 6: "generating"}
    reasons = {step: row["reason"] for step, row in lab.rows().items()}
    assert f"1 of 2 tasks have no video: {JUG}. It was generated as a sample: add --sample 1." == reasons[3]
    assert "left videos unmade" in reasons[4]
    assert "1 of 2 items have no verdict" in reasons[5]
    assert str(lab.path) not in (lab.curve / "trend.csv").read_text()
    assert lab.reported == ["step1", "step5"]
    assert lab.track("outputs/step1") == 10, "the gaps are remembered"


def start_generating(folder):
    (folder / CLAIMS).mkdir(parents=True)
    claim = folder / CLAIMS / "a.json"
    claim.write_text(json.dumps({"machine": this_machine(), "pid": os.getpid(), "ids": []}))
    return claim


def test_a_run_folder_that_another_command_changed_is_not_trusted(lab):
    lab.checkpoint("step1", failing=TASKS)
    lab.track("outputs")
    summary = lab.curve / "step1/summary.json"
    summary.write_text(summary.read_text().replace('"state_evol": false', '"state_evol": true'))
    assert (lab.track("outputs"), lab.points(), lab.calls) == (10, {1: "failed"}, [])
    summary.write_text("{")
    assert (lab.track("outputs"), lab.points()) == (10, {1: "failed"})
    assert "is not valid JSON" in lab.rows()[1]["reason"]
    (lab.curve / "step1/checkpoint.json").write_text('{"schema_version": 3}')
    assert lab.track("outputs") == 4
    assert "Upgrade pytest-stevo" in lab.text


def test_a_moved_checkpoint_keeps_its_point_and_other_videos_do_not_take_it(lab):
    lab.checkpoint("step1")
    lab.track("outputs")
    moved = (lab.path / "outputs").rename(lab.path / "archive")
    assert (lab.track("archive"), lab.points(), lab.calls) == (0, {1: 1}, [])
    shutil.rmtree(moved)
    lab.checkpoint("step1", videos="other")
    assert (lab.track("outputs"), lab.points(), lab.calls) == (10, {1: "failed"}, [])
    assert "holds results for other videos" in lab.text


def test_one_folder_can_hold_each_step_in_turn(lab):
    for step, failing in ((1, TASKS), (2, ())):
        lab.checkpoint("latest", videos=step, step=step, failing=failing)
        assert lab.track("outputs/latest") == 0
    assert lab.points() == {1: 0, 2: 1}


def test_changed_tasks_leave_no_point_of_the_old_ones(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.track("outputs")
    write_task(lab.path / "benchmark/tasks", ICE, end_state="Show a puddle.")
    assert (lab.track("outputs/step2"), lab.points()) == (10, {1: "stale", 2: 1})


def test_the_same_videos_and_other_prompts_are_said(lab):
    lab.checkpoint("step1", benchmark_prompts=True)
    lab.checkpoint("step2", videos="step1", benchmark_prompts=False)
    assert lab.track("outputs") == 0
    assert "step2 has 2 of step1's" in lab.text
    assert "the tasks' own at step 1; not the tasks' own at step 2" in lab.text


def test_an_estimate_covers_the_new_checkpoints_and_judges_nothing(lab):
    lab.checkpoint("step1")
    lab.track("outputs")
    lab.checkpoint("step2"), lab.checkpoint("step3")
    assert (lab.track("outputs", "--estimate"), lab.calls, lab.points()) == (0, [], {1: 1})
    assert "To judge: 2 of 3 checkpoints." in lab.text
    assert f"{2 * CALLS} to " in lab.text


def spent(lab):
    return sum(json.loads(path.read_text())["usage"]["cost_usd"] for path in lab.curve.glob("*/summary.json"))


@THROUGH_THE_SDK
def test_one_budget_holds_over_all_checkpoints_of_a_watch(lab):
    lab.checkpoint("step1", seed=0)
    lab.track("outputs")
    first = spent(lab)
    arrivals = [lambda step=step: lab.checkpoint(f"step{step}", seed=0) for step in range(2, 9)]
    assert lab.watch("outputs", f"--budget={1.5 * first}", actions=arrivals) == 10
    assert first / 2 < spent(lab) - first <= 1.5 * first
    assert "Stopped early: The budget" in lab.text
    assert lab.points()[2] == 1
    assert len(lab.points()) < 8, "the watch ends with its budget"
    assert lab.track("outputs") == 0


@THROUGH_THE_SDK
def test_a_fatal_error_stops_at_the_first_checkpoint(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.server.respond = lambda call: Fault.bad_key
    assert (lab.track("outputs"), lab.points()) == (10, {1: "failed", 2: "waiting"})


@THROUGH_THE_SDK
def test_a_pending_checkpoint_is_a_gap_that_holds_the_budget_until_it_is_collected(lab):
    lab.checkpoint("step1", seed=0, failing=[ICE]), lab.checkpoint("step2", seed=0)
    queue, batch = lab.server.batches, ("outputs", "--tier=batch", "--wait=0")
    queue.ending = lambda job: "RUNNING"
    assert lab.watch(*batch, "--budget=5", actions=[nothing] * 3) == 10
    assert (lab.points(), len(queue.jobs)) == ({1: "pending", 2: "waiting"}, 1)
    assert lab.text.count("What is left of the budget") == 2, "once as it happens, and once at the end"
    assert (lab.track(*batch), lab.points()) == (10, {1: "pending", 2: "pending"})
    queue.ending = lambda job: "SUCCEEDED"
    assert lab.watch(*batch, "--poll=60", actions=[nothing] * 4) == 0
    assert (lab.points(), len(queue.calls)) == ({1: 0.5, 2: 1}, 2 * CALLS + len(TASKS))


def test_a_watch_starts_before_any_checkpoint_and_takes_each_when_its_generator_ends(lab):
    claims, seen = [], []

    def look():
        seen.append((lab.points(), len(lab.server.calls)))

    actions = [
        look,
        lambda: claims.append(start_generating(lab.checkpoint("step2", seed=0))),
        look,
        lambda: claims[0].unlink(),
        lambda: lab.checkpoint("step1", seed=0, failing=TASKS),
        lambda: lab.checkpoint("step2_copy"),
    ]
    assert lab.watch("outputs/step*", actions=actions) == 10
    assert seen == [({}, 0), ({2: "generating"}, 0)]
    assert (lab.points(), lab.reported) == ({1: 0, 2: 1}, ["step2", "step1"])
    assert "Not on the curve" in lab.text
    shutil.rmtree(lab.path / "outputs/step2_copy")
    assert (lab.watch("outputs/step*", actions=[nothing]), lab.calls, lab.reported) == (0, [], [])


@pytest.mark.parametrize("header", [{}, {"seed": 0}], ids=["no manifest", "a copy whose manifest came first"])
def test_a_watch_never_judges_a_video_that_is_still_growing(lab, header):
    video, seen = lab.checkpoint("step1", **header) / f"{JUG}.mp4", []

    def grow():
        seen.append((lab.points(), len(lab.server.calls)))
        write_video(video, frames=6 + len(seen))

    write_video(video, frames=6)
    assert (
        lab.watch("outputs", "--settle=20", actions=[grow, nothing, grow, nothing, grow, nothing, nothing])
        == 0
    )
    assert seen == [({1: "generating"}, 0)] * 3
    assert lab.reported == ["step1"]


def test_a_watch_tries_a_failed_checkpoint_three_times_and_again_when_it_changes(lab):
    (lab.checkpoint("step1") / f"{JUG}.mp4").write_bytes(b"not a video")
    actions = [*[nothing] * 10, lambda: lab.checkpoint("step1", seed=0)]
    assert lab.watch("outputs", "--poll=300", actions=actions) == 0
    assert lab.reported == ["step1"] * 4


def test_a_watch_restores_a_run_folder_that_was_deleted(lab):
    lab.checkpoint("step1", seed=0)
    assert lab.watch("outputs", "--poll=60", actions=[lambda: shutil.rmtree(lab.curve / "step1")]) == 0
    assert lab.reported == ["step1", "step1"]


def test_a_step_that_a_manifest_corrects_leaves_no_gap_behind(lab):
    lab.checkpoint("step1", tasks=[ICE])
    assert lab.track("outputs") == 10
    folder = lab.checkpoint("step1", step=100)
    assert (lab.track("outputs"), lab.points()) == (0, {100: 1})
    shutil.rmtree(folder), lab.checkpoint("step200")
    assert (lab.track("outputs"), lab.points()) == (0, {100: 1, 200: 1})


@THROUGH_THE_SDK
def test_a_watch_asks_for_the_key_at_once(lab, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert lab.watch("outputs") == 4
    assert "GOOGLE_API_KEY" in lab.text


@THROUGH_THE_SDK
def test_sigterm_leaves_a_gap_and_the_paid_votes(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    handler = signal.getsignal(signal.SIGTERM)

    def respond(call):
        if len(lab.server.calls) == len(TASKS) + CALLS + 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return lab.verdict(call)

    lab.server.respond = respond
    assert lab.track("outputs", "--concurrency=1") == 2
    assert lab.points() == {1: 1, 2: "waiting"}
    assert signal.getsignal(signal.SIGTERM) is handler
    assert (lab.track("outputs"), lab.reported) == (0, ["step2"])
    assert len(lab.calls) < CALLS


def test_two_commands_on_one_curve_take_turns(lab):
    lab.checkpoint("step1", seed=0)
    lease = leased(lab.curve / ".track.lock", wait=0, flag="")
    lease.__enter__()

    def release():
        assert lab.server.calls == []
        lease.__exit__(None, None, None)

    assert lab.watch("outputs", actions=[release]) == 0
    assert "waiting for another" in lab.text


def test_raising_the_sample_of_some_checkpoints_leaves_the_others_their_points(lab):
    pruned, _ = lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.checkpoint("step4")
    assert lab.track("outputs", "--sample=1") == 0
    sampled = json.loads((lab.curve / "step1/summary.json").read_text())["sample"]["tasks"]
    lab.checkpoint("step3", tasks=sampled)
    assert lab.track("outputs", "--sample=1") == 0
    shutil.rmtree(pruned)

    def sizes():
        return [int(row["tasks"]) for row in lab.rows().values()]

    assert (lab.track("outputs/step4", "--sample=2"), sizes(), lab.reported) == (0, [1, 1, 1, 2], ["step4"])
    assert (lab.track("outputs", "--sample=2"), sizes(), lab.reported) == (0, [1, 2, 1, 2], ["step2"])
    write_video(lab.path / f"outputs/step3/{sampled[0]}.mp4", seed="another")
    assert (lab.track("outputs", "--sample=2"), lab.points()[3]) == (10, "partial")


def test_metric_chooses_what_the_best_checkpoint_is_best_in(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2", failing=[ICE])
    assert (lab.track("outputs", "--metric=coherence"), lab.calls) == (4, [])
    assert lab.track("outputs", "--metric=mean_pass_rate") == 0
    assert "Best in mean pass rate: step 1" in lab.text


def test_a_record_of_version_1_keeps_its_sample_its_notice_and_its_gap(lab):
    lab.checkpoint("step1"), lab.checkpoint("step2")
    lab.track("outputs", "--sample=1")
    failed = {"gap": ["failed", "The quota was spent."], "verdicts": None}
    for step, changes in (("step1", {"notices": ["A sentence."]}), ("step2", failed)):
        path = lab.curve / step / "checkpoint.json"
        record = json.loads(path.read_text())
        released = {key: record[key] for key in record.keys() - {"sample", "unlike_manifest", "overwrite"}}
        path.write_text(json.dumps(released | changes | {"schema_version": 1}))
    shutil.rmtree(lab.path / "outputs/step1")
    lab.checkpoint("step0")
    lab.server.respond = lambda call: FatalError("The key was revoked.")
    assert lab.track("outputs", "--sample=1") == 10
    assert lab.rows()[2]["reason"] == "The quota was spent."
    assert (lab.track("outputs", "--sample=2"), lab.points()[1]) == (10, 1)
    assert "Step 1: A sentence." in lab.text


def test_checkpoints_that_stored_other_scenes_are_grouped_as_their_tasks_are_now(lab):
    frames = sorted(lab.path.glob("benchmark/tasks/*/*.png"))
    shutil.copy(*frames)
    lab.checkpoint("step1")
    lab.track("outputs")
    one_scene = lab.rows()[1]["ci95_low"]
    with editing(lab.curve / "step1") as run:
        for task in run.tasks.values():
            task.own_scene = ""
    (lab.curve / "trend.csv").unlink()
    assert (lab.track("outputs"), lab.calls) == (0, [])
    assert lab.rows()[1]["ci95_low"] == one_scene
    assert float(one_scene) == pytest.approx(0.2065, abs=1e-3)
