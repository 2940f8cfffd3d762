"""What the default gate watches, what it leaves out, and when it is blind."""

import random
from dataclasses import replace

import pytest

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.findings import SignificantDrop, TooFewPasses
from stevo_plugin.reporting.gate_markdown import markdown_summary
from stevo_plugin.runs.result import Result
from tests.support.simulated_runs import add_criterion, answer, judge_settings, simulated_run, task_ids

IDS = task_ids(38, ("cardboard",))
QUESTIONS = PROTOCOLS["paper"].questions
CONTROL = {"observation_control", "action_control"}
DEFAULTS = {
    "task_success",
    "state_progress",
    "physical_plausibility",
    "coherence",
    "mean_pass_rate",
} | CONTROL


@pytest.fixture
def path_of(path_in_memory):
    return path_in_memory


def run(name="new", **options):
    return simulated_run(name, IDS, **options)


def gated(result):
    return {each.metric: each for each in result.comparisons if each.status != "not gated"}


def having(result, status):
    return {each.metric for each in result.comparisons if each.status == status}


def screened(name, **options):
    made = run(name, settings=judge_settings(screening=True), **options)
    return answer(answer(made, "artifact", IDS, None), "trigger_applied", IDS, None)


def test_plausible_physics_falling_from_12_of_38_scenes_to_none_is_blocked(gate):
    teacher = answer(run("teacher", failing=IDS[3:]), "artifact", IDS[12:], False)
    student = answer(run("student", failing=IDS), "artifact", IDS, False)
    result = gate(student, baselines=[teacher])
    assert (result.exit_code, gated(result).keys()) == (1, DEFAULTS)
    assert gated(result)["physical_plausibility"].p_value == 2**-12
    assert having(result, "blind") == {"task_success", "state_progress"}
    assert result.causes[0] == SignificantDrop("physical_plausibility", 12 / 38, 0, gaps_decide=False)
    assert result.decision.startswith("Gate FAILED: physical plausibility dropped")
    assert " ".join(" ".join(result.lines()).split()).startswith(result.decision)
    assert markdown_summary([student], result).splitlines()[2] == f"**{result.decision}**"
    assert next(iter(result.to_json())) == "decision"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_question_of_the_protocol_can_fail_it(gate, protocol):
    for question in PROTOCOLS[protocol].questions:
        candidate = answer(run(protocol=protocol, failing=IDS[20:]), question, IDS[:10], False)
        result = gate(candidate, baselines=[run("old", protocol=protocol, failing=IDS[20:])])
        assert (candidate.questions[question].metric.name in having(result, "failed"), result.left_out) == (
            True,
            {},
        )


def test_the_mean_sees_a_drop_that_is_too_small_in_each_question(gate):
    candidate = run(failing=IDS)
    for index, question in enumerate(QUESTIONS[:4]):
        answer(candidate, question, IDS[3 * index : 3 * index + 3], False)
    result = gate(candidate, baselines=[run("old", failing=IDS)])
    assert having(result, "failed") == {"mean_pass_rate"}
    assert gated(result)["mean_pass_rate"].difference == pytest.approx(-12 / 5 / 38)
    assert gated(result)["mean_pass_rate"].p_adjusted == pytest.approx(2**-12 * 7 / 3)


def test_named_metrics_share_the_error_rate_equally(gate):
    result = gate(run(failing=IDS[:6]), baselines=[run("old")], metrics="state_progress,coherence")
    assert gated(result)["state_progress"].p_adjusted == 2 * 2**-6


def test_a_blind_metric_among_others_is_shown_as_blind(gate):
    result = gate(run(failing=IDS), baselines=[run("old", failing=IDS[3:])])
    assert (result.exit_code, having(result, "blind")) == (0, {"task_success", "state_progress"})
    assert result.cautions == [TooFewPasses("task_success", 3), TooFewPasses("state_progress", 3)]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, 11),
        ({"minimums": ["coherence=0"]}, 11),
        ({"minimums": ["coherence=0.5"]}, 0),
        ({"margins": ["state_progress=0.5"]}, 11),
    ],
)
def test_a_gate_that_could_not_have_failed_is_inconclusive(gate, options, code):
    baseline = run("old", failing=IDS[3:])
    result = gate(run(failing=IDS), baselines=[baseline], metrics="state_progress", **options)
    assert (result.exit_code, result.comparisons[0].status) == (code, "blind")
    assert [cause.remedies[0] for cause in result.causes] == (["watch_every_question"] if code == 11 else [])


