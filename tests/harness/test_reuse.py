import json
import os
import shutil
import subprocess
import sys

from stevo_plugin.runs.folder import editing
from tests.support.judge_server import Fault, reply_text
from tests.support.project import CALLS, TASKS, wait_until
from tests.support.samples import write_outputs, write_task, write_video


def test_a_repeated_run_needs_no_call_no_key_no_sdk_and_no_decoder(project, monkeypatch):
    project.judge()
    first = project.summary()
    shutil.rmtree(project.run_folder)
    monkeypatch.delenv("GOOGLE_API_KEY")
    command = [sys.executable, "-X", "importtime", "-m", "pytest", "--stevo-outputs=outputs/run"]
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, len(project.server.calls)) == (0, CALLS)
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "stevo_plugin.harness.activation" in imported
    assert not imported & {"google.genai", "openai", "anthropic", "av"}
    assert project.summary() | {"usage": None} == first | {"usage": None}


def test_raising_the_ensemble_size_reuses_the_stored_votes(project):
    project.judge("-k", "artifact and jug")
    project.judge("-k", "artifact and jug", "--stevo-ensemble-size=5")
    assert len(project.calls) == 1
    assert project.report("jug_lightoff", "artifact_report")["tallies"]["artifact"]["cast"] == 3


def test_the_tier_is_no_part_of_a_votes_key_but_the_sampling_is(project):
    project.judge("-k", "coherence and jug", "--stevo-tier=flex")
    assert project.calls[0].body["serviceTier"] == "flex"
    flex_cost = project.summary()["usage"]["cost_usd"]
    project.judge("-k", "coherence and jug")
    assert project.calls == []
    project.judge("-k", "coherence and jug", "--stevo-overwrite")
    assert project.summary()["usage"]["latest"]["cost_usd"] == 2 * flex_cost
    project.judge("-k", "coherence and jug", "--stevo-fps=4")
    assert len(project.calls) == 1


def test_overwrite_votes_afresh_and_keeps_the_prediction(project):
    project.judge("-k", "state and jug", "--stevo-all-votes")
    project.answer(jug_lightoff={"state_evol": False})
    assert project.judge("-k", "state and jug", "--stevo-overwrite").ret == 1
    assert [call.question for call in project.calls] == ["state_evol"] * 2
    assert project.judge("-k", "state and jug", "--stevo-offline").ret == 1
    assert project.report("jug_lightoff", "se_report")["votes_state_evol"] == 0


def test_offline_uses_stored_votes_and_reports_the_rest(project):
    project.judge("-k", "jug")
    result = project.judge("--stevo-offline")
    assert (result.ret, project.calls) == (10, [])
    result.assert_outcomes(passed=4, errors=8)


def test_every_model_is_held_to_the_same_expected_process(project):
    project.server.respond = lambda call: reply_text(call, True).replace("account", f"guess {call.repeat}")
    project.judge("-m", "state")
    write_outputs(project.path / "outputs/other", TASKS, map_name="other.json", seed=1)
    project.judge("-m", "state", "--stevo-fps=2", outputs="outputs/other")
    assert {call.question for call in project.calls} == {"state_evol"}
    assert project.summary("other")["predictions"] == project.summary()["predictions"] != {}


def test_a_folder_gathers_criteria_and_subsets_with_their_own_settings(project):
    project.judge("--stevo-criteria=control,state", "--stevo-ensemble-size=1")
    project.judge("--stevo-criteria=artifact,coherence", "-k", "ice")
    assert not project.summary()["complete"]
    assert "task_success" not in project.entry("jug_lightoff")
    project.judge("--stevo-criteria=artifact,coherence", "-k", "jug")
    summary = project.summary()
    assert summary["complete"]
    assert [each["ensemble_size"] for each in summary["protocol"]["criteria"].values()] == [1, 3, 3, 1]
    assert summary["usage"]["calls"] == len(project.server.calls)


def test_a_changed_video_or_task_loses_its_verdicts_even_unselected_but_never_its_labels(project):
    project.judge()
    with editing(project.run_folder) as run:
        run.tasks["ice_curtain"].annotations["simulated"] = {"state_evol": False}
    video = project.outputs / "ice_curtain.mp4"
    times, labelled = video.stat(), project.entry("ice_curtain")["video_sha256"]
    write_video(video, seed="next checkpoint")
    os.utime(video, ns=(times.st_atime_ns, times.st_mtime_ns))
    write_task(project.tasks, "ice_cardboard", end_state="Show steam.")

    result = project.judge("-k", "jug")
    result.stdout.fnmatch_lines(["stevo: dropped 8 earlier results*"])
    assert project.summary()["metrics"]["coherence"]["judged"] == 1
    assert project.entry("ice_curtain")["annotations"] == {
        "simulated": {"state_evol": False, "video_sha256": labelled}
    }
    assert not list(project.run_folder.glob("per_task/ice_*/*_report.json"))


