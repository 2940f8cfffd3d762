import json

import pytest
from pydantic import TypeAdapter

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.findings import BelowFloor, CommandUnfinished, TooFewScenes
from stevo_plugin.reporting.gate import GateReport
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.result import Result
from stevo_plugin.scoring.paired import Paired, task_pairs
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.voting.store import Vote
from tests.support.simulated_runs import (
    judge_settings,
    leave_open,
    lose_video,
    simulated_run,
    take_sample,
    task_ids,
)

IDS = task_ids(20)
WIDE = task_ids(40, ["cardboard"])
"""A scene for each task, so that even a part has enough of them to pass on."""
ALL = frozenset({"control", "artifact", "coherence", "state"})


@pytest.fixture
def path_of(path_in_memory):
    return path_in_memory


def run(name="new", ids=IDS, **options):
    return simulated_run(name, ids, **options)


def kinds(findings):
    return {each.kind for each in findings}


def wide_run(name="new", ids=WIDE, **options):
    return run(name, ids=ids, **options)


def text_of(result):
    return " ".join(" ".join(result.lines()).split())


@pytest.mark.parametrize(("floor", "code"), [("0.7", 0), ("0.701", 1)])
def test_a_floor_is_on_the_measured_rate_and_equal_is_enough(gate, floor, code):
    assert gate(run(failing=IDS[:12]), minimums=[f"state_progress={floor}"]).exit_code == code


def test_a_categorys_floor_sees_only_that_category(gate):
    floors = ["state_progress@continuous=0.95", "state_progress@kinematics=0.95"]
    result = gate(run(failing=IDS[:2]), minimums=floors)
    assert [(floor.rate, floor.status) for floor in result.floors] == [(0.9, "failed"), (1, "passed")]
    assert result.causes == [BelowFloor("state_progress@continuous", 0.9, 0.95, gaps_decide=False)]


