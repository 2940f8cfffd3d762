"""Nothing that was paid for is lost to a deleted video, a copied store or a full disk."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from stevo_plugin.errors import StorageError
from stevo_plugin.voting import shelter, store
from tests.evaluation.test_reuse import guessing
from tests.support.project import CALLS, TASKS
from tests.support.samples import write_outputs, write_video

FLOOR = {"min": {"coherence": 0.5}}


def reports(workspace):
    return {path: path.read_bytes() for path in workspace.run_folder.glob("per_task/*/*_report.json")}


def test_deleted_videos_keep_their_verdicts_which_only_summarize_may_gate(workspace, stevo):
    before, written = workspace.evaluate().summary, reports(workspace)
    for video in workspace.outputs.glob("*.mp4"):
        video.unlink()
    for _ in range(2):
        result = workspace.evaluate(**FLOOR)
        assert (result.exit_code, workspace.calls, reports(workspace)) == (10, [], written)
        assert (result.summary["tasks"], result.summary["metrics"]) == (before["tasks"], before["metrics"])
    assert [each["kind"] for each in result.summary["input_findings"]] == ["videos_absent"]
    assert stevo("summarize", workspace.run_folder, "--min=coherence=0.5")[0] == 0


def test_so_does_a_video_deleted_from_a_folder_that_has_no_map(workspace):
    (workspace.outputs / "output_map.json").unlink()
    workspace.evaluate(criteria="coherence", run_name="output_map")
    (workspace.outputs / "ice_curtain.mp4").unlink()
    write_video(workspace.outputs / "jug_lightoff.mp4", seed="made again")
    result = workspace.evaluate(criteria="coherence", run_name="output_map", **FLOOR)
    assert (result.exit_code, result.summary["metrics"]["coherence"]["judged"]) == (10, 3)


def test_so_does_a_camera_models_video_that_was_named_after_a_task(workspace):
    for name in ("output_map.json", "ice_cardboard.mp4"):
        (workspace.outputs / name).unlink()
    before = workspace.evaluate(camera="on").summary
    (workspace.outputs / "ice_curtain.mp4").unlink()
    for _ in range(2):
        after = workspace.evaluate(camera="on").summary
        assert (after["metrics"], after["complete"], workspace.calls) == (before["metrics"], True, [])
    assert workspace.evaluate(camera="on", **FLOOR).exit_code == 10


def test_an_absent_video_of_the_last_model_does_not_count_beside_the_next_ones(workspace):
    workspace.evaluate(criteria="coherence")
    write_outputs(workspace.outputs, TASKS, seed=1)
    (workspace.outputs / "ice_curtain.mp4").unlink()
    assert workspace.evaluate(criteria="coherence").summary["metrics"]["coherence"]["judged"] == 2
    assert workspace.report("ice_curtain", "coherence_report")["coherence"] is True


def test_after_a_colleagues_store_is_copied_over_ours_both_runs_need_no_call(workspace):
    write_outputs(workspace.path / "outputs/theirs", TASKS, map_name="theirs.json", seed=1)
    workspace.judge.respond = guessing("ours")
    ours = workspace.evaluate(criteria="state").summary["predictions"]
    workspace.judge.respond = guessing("theirs")
    theirs = workspace.evaluate("outputs/theirs", criteria="state", run_dir="lab").summary["predictions"]
    shutil.copytree("lab/.votes", "runs/.votes", dirs_exist_ok=True)
    for outputs, predictions in (("run", ours), ("theirs", theirs)):
        again = workspace.evaluate(f"outputs/{outputs}", criteria="state", run_name=f"{outputs}_again")
        assert (again.summary["predictions"], workspace.calls) == (predictions, [])


@pytest.mark.parametrize("ours", [True, False])
def test_a_colleagues_votes_on_the_same_videos_do_not_turn_our_gate(workspace, ours):
    workspace.judge.respond = lambda asked: ours
    before = workspace.evaluate(criteria="coherence", **FLOOR)
    workspace.judge.respond = lambda asked: not ours
    workspace.evaluate(criteria="coherence", run_dir="lab")
    shutil.copytree("lab/.votes", "runs/.votes", dirs_exist_ok=True)
    after = workspace.evaluate(criteria="coherence", **FLOOR)
    assert (after.exit_code, after.scalars(), workspace.calls) == (before.exit_code, before.scalars(), [])


def test_a_store_of_an_earlier_release_gains_that_safety_with_its_next_command(workspace):
    workspace.judge.respond = guessing("ours")
    workspace.evaluate(criteria="state")
    shutil.rmtree("runs/.votes/v1/copies")
    workspace.evaluate(criteria="state")
    workspace.judge.respond = guessing("theirs")
    workspace.evaluate(criteria="state", run_dir="lab")
    shutil.copytree("lab/.votes/v1/predictions", "runs/.votes/v1/predictions", dirs_exist_ok=True)
    assert workspace.evaluate(criteria="state", run_name="again", offline=True).exit_code == 0


def as_an_earlier_release_left_it(folder):
    shutil.rmtree(f"{folder}/v1/copies")
    Path(folder, "v1/writable").touch()


def test_any_command_makes_all_the_votes_of_an_earlier_release_safe_and_only_once(workspace):
    before = workspace.evaluate(criteria="coherence", **FLOOR)
    as_an_earlier_release_left_it("runs/.votes")
    workspace.evaluate(criteria="artifact", run_name="other")
    assert not Path("runs/.votes/v1/writable").exists()
    workspace.judge.respond = lambda asked: False
    workspace.evaluate(criteria="coherence", run_dir="lab")
    as_an_earlier_release_left_it("lab/.votes")
    shutil.copytree("lab/.votes", "runs/.votes", dirs_exist_ok=True)
    after = workspace.evaluate(criteria="coherence", **FLOOR)
    assert (after.exit_code, after.scalars(), workspace.calls) == (before.exit_code, before.scalars(), [])


def test_an_earlier_releases_vote_that_was_overwritten_gets_no_copy_when_it_comes_back(workspace):
    workspace.evaluate(criteria="coherence")
    as_an_earlier_release_left_it("runs/.votes")
    shutil.copytree("runs/.votes", "backup")
    workspace.judge.respond = lambda asked: False
    workspace.evaluate(criteria="coherence", overwrite=True)
    shutil.copytree("backup", "runs/.votes", dirs_exist_ok=True)
    assert (workspace.evaluate(criteria="coherence", **FLOOR).exit_code, workspace.calls) == (1, [])


@pytest.mark.parametrize(("kind", "exit_code"), [("votes", 4), ("measurements", 0)])
def test_a_huge_vote_is_refused_and_a_huge_cached_record_is_made_again(workspace, kind, exit_code):
    workspace.evaluate(criteria="coherence")
    os.truncate(next(Path("runs/.votes/v1", kind).glob("*/*.json")), 4 * 2**30)
    assert (workspace.evaluate(criteria="coherence", **FLOOR).exit_code, workspace.calls) == (exit_code, [])


@pytest.mark.parametrize(("second_answer", "exit_code"), [(True, 1), (False, 0)])
def test_an_old_copy_of_the_store_does_not_bring_overwritten_votes_back(workspace, second_answer, exit_code):
    workspace.evaluate(criteria="artifact")
    shutil.copytree("runs/.votes", "backup")
    workspace.judge.respond = lambda asked: second_answer
    workspace.evaluate(criteria="artifact", overwrite=True)
    shutil.copytree("backup", "runs/.votes", dirs_exist_ok=True)
    assert (workspace.evaluate(criteria="artifact").exit_code, workspace.calls) == (exit_code, [])


@pytest.fixture
def full_disk(workspace, monkeypatch, tmp_path_factory):
    """The store takes five votes and is then full, until the returned function frees it."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    write_once = store.write_once

    def write_unless_full(path, data):
        if len(workspace.stored_votes()) >= 5:
            raise StorageError("The disk is full.")
        write_once(path, data)

    monkeypatch.setattr(store, "write_once", write_unless_full)
    return lambda: monkeypatch.setattr(store, "write_once", write_once)


