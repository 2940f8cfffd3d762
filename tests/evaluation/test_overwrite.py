"""An overwrite is a transaction: once it starts, no older vote counts, and any command can finish it."""

import json
import shutil
from pathlib import Path

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.evaluation.recorder import RunRecorder
from stevo_plugin.judges import FatalError, JudgeError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.overwrite import Overwrite
from stevo_plugin.voting.store import VoteStore
from stevo_plugin.web.report.companions import gather_runs
from tests.support.workspace import ScriptedJudge

ARTIFACT = {"criteria": "artifact", "concurrency": 1}
GATE = {"min": {"physical_plausibility": 0.3}}


@pytest.fixture
def judged(workspace):
    """Every video has passed, and the judge would now fail them all."""
    assert workspace.evaluate(**ARTIFACT).exit_code == 0
    workspace.judge.respond = lambda asked: True
    return workspace


def stop_after(workspace, calls):
    limit, respond = len(workspace.judge.calls) + calls, workspace.judge.respond
    workspace.judge.respond = lambda asked: (
        FatalError("No quota.") if len(workspace.judge.calls) == limit + 1 else respond(asked)
    )


def standing(path):
    figure = AnswerTable([load_run(path)]).figure("physical_plausibility")
    return figure.standing, figure.lacking


def passed(workspace):
    return workspace.summary()["metrics"]["physical_plausibility"]["passed"]


def test_it_votes_afresh_keeps_the_prediction_and_leaves_no_old_vote(workspace):
    state = {"criteria": "state", "pattern": "jug*"}
    workspace.evaluate(all_votes=True, **state)
    workspace.answer(jug_lightoff={"state_evol": False})
    assert workspace.evaluate(overwrite=True, **state).exit_code == 1
    assert workspace.questions == ["state_evol"] * 2
    assert workspace.evaluate(offline=True, **state).exit_code == 1
    assert workspace.report("jug_lightoff", "se_report")["votes_state_evol"] == 0
    assert workspace.evaluate(offline=True, all_votes=True, **state).exit_code == 10


def test_after_an_interrupt_no_old_verdict_counts(judged, monkeypatch, stevo):
    wait_for = Evaluator.wait_for

    def interrupt_the_second(self, key):
        if key.task_id != "ice_cardboard":
            raise KeyboardInterrupt
        wait_for(self, key)

    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "wait_for", interrupt_the_second)
        with pytest.raises(KeyboardInterrupt):
            judged.evaluate(overwrite=True, **ARTIFACT)
    assert (judged.summary()["coverage"]["tasks_judged"], passed(judged)) == (1, 0)
    assert stevo("summarize", judged.run_folder, "--min=physical_plausibility=0.3")[0] == 10
    assert judged.evaluate(**ARTIFACT, **GATE).exit_code == 1
    assert len(judged.judge.calls) == 12


@pytest.mark.parametrize("finish_with_flag", [False, True])
def test_any_command_finishes_it_and_says_so_and_the_next_one_starts_over(judged, finish_with_flag, capsys):
    stop_after(judged, 3)
    assert judged.evaluate(overwrite=True, **ARTIFACT).exit_code == 10
    result = judged.evaluate(overwrite=finish_with_flag, verbose=True, **ARTIFACT)
    assert (result.exit_code, len(judged.calls), passed(judged)) == (1, 3, 0)
    assert "stevo: Resuming the overwrite" in capsys.readouterr().out
    assert [each["kind"] for each in result.summary["input_findings"]] == ["overwrite_resumed"]
    assert not list(Path("runs/.votes/v1/overwrites").iterdir())

    judged.answer()
    result = judged.evaluate(overwrite=True, **ARTIFACT)
    assert (result.exit_code, len(judged.calls), result.summary["notices"]) == (0, 6, [])


@pytest.mark.parametrize("flag", [False, True])
def test_an_item_in_error_is_the_only_one_asked_again_and_its_old_verdict_never_returns(judged, flag):
    judged.answer(jug_lightoff={"artifact": JudgeError("Blocked.")})
    assert judged.evaluate(overwrite=True, **ARTIFACT).exit_code == 10
    assert judged.evaluate(offline=True, **ARTIFACT).exit_code == 10
    judged.answer(jug_lightoff={"artifact": True})
    assert (judged.evaluate(overwrite=flag, **ARTIFACT).exit_code, len(judged.calls), passed(judged)) == (
        1,
        2,
        2,
    )


