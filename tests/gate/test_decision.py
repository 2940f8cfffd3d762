import json

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.voting.store import Vote
from tests.support.simulated_runs import judge_settings, lose_video, simulated_run, task_ids

IDS = task_ids(20)
ALL = frozenset({"control", "artifact", "coherence", "state"})


def run(name="new", ids=IDS, **options):
    return simulated_run(name, ids, **options)


def text_of(result):
    return " ".join(" ".join(result.lines()).split())


@pytest.mark.parametrize(("floor", "code"), [("0.7", 0), ("0.701", 1)])
def test_a_floor_is_on_the_measured_rate_and_equal_is_enough(gate, floor, code):
    assert gate(run(failing=IDS[:12]), minimums=[f"state_progress={floor}"]).exit_code == code


def test_a_categorys_floor_sees_only_that_category(gate):
    floors = ["state_progress@continuous=0.95", "state_progress@kinematics=0.95"]
    result = gate(run(failing=IDS[:2]), minimums=floors)
    assert [(floor.rate, floor.status) for floor in result.floors] == [(0.9, "failed"), (1, "passed")]
    assert result.reasons == ["state_progress@continuous is 90%, below its floor of 95%."]


@pytest.mark.parametrize(
    ("scenes", "metrics", "code"), [(6, None, 1), (5, None, 0), (5, "state_progress", 1)]
)
def test_a_drop_fails_once_it_is_significant_after_correction(gate, scenes, metrics, code):
    assert gate(run(failing=IDS[: 2 * scenes]), baselines=[run("old")], metrics=metrics).exit_code == code


def test_a_gain_passes(gate):
    assert gate(run(), baselines=[run("old", failing=IDS[:30])]).status == "passed"


def test_the_terminal_and_the_json_give_the_evidence(gate):
    result = gate(run(failing=IDS[2:26]), baselines=[run("old", failing=IDS[:2])])
    stored = json.loads(json.dumps(result.to_json()))
    assert stored == result.to_json()
    state = stored["comparisons"][1]
    assert (state["baseline_rate"], state["candidate_rate"], state["difference"]) == (0.95, 0.4, -0.55)
    assert (state["flipped_down"], state["flipped_up"]) == (IDS[2:26], IDS[:2])
    assert state["p_adjusted"] == 2 * state["p_value"] == 2 * 14 / 2**13
    low, high = (f"{100 * bound:.1f}" for bound in state["ci95"])
    detectable = f"{100 * state['detectable_drop']:.1f}"
    assert f"state_progress 95.0 40.0 -55.0 ({low} to {high}) {detectable} 0.003 failed" in text_of(result)
    assert f"{IDS[9]} and 16 more" in text_of(result)
    assert max(map(len, result.lines())) <= 100


def test_other_metrics_are_shown_and_do_not_decide(gate):
    result = gate(run(failing=IDS), baselines=[run("old")], metrics="coherence")
    shown = {each.metric: (each.difference, each.status) for each in result.comparisons}
    assert (result.exit_code, shown["state_progress"]) == (0, (-1, "not gated"))


@pytest.mark.parametrize(
    ("scenes", "margin", "code"), [(0, 0.2, 0), (0, 0.02, 11), (3, 0.2, 11), (8, 0.2, 1), (8, 0.7, 0)]
)
def test_a_margin_needs_proof_that_the_drop_is_smaller(gate, scenes, margin, code):
    options = {"metrics": "state_progress", "margins": [f"state_progress={margin}"]}
    result = gate(run(failing=IDS[: 2 * scenes]), baselines=[run("old")], **options)
    assert result.exit_code == code
    assert ("within its margin" in text_of(result)) == (margin == 0.7)


def test_a_margin_gates_its_metric_even_if_it_is_not_listed(gate):
    assert gate(run(), baselines=[run("old")], margins=["coherence=0.01"]).exit_code == 11


def no_video(candidate):
    lose_video(candidate, IDS[0])


def error(candidate):
    candidate.active["state"].results[IDS[0]] = Result(CRITERIA["state"], error="blocked")


def abstention(candidate):
    candidate.active["state"].results[IDS[0]] = Result(CRITERIA["state"], {"state_evol": None})


def never_judged(candidate):
    del candidate.active["state"].results[IDS[0]]


