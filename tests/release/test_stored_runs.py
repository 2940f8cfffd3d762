"""Votes, run folders and baselines that release 0.1.0 stored open whole, and give what they gave."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.release.stored import (
    DATA,
    RUNS,
    STORED,
    assert_holds,
    assert_run_holds,
    assert_same_votes,
    read,
    repeat,
    restore,
    run_pytest,
    stevo,
    stored_files,
)

pytestmark = pytest.mark.usefixtures("project")
BASELINE = "--baseline=baselines/release.json"


@pytest.mark.parametrize("name", ["flat", "by_judge"])
def test_a_repeated_run_keeps_all_that_its_folder_held(name):
    restore("runs/.votes", f"runs/{name}")
    repeat(name)
    assert_run_holds(name, but=("latest", "gate"))
    assert read(f"runs/{name}/summary.json")["usage"]["latest"]["calls"] == 0
    assert_same_votes()


@pytest.mark.parametrize("name", ["flat", "camera", "panel", "settings"])
def test_the_votes_alone_give_the_same_run(name):
    """So vote keys, rubric digests, task digests and item ids are what they were, for every provider."""
    restore("runs/.votes")
    repeat(name, "--stevo-offline")
    for path in stored_files(f"runs/{name}/**/*"):
        if not path.name.startswith("human_"):
            stored = read(STORED / path)
            for entry in stored["tasks"] if path.name == "summary.json" else ():
                entry.pop("annotations", None)
            assert_holds(read(path), stored, str(path), but=("usage", "gate"))
    assert_same_votes()


def test_the_physics_votes_alone_give_the_same_scores():
    restore("runs/.votes")
    repeat("by_judge", "--stevo-offline")
    new, old = (read(root / "runs/by_judge/summary.json") for root in (Path(), STORED))
    for key in ("metrics", "protocol", "layout"):
        assert_holds(new[key], old[key], key)


def test_the_votes_of_a_users_own_judge_and_rubrics_are_reused(own_judge):
    restore("runs/.votes")
    repeat("own_judge")
    assert own_judge() == []
    assert_run_holds("own_judge", but=("usage",))


def test_an_underbilled_vote_keeps_its_warning():
    restore("runs/underbilled", "stores/underbilled")
    assert stevo("summarize runs/underbilled --min=coherence=0.5") == 10
    summary = read("runs/underbilled/summary.json")
    assert summary["gate"]
    assert summary["warnings"]
    shutil.rmtree("runs/underbilled")
    assert run_pytest(*RUNS["underbilled"]["arguments"], "--stevo-offline").exit_code in (0, 10)
    summary = read("runs/underbilled/summary.json")
    assert summary["warnings"] or summary["coverage"]["errors"]
    assert_same_votes("stores/underbilled")


def test_what_an_unfinished_overwrite_paid_for_is_not_bought_again(own_judge):
    """Its marker is named after the run folder's absolute path, so this copy stands for a moved project."""
    restore("runs/overwrite", "stores/overwrite")
    for age, path in enumerate(read(DATA / "oldest_first.json")):
        os.utime(path, (1_700_000_000 + age,) * 2)
    arguments = [each for each in RUNS["overwrite"]["arguments"] if each != "--stevo-overwrite"]
    result = run_pytest(*arguments)
    assert result.exit_code in (1, 10)
    assert result.items["benchmark_tests/test_criteria.py::test_coherence[ice_cardboard]"] == "failed"
    entries = {entry["task_id"]: entry for entry in read("runs/overwrite/summary.json")["tasks"]}
    assert entries["ice_cardboard"]["coherence"] is False
    assert len(own_judge()) <= 1


def test_summarize_reads_every_stored_summary(capsys):
    restore("runs/flat", "runs/by_judge")
    for path in ["baselines/release.json", *(f"runs/{name}/summary.json" for name in ("flat", "by_judge"))]:
        assert stevo(f"summarize {path} --format=json") == 0
        shown = json.loads(capsys.readouterr().out)
        for key in ("metrics", "by_category", "by_occlusion"):
            assert_holds(shown[key], read(STORED / path)[key], f"{path}/{key}")


def test_old_shards_merge():
    restore("runs/shard1", "runs/shard2")
    assert stevo("merge runs/shard1 runs/shard2 --out runs/merged") == 0
    merged, whole = read("runs/merged/summary.json"), read(STORED / "runs/flat/summary.json")
    assert_holds(merged["metrics"]["state_progress"], whole["metrics"]["state_progress"])
    assert_holds(merged["predictions"], whole["predictions"])
    reports = stored_files("runs/shard?/per_task/*/*")
    assert len(reports) == 7
    for path in reports:
        assert_holds(read(Path("runs/merged", *path.parts[2:])), read(STORED / path), str(path))
    assert stevo(f"summarize runs/merged {BASELINE} --gate-metrics=state_progress") == 1


def test_the_stored_gate_is_decided_as_it_was():
    restore("runs/flat")
    assert stevo(f"summarize runs/flat {BASELINE} --gate-metrics=state_progress --min=coherence=0.5") == 1
    assert_run_holds("flat", but=("gate",))
    new, old = (read(root / "runs/flat/summary.json")["gate"] for root in (Path(), STORED))
    assert_holds(new, old, but=("comparisons",))
    (gated,) = (each for each in new["comparisons"] if each["metric"] == "state_progress")
    assert_holds(gated, old["comparisons"][0], but=("ci95", "detectable_drop", "margin", "reason"))


def test_gates_give_the_same_exit_codes():
    restore("runs/flat", "runs/camera")
    gates = {
        "runs/flat --min=state_progress=0.25": 0,
        "runs/flat --stevo-min=state_progress=30%": 1,
        "runs/flat --min=task_success@continuous=0.6": 1,
        f"runs/flat {BASELINE} --gate-metrics=coherence": 11,  # too few tasks for the default margin
        f"runs/flat {BASELINE} --gate-metrics=coherence --margin=coherence=0.6": 0,
        f"runs/flat {BASELINE} --gate-metrics=task_success": 1,
        f"runs/flat {BASELINE} --gate-metrics=coherence --margin=coherence=0.05": 11,
        f"runs/camera {BASELINE} --gate-metrics=coherence": 4,
        "runs/camera --min=state_progress=0.4": 10,
        "runs/camera --min=state_progress=0.1 --allow-missing=4": 0,
    }
    assert {gate: stevo(f"summarize {gate}") for gate in gates} == gates


def test_the_default_gate_accepts_the_old_baseline():
    restore("runs/.votes")
    result = run_pytest("--stevo-outputs=outputs/v2", "--stevo-baseline=baselines/release.json")
    assert result.exit_code in (0, 1, 11)
    assert result.items == RUNS["flat"]["items"]


def test_old_runs_are_compared_reported_and_checked(capsys):
    restore("runs/flat", "runs/by_judge")
    assert stevo("compare runs/flat baselines/release.json --metric=state_progress --format=csv") == 0
    assert "flat" in capsys.readouterr().out
    assert stevo("check outputs/camera --prices=prices.yaml") == 0
    assert stevo("report runs/by_judge") == 0
    (page,) = Path("runs/by_judge").rglob("*.html")
    assert "jug_lightoff" in page.read_text(encoding="utf-8")
    assert_run_holds("by_judge")