def test_items_that_it_has_finished_can_be_overwritten_again_on_their_own(judged):
    judged.answer(jug_lightoff={"artifact": JudgeError("Blocked.")})
    judged.evaluate(overwrite=True, **ARTIFACT)
    judged.judge.respond = lambda asked: True
    assert (judged.evaluate(overwrite=True, pattern="ice*", **ARTIFACT).exit_code, len(judged.calls)) == (
        1,
        4,
    )


def test_a_gate_that_tolerates_a_lasting_error_ends_it(judged):
    judged.answer(jug_lightoff={"artifact": JudgeError("Blocked.")})
    for _ in range(2):
        assert judged.evaluate(overwrite=True, allow_missing=1, **ARTIFACT, **GATE).exit_code == 0
        assert len(judged.calls) == 6


def test_a_video_that_is_absent_meanwhile_does_not_bring_its_old_votes_back(judged):
    away = (judged.outputs / "ice_curtain.mp4").rename("away.mp4")
    judged.evaluate(overwrite=True, **ARTIFACT)
    away.rename(judged.outputs / "ice_curtain.mp4")
    judged.evaluate(**ARTIFACT)
    assert (len(judged.calls), passed(judged)) == (2, 0)


def test_one_that_another_process_has_finished_is_not_begun_again(judged):
    stop_after(judged, 3)
    judged.evaluate(overwrite=True, **ARTIFACT)
    [read_earlier] = Overwrite.unfinished(VoteStore(Path("runs/.votes")))
    judged.evaluate(**ARTIFACT)
    read_earlier.begin()
    assert (len(judged.stored_votes()), read_earlier.folder.exists()) == (6, False)


def test_a_damaged_video_does_not_keep_it_open(judged):
    (judged.outputs / "ice_curtain.mp4").write_bytes(b"not a video")
    for _ in range(2):
        judged.evaluate(overwrite=True, **ARTIFACT)
        assert len(judged.calls) == 4