def test_a_video_that_leaves_the_map_takes_its_verdicts_along(project):
    project.judge()
    project.edit_map(ice_curtain=None)
    project.judge("-k", "jug")
    assert project.summary()["coverage"]["missing"] == ["ice_curtain"]
    assert project.summary()["metrics"]["coherence"]["judged"] == 2


def test_another_model_or_judge_is_refused_but_moved_outputs_are_not(project):
    project.judge()
    before = project.summary()
    write_outputs(project.path / "outputs/other", TASKS, seed=1)
    for result in (
        project.judge(outputs="outputs/other"),
        project.judge("--stevo-judge=gemini:other"),
        project.judge("--stevo-judge=screen", "--stevo-protocol=physics"),
    ):
        assert result.ret == 4
        assert "--stevo-run-name" in result.text
    assert project.summary() == before
    project.outputs.rename(project.path / "outputs/moved")
    assert project.judge(outputs="outputs/moved").ret == 0
    assert len(project.server.calls) == CALLS


def test_a_judge_that_never_answered_does_not_hold_the_folder(project):
    project.server.respond = lambda call: Fault.retired_model if call.model == "gone" else True
    assert project.judge("-m", "control", "--stevo-judge=gemini:gone").ret == 10
    assert project.judge("-m", "control").ret == 0


def test_a_vote_file_that_is_not_whole_is_cast_again(project):
    project.judge("-k", "artifact and jug")
    empty, wrong = project.stored_votes()
    empty.write_bytes(b"")
    wrong.write_text(json.dumps(json.loads(wrong.read_text()) | {"answer": {"artifact": "false"}}))
    assert project.judge("-k", "artifact and jug").ret == 0
    assert len(project.calls) == 2


def test_two_runs_at_once_share_a_store_and_a_folder_and_lose_nothing(project):
    project.server.latency = 0.2
    runs = [
        project.start(f"--stevo-criteria={each}") for each in ("control,state", "artifact,coherence,state")
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert project.summary()["complete"]
    assert project.summary()["usage"]["calls"] == len(project.server.calls)
    assert len(project.stored_votes()) == CALLS


def test_a_stopped_overwrite_resumes_and_a_finished_one_starts_over(project):
    project.judge("-m", "artifact")
    command = ("-m", "artifact", "--stevo-overwrite", "--stevo-concurrency=1")
    project.server.respond = lambda call: Fault.daily_quota if len(project.server.calls) == 10 else True
    assert project.judge(*command).ret == 10
    assert (project.judge(*command).ret, len(project.calls)) == (1, 3)
    assert project.summary()["overall"]["avg_artifact"] == 1
    assert (project.judge(*command).ret, len(project.calls)) == (1, 6)


def test_a_run_that_ends_later_keeps_what_another_judged_from_a_later_map(project):
    project.edit_map(jug_lightoff=None)
    project.server.respond = lambda call: Fault.hang if call.question == "artifact" else True
    slow = project.start("--stevo-criteria=artifact")
    wait_until(lambda: project.server.calls)
    project.edit_map(jug_lightoff="jug_lightoff.mp4")
    assert project.judge("--stevo-criteria=state").ret == 0
    slow.terminate()
    slow.communicate()
    summary = project.summary()
    assert summary["usage"]["calls"] == len(project.server.calls)
    assert (summary["metrics"]["state_progress"]["judged"], summary["coverage"]["missing"]) == (3, [])


def test_small_or_failed_calls_leave_a_by_judge_folders_scores_alone(project):
    project.judge("--stevo-protocol=physics")
    success = project.summary()["metrics"]["task_success"]
    project.judge("--stevo-criteria=artifact", "-k", "jug")
    project.server.respond = lambda call: Fault.retired_model
    assert project.judge("--stevo-protocol=physics", "--stevo-judge=gemini:gone").ret == 10
    assert project.summary()["metrics"]["task_success"] == success
    assert success["judged"] == 3
