import json

import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.recording.editing import editing
from stevo_plugin.recording.summary import summary_of
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import task_folder
from tests.support.reference_runs import SLUG, write_reference_run

VERDICTS = {"occlusion_done": True, "trigger_applied": False, "state_evol": True}


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(("version", "protocol"), [("A", "paper"), ("B", "physics")])
def test_a_reference_folder_opens_whole_and_survives_being_rewritten(tmp_path, version, protocol):
    write_reference_run(
        tmp_path, {"ice": VERDICTS}, version=version, annotations={"ice": {"simulated": VERDICTS}}
    )
    edit_json(
        tmp_path / "summary.json", lambda summary: (summary.update(own=1), summary["tasks"][0].update(own=2))
    )
    run = load_run(tmp_path)
    assert (run.protocol_name, run.slugs, run.verdicts("ice")) == (protocol, [SLUG], VERDICTS)
    assert run.tasks["ice"].occlusion == "darkness"
    with editing(tmp_path):
        pass
    summary = summary_of(load_run(tmp_path))
    assert summary == summary_of(run) == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["own"], summary["tasks"][0]["own"], summary["complete"]) == (1, 2, False)


def test_a_stubs_null_that_the_reference_turned_into_false_is_no_verdict(tmp_path):
    write_reference_run(tmp_path, {"ice": {"state_evol": False}})
    edit_json(tmp_path / "per_task/ice/se_report.json", lambda report: report.update(state_evol=None))
    assert load_run(tmp_path).verdicts("ice") == {}


def test_a_verdict_that_the_reference_left_only_in_a_report_is_found(tmp_path):
    write_reference_run(tmp_path, {"ice": {"state_evol": True}})
    edit_json(tmp_path / "summary.json", lambda summary: summary["tasks"][0].pop("state_evol"))
    assert load_run(tmp_path).verdicts("ice") == {"state_evol": True}


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ('{"tasks": [', "not valid JSON"),
        ("[]", "not a run's summary"),
        ('{"schema_version": 2, "tasks": []}', "Upgrade"),
        ('{"tasks": [{"task_id": "a", "state_evol": "false"}]}', "not true or false"),
        ('{"tasks": [{"task_id": "a"}, {"task_id": "a"}]}', "listed twice"),
    ],
)
def test_a_summary_that_cannot_be_trusted_is_refused_and_left_alone(tmp_path, content, phrase):
    (tmp_path / "summary.json").write_text(content)
    with pytest.raises(SetupError, match=phrase), editing(tmp_path):
        pass
    assert (tmp_path / "summary.json").read_text() == content


def test_no_task_id_leaves_the_run_folder_or_shares_a_folder(tmp_path):
    ids = ["..", "../up", "/etc", "a/b", "a\\b", "a-b", "", "C:", "x" * 1000, "glaçon [1]"]
    folders = {task_folder(tmp_path, task_id).resolve() for task_id in ids}
    assert len(folders) == len(ids)
    assert {folder.parent for folder in folders} == {tmp_path / "per_task"}


def test_a_version_b_folder_with_only_stubs_is_known_by_them(tmp_path):
    write_reference_run(tmp_path, {"ice": {}})
    (tmp_path / "per_task/ice/physics_report.json").write_text('{"physical_inaccuracy": null}')
    assert load_run(tmp_path).protocol_name == "physics"