def test_after_a_crash_while_the_old_votes_are_moved_none_of_them_counts(judged, monkeypatch):
    set_aside, moved = Overwrite._set_aside, []

    def crash_at_the_second(self, key):
        if moved:
            raise KeyboardInterrupt
        moved.append(set_aside(self, key))

    with monkeypatch.context() as patch:
        patch.setattr(Overwrite, "_set_aside", crash_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            judged.evaluate(overwrite=True, **ARTIFACT)
    assert "Estimate: 6 to 9 calls" in judged.evaluate(estimate=True, **ARTIFACT).text
    result = judged.evaluate(run_name="another", offline=True, **ARTIFACT)
    assert result.summary["metrics"]["physical_plausibility"]["judged"] == 0


def test_an_estimate_or_a_refusal_starts_nothing(judged):
    before = judged.summary()
    assert "Estimate: 6 to 9 calls" in judged.evaluate(overwrite=True, estimate=True, **ARTIFACT).text
    judged.judge.missing = "It needs a key."
    with pytest.raises(SetupError, match="needs a key"):
        judged.evaluate(overwrite=True, **ARTIFACT)
    assert judged.summary() == before
    assert judged.evaluate(**ARTIFACT).exit_code == 0


def test_what_it_dropped_and_has_not_replaced_is_unfinished_from_before_the_first_call(judged):
    seen = []
    judged.judge.respond = lambda asked: seen.append(standing(judged.run_folder)) or True
    judged.evaluate(overwrite=True, **ARTIFACT)
    assert seen[0] == ("unfinished", {"cut_off": 3})
    assert standing(judged.run_folder) == ("final", {})


def test_a_stop_does_not_hand_the_scores_to_an_earlier_judge(workspace):
    physics = {"protocol": "physics", "criteria": "physics"}
    workspace.evaluate(judge=ScriptedJudge("lenient"), **physics)
    workspace.evaluate(**physics)
    workspace.judge.respond = lambda asked: FatalError("No quota.")
    assert workspace.evaluate(overwrite=True, **physics).scalars() == {}


def test_another_folder_of_the_same_videos_goes_stale_and_is_mended_for_nothing(judged, stevo):
    judged.evaluate(run_name="second", overwrite=True, pattern="ice*", **ARTIFACT)
    assert standing(judged.run_folder) == ("unfinished", {"stale": 2})
    assert stevo("summarize", judged.run_folder, "--min=physical_plausibility=0.3")[0] == 10
    assert standing(Path("runs/second"))[0] == "final"
    assert (judged.evaluate(**ARTIFACT).exit_code, judged.calls, passed(judged)) == (1, [], 1)
    assert standing(judged.run_folder) == ("final", {})


def test_a_report_does_not_show_a_pass_on_votes_that_another_folder_has_overwritten(judged):
    judged.evaluate(**ARTIFACT, **GATE)
    assert gather_runs([judged.run_folder], [], [], None).gate.status == "passed"
    judged.evaluate(run_name="second", overwrite=True, **ARTIFACT)
    assert gather_runs([judged.run_folder], [], [], None).gate is None


def test_a_summary_that_was_copied_away_goes_stale_only_where_its_store_is_at_hand(judged, monkeypatch):
    baseline = judged.path / "baselines/release.json"
    baseline.parent.mkdir()
    shutil.copy(judged.run_folder / "summary.json", baseline)
    judged.evaluate(overwrite=True, **ARTIFACT)
    assert standing(baseline) == ("unfinished", {"stale": 3})
    monkeypatch.chdir(baseline.parent)
    assert standing(baseline) == ("final", {})


def test_the_candidates_store_is_at_hand_for_its_baseline(workspace, stevo):
    elsewhere = {"cache_dir": "shared/votes", **ARTIFACT}
    shutil.copy(workspace.evaluate(**elsewhere).run_dir / "summary.json", "release.json")
    again = workspace.evaluate(run_name="next", overwrite=True, baseline="release.json", **elsewhere)
    assert again.exit_code == 10
    code, _, error = stevo("summarize", "runs/next", "--baseline=release.json")
    assert (code, "were overwritten" in error) == (4, True)
    board = json.loads(stevo("compare", "runs/next", "release.json", "--format=json")[1])
    figures = [model["metrics"]["physical_plausibility"] for model in board["models"]]
    assert ([each["lacking"] for each in figures], board["differences"]) == ([{}, {"stale": 3}], [])
    [baseline] = gather_runs([Path("runs/next")], [Path("release.json")], [], None).baselines
    assert AnswerTable([baseline]).figure("physical_plausibility").lacking == {"stale": 3}


@pytest.mark.parametrize(
    "other", [{"cache_dir": "elsewhere"}, {"judge": ScriptedJudge("other")}, {"criteria": "coherence"}]
)
def test_an_overwrite_of_other_votes_leaves_a_folder_alone(judged, other):
    for _ in range(2):
        judged.evaluate(run_name="second", overwrite=True, **ARTIFACT | other)
    assert standing(judged.run_folder) == ("final", {})


def test_votes_that_another_folder_overwrites_during_a_command_do_not_pass_its_gate(judged, monkeypatch):
    close = RunRecorder.close

    def overwrite_first(self, usage):
        monkeypatch.setattr(RunRecorder, "close", close)
        judged.evaluate(run_name="second", overwrite=True, **ARTIFACT)
        return close(self, usage)

    monkeypatch.setattr(RunRecorder, "close", overwrite_first)
    assert judged.evaluate(**ARTIFACT, **GATE).exit_code == 10


def test_it_erases_no_verdict_whose_video_is_absent(judged):
    (judged.outputs / "ice_curtain.mp4").unlink()
    judged.evaluate(overwrite=True, **ARTIFACT)
    [judging] = judged.summary()["judgings"]
    assert judging["items"]["ice_curtain"]["earlier"]["verdicts"] == {"artifact": False}
    assert judged.summary()["metrics"]["physical_plausibility"]["passed"] == 0
