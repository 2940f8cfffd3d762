import csv
import io
import json

import pytest

from tests.support.reference_runs import write_reference_run
from tests.support.simulated_runs import judge_settings, lose_video, save, simulated_run, task_ids

IDS = task_ids(12)


@pytest.fixture
def saved(tmp_path):
    return lambda name, **options: save(simulated_run(name, IDS, **options), tmp_path)


@pytest.fixture
def compare(stevo):
    return lambda *arguments: json.loads(stevo("compare", "--format=json", *arguments)[1])


def places(board):
    return [(each["group"], each["rank"], each["model"]) for each in board["models"]]


def differences(board):
    found = [each for each in board["differences"] if each["metric"] == "task_success"]
    return {(each["model"], each["against"]): each for each in found}


def test_models_are_ranked_and_every_pair_is_tested_with_a_correction(compare, saved):
    board = compare(saved("weak", failing=IDS[:18]), saved("best"), saved("twin"))
    assert places(board) == [(1, 1, "best"), (1, 1, "twin"), (1, 3, "weak")]
    pair = differences(board)["best", "weak"]
    assert (pair["difference"], pair["p_value"], pair["p_adjusted"]) == (0.75, 2 / 2**9, 6 / 2**9)
    assert 0 < pair["ci95"][0] < 0.75 < pair["ci95"][1]
    assert differences(board)["best", "twin"]["p_adjusted"] == 1


def test_runs_under_different_protocols_are_not_ranked_together_unless_asked(compare, saved):
    runs = [saved("a", failing=IDS), saved("b", settings=judge_settings("judge-2"))]
    board = compare(*runs)
    assert (places(board), board["differences"]) == ([(1, 1, "a"), (2, 1, "b")], [])
    assert "a and b are not comparable. They differ in judge:" in board["warnings"][0]
    together = compare(*runs, "--allow-protocol-change")
    assert (places(together), together["warnings"]) == ([(1, 1, "b"), (1, 2, "a")], board["warnings"])


def test_the_references_verdicts_are_not_ranked_with_ours(compare, saved, tmp_path):
    theirs = write_reference_run(tmp_path / "theirs", {task_id: {"state_evol": True} for task_id in IDS})
    board = compare(saved("ours", settings=judge_settings("gemini-3.1-pro-preview")), theirs)
    assert (places(board), board["ranked_by"]) == ([(1, 1, "ours"), (2, 1, "theirs")], "state_progress")


def test_seeds_are_one_model_with_a_narrower_interval(compare, saved):
    seeds = [saved(f"s{n}", failing=IDS[8 * n : 8 * n + 8]) for n in range(3)]
    board = compare(saved("single", failing=IDS[:8]), "--seeds", "pooled", *seeds)
    single, pooled = (each["metrics"]["task_success"] for each in board["models"])
    assert (single["rate"], pooled["rate"], pooled["judged"]) == (2 / 3, 2 / 3, 72)
    assert single["ci95"][0] < pooled["ci95"][0] < pooled["ci95"][1] < single["ci95"][1]


def test_unequal_coverage_is_flagged_and_pairs_use_shared_tasks(compare, saved, tmp_path):
    picky = simulated_run("picky", IDS)
    for task_id in IDS[:6]:
        lose_video(picky, task_id)
    board = compare(saved("whole", failing=IDS[:6]), save(picky, tmp_path))
    pair = differences(board)["picky", "whole"]
    assert (pair["difference"], pair["tasks"]) == (0, 18)
    assert "verdicts on different tasks" in board["warnings"][0]


def test_runs_that_share_a_name_go_by_their_paths(compare, tmp_path):
    folders = [save(simulated_run("output_map", IDS), tmp_path / model) for model in "ab"]
    assert [each["model"] for each in compare(*folders)["models"]] == [str(folder) for folder in folders]


def test_published_figures_are_labelled_and_never_ranked(stevo, saved):
    folder = saved("mine")
    rows = list(csv.DictReader(io.StringIO(stevo("compare", folder, "--format=csv")[1])))
    veo = next(row for row in rows if (row["model"], row["metric"]) == ("Veo 3", "state_progress"))
    assert (veo["kind"], veo["value"], veo["rank"]) == ("published", "0.174", "")
    assert "not comparable" in veo["note"]
    assert "for context only" in stevo("compare", folder)[1]
    assert "Veo" not in stevo("compare", folder, "--no-published")[1]


def test_wrong_use_is_explained(stevo, saved):
    first, second = saved("a"), saved("b")
    for arguments, message in (
        ([], "Give the runs"),
        ([first, first], "given 2 times"),
        (["--seeds", first, second], "a name and then the runs"),
        (["--seeds", "m", first, first], "one seed and not two"),
        ([first, "--judge=nobody"], "has no judge"),
    ):
        code, _, err = stevo("compare", *arguments)
        assert (code, message in err) == (4, True)