def not_stored(result):
    return next(each for each in result.findings if each.kind == "votes_not_stored")


def test_answers_that_a_full_disk_refused_wait_elsewhere_and_are_not_bought_again(workspace, full_disk):
    result = workspace.evaluate()
    left = not_stored(result)
    assert (result.exit_code, left.sheltered, left.lost) == (10, len(workspace.calls) - 5, 0)
    full_disk()
    assert (workspace.evaluate().exit_code, len(workspace.judge.calls)) == (0, CALLS)
    assert not Path(left.folder).exists()


def test_where_no_disk_takes_them_the_run_says_how_many_are_lost(workspace, full_disk, monkeypatch):
    monkeypatch.setattr(shelter.Shelter, "put", lambda *arguments: False)
    left = not_stored(workspace.evaluate())
    assert (left.sheltered, left.lost) == (0, len(workspace.calls) - 5)


def test_held_answers_are_stored_at_the_end_if_there_is_room_by_then(workspace, full_disk, monkeypatch):
    store_held = store.VoteStore.store_held
    monkeypatch.setattr(store.VoteStore, "store_held", lambda self: full_disk() or store_held(self))
    result = workspace.evaluate()
    assert "votes_not_stored" not in [each.kind for each in result.findings]
    assert len(workspace.stored_votes()) == len(workspace.calls) > 5
