"""`stevo plan`, and the noise that it rests on."""

import json
from functools import cache

import numpy as np
import pytest

from benchmarks.gate_simulation import MODELS, lowered, own_tasks, tasks_of
from benchmarks.simulated_models import PAPER, QUESTIONS, decision, two_models
from stevo_plugin.cli.main import main
from stevo_plugin.gate.known_baseline import published_model
from stevo_plugin.gate.noise import assumed_noise
from tests.support.simulated_runs import (
    add_criterion,
    judge_settings,
    leave_open,
    runs_with,
    save,
    simulated_run,
    take_sample,
    task_ids,
)

LINGBOT = ("--like", "LingBot")
COHERENCE = ("--detect", "coherence=0.2")


@pytest.fixture(scope="module", autouse=True)
def each_noise_is_worked_out_once():
    remembered = cache(assumed_noise)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "stevo_plugin.gate.known_baseline.assumed_noise",
            lambda rates, scene_sizes: remembered(tuple(rates), tuple(scene_sizes)),
        )
        yield


@pytest.fixture
def plan(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["plan", *map(str, arguments), "--format=json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def saved_seeds(answers, tasks, folder):
    runs = runs_with("old", tasks.ids, list(PAPER.question_metrics.values()), answers)
    return [save(run, folder) for run in runs]


def test_the_planned_seeds_catch_the_drop_and_half_as_many_do_not(plan):
    model, rng = published_model("lingbot"), np.random.default_rng(0)
    seeds, tasks = plan(*LINGBOT, *COHERENCE)["seeds"], own_tasks(model)
    pairs = [two_models(tasks, model.rates, lowered(model, "coherence", 0.2), rng) for _ in range(50)]

    def caught(count):
        return np.mean(
            [decision(tasks, old.answers(count), new.answers(count)) == "failed" for old, new in pairs]
        )

    assert caught(seeds // 2) < 0.85 <= caught(seeds)


def test_a_plan_counts_both_sides_videos_their_votes_and_the_predictions(plan):
    found = plan(*LINGBOT, *COHERENCE)
    assert (found["seeds"], found["videos"], found["noise"]) == (2, 4 * 85, "assumed")
    assert (found["fewest_calls"], found["calls"]) == (340 * 9 + 85, 340 * 15 + 85)
    assert plan(*LINGBOT, "--detect=coherence=0.4")["seeds_to_pass"] == found["seeds_to_pass"] == 2
    assert found["days"] == -(-found["calls"] // 250)
    batch = plan(*LINGBOT, *COHERENCE, "--tier=batch")
    assert batch["cost_usd"] == pytest.approx(found["cost_usd"] / 2, abs=0.01)
    assert plan(*LINGBOT, *COHERENCE, "--stevo-ensemble-size=1", "--daily-calls=1000")["days"] == 2
    assert plan(*LINGBOT, *COHERENCE, "--video-seconds=4")["cost_usd"] < found["cost_usd"]


def test_fewer_tasks_a_smaller_drop_or_more_power_take_more_seeds(plan):
    veo = ("--like", "veo 3", "--detect")
    usual = plan(*veo, "coherence=0.15")["seeds"]
    assert plan(*veo, "coherence=0.15", "--sample=85")["seeds"] > usual
    assert plan(*veo, "coherence=0.1")["seeds"] > usual
    assert plan(*veo, "coherence=0.15", "--power=99%")["seeds"] > usual
    assert plan(*veo, "coherence=0.15", "--gate-metrics=coherence", "--power=0.8")["seeds"] < usual


@pytest.mark.parametrize(
    "options", [["coherence=0.05"], ["state_progress=0.1"], ["coherence=0.2", "--sample=10"]]
)
def test_it_says_when_no_number_of_seeds_will_do(plan, capsys, options):
    found = plan(*LINGBOT, "--detect", *options)
    assert [found[key] for key in ("seeds", "videos", "calls", "cost_usd", "days")] == [None] * 5
    assert main(["plan", *LINGBOT, "--detect", *options]) == 0
    assert capsys.readouterr().out.startswith("No number of seeds")


def test_a_budget_catches_what_its_seeds_were_planned_for(plan):
    needed = plan(*LINGBOT, *COHERENCE)
    enough, short = (plan(*LINGBOT, "--budget", needed["cost_usd"] - less) for less in (0, 1))
    assert (enough["seeds"], short["seeds"]) == (needed["seeds"], needed["seeds"] - 1)
    assert enough["smallest_drops"]["coherence"] <= 0.2 < short["smallest_drops"]["coherence"]
    assert plan(*LINGBOT, "--budget=1")["seeds"] is None


def test_several_seeds_of_a_baseline_give_their_own_noise_and_are_not_bought_again(plan, tmp_path):
    rng, tasks = np.random.default_rng(0), tasks_of(85)
    noisy = rng.random((len(QUESTIONS), 85, 3)) < 0.6
    steady = noisy[:, :, [0, 0, 0]]
    found = {
        name: plan("--baseline", *saved_seeds(answers, tasks, tmp_path / name), "--detect=coherence=0.15")
        for name, answers in (("noisy", noisy), ("steady", steady))
    }
    # Seeds that always agree have no noise to average out.
    assert (found["noisy"]["noise"], found["steady"]["seeds"]) == ("measured", None)
    assert found["noisy"]["videos"] == 85 * (2 * found["noisy"]["seeds"] - 3)


def test_measured_noise_agrees_with_the_assumed_where_the_assumption_holds(plan, tmp_path):
    model, tasks = MODELS[0], tasks_of(221)
    answers = two_models(tasks, model.rates, None, np.random.default_rng(1))[0].answers(2)
    measured = plan("--baseline", *saved_seeds(answers, tasks, tmp_path), "--detect=coherence=0.15")
    assumed = plan("--like", model.model, "--detect=coherence=0.15")
    assert measured["seeds"] == assumed["seeds"]
    assert measured["smallest_drops"] == pytest.approx(assumed["smallest_drops"], abs=0.025)


def test_a_baseline_lends_its_judge_its_criteria_and_its_sample(plan, tmp_path):
    ids = task_ids(60)
    baseline = simulated_run("old", ids, settings=judge_settings("gemini-3-flash-preview", size=1))
    folder = save(take_sample(add_criterion(baseline, "same_object"), ids[::2]), tmp_path)
    found = plan("--baseline", folder, "--detect=same_object=0.3")
    assert (found["judges"], found["tasks"]) == (["gemini:gemini-3-flash-preview"], 60)
    assert (found["seeds"], found["calls"]) == (1, 60 * 6)
    larger = plan("--baseline", folder, "--detect=same_object=0.3", "--sample=100", "--judge=openai:mine")
    assert (larger["videos"], larger["cost_usd"], larger["days"]) == (140, None, None)


def test_a_drop_in_one_category_is_planned_for_a_gate_on_it(plan, tmp_path):
    folder = save(simulated_run("old", task_ids(60)), tmp_path)
    found = plan("--baseline", folder, "--detect=coherence@kinematics=0.4")
    assert (found["seeds"], found["gate_metrics"]) == (1, ["coherence@kinematics"])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([*LINGBOT], "--detect"),
        (["--like=wan", *COHERENCE], "WAN 2.2"),
        ([*LINGBOT, "--detect=coherence=20"], "0.2"),
        ([*LINGBOT, "--detect=coherence=0"], "above 0"),
        ([*LINGBOT, "--detect=coherance=0.1"], "coherence"),
        ([*LINGBOT, "--detect=strict_success=0.1"], "no rate"),
        ([*LINGBOT, *COHERENCE, "--power=1"], "--power"),
        ([*LINGBOT, "--budget=5", "--judge=openai:mine"], "--prices"),
        (["--baseline=old", *COHERENCE], "not finished"),
    ],
)
def test_wrong_use_is_named(capsys, tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    ids = task_ids(2)
    save(leave_open(simulated_run("old", ids), "coherence", ids[:1], "pending"), tmp_path)
    assert main(["plan", *arguments]) == 4
    assert named in capsys.readouterr().err


def test_a_drop_beyond_any_seeds_also_gets_the_best_case(plan):
    [wanted] = plan("--like", "Veo 3", "--detect", "coherence=0.05")["detect"]
    assert wanted["seeds"] is None
    assert wanted["seeds_if_alike"] > plan("--like", "Veo 3", "--detect", "coherence=0.1")["seeds"]


@pytest.mark.parametrize(("scenes", "can_pass"), [(22, False), (30, True)])
def test_no_pass_is_promised_on_fewer_scenes_than_the_gate_needs(plan, tmp_path, scenes, can_pass):
    ids = task_ids(scenes, ("cardboard",))
    folder = save(simulated_run("good", ids, failing=ids[:2]), tmp_path)
    assert (plan("--baseline", folder, *COHERENCE)["seeds_to_pass"] is not None) == can_pass


def test_a_baseline_of_one_question_is_planned_for_that_question_alone(plan, tmp_path):
    ids = task_ids(30)
    folder = save(simulated_run("state", ids, failing=ids[::2], criteria=["state"]), tmp_path)
    assert list(plan("--baseline", folder, "--detect=state_progress=0.4")["smallest_drops"]) == [
        "state_progress"
    ]
