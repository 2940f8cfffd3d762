import shutil

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.reporting.gate import gate_report
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.report.companions import gather_runs
from tests.release.stored import STORED
from tests.support.simulated_runs import add_criterion, judge_settings, leave_open, save, simulated_run
from tests.web.report.reading import tags_of, text_of

IDS = ["worse", "better", "same", "error"]


@pytest.fixture
def baseline():
    return simulated_run("old", IDS, failing=["better"])


@pytest.fixture
def candidate():
    run = simulated_run("new", IDS, failing=["worse"])
    run.active["state"].results["error"] = Result(CRITERIA["state"], error="blocked")
    return run


@pytest.fixture
def gated(candidate, baseline):
    spec = GateSpec({}, (baseline,), (), None, {}, allow_missing=1, allow_protocol_change=False)
    candidate.gate = gate_report(evaluate_gate(spec, [candidate], None)).to_json()
    return candidate


def flipped(page):
    return {task_id for task_id, tags in tags_of(page).items() if "any.flipped" in tags}


def test_a_flip_needs_a_verdict_in_both_runs(candidate, baseline, tmp_path):
    page = build_report(save(candidate, tmp_path), baselines=[save(baseline, tmp_path)])
    assert flipped(page) == {"worse", "better"}
    assert "task_success.worse" in tags_of(page)["worse"]
    assert "State progress 1 worse · 1 better · of 3 +0.0" in text_of(page, "changes")
    assert "not judged alike" not in text_of(page)


def test_runs_that_were_judged_differently_say_how(candidate, tmp_path):
    other = simulated_run("old", IDS, settings=judge_settings(fps=4))
    text = text_of(build_report(save(candidate, tmp_path), baselines=[save(other, tmp_path)]), "changes")
    assert "not judged alike" in text
    assert "fps: 1 against 4" in text


def test_a_flip_on_the_same_video_is_put_down_to_the_judging(candidate, baseline, tmp_path):
    baseline.tasks["worse"].video_sha256 = candidate.tasks["worse"].video_sha256
    page = build_report(save(candidate, tmp_path), baselines=[save(baseline, tmp_path)])
    assert text_of(page).count("Both runs judged the same video") == 1


@pytest.mark.parametrize(
    ("ids", "protocol", "flips"), [(["other"], "paper", set()), (IDS, "physics", {"worse"})]
)
def test_a_baseline_with_other_tasks_or_another_protocol_opens(candidate, tmp_path, ids, protocol, flips):
    other = save(simulated_run("old", ids, protocol=protocol), tmp_path)
    assert flipped(build_report(save(candidate, tmp_path), baselines=[other])) == flips


def test_the_gates_baseline_is_used_when_it_is_beside_the_run(gated, baseline, tmp_path):
    folder = save(gated, tmp_path)
    assert "Name it with --baseline" in text_of(build_report(folder))
    save(baseline, tmp_path)
    assert flipped(build_report(folder)) == {"worse", "better"}


def test_another_run_under_the_name_of_the_gates_baseline_is_not_used(gated, tmp_path):
    save(simulated_run("old", IDS, failing=["same"]), tmp_path)
    page = build_report(save(gated, tmp_path))
    assert flipped(page) == set()
    assert "Name it with --baseline" in text_of(page)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("since", ["stale", "voted afresh"])
def test_a_gate_is_not_shown_once_its_baselines_votes_are_overwritten(
    gated, baseline, tmp_path, since, named
):
    if since == "stale":
        leave_open(baseline, "state", ["worse"], "stale")
    else:
        baseline = simulated_run("old", IDS, failing=["worse"])
        baseline.active["state"].results["worse"].overwrites = ["second"]
    folders = [save(baseline, tmp_path / "elsewhere" if named else tmp_path)]
    runs = gather_runs([save(gated, tmp_path)], folders if named else [], [], None)
    assert (runs.gate, runs.gate_outdated) == (None, True)


def test_a_failed_gate_states_each_failure_once(candidate, tmp_path):
    floors = {Target(name): 0.9 for name in ("state_progress", "task_success", "strict_success")}
    gate = gate_report(evaluate_gate(GateSpec(floors, (), (), None, {}, 1, False), [candidate], None))
    candidate.gate = gate.to_json()
    assert text_of(build_report(save(candidate, tmp_path)), "gate").count("below its floor") == 3


def test_the_gate_is_not_shown_with_another_judges_verdicts(gated, tmp_path):
    gated.by_judge = True
    gated.judgings.insert(
        0,
        Judging(
            "state",
            "rival",
            judge_settings("rival"),
            {"same": Result(CRITERIA["state"], {"state_evol": False})},
        ),
    )
    folder = save(gated, tmp_path)
    assert "Gate " in text_of(build_report(folder))
    page = build_report(folder, judge="rival")
    assert "Gate " not in text_of(page)
    assert "state_progress.failed" in tags_of(page)["same"]


def test_a_damaged_gate_is_refused(candidate, tmp_path):
    candidate.gate = {"status": "passed"}
    with pytest.raises(SetupError, match=r"gate in .* is damaged"):
        build_report(save(candidate, tmp_path))


@pytest.mark.parametrize("in_baseline", [True, False])
def test_a_users_own_criterion_flips_only_against_a_baseline_that_has_it(
    candidate, baseline, tmp_path, in_baseline
):
    add_criterion(candidate, "same_object", failing=["same"], question="Is it the same object?")
    if in_baseline:
        add_criterion(baseline, "same_object", question="Is it the same object?")
    page = build_report(save(candidate, tmp_path), baselines=[save(baseline, tmp_path)])
    assert ("same_object.worse" in tags_of(page)["same"]) == in_baseline
    assert ("Same object 1 worse" in text_of(page, "changes")) == in_baseline


def test_the_gate_opens_with_its_sentence_and_explains_blind_checks(candidate, baseline, tmp_path):
    spec = GateSpec({Target("coherence"): 0}, (baseline,), (), None, {}, 1, allow_protocol_change=False)
    candidate.gate = gate_report(evaluate_gate(spec, [candidate], None)).to_json()
    page = build_report(save(candidate, tmp_path))
    text = text_of(page, "gate")
    assert text.replace(" :", ":", 1).startswith(candidate.gate["decision"])
    assert "Coherence (floor) Blind" in text
    assert "Blind: no result could have failed that check" in text


def test_a_check_that_waits_for_verdicts_is_incomplete_and_not_failed(candidate, tmp_path):
    floors = {Target("state_progress"): 0.7}
    spec = GateSpec(floors, (), (), None, {}, allow_missing=0, allow_protocol_change=False)
    candidate.gate = gate_report(evaluate_gate(spec, [candidate], None)).to_json()
    assert "State progress (floor) Incomplete" in text_of(build_report(save(candidate, tmp_path)), "gate")


def test_a_gate_that_the_release_stored_is_shown(tmp_path):
    folder = shutil.copytree(STORED / "runs/flat", tmp_path / "flat")
    gate = load_run(folder).gate
    assert "decision" not in gate
    text = text_of(build_report(folder), "gate")
    assert text.startswith(f"Gate {gate['status'].upper()}")
    assert f"(exit code {gate['exit_code']})" in text
    assert f"(floor) {gate['floors'][0]['status'].capitalize()}" in text


def test_a_camera_run_has_no_flips_against_a_text_run(candidate, tmp_path):
    baseline = simulated_run("old", IDS[:2], failing=["better"])
    baseline.camera = True
    page = build_report(save(candidate, tmp_path), baselines=[save(baseline, tmp_path)])
    assert flipped(page) == set()
    assert "Their tasks cannot be paired." in text_of(page, "changes")
