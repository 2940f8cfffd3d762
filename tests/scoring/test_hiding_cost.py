import json

import pytest

from stevo_plugin.reporting.hiding_cost import hiding_json
from stevo_plugin.scoring.hiding_cost import cost_of_hiding
from stevo_plugin.voting.store import Vote
from tests.support.simulated_runs import judge_settings, leave_open, lose_video, save, simulated_run

# By scene: whether the twin passes, and then each hidden variant. None has no verdict.
SCENES = {
    "never": (False, False, False),
    "forgets": (True, False, False),
    "mixed": (True, True, False),
    "always": (True, True, None),
    "odd": (False, True, True),
    "unseen": (None, False, False),
    "unjudged": (True, None, None),
}
GROUPS = {
    "fails_in_view": ["never"],
    "fails_only_hidden": ["forgets", "mixed"],
    "passes_both": ["always"],
    "passes_only_hidden": ["odd"],
}


def run_of(name, variants, *, derived=False, **settings):
    passes = {
        f"{scene}_{variant}": passed
        for scene, row in SCENES.items()
        for variant, passed in zip(("00", "cardboard", "curtain"), row, strict=True)
        if variant in variants
    }
    run = simulated_run(name, passes, failing=[each for each in passes if not passes[each]], **settings)
    for task_id, passed in passes.items():
        run.tasks[task_id].derived = derived
        if passed is None:
            lose_video(run, task_id)
    return run


@pytest.fixture
def hidden():
    return run_of("hidden", ["cardboard", "curtain"])


@pytest.fixture
def twins():
    return run_of("twins", ["00"], derived=True)


def test_scenes_are_sorted_and_each_counts_once(hidden, twins):
    del twins.tasks["unseen_00"]
    cost = hiding_json(cost_of_hiding([hidden], [twins]))
    assert (cost["groups"], cost["mixed"], cost["derived"]) == (GROUPS, ["mixed"], 5)
    assert (cost["without_verdict"], cost["without_visible_task"]) == (["unjudged"], ["unseen"])
    assert (cost["visible"]["rate"], cost["hidden"]["rate"]) == (3 / 5, 2.5 / 5)
    assert cost["ci95"][0] < cost["difference"] == pytest.approx(-0.1)
    assert cost["ci95"][1] > 0
    assert cost["warnings"] == []


def test_the_authors_own_visible_tasks_pair_within_a_run(hidden):
    cost = hiding_json(cost_of_hiding([run_of("both", ["00", "cardboard", "curtain"])]))
    assert (cost["groups"], cost["derived"], cost["without_verdict"]) == (GROUPS, 0, ["unjudged", "unseen"])
    assert cost_of_hiding([hidden]) is None


def test_a_task_that_hides_nothing_is_not_on_the_hidden_side(hidden, twins):
    hidden.tasks["mixed_curtain"].occlusion = "none"
    assert hiding_json(cost_of_hiding([hidden], [twins]))["groups"]["passes_both"] == ["always", "mixed"]


def test_a_failed_video_that_never_hid_its_subject_is_pointed_out(hidden, twins):
    assert cost_of_hiding([hidden], [twins]).never_hidden == 0
    for task_id in ("forgets_curtain", "odd_curtain"):
        hidden.active["control"].results[task_id].verdicts["occlusion_done"] = False
    assert cost_of_hiding([hidden], [twins]).never_hidden == 1


def test_there_is_no_cost_while_a_verdict_is_awaited(hidden, twins):
    cost = hiding_json(cost_of_hiding([leave_open(hidden, "state", ["never_curtain"], "pending")], [twins]))
    assert (cost["awaited"], cost["difference"], cost["hidden"]["rate"]) == (1, None, None)


def test_other_judges_predictions_and_models_are_warned_of(hidden):
    twins = run_of("twins", ["00"], settings=judge_settings("b"))
    for run, task_id, process in (
        (hidden, "forgets_curtain", "It melts."),
        (twins, "forgets_00", "It burns."),
    ):
        run.predictions["key"] = Vote({"expected_process": process}, "", "judge", None)
        run.active["state"].results[task_id].prediction = "key"
        run.generator = {"model": run.name}
    judges, models, predictions = cost_of_hiding([hidden], [twins]).findings
    assert (judges.mismatch.ours, judges.mismatch.theirs) == ("gemini:judge-1", "gemini:b")
    assert (models.setting, models.hidden, models.visible) == ("model", "hidden", "twins")
    assert predictions.scenes == ("forgets",)
    assert len(hiding_json(cost_of_hiding([hidden], [twins]))["warnings"]) == 3


def test_summarize_pairs_a_visible_run_and_never_pools_it(stevo, tmp_path, hidden, twins):
    first, second = save(hidden, tmp_path), save(twins, tmp_path)
    alone, named, beside, swapped = (
        json.loads(stevo("summarize", *runs, "--format=json")[1])
        for runs in ([first], [first, "--visible", second], [first, second], [second, first])
    )
    assert named == beside == swapped
    assert named["cost_of_hiding"]["groups"] == GROUPS
    assert named | {"cost_of_hiding": None} == alone
    table = " ".join(stevo("summarize", first, second)[1].split())
    assert "Fails only when hidden 2 forgets, mixed" in table
    assert "difference -10.0 (" in table
    assert "twins derived by pytest-stevo" in table
    assert (
        ",cost_of_hiding,difference,state_progress,-0.1,"
        in stevo("summarize", first, second, "--format=csv")[1]
    )
    assert "derived by pytest-stevo" in " ".join(stevo("summarize", second)[1].split())
    assert stevo("summarize", first, second, "--min=state_progress=0.45", "--allow-missing=3")[0] == 1


def test_a_run_that_expects_hidden_tasks_and_judged_none_is_no_seed(stevo, tmp_path, hidden):
    partly = run_of("partly", ["00", "curtain"])
    for task in partly.tasks.values():
        if not (task.visible or task.missing):
            lose_video(partly, task.id)
    first, second = save(hidden, tmp_path), save(partly, tmp_path)
    code, _, error = stevo("summarize", first, second)
    assert (code, "give it with --visible" in error) == (4, True)
    paired = json.loads(stevo("summarize", first, "--visible", second, "--format=json")[1])
    assert paired["cost_of_hiding"]["groups"] == GROUPS


def test_runs_in_the_wrong_place_are_refused(stevo, tmp_path, hidden, twins):
    first, second = save(hidden, tmp_path), save(twins, tmp_path)
    for command in ("summarize", "report"):
        code, _, error = stevo(command, second, "--visible", first)
        assert (code, "Give the hidden run first" in error) == (4, True)
        code, _, error = stevo(command, first, "--visible", first)
        assert (code, "stevo twins" in error) == (4, True)


def test_runs_with_no_scene_in_common_say_so(stevo, tmp_path, hidden):
    runs = save(hidden, tmp_path), save(simulated_run("other", ["kite_00"]), tmp_path)
    assert "No scene has a state verdict both when hidden and in other." in stevo("summarize", *runs)[1]
    assert stevo("report", runs[0], "--visible", runs[1])[0] == 0
