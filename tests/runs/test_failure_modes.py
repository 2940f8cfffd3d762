import json

from stevo_plugin.api import evaluate
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.failure_modes import failure_modes
from tests.support.reference_runs import write_reference_run
from tests.support.samples import write_outputs, write_task
from tests.support.scripted_judge import ScriptedJudge
from tests.support.simulated_runs import diagnosed_run, task_ids

IDS = task_ids(3, ("cardboard", "lightoff"))


def counts(ranking):
    return [(each["mode"], each["count"]) for each in ranking["modes"]]


def test_modes_are_ranked_overall_and_in_each_group():
    modes = ["unclear", "unclear", "reset", "frozen", "reset", None]
    state = failure_modes([diagnosed_run("m", IDS, dict(zip(IDS, modes, strict=True)))])["state"]
    assert counts(state) == [("reset", 2), ("frozen", 1), ("unclear", 2)]
    assert state["modes"][0]["tasks"] == [IDS[2], IDS[4]]
    assert (state["failed"], state["unnamed"], state["unnamed_tasks"]) == (6, 1, [IDS[5]])
    assert [counts(each) for each in state["by_category"].values()] == [
        [("reset", 1), ("unclear", 2)],
        [("frozen", 1), ("reset", 1)],
    ]
    assert counts(state["by_occlusion"]["blocker"]) == [("reset", 2), ("unclear", 1)]
    assert state["by_occlusion"]["darkness"]["unnamed"] == 1


def test_an_item_in_error_is_no_failure_and_an_unjudged_criterion_has_no_counts():
    run = diagnosed_run("m", IDS, dict.fromkeys(IDS[:2], "reset"), criteria=["state"])
    results = run.active["state"].results
    results[IDS[0]] = results[IDS[0]].with_error("The video is gone.")
    found = failure_modes([run])
    assert (list(found), found["state"]["failed"], counts(found["state"])) == (["state"], 1, [("reset", 1)])


def test_a_summary_without_modes_takes_them_from_the_task_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task_id in IDS[:3]:
        write_task(tmp_path / "tasks", task_id)
    cut = {(task_id, "coherence"): {"coherence": False, "background_cut": True} for task_id in IDS[:3]}
    outputs = write_outputs(tmp_path / "outputs", IDS[:3])
    result = evaluate(outputs, tasks="tasks", judge=ScriptedJudge(answers=cut))
    released = result.summary
    written = released.pop("failure_modes")
    for item in (item for judging in released["judgings"] for item in judging["items"].values()):
        item.pop("modes", None)
    (result.run_dir / "summary.json").write_text(json.dumps(released))
    assert counts(written["coherence"]) == [("background_cut", 3)]
    assert failure_modes([load_run(result.run_dir)]) == written

    absent, stale = (result.run_dir / "per_task" / each / "coherence_report.json" for each in IDS[:2])
    absent.unlink()
    stale.write_text(json.dumps(json.loads(stale.read_text()) | {"video_sha256": "of another video"}))
    assert failure_modes([load_run(result.run_dir)])["coherence"]["unnamed_tasks"] == IDS[:2]


def test_the_references_single_vote_counts_too(tmp_path):
    write_reference_run(tmp_path, {"ice": {"coherence": False}})
    report = tmp_path / "per_task/ice/coherence_report.json"
    report.write_text(json.dumps(json.loads(report.read_text()) | {"state_jump": True}))
    assert counts(failure_modes([load_run(tmp_path)])["coherence"]) == [("state_jump", 1)]
