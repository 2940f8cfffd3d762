import pytest

from stevo_plugin.web.report.build import build_report
from tests.support.reference_runs import write_reference_run
from tests.support.samples import write_outputs, write_task
from tests.web.report.reading import tags_of, text_of, videos_of

_SHARED = {"occlusion_done": True, "trigger_applied": True, "state_evol": True}
VERDICTS = {
    "A": {**_SHARED, "artifact": True, "coherence": True},
    "B": {**_SHARED, "physical_inaccuracy": True},
}


@pytest.fixture(params=["A", "B"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_outputs(tmp_path / "outputs/run", ["ice_lightoff"])
    return write_reference_run(
        tmp_path / "runs/output_map",
        {"ice_lightoff": VERDICTS[request.param]},
        version=request.param,
        annotations={"ice_lightoff": {"simulated": {"state_evol": False}}},
    )


def test_a_folder_of_either_version_opens_and_is_left_as_it_was(folder, tmp_path):
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    page = build_report(folder)
    text = text_of(page)
    assert {"stage.physical_plausibility", "task_success.failed"} <= tags_of(page)["ice_lightoff"]
    assert "Fail gemini-3.1-pro-preview A simulated note." in text
    assert "Expected process The ice melts." in text
    assert "verdicts that the reference cast" in text
    assert "Completeness not recorded" in text
    assert "state_evol 1 0.0%" in text_of(page, "agreement")
    assert videos_of(page) == [tmp_path / "outputs/run/ice_lightoff.mp4"]
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("named", [True, False])
def test_a_tasks_folder_gives_the_frame_and_the_kind_of_occlusion(folder, tmp_path, named):
    root = tmp_path / ("elsewhere" if named else "benchmark/tasks")
    assert "The initial frame was not found" in text_of(build_report(folder))
    write_task(root, "ice_lightoff", prompt="The lights go off. After a pause, they come on.")
    page = build_report(folder, tasks=root if named else None)
    assert "Initial frame Prompt The lights go off." in text_of(page)
    assert "occlusion.darkness" in tags_of(page)["ice_lightoff"]
