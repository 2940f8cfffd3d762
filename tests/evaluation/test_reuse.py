"""What a run folder and the store keep from one command to the next."""

import json
import os
from dataclasses import replace

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.judges import FatalError, JudgeError, JudgeSettings, Reply
from stevo_plugin.recording.editing import editing
from tests.support.project import CALLS, TASKS
from tests.support.samples import write_outputs, write_task, write_video
from tests.support.workspace import ScriptedJudge, good_answer

JUG = {"pattern": "jug*"}
COHERENT = json.dumps(
    {"main_subject": "A jug.", "notes": "", "coherence": True}
    | dict.fromkeys(["subject_disappears", "subject_reappears", "background_cut"], False)
    | dict.fromkeys(["state_jump", "blackout_reset", "teleport"], False)
)


def guessing(judge_name):
    """Each prediction differs from every other."""

    def respond(asked):
        fields = dict.fromkeys(["what_changes", "how_it_changes", "end_state"], "")
        guess = json.dumps(fields | {"expected_process": f"{judge_name} guess {asked.repeat}"})
        return guess if asked.question == "expected_process" else good_answer(asked)

    return respond


def test_raising_the_ensemble_size_reuses_the_stored_votes(workspace):
    workspace.evaluate(criteria="artifact", **JUG)
    workspace.evaluate(criteria="artifact", ensemble_size=5, **JUG)
    assert len(workspace.calls) == 1
    assert workspace.report("jug_lightoff", "artifact_report")["tallies"]["artifact"]["cast"] == 3


def test_offline_uses_stored_votes_and_reports_the_rest(workspace):
    workspace.evaluate(**JUG)
    result = workspace.evaluate(offline=True)
    assert (result.exit_code, workspace.calls) == (10, [])
    assert (result.summary["coverage"]["tasks_judged"], len(result.summary["coverage"]["errors"])) == (1, 8)


def test_a_failed_retry_is_an_error_everywhere_and_the_paid_verdict_is_kept(workspace):
    workspace.answer(jug_lightoff={"artifact": True})
    workspace.evaluate()
    workspace.answer(jug_lightoff={"artifact": JudgeError("Blocked.")})
    summary = workspace.evaluate(cache_dir="another_store", min={"physical_plausibility": 0.5}).summary

    assert "artifact" not in workspace.entry("jug_lightoff")
    assert summary["metrics"]["physical_plausibility"]["judged"] == 2
    assert (summary["overall"]["avg_artifact"], summary["gate"]["status"]) == (0, "incomplete")
    rows = map(json.loads, (workspace.run_folder / "results.jsonl").read_text().splitlines())
    row = next(row for row in rows if (row["task_id"], row["criterion"]) == ("jug_lightoff", "artifact"))
    assert (row["outcome"], row["artifact"], row["votes_cast"]) == ("error", None, 0)
    items = next(each for each in summary["judgings"] if each["criterion"] == "artifact")["items"]
    assert items["jug_lightoff"]["earlier"]["verdicts"] == {"artifact": True}
    assert workspace.report("jug_lightoff", "artifact_report")["artifact"] is True
    assert (workspace.evaluate().summary["complete"], workspace.calls) == (True, [])


def test_every_model_is_held_to_the_same_expected_process(workspace):
    workspace.judge.respond = guessing("first")
    workspace.evaluate(criteria="state")
    write_outputs(workspace.path / "outputs/other", TASKS, map_name="other.json", seed=1)
    workspace.judge.settings = JudgeSettings(fps=2)
    other = workspace.evaluate("outputs/other", criteria="state").summary
    assert set(workspace.questions) == {"state_evol"}
    assert other["predictions"] == workspace.summary()["predictions"] != {}


def test_a_second_judge_adopts_the_first_ones_predictions_and_keeps_them(workspace):
    workspace.judge.respond = guessing("first")
    workspace.evaluate(criteria="state")
    workspace.judge = ScriptedJudge("cheaper", respond=guessing("second"))
    second = {"criteria": "state", "run_name": "second"}
    workspace.evaluate(**second)
    workspace.evaluate(predictions="runs/output_map", **second)
    assert workspace.questions == ["state_evol"] * 6
    assert all("first guess" in call.prompt for call in workspace.calls)
    workspace.evaluate(**second)
    assert workspace.calls == []
    assert {vote["judge"] for vote in workspace.summary("second")["predictions"].values()} == {
        "gemini:gemini-3.1-pro-preview"
    }


def test_a_run_with_no_predictions_cannot_lend_them(workspace):
    workspace.evaluate(criteria="artifact")
    with pytest.raises(SetupError, match="holds no prediction"):
        workspace.evaluate(predictions="runs/output_map", run_name="second")


def test_a_folder_gathers_criteria_and_subsets_with_their_own_settings(workspace):
    workspace.evaluate(criteria="control,state", ensemble_size=1)
    assert not workspace.evaluate(criteria="artifact,coherence", pattern="ice*").summary["complete"]
    assert "task_success" not in workspace.entry("jug_lightoff")
    summary = workspace.evaluate(criteria="artifact,coherence", **JUG).summary
    assert summary["complete"]
    assert [each["ensemble_size"] for each in summary["protocol"]["criteria"].values()] == [1, 3, 3, 1]
    assert summary["usage"]["calls"] == len(workspace.judge.calls)


