"""What release d6a4b0c added to users' disks opens whole, gives the same scores and buys nothing again."""

import json
import shutil
from pathlib import Path

import pytest

from stevo_plugin.api import evaluate
from tests.release.stored import assert_holds, read
from tests.support.judge_server import JudgeServer
from tests.support.judge_services.gemini_batches import QueuedJob

DATA = Path(__file__).with_name("data_d6a4b0c")
STORED = DATA / "project"
RUNS = read(DATA / "runs.json")
"""By run name: the keywords of `evaluate`, and its exit code under the release."""
TRACK = ("track", "outputs/curve", "--name=curve", "--criteria=state", "--ensemble-size=1", "--settle=0.01")
SENTENCES = ("notices", "input_notices")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Work in a copy. Without the `server` fixture no key is set, so a call would fail."""
    shutil.copytree(STORED, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(monkeypatch):
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def repeat(name, **changes):
    return evaluate(**RUNS[name]["options"] | changes)


def assert_run_holds(folder, *, but=()):
    """The summary, the exports and the task reports."""
    patterns = ("summary.json", "results.*", "per_task/*/*.json")
    files = [path.relative_to(STORED) for each in patterns for path in (STORED / folder).glob(each)]
    assert len(files) > 3
    for path in files:
        assert_holds(read(path), read(STORED / path), str(path), but=(*SENTENCES, *but))


def assert_nothing_was_bought():
    def paid_for(root):
        kinds = ("votes", "predictions", "diagnoses")
        paths = [path for kind in kinds for path in root.glob(f"runs/.votes/v1/{kind}/*/*.json")]
        return {path.relative_to(root): path.read_bytes() for path in paths}

    assert paid_for(Path()) == paid_for(STORED) != {}


def assert_curve_holds():
    """Each row that the release wrote is there, with the same figures."""
    rows = {(row["step"], row["metric"]): row for row in read("runs/curve/trend.csv")}
    for old in read(STORED / "runs/curve/trend.csv"):
        assert_holds(rows[old["step"], old["metric"]], old, f"step {old['step']}", but=("schema_version",))


@pytest.mark.parametrize("name", ["sampled", "own", "twins"])
def test_a_repeated_run_keeps_all_that_its_folder_held(name):
    assert repeat(name).exit_code == RUNS[name]["exit_code"]
    assert_run_holds(f"runs/{name}", but=("latest",))
    assert_nothing_was_bought()


@pytest.mark.parametrize("name", ["sampled", "own", "twins"])
def test_the_votes_alone_give_the_same_run(name):
    shutil.rmtree(f"runs/{name}")
    assert repeat(name, offline=True).exit_code == RUNS[name]["exit_code"]
    assert_run_holds(f"runs/{name}", but=("usage",))
    assert_nothing_was_bought()


def test_twins_give_the_same_cost_of_hiding_and_diagnoses_the_same_failure_modes(stevo):
    shutil.rmtree("runs/.votes")
    Path("mine.yaml").unlink()
    code, out, _ = stevo("summarize", "runs/own", "--visible=runs/twins", "--format=json")
    assert code == 0
    assert_holds(json.loads(out), read("hiding.json"), but=SENTENCES)


def test_the_same_twins_are_derived_again(stevo):
    """So their stored votes still apply."""
    assert stevo("twins", "--out=twins")[0] == 0


def test_a_repeated_curve_has_the_same_points_and_the_same_gap(stevo):
    assert stevo(*TRACK)[0] == 10
    assert_curve_holds()
    for step in ("step100", "step200"):
        assert_run_holds(f"runs/curve/{step}", but=("latest",))
    assert_nothing_was_bought()


def test_a_stored_point_outlasts_its_videos(stevo):
    for step in ("step100", "step200"):
        shutil.rmtree(f"outputs/curve/{step}")
    Path("runs/curve/trend.csv").unlink()
    assert stevo(*TRACK)[0] == 10
    assert_curve_holds()
    assert_nothing_was_bought()


@pytest.mark.parametrize("name", ["overwrite", "batch"])
def test_an_unfinished_run_passes_no_gate(name, stevo):
    assert stevo("summarize", f"runs/{name}", "--min=coherence=0.1")[0] == 10


@pytest.mark.parametrize("overwrite", [True, False])
def test_an_unfinished_overwrite_buys_only_the_votes_that_it_lacks(overwrite, server):
    """Its one new vote says no. The discarded ones said yes, and so does the stand-in."""

    def incoherent(summary):
        return [task["task_id"] for task in summary["tasks"] if task.get("coherence") is False]

    [voted_afresh] = incoherent(read("runs/overwrite/summary.json"))
    summary = repeat("overwrite", overwrite=overwrite).summary
    assert len(server.calls) == 3
    assert incoherent(summary) == [voted_afresh]
    assert summary["metrics"]["coherence"]["rate"] == 0.75


def test_a_job_that_is_out_is_waited_for_and_then_collected(server):
    job = QueuedJob(**read(DATA / "job_at_the_service.json"), lines=[], tokens=0, round=1)
    server.batches.jobs.append(job)
    server.batches.hold()
    assert repeat("batch").exit_code == 10

    job.state = "SUCCEEDED"
    result = repeat("batch")
    assert result.exit_code == 1
    assert result.summary["metrics"]["coherence"]["rate"] == 0.75
    assert result.summary["usage"]["calls"] == 4
    assert (server.batches.jobs, server.calls, server.uploads) == ([job], [], [])
