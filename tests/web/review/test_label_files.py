import json

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.labels import human_majority, read_labels
from tests.support.reference_runs import write_reference_run
from tests.support.simulated_runs import simulated_run
from tests.web.review.support import GOOD, annotate, label_file


@pytest.fixture
def labelled(tmp_path):
    return write_reference_run(
        tmp_path / "run", {"ice": GOOD}, annotations={"ice": {"ana": {"state_evol": True}}}
    )


def test_the_majority_is_strict_and_ties_are_left_out():
    run = simulated_run("run", ["ice"])
    annotate(run, "ice", "ana", state_evol=True, coherence=True, artifact=False)
    annotate(run, "ice", "ben", state_evol=True, coherence=False)
    annotate(run, "ice", "cat", state_evol=False)
    assert human_majority(run) == {"ice": {"state_evol": True, "artifact": False, "task_success": True}}


def test_success_is_derived_for_each_person_before_the_vote():
    run = simulated_run("run", ["ice"])
    for name, fault in {"ana": "state_evol", "ben": "coherence", "cat": "artifact"}.items():
        annotate(run, "ice", name, **GOOD | {fault: not GOOD[fault]})
    assert human_majority(run)["ice"] == GOOD | {"control_success": True, "task_success": False}


def test_a_label_counts_from_its_file_or_the_summary_and_the_file_wins(tmp_path):
    people = {"ana": {"state_evol": True}, "ben": {"coherence": True}}
    folder = write_reference_run(tmp_path / "run", {"ice": GOOD}, annotations={"ice": people})
    label_file(folder, "ice", "ana").write_text('{"annotator": "ana", "state_evol": false}')
    label_file(folder, "ice", "ben").unlink()
    label_file(folder, "ice", "cat").write_text('{"artifact": true, "occlusion_done": null}')
    assert human_majority(load_run(folder)) == {
        "ice": {"state_evol": False, "coherence": True, "artifact": True}
    }


def test_a_label_of_another_video_is_outdated():
    run = simulated_run("run", ["ice", "wax"])
    annotate(run, "ice", "ana", state_evol=True)
    annotate(run, "wax", "ana", state_evol=True)
    run.tasks["wax"].video_sha256 = "new"
    assert list(human_majority(run)) == ["ice"]
    assert list(read_labels(run).outdated) == ["wax"]


def test_a_file_that_names_no_video_takes_the_one_that_the_summary_recorded(labelled):
    run = load_run(labelled)
    run.tasks["ice"].video_sha256 = "new"
    assert human_majority(run) == {"ice": {"state_evol": True}}
    run.tasks["ice"].annotations["ana"]["video_sha256"] = "old"
    assert human_majority(run) == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_label_saved_by_a_windows_editor_is_read(labelled, encoding):
    label_file(labelled, "ice").write_text(json.dumps({"state_evol": False}), encoding)
    assert human_majority(load_run(labelled)) == {"ice": {"state_evol": False}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"state_evol": "false"}', "state_evol is 'false'. Make it true or false"),
        ('{"state_evol": 1}', "state_evol is 1"),
        ('{"format_version": 2}', "Upgrade"),
        ("[]", "not a label"),
        ('{"state_evol": tr', "not valid JSON"),
    ],
)
def test_an_unreadable_label_is_named_and_never_guessed(labelled, content, message):
    label_file(labelled, "ice").write_text(content)
    with pytest.raises(SetupError, match=rf"human_ana_report\.json.*{message}"):
        human_majority(load_run(labelled))
    labels = read_labels(load_run(labelled))
    assert labels.current == {}
    assert [message in problem and str(labelled) not in problem for problem in labels.unreadable] == [True]
