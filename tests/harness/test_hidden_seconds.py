"""Every judged video gets the length of its hiding, by whatever way its verdicts arrive."""

import csv
import json
import shutil

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.cli.main import main
from stevo_plugin.voting.store import CacheDir
from tests.support.darkened import write_darkened

LENGTHS = {"ice_cardboard": 2.0, "ice_curtain": None, "jug_lightoff": None}


def lengths_in(summary):
    return {task["task_id"]: task["hidden_seconds"] for task in summary["tasks"]}


@pytest.fixture
def project(project):
    """One is hidden twice, one is never shown again, and one is never hidden."""
    write_darkened(project.outputs / "ice_cardboard.mp4", 7, (1, 2), (3.5, 5.5))
    write_darkened(project.outputs / "ice_curtain.mp4", 4, (2, 4))
    return project


def test_workers_measure_even_where_the_store_takes_no_measurement(project, monkeypatch):
    write = CacheDir.write

    def refusing(self, key, record):
        if "hiding" not in record:
            write(self, key, record)

    monkeypatch.setattr(CacheDir, "write", refusing)
    assert project.judge("-n2", "--stevo-criteria=coherence").ret == 0
    assert lengths_in(project.summary()) == LENGTHS
    with (project.run_folder / "results.csv").open() as file:
        assert {row["hidden_seconds"] for row in csv.DictReader(file)} == {"2.0", ""}


def test_a_merge_of_shards_has_every_length(project):
    for part in (1, 2):
        evaluate(project.outputs, criteria="state", shard=f"{part}/2", run_name=f"part{part}")
    assert main(["merge", "runs/part2", "runs/part1", "--out=runs/whole"]) == 0
    assert lengths_in(project.summary("whole")) == LENGTHS
    assert project.summary("whole")["by_hidden_seconds"]["2-4"]["state_progress"]["passed"] == 1


def test_a_run_that_was_stored_without_lengths_gets_them_from_a_repeat_that_buys_nothing(project):
    summary = evaluate(project.outputs, criteria="coherence").summary
    for task in summary["tasks"]:
        del task["hidden_seconds"]
    (project.run_folder / "summary.json").write_text(json.dumps(summary))
    shutil.rmtree(next(project.path.glob("runs/.votes/**/measurements")))
    again = evaluate(project.outputs, criteria="coherence", offline=True)
    assert (again.exit_code, lengths_in(again.summary)) == (0, LENGTHS)


def test_a_length_stays_with_its_video_and_goes_with_it(project):
    evaluate(project.outputs, criteria="coherence", tier="batch")
    assert lengths_in(project.summary()) == LENGTHS
    [measurements] = project.path.glob("runs/.votes/**/measurements")
    shutil.rmtree(measurements)
    assert lengths_in(evaluate(project.outputs, criteria="coherence", pattern="jug*").summary) == LENGTHS
    write_darkened(project.outputs / "ice_cardboard.mp4", 60, (20, 21.5), (30, 31))
    assert (
        lengths_in(evaluate(project.outputs, criteria="coherence", pattern="jug*").summary)["ice_cardboard"]
        is None
    )
    assert lengths_in(evaluate(project.outputs, criteria="coherence").summary)["ice_cardboard"] == 1.5