@pytest.mark.parametrize(
    ("scenes", "metrics", "code"), [(6, None, 1), (5, None, 11), (5, "state_progress", 1)]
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
    assert state["p_adjusted"] == 3 * state["p_value"] == 3 * 14 / 2**13
    low, high = (f"{100 * bound:.1f}" for bound in state["ci95"])
    assert f"state progress 95.0 40.0 -55.0 ({low} to {high}) 20 0.005 failed" in text_of(result)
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
    assert ("drop_within_margin" in kinds(result.cautions)) == (margin == 0.7)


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


def pending(candidate):
    candidate.active["state"].results[IDS[0]] = Result(CRITERIA["state"], pending=True)


def doubtful(candidate):
    candidate.active["state"].results[IDS[0]].warning = "Too few tokens."


@pytest.mark.parametrize("spoil", [no_video, error, abstention, never_judged, pending, doubtful])
def test_a_task_without_a_verdict_is_exit_10_or_counts_against_the_candidate(gate, spoil):
    candidate = run()
    spoil(candidate)
    assert gate(candidate, minimums=["state_progress=0"]).exit_code == 10
    assert gate(candidate, baselines=[run("old")]).exit_code == 10
    tolerated = gate(candidate, minimums=["state_progress=1"], baselines=[run("old")], allow_missing=1)
    assert (tolerated.exit_code, tolerated.floors[0].rate) == (10 if spoil is pending else 1, 39 / 40)
    assert tolerated.comparisons[0].flipped_down == IDS[:1]


@pytest.mark.parametrize("task_id", [IDS[0], "names_no_task"])
def test_an_error_outside_the_gated_metrics_is_exit_10_unless_it_is_deselected(gate, task_id):
    candidate = run()
    candidate.active["control"].results[task_id] = Result(CRITERIA["control"], error="quota")
    assert gate(candidate, minimums=["coherence=0"]).exit_code == 10
    selection = dict.fromkeys(IDS, frozenset({"coherence"}))
    assert gate(candidate, minimums=["coherence=1"], selection=selection).exit_code == 0


def test_an_abstention_outside_the_gated_metrics_does_not_matter(gate):
    candidate = run()
    abstention(candidate)
    assert gate(candidate, minimums=["coherence=1"]).exit_code == 0


@pytest.mark.parametrize("reason", ["cut_off", "stopped", "stale", "pending"])
@pytest.mark.parametrize("unfinished", [IDS, IDS[:20]])
def test_control_that_was_selected_and_not_finished_is_a_gap_and_is_not_left_out(gate, reason, unfinished):
    result = gate(leave_open(run(), "control", unfinished, reason), baselines=[run("old")])
    assert (result.exit_code, result.left_out, len(result.without_verdict)) == (10, {}, len(unfinished))
    assert "observation control 100.0 n/a 20 incomplete" in text_of(result)
    assert {gap.cause for gap in result.without_verdict} == {"cut_off" if reason == "stopped" else reason}
    with pytest.raises(SetupError, match="overwritten" if reason == "stale" else "Finish judging it"):
        gate(run(), baselines=[leave_open(run("old"), "control", unfinished, reason)])


def test_an_unfinished_item_is_a_gap_even_where_no_gated_metric_needs_it(gate):
    candidate = leave_open(run(), "control", IDS[:1], "cut_off")
    assert gate(candidate, minimums=["coherence=1"]).exit_code == 10
    assert (
        gate(leave_open(run(), "control", IDS[:1], "not_selected"), minimums=["coherence=1"]).exit_code == 0
    )


@pytest.mark.parametrize("metric", ["state_progress", "mean_pass_rate"])
def test_the_interval_is_the_pairs_own_whatever_else_is_gated(gate, metric):
    candidate, baseline = run(failing=IDS[:10]), run("old")
    plain = Paired(task_pairs(AnswerTable([candidate]), AnswerTable([baseline]), metric)).interval
    for metrics in (None, metric, "coherence"):
        comparisons = gate(candidate, baselines=[baseline], metrics=metrics).comparisons
        assert {each.metric: each.ci95 for each in comparisons}[metric] == pytest.approx(plain, abs=1e-6)


def test_a_stored_gate_opens_with_its_findings(gate):
    candidate = leave_open(wide_run(failing=WIDE[:4]), "control", WIDE[-1:], "error")
    candidate.input_notices = ["The map is odd."]
    result = gate(candidate, baselines=[wide_run("old")], minimums=["coherence=0"], allow_missing=1)
    assert all([result.causes, result.cautions, result.without_verdict, result.more_seeds])
    assert TypeAdapter(GateReport).validate_python(result.to_json()) == result


def test_a_baselines_gaps_cannot_hide_a_drop(gate):
    baseline = run("old")
    for task_id in IDS[:12]:
        lose_video(baseline, task_id)
    assert gate(run(failing=IDS[:12]), baselines=[baseline], allow_missing=12).exit_code == 1


def test_a_lost_worker_wins_over_any_allowance_and_any_verdict(gate):
    for floor in ("state_progress=0", "state_progress=1"):
        result = gate(run(failing=IDS[:1]), minimums=[floor], allow_missing=99, unfinished="a worker died")
        assert (result.exit_code, result.causes) == (10, [CommandUnfinished("a worker died")])


def test_no_allowance_passes_a_gate_with_no_verdict_at_all(gate, spec_of):
    assert gate(run(criteria=["control"]), minimums=["state_progress=0"], allow_missing=99).exit_code == 10
    assert evaluate_gate(spec_of(minimums=["coherence@causal=0"]), [run()], None).exit_code == 10
    assert evaluate_gate(spec_of(baselines=[run("old")]), [run()], {}).exit_code == 10


def test_a_subset_is_gated_on_that_subset_and_marked_partial(gate):
    candidate = wide_run(failing=WIDE[30:])
    lose_video(candidate, WIDE[-1])
    result = gate(candidate, baselines=[wide_run("old")], selection=dict.fromkeys(WIDE[:30], ALL))
    assert (result.exit_code, result.partial, result.comparisons[0].tasks) == (0, True, 30)
    assert "Gate PASSED (partial)" in text_of(result)
    assert not gate(wide_run(), baselines=[wide_run("old")], selection=dict.fromkeys(WIDE, ALL)).partial


@pytest.mark.parametrize("failing", [(), IDS])
def test_too_few_scenes_are_inconclusive_whatever_happened(gate, failing):
    result = gate(run(failing=failing), baselines=[run("old")], selection=dict.fromkeys(IDS[:10], ALL))
    assert result.exit_code == 11
    assert (result.causes[0], result.seeds_needed) == (TooFewScenes("task_success", 5, 6), None)


def test_a_subset_that_no_result_could_fail_is_inconclusive_even_beside_a_floor(gate):
    selection = dict.fromkeys(IDS, frozenset({"control"})) | dict.fromkeys(IDS[:28], ALL)
    options = {"baselines": [run("old", failing=IDS[:28])], "metrics": "task_success,state_progress"}
    result = gate(run(failing=IDS), selection=selection, minimums=["coherence=0.5"], **options)
    assert (result.exit_code, kinds(result.causes)) == (11, {"too_few_passes"})
    assert gate(run(failing=IDS), **options).exit_code == 1


def test_a_failure_wins_over_an_inconclusive_metric(gate):
    result = gate(run(failing=IDS), baselines=[run("old")], margins=["coherence=0.01"])
    assert result.exit_code == 1


def test_default_metrics_follow_the_selected_criteria(gate):
    selection = dict.fromkeys(IDS, frozenset({"state"}))
    result = gate(run(criteria=["state"]), baselines=[run("old")], selection=selection)
    assert ([each.metric for each in result.comparisons], result.partial) == (["state_progress"], True)
    assert "it leaves out task success, observation control" in result.decision


def test_a_finished_folder_that_lacks_a_criterion_is_partial_and_drops_no_default_metric(gate):
    result = gate(run(criteria=["state"]), minimums=["state_progress=1"])
    assert (result.exit_code, result.partial) == (0, True)
    assert gate(run(criteria=["state"]), baselines=[run("old")]).exit_code == 10


def test_a_smaller_tasks_folder_than_the_baselines_is_refused_or_else_partial(gate):
    with pytest.raises(SetupError, match="this run lacks 10 tasks of the baseline's"):
        gate(wide_run(ids=WIDE[:30]), baselines=[wide_run("old")])
    result = gate(wide_run(ids=WIDE[:30]), baselines=[wide_run("old")], allow_protocol_change=True)
    assert (result.exit_code, result.partial) == (0, True)
    assert "this run lacks 10 tasks" in text_of(result)


def test_a_floor_on_the_references_verdicts_says_so(gate):
    candidate = run()
    candidate.active["state"].results[IDS[0]].imported = True
    assert kinds(gate(candidate, minimums=["state_progress=1"]).cautions) == {"imported_verdicts"}


def test_seeds_find_a_drop_that_no_single_one_shows(gate):
    seeds = [run(f"seed{n}", failing=IDS[6 * n : 6 * n + 6]) for n in range(3)]
    baselines = [run(f"old{n}") for n in range(3)]
    assert [gate(seed, baselines=baselines[:1]).exit_code for seed in seeds] == [11, 11, 11]
    result = gate(*seeds, baselines=baselines)
    assert (result.exit_code, result.comparisons[0].tasks, result.comparisons[0].candidate_rate) == (
        1,
        40,
        0.85,
    )


def test_a_gap_in_one_seed_is_a_gap(gate):
    assert gate(run("a"), run("b", ids=IDS[1:]), minimums=["coherence=0"]).exit_code == 10


def test_drift_that_no_setting_controls_is_a_warning(gate):
    candidate, baseline = wide_run(), wide_run("old")
    candidate.active["state"].results[WIDE[0]].model_versions = ["v2"]
    for each, process in ((candidate, "melts"), (baseline, "boils")):
        each.active["state"].results[WIDE[1]].prediction = "key"
        each.predictions["key"] = Vote({"expected_process": process}, "", "judge")
    result = gate(candidate, baselines=[baseline])
    assert result.exit_code == 0
    assert result.warnings == [
        "The judge's reported model version changed: v1, v2 against v1.",
        f"The judge was given different predictions on 1 task: {WIDE[1]}.",
    ]


@pytest.mark.parametrize("side", ["candidate", "baseline"])
def test_a_doubtful_vote_is_a_gap_on_either_side(gate, side):
    runs = {"candidate": run(), "baseline": run("old")}
    runs[side].active["state"].results[IDS[0]].warning = "Too few tokens."
    result = gate(runs["candidate"], baselines=[runs["baseline"]])
    assert (result.exit_code, [gap.side for gap in result.without_verdict]) == (10, [side])
    assert result.warnings == [f"On 1 task of {runs[side].name} ({IDS[0]}): Too few tokens."]


def test_an_error_on_one_question_is_a_gap_and_leaves_the_others_answers(gate):
    candidate = run()
    result = candidate.active["control"].results[IDS[0]]
    result.error = "quota"
    del result.verdicts["trigger_applied"]
    assert gate(candidate, minimums=["observation_control=1"]).exit_code == 10
    assert gate(candidate, minimums=["observation_control=1"], allow_missing=1).exit_code == 0
    assert gate(candidate, minimums=["action_control=1"], allow_missing=1).exit_code == 1


def test_a_check_that_only_gaps_failed_is_incomplete_and_one_that_fails_anyway_says_so(gate):
    candidate = run(failing=IDS[20:])
    for task_id in IDS[:20]:
        candidate.active["coherence"].results[task_id] = Result(CRITERIA["coherence"], error="quota")
    result = gate(candidate, minimums=["coherence=0.9", "state_progress=0.9"], baselines=[run("old")])
    shown = {each.metric: each.status for each in result.comparisons}
    assert (result.exit_code, [floor.status for floor in result.floors]) == (10, ["incomplete", "failed"])
    assert (shown["coherence"], shown["state_progress"]) == ("incomplete", "failed")
    assert "whatever the gaps hold, state progress is 50%" in result.decision


def test_videos_that_are_the_baselines_are_counted_under_any_id(gate):
    candidate, baseline = wide_run(), wide_run("old")
    for ours, theirs in zip(WIDE[:12], WIDE[-12:], strict=True):
        candidate.tasks[ours].video_sha256 = baseline.tasks[theirs].video_sha256
    result = gate(candidate, baselines=[baseline])
    assert result.decision.endswith("the baseline has 12 of its videos too.")
    assert result.warnings[0].startswith("12 of the 40 videos of new are also the baseline's")


def test_both_sides_notices_are_warnings(gate):
    candidate, baseline = run(), run("old")
    candidate.input_notices = ["The map is odd."]
    baseline.tasks[IDS[0]].video_sha256 = baseline.tasks[IDS[1]].video_sha256
    found = [(each.side, each.notice.kind) for each in gate(candidate, baselines=[baseline]).cautions]
    assert found == [("candidate", "plain"), ("baseline", "tasks_share_videos")]


def test_the_range_of_the_seeds_is_shown_and_checkpoints_are_noticed(gate):
    seeds = [run("a", failing=IDS[:30]), run("b")]
    result = gate(*seeds, minimums=["state_progress=0.5"])
    assert (result.floors[0].seed_rates, result.warnings) == ([0.25, 1], [])
    assert "this, 2 seeds state progress 25.0 to 100.0" in text_of(result)
    for key, warned in (("seed", False), ("step", True)):
        for number, each in enumerate(seeds):
            each.generator = {"model": "m", key: number}
        assert ("different checkpoints" in text_of(gate(*seeds, minimums=["coherence=1"]))) == warned


@pytest.mark.parametrize(
    ("ours", "theirs", "warned"), [(False, True, True), (None, False, True), (None, True, False)]
)
def test_other_prompts_on_one_side_are_a_warning(gate, ours, theirs, warned):
    candidate, baseline = run(), run("old")
    candidate.generator, baseline.generator = {"benchmark_prompts": ours}, {"benchmark_prompts": theirs}
    assert ("tasks' own prompts" in text_of(gate(candidate, baselines=[baseline]))) == warned


@pytest.mark.parametrize("selection", [None, dict.fromkeys(WIDE[:30], ALL)])
@pytest.mark.parametrize("known", [WIDE, WIDE[:30], WIDE[:32]])
def test_a_sample_is_gated_whole_against_any_baseline_that_holds_it(gate, selection, known):
    options = {"baselines": [take_sample(wide_run("old"), known) if known != WIDE else wide_run("old")]}
    result = gate(take_sample(wide_run(), WIDE[:30]), selection=selection, **options)
    assert (result.exit_code, result.sample, result.partial) == (0, 30, True)
    assert result.decision.startswith("Gate PASSED (sample of 30 tasks): ")
    assert gate(take_sample(wide_run(failing=WIDE), WIDE[:30]), selection=selection, **options).exit_code == 1


def test_a_sample_with_a_gap_or_cut_down_is_not_whole(gate):
    candidate = take_sample(run(), IDS[:28])
    result = gate(candidate, minimums=["coherence=1"], selection=dict.fromkeys(IDS[:4], ALL))
    assert result.headline == "Gate PASSED (sample of 28 tasks, partial)"
    lose_video(candidate, IDS[0])
    assert gate(candidate, minimums=["coherence=0.5"]).exit_code == 10


def test_visible_twins_do_not_lift_the_hidden_tasks_over_a_floor(gate):
    twins = task_ids(20, ("00",))
    candidate = run(ids=IDS + twins, failing=IDS)
    for task_id in twins:
        candidate.tasks[task_id].derived = True
    floor = gate(candidate, minimums=["state_progress=0.1"]).floors[0]
    assert (floor.status, floor.rate, floor.tasks) == ("failed", 0, 40)


def test_a_gate_on_screening_says_so(gate):
    result = gate(run(settings=judge_settings(screening=True)), minimums=["coherence=1"])
    assert SCREENING_NOTICE in result.lines()
    assert "Gate PASSED (screening estimate)" in text_of(result)