def test_a_changed_video_or_task_loses_its_verdicts_even_unselected_but_never_its_labels(workspace, capsys):
    workspace.evaluate()
    with editing(workspace.run_folder) as run:
        run.tasks["ice_curtain"].annotations["simulated"] = {"state_evol": False}
    video = workspace.outputs / "ice_curtain.mp4"
    times, labelled = video.stat(), workspace.entry("ice_curtain")["video_sha256"]
    write_video(video, seed="next checkpoint")
    os.utime(video, ns=(times.st_atime_ns, times.st_mtime_ns))
    write_task(workspace.tasks, "ice_cardboard", end_state="Show steam.")

    assert workspace.evaluate(verbose=True, **JUG).summary["metrics"]["coherence"]["judged"] == 1
    assert "stevo: dropped 8 earlier results" in capsys.readouterr().out
    assert workspace.entry("ice_curtain")["annotations"] == {
        "simulated": {"state_evol": False, "video_sha256": labelled}
    }
    assert not list(workspace.run_folder.glob("per_task/ice_*/*_report.json"))


def test_a_video_that_leaves_the_map_takes_its_verdicts_along(workspace):
    workspace.evaluate()
    workspace.edit_map(ice_curtain=None)
    summary = workspace.evaluate(**JUG).summary
    assert (summary["coverage"]["missing"], summary["metrics"]["coherence"]["judged"]) == (["ice_curtain"], 2)


def test_another_model_or_judge_is_refused_but_moved_outputs_are_not(workspace):
    before = workspace.evaluate().summary
    write_outputs(workspace.path / "outputs/other", TASKS, seed=1)
    for options in (
        {"outputs": "outputs/other"},
        {"judge": ScriptedJudge("other")},
        {"judge": "screen", "protocol": "physics"},
    ):
        with pytest.raises(SetupError, match="run_name="):
            workspace.evaluate(**options)
    assert workspace.summary() == before
    workspace.outputs.rename(workspace.path / "outputs/moved")
    assert workspace.evaluate("outputs/moved").exit_code == 0
    assert len(workspace.judge.calls) == CALLS


def test_a_judge_that_never_answered_does_not_hold_the_folder(workspace):
    gone = ScriptedJudge("gone", respond=lambda asked: FatalError("No such model."))
    assert workspace.evaluate(criteria="control", judge=gone).exit_code == 10
    assert workspace.evaluate(criteria="control").exit_code == 0


def test_small_or_failed_commands_leave_a_by_judge_folders_scores_alone(workspace):
    success = workspace.evaluate(protocol="physics").summary["metrics"]["task_success"]
    workspace.evaluate(criteria="artifact", **JUG)
    gone = ScriptedJudge("gone", respond=lambda asked: FatalError("No such model."))
    result = workspace.evaluate(protocol="physics", judge=gone)
    assert (result.exit_code, result.summary["metrics"]["task_success"], success["judged"]) == (
        10,
        success,
        3,
    )


def test_a_vote_file_that_is_not_whole_is_cast_again(workspace):
    workspace.evaluate(criteria="artifact", **JUG)
    empty, wrong = workspace.stored_votes()
    empty.write_bytes(b"")
    wrong.write_text(json.dumps(json.loads(wrong.read_text()) | {"answer": {"artifact": "false"}}))
    assert (workspace.evaluate(criteria="artifact", **JUG).exit_code, len(workspace.calls)) == (0, 2)


@pytest.mark.parametrize("missing", [None, "It needs a key."])
def test_a_vote_file_that_cannot_be_read_is_named_and_costs_one_item(workspace, missing):
    workspace.evaluate(criteria="coherence")
    vote = workspace.stored_votes()[0]
    vote.unlink()
    vote.mkdir()  # which root cannot read either
    workspace.judge.missing = missing
    result = workspace.evaluate(criteria="coherence")
    [error] = result.summary["coverage"]["errors"]
    assert (result.exit_code, workspace.calls) == (10, [])
    assert f"Cannot read {vote}" in error["reason"]


def test_a_vote_in_doubt_is_a_gap_and_is_the_only_one_asked_again(workspace):
    gate = {"criteria": "coherence", "min": {"coherence": 0.5}}
    workspace.answer(jug_lightoff={"coherence": (doubtful := Reply(text=COHERENT, warning="No video seen."))})
    first = workspace.evaluate(**gate)
    assert (first.exit_code, first.summary["warnings"][0]["task_id"]) == (10, "jug_lightoff")
    ungated = workspace.evaluate(offline=True, criteria="coherence")
    assert (ungated.exit_code, ungated.scalars(), workspace.calls) == (10, {}, [])
    workspace.answer(jug_lightoff={"coherence": replace(doubtful, warning=None)})
    for calls in (1, 0):
        result = workspace.evaluate(**gate)
        assert (result.exit_code, len(workspace.calls), result.summary["warnings"]) == (0, calls, [])


def test_a_stored_vote_that_was_only_a_draft_is_asked_again(workspace):
    workspace.evaluate(criteria="coherence", **JUG)
    [file] = workspace.stored_votes()
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"raw_text": f"{COHERENT} No, wait.</think>No."})
    )
    assert workspace.evaluate(criteria="coherence", offline=True, **JUG).summary["warnings"]
    for calls in (1, 0):
        summary = workspace.evaluate(criteria="coherence", **JUG).summary
        assert (len(workspace.calls), summary["warnings"]) == (calls, [])
