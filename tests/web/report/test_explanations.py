import json

import pytest
from playwright.sync_api import expect

from stevo_plugin.web.report.build import build_report
from tests.support.simulated_runs import diagnosed_run, save, simulated_run
from tests.web.report.reading import tags_of, text_of
from tests.web.report.runs import save_with_reports

MODES = {"ice_curtain": "reset", "ice_lightoff": "reset", "jug_curtain": "frozen", "fuse_curtain": None}
IDS = [*MODES, "ball_curtain"]
REASON = "<img src=x onerror=alert(1)> It is whole again."


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    run = diagnosed_run("new", IDS, MODES)
    run.active["state"].results["fuse_curtain"].diagnosis_error = "The reply was blocked."
    folder = save_with_reports(run, root)
    report = folder / "per_task/ice_curtain/se_report.json"
    diagnosis = {"failure_mode": "reset", "notes": REASON, "before": "Half melted."}
    report.write_text(json.dumps(json.loads(report.read_text()) | {"diagnosis": diagnosis}))
    twins = simulated_run("twins", ["ice_00", "jug_00", "ball_00"], failing=["jug_00"])
    for task in twins.tasks.values():
        task.derived = True
    baseline = diagnosed_run("old", IDS, {"jug_curtain": "frozen"})
    return build_report(folder, baselines=[save(baseline, root)], visible=[save(twins, root)])


def test_the_modes_are_ranked_and_compared(page):
    text = text_of(page, "modes")
    assert "State failed in 4 videos Reset 2 Frozen 1 No mode named 1" in text
    assert "Darkness 1 Reset (1)" in text
    assert "Reset 0 2 Grew by 2 Frozen 1 1 Did not grow No mode named 0 1" in text
    assert "mode.state-unnamed" in tags_of(page)["fuse_curtain"]


def test_a_task_shows_its_diagnosis_and_its_twin(page):
    text = text_of(page)
    assert f"Diagnosis: reset. {REASON} Before: Half melted." in text
    assert "No diagnosis. The reply was blocked." in text
    assert "State progress in full view Fail jug_00, a twin derived by pytest-stevo" in text


def test_the_scenes_are_sorted_by_the_cost_of_hiding(page):
    text = text_of(page, "hiding")
    assert "Fails even in view 1 jug Fails only when hidden 1 ice Passes both 1 ball" in text
    assert "Hiding changes progress by \N{MINUS SIGN}33.3 points" in text
    assert "twins derived by pytest-stevo" in text


def test_a_baseline_with_no_diagnosis_has_no_counts(tmp_path):
    baseline = save(simulated_run("old", IDS, failing=IDS[:1]), tmp_path)
    text = text_of(
        build_report(save(diagnosed_run("new", IDS, MODES), tmp_path), baselines=[baseline]), "modes"
    )
    assert "The baseline names no mode" in text
    assert "Grew" not in text


def test_a_mode_and_a_group_of_scenes_lead_to_their_videos(page, visit):
    tab = visit(page.as_uri()).page
    rows = tab.locator("#list tbody tr:visible a")
    tab.click("#modes .modes a:text('Reset')")
    expect(rows).to_have_text(["ice_curtain", "ice_lightoff"])
    tab.click("#hiding a:text('Fails even in view')")
    expect(rows).to_have_text(["jug_curtain"])