@pytest.mark.parametrize("spoil", [no_video, error, abstention, never_judged])
def test_a_task_without_a_verdict_is_exit_10_or_counts_against_the_candidate(gate, spoil):
    candidate = run()
    spoil(candidate)
    assert gate(candidate, minimums=["state_progress=0"]).exit_code == 10
    assert gate(candidate, baselines=[run("old")]).exit_code == 10
    tolerated = gate(candidate, minimums=["state_progress=1"], baselines=[run("old")], allow_missing=1)
    assert (tolerated.exit_code, tolerated.floors[0].rate) == (1, 39 / 40)
    assert tolerated.comparisons[0].flipped_down == IDS[:1]


@pytest.mark.parametrize("task_id", [IDS[0], "names_no_task"])
def test_an_error_outside_the_gated_metrics_is_exit_10_unless_it_is_deselected(gate, task_id):
    candidate = run()
    candidate.active["control"].results[task_id] = Result(CRITERIA["control"], error="quota")
    assert gate(candidate, minimums=["coherence=0"]).exit_code == 10
    selection = dict.fromkeys(IDS, frozenset({"coherence"}))
    assert gate(candidate, minimums=["coherence=0"], selection=selection).exit_code == 0


def test_an_abstention_outside_the_gated_metrics_does_not_matter(gate):
    candidate = run()
    abstention(candidate)
    assert gate(candidate, minimums=["coherence=1"]).exit_code == 0


def test_a_baselines_gaps_cannot_hide_a_drop(gate):
    baseline = run("old")
    for task_id in IDS[:12]:
        lose_video(baseline, task_id)
    assert gate(run(failing=IDS[:12]), baselines=[baseline], allow_missing=12).exit_code == 1


def test_a_lost_worker_wins_over_any_allowance_and_any_verdict(gate):
    for floor in ("state_progress=0", "state_progress=1"):
        result = gate(run(failing=IDS[:1]), minimums=[floor], allow_missing=99, unfinished="a worker died")
        assert (result.exit_code, result.reasons) == (10, ["a worker died"])


def test_no_allowance_passes_a_gate_with_no_verdict_at_all(gate, spec_of):
    assert gate(run(criteria=["control"]), minimums=["state_progress=0"], allow_missing=99).exit_code == 10
    assert evaluate_gate(spec_of(minimums=["coherence@causal=0"]), [run()], None).exit_code == 10
    assert evaluate_gate(spec_of(baselines=[run("old")]), [run()], {}).exit_code == 10


def test_a_subset_is_gated_on_that_subset_and_marked_partial(gate):
    candidate = run(failing=IDS[12:])
    lose_video(candidate, IDS[-1])
    result = gate(candidate, baselines=[run("old")], selection=dict.fromkeys(IDS[:12], ALL))
    assert (result.exit_code, result.partial, result.comparisons[0].tasks) == (0, True, 12)
    assert "Gate PASSED (partial)" in text_of(result)
    assert not gate(run(), baselines=[run("old")], selection=dict.fromkeys(IDS, ALL)).partial


@pytest.mark.parametrize("failing", [(), IDS])
def test_too_few_scenes_are_inconclusive_whatever_happened(gate, failing):
    result = gate(run(failing=failing), baselines=[run("old")], selection=dict.fromkeys(IDS[:10], ALL))
    assert result.exit_code == 11
    assert "covers 5 scenes" in result.reasons[0]


def test_a_subset_that_no_result_could_fail_is_inconclusive(gate):
    baseline, selection = run("old", failing=IDS[6:20]), dict.fromkeys(IDS[:20], ALL)
    result = gate(run(failing=IDS), baselines=[baseline], selection=selection)
    assert (result.exit_code, result.comparisons[0].scenes) == (11, 10)
    assert gate(run(failing=IDS), baselines=[baseline]).exit_code == 1


def test_a_failure_wins_over_an_inconclusive_metric(gate):
    result = gate(run(failing=IDS), baselines=[run("old")], margins=["coherence=0.01"])
    assert result.exit_code == 1


def test_default_metrics_follow_the_selected_criteria(gate):
    selection = dict.fromkeys(IDS, frozenset({"state"}))
    result = gate(run(criteria=["state"]), baselines=[run("old")], selection=selection)
    assert ([each.metric for each in result.comparisons], result.partial) == (["state_progress"], True)
    assert "task_success is not gated" in text_of(result)