@pytest.mark.parametrize(("floor", "code"), [(0, 11), (0.5, 11), (0.51, 0)])
def test_a_floor_that_the_answers_by_rule_already_meet_is_blind(gate, floor, code):
    candidate = answer(run(), "trigger_applied", IDS[:19], "by rule")
    assert gate(candidate, minimums=[f"action_control={floor}"]).exit_code == code


@pytest.mark.parametrize("seed", range(4))
def test_a_blind_check_would_not_stop_a_candidate_that_failed_everything(gate, seed):
    rng = random.Random(seed)
    baseline, worst = run("old"), run()
    for question in QUESTIONS:
        passing = rng.sample(IDS, rng.randrange(1, 12))
        answer(answer(baseline, question, IDS, False), question, passing, True)
        answer(worst, question, IDS, False)
    unchanged = replace(baseline, name="new", folder=worst.folder)
    result, at_worst = (gate(each, baselines=[baseline]) for each in (unchanged, worst))
    assert having(result, "blind") == having(at_worst, "blind") != set()
    assert having(at_worst, "passed") == set()


def test_what_the_judge_cannot_answer_is_left_out(gate):
    result = gate(screened("new"), baselines=[screened("old")])
    assert (result.exit_code, set(result.left_out)) == (
        0,
        {"task_success", "physical_plausibility", "action_control"},
    )
    assert "it leaves out task success" in result.decision
    assert gate(screened("new", failing=IDS), baselines=[screened("old")]).exit_code == 1
    silent = answer(screened("new"), "state_evol", IDS, None)
    assert gate(silent, baselines=[screened("old")]).exit_code == 10


@pytest.mark.parametrize("side", ["new", "old"])
@pytest.mark.parametrize("metrics", [None, "mean_pass_rate"])
def test_the_mean_counts_the_same_questions_on_both_sides(gate, side, metrics):
    runs = {name: run(name, failing=IDS) for name in ("new", "old")}
    runs[side] = run(side, failing=IDS, criteria=["artifact", "coherence", "state"])
    result = gate(runs["new"], baselines=[runs["old"]], metrics=metrics)
    mean = gated(result)["mean_pass_rate"]
    assert (result.exit_code, mean.difference, mean.baseline_rate) == (0, 0, pytest.approx(2 / 3))
    assert set(result.left_out) == (set() if metrics else CONTROL)
    assert (
        "mean pass rate counts only physical plausibility, coherence and state progress." in result.warnings
    )


def test_an_answer_by_rule_on_either_side_is_not_in_the_mean(gate):
    baseline = answer(run("old", failing=IDS), "trigger_applied", IDS, "by rule")
    mean = gated(gate(run(failing=IDS), baselines=[baseline]))["mean_pass_rate"]
    assert (mean.candidate_rate, mean.baseline_rate) == (0.75, 0.75)


def test_a_floor_on_the_mean_takes_the_summarys_rate(gate):
    candidate = answer(run(failing=IDS), "trigger_applied", IDS[:19], "by rule")
    floor = gate(candidate, minimums=["mean_pass_rate=0.775"]).floors[0]
    assert (floor.status, floor.rate) == ("passed", 0.775)


def test_control_under_other_settings_is_left_out_and_its_errors_still_count(gate):
    candidate = run()
    candidate.active["control"].settings = judge_settings(size=5)
    result = gate(candidate, baselines=[run("old")])
    assert (result.exit_code, set(result.left_out)) == (0, CONTROL)
    assert "not gated, because the runs differ in ensemble size: 5 against 3" in result.warnings[0]
    candidate.active["control"].results[IDS[0]] = Result(CRITERIA["control"], error="quota")
    assert gate(candidate, baselines=[run("old")]).exit_code == 10
    with pytest.raises(SetupError, match="ensemble size"):
        gate(candidate, baselines=[run("old")], margins=["action_control=0.2"])


def test_a_gap_in_the_baselines_control_leaves_out_that_task_alone(gate):
    baseline = run("old")
    baseline.active["control"].results[IDS[0]] = Result(CRITERIA["control"], error="quota")
    result = gate(run(), baselines=[baseline])
    assert (result.exit_code, gated(result)["action_control"].tasks) == (0, 37)
    assert f"leaves out 1 task ({IDS[0]})" in result.warnings[0]
    assert gate(answer(run(), "occlusion_done", IDS, False), baselines=[baseline]).exit_code == 1