def test_a_finished_folder_that_lacks_a_criterion_is_partial_and_drops_no_default_metric(gate):
    result = gate(run(criteria=["state"]), minimums=["state_progress=1"])
    assert (result.exit_code, result.partial) == (0, True)
    assert gate(run(criteria=["state"]), baselines=[run("old")]).exit_code == 10


def test_a_smaller_tasks_folder_than_the_baselines_is_refused_or_else_partial(gate):
    with pytest.raises(SetupError, match="this run lacks 20 tasks of the baseline's"):
        gate(run(ids=IDS[:20]), baselines=[run("old")])
    result = gate(run(ids=IDS[:20]), baselines=[run("old")], allow_protocol_change=True)
    assert (result.exit_code, result.partial) == (0, True)
    assert "this run lacks 20 tasks" in text_of(result)


def test_a_blind_subset_is_inconclusive_although_every_task_has_some_item_selected(gate):
    selection = dict.fromkeys(IDS, frozenset({"control"})) | dict.fromkeys(IDS[:20], ALL)
    result = gate(run(failing=IDS), baselines=[run("old", failing=IDS[6:20])], selection=selection)
    assert result.exit_code == 11


def test_a_floor_on_the_references_verdicts_says_so(gate):
    candidate = run()
    candidate.active["state"].results[IDS[0]].imported = True
    assert "A floor rests on imported verdicts on 1 task" in text_of(
        gate(candidate, minimums=["state_progress=1"])
    )


def test_a_baseline_that_leaves_no_room_to_fall_is_said_to(gate):
    result = gate(run(failing=IDS), baselines=[run("old", failing=IDS[4:])])
    assert result.comparisons[0].detectable_drop is None
    assert "too few scenes for any drop to be significant" in text_of(result)


def test_seeds_find_a_drop_that_no_single_one_shows(gate):
    seeds = [run(f"seed{n}", failing=IDS[6 * n : 6 * n + 6]) for n in range(3)]
    baselines = [run(f"old{n}") for n in range(3)]
    assert [gate(seed, baselines=baselines[:1]).exit_code for seed in seeds] == [0, 0, 0]
    result = gate(*seeds, baselines=baselines)
    assert (result.exit_code, result.comparisons[0].tasks, result.comparisons[0].candidate_rate) == (
        1,
        40,
        0.85,
    )


def test_a_gap_in_one_seed_is_a_gap(gate):
    assert gate(run("a"), run("b", ids=IDS[1:]), minimums=["coherence=0"]).exit_code == 10


def test_drift_that_no_setting_controls_is_a_warning(gate):
    candidate, baseline = run(), run("old")
    candidate.active["state"].results[IDS[0]].model_versions = ["v2"]
    for each, process in ((candidate, "melts"), (baseline, "boils")):
        each.active["state"].results[IDS[1]].prediction = "key"
        each.predictions["key"] = Vote({"expected_process": process}, "", "judge")
    result = gate(candidate, baselines=[baseline])
    assert result.exit_code == 0
    assert result.warnings == [
        "The judge's reported model version changed: v1, v2 against v1.",
        f"The judge was given different predictions on 1 task: {IDS[1]}.",
    ]


def test_a_gated_verdict_that_may_have_missed_its_video_is_a_warning_on_either_side(gate):
    candidate, baseline = run(), run("old")
    candidate.active["state"].results[IDS[0]].warning = "Too few tokens."
    candidate.active["control"].results[IDS[1]].warning = "Not gated."
    baseline.active["artifact"].results[IDS[2]].warning = "Too few tokens."
    assert gate(candidate, baselines=[baseline]).warnings == [
        f"On 1 task of {candidate.name} ({IDS[0]}): Too few tokens.",
        f"On 1 task of old ({IDS[2]}): Too few tokens.",
    ]


def test_gating_the_baselines_own_videos_is_a_warning(gate):
    baseline = run("new")
    baseline.name = "old"
    assert "also the baseline's" in text_of(gate(run("new"), baselines=[baseline]))


def test_a_gate_on_screening_says_so(gate):
    result = gate(run(settings=judge_settings(screening=True)), minimums=["coherence=0"])
    assert SCREENING_NOTICE in result.lines()
    assert "Gate PASSED (screening estimate)" in text_of(result)