def test_tolerated_errors_in_control_count_against_the_candidate(gate):
    candidate = run()
    for task_id in IDS[:12]:
        candidate.active["control"].results[task_id] = Result(CRITERIA["control"], error="quota")
    result = gate(candidate, baselines=[run("old")], allow_missing=12)
    assert (result.exit_code, having(result, "failed") >= CONTROL) == (1, True)


def test_a_baseline_whose_state_items_all_ended_in_errors_is_refused(gate):
    baseline = run("old")
    baseline.active["state"].results = {t: Result(CRITERIA["state"], error="quota") for t in IDS}
    with pytest.raises(SetupError, match="Finish judging it"):
        gate(run(), baselines=[baseline])


def test_a_users_criterion_is_watched_where_both_sides_have_the_same(gate):
    candidate = add_criterion(run(), "same_object", failing=IDS)
    result = gate(candidate, baselines=[add_criterion(run("old"), "same_object")])
    assert having(result, "failed") == {"same_object"}
    lacking, reworded = run("none"), add_criterion(run("other"), "same_object", question="Is it red?")
    result = gate(candidate, baselines=[lacking])
    assert (result.exit_code, list(result.left_out)) == (0, ["same_object"])
    with pytest.raises(SetupError, match="definition of same_object"):
        gate(candidate, baselines=[reworded])
    for baseline in (lacking, reworded):
        with pytest.raises(SetupError, match="same_object"):
            gate(candidate, baselines=[baseline], metrics="same_object", extra_metrics=["same_object"])
    assert gate(candidate, minimums=["same_object=0.1"], extra_metrics=["same_object"]).exit_code == 1


@pytest.mark.parametrize(("scenes", "code"), [(10, 11), (12, 11), (28, 11), (29, 0)])
def test_equal_results_on_too_few_tasks_rule_out_nothing(gate, scenes, code):
    """If a tenth of the videos failed everything, 28 scenes would miss them all over 5% of the time."""
    candidate, baseline = (simulated_run(name, IDS[:scenes]) for name in ("new", "old"))
    result = gate(candidate, baselines=[baseline])
    assert (result.exit_code, result.seeds_needed, result.commands) == (code, None, [])
    assert gate(candidate, minimums=["coherence=0.9"]).exit_code == 0


def test_a_fall_that_is_neither_significant_nor_ruled_out_is_inconclusive(gate):
    candidate = answer(run(), "coherence", IDS[:4], False)
    result = gate(candidate, baselines=[run("old")], metrics="coherence")
    assert (result.exit_code, [cause.kind for cause in result.causes]) == (11, ["drop_not_ruled_out"])
    assert (
        gate(candidate, baselines=[run("old")], metrics="coherence", margins=["coherence=0.3"]).exit_code == 0
    )


def test_a_users_margin_replaces_the_default_of_its_metric_alone(gate):
    margins = {name: each.margin for name, each in gated(gate(run(), baselines=[run("old")])).items()}
    assert margins == dict.fromkeys(DEFAULTS, 0.2) | {"mean_pass_rate": 0.1}
    result = gate(run(), baselines=[run("old")], margins=["coherence=0.3"])
    assert {name: each.margin for name, each in gated(result).items()} == margins | {"coherence": 0.3}


def test_a_significant_drop_fails_within_the_default_margin_and_passes_within_the_users(gate):
    ids = task_ids(100, ("cardboard",))
    candidate = simulated_run("new", ids, failing=ids[:7])
    options = {"baselines": [simulated_run("old", ids)], "metrics": "state_progress"}
    result = gate(candidate, **options)
    assert (result.exit_code, result.comparisons[0].ci95[0] > -0.2) == (1, True)
    assert gate(candidate, margins=["state_progress=0.2"], **options).exit_code == 0


@pytest.mark.parametrize("failing", [0, 4, 38])
def test_the_first_sentence_takes_two_lines_at_most(gate, failing):
    candidate = run()
    for question in QUESTIONS:
        answer(candidate, question, IDS[:failing], False)
    assert len(gate(candidate, baselines=[run("old")]).decision) < 190


def test_a_baseline_that_an_earlier_method_screened_is_not_refused_but_warned_of(gate):
    baseline, candidate = screened("old"), screened("new")
    for version, each in ((4, baseline), (5, candidate)):
        for judging in each.judgings:
            judging.settings["judges"] = [
                {"provider": "screen", "model": "", "settings": {"signals": version}}
            ]
            for result in judging.results.values():
                result.model_versions = [f"signals-{version}"]
    result = gate(candidate, baselines=[baseline])
    assert (result.exit_code, "signals-5 against signals-4" in str(result.warnings)) == (0, True)
