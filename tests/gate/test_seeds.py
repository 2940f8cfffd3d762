"""The seeds that an inconclusive gate asks for, and the commands that make them."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gate_simulation import MODELS, tasks_of
from benchmarks.simulated_models import follow_advice, two_models
from stevo_plugin.evaluation.settings import read_settings
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.reporting.gate import gate_report
from stevo_plugin.reporting.gate_markdown import markdown_summary
from tests.support.simulated_runs import add_criterion, answer, judge_settings, simulated_run, task_ids

IDS = task_ids(30, ("cardboard",))


def noisy(name, first, outputs=None, **generator):
    """Six of its videos are incoherent."""
    run = answer(simulated_run(name, IDS), "coherence", IDS[first : first + 6], False)
    run.outputs = Path("outputs", outputs or name).absolute()
    run.generator = generator or None
    return run


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_step_to_the_advised_seeds_nearly_always_decides():
    rng, tasks = np.random.default_rng(0), tasks_of(40)
    endings = [follow_advice(tasks, *two_models(tasks, MODELS[2].rates, None, rng)) for _ in range(30)]
    advised = [(status, len(looks)) for status, looks in endings if len(looks) > 1]
    assert len(advised) > 15
    assert advised.count(("passed", 2)) >= 0.85 * len(advised)


def test_only_an_inconclusive_gate_asks_for_seeds(gate):
    baseline = noisy("old", 0)
    assert gate(noisy("new", 6), baselines=[baseline]).seeds_needed > 1
    for options in ({"minimums": ["coherence=1"]}, {"unfinished": "a worker died"}):
        assert gate(noisy("new", 6), baselines=[baseline], **options).seeds_needed is None
    assert gate(noisy("new", 0), baselines=[baseline]).to_json()["seeds_needed"] is None


def test_no_more_is_asked_of_seeds_that_always_agree(gate):
    result = gate(noisy("a", 6), noisy("b", 6), baselines=[noisy("c", 0), noisy("d", 0)])
    assert (result.exit_code, result.seeds_needed, result.commands) == (11, None, [])


def test_the_commands_make_only_the_new_seeds_and_keep_the_gates_options(gate):
    baseline = noisy("v1", 0, "m_v1", model="m", seed=0, checkpoint="my runs/old.pt")
    candidate = noisy("v2", 6, "m_v2_seed1", model="m", seed=1)
    result = gate(candidate, baselines=[baseline], minimums=["coherence=0.5"], metrics="coherence")
    old, new, _, judge, decide = map(shlex.split, result.commands)
    more = range(1, result.seeds_needed)
    assert old[2:] == [
        "--models=m",
        "--run-name=v1",
        "--seeds",
        *map(str, more),
        "--set=checkpoint=my runs/old.pt",
    ]
    assert new[2:] == ["--models=m", "--run-name=v2", "--seeds", *(str(seed + 1) for seed in more)]
    assert judge[1:3] == ["--stevo-outputs=outputs/m_v2_seed2", "--stevo-outputs=outputs/m_v2_seed3"]
    assert decide[2:4] == ["runs/v2", "runs/v2-m_v2_seed2"]
    assert decide[-2:] == ["--min=coherence=0.5", "--gate-metrics=coherence"]
    assert f"  {result.commands[0]}" in result.lines()
    assert f"\n    {result.commands[0]}\n" in markdown_summary([candidate], result)


def test_two_sides_that_used_one_folder_do_not_share_their_new_seeds(gate):
    result = gate(noisy("v2", 6, "m_ci", model="m"), baselines=[noisy("v1", 0, "m_ci", model="m")])
    assert [side.run_name for side in result.more_seeds.sides] == ["ci_baseline", "ci"]


def test_videos_from_another_generator_get_no_generate_command(gate):
    result = gate(noisy("new", 6), baselines=[noisy("old", 0)])
    assert [command.split()[0] for command in result.commands] == ["pytest", "pytest", "stevo"]
    assert "outputs/old_seed1" in " ".join(result.next_steps())


def test_new_seeds_are_named_as_those_that_were_judged_together(gate):
    result = gate(noisy("v2-v2_seed0", 6, "v2_seed0", seed=0), baselines=[noisy("old", 0)])
    assert shlex.split(result.commands[-1])[2:4] == ["runs/v2-v2_seed0", "runs/v2-v2_seed1"]


def judged_unusually(run):
    for judging in run.judgings:
        judging.settings = judge_settings("judge-2" if judging.criterion == "state" else "judge-1", size=1)
        judging.settings["judges"][0]["settings"] = {"fps": 1, "thinking": "low"}
    for task in run.tasks.values():
        task.frame = Path("my tasks", task.id, "frame.png").absolute()
    run.store = Path("votes").absolute()
    return add_criterion(run, "same_object")


def test_the_commands_judge_the_new_seeds_as_the_run_was_judged(gate):
    candidate = judged_unusually(noisy("v2", 6, "m_v2", model="m"))
    result = gate(candidate, baselines=[judged_unusually(noisy("v1", 0, "m_v1", model="m"))])
    _, generate, _, judge, _ = map(shlex.split, result.commands)
    assert "--tasks-root=my tasks" in generate
    assert set(judge) >= {
        "--stevo-tasks=my tasks",
        "--stevo-cache-dir=votes",
        "--stevo-judge=gemini:judge-1",
        "--stevo-criterion-judge=state=gemini:judge-2",
        "--stevo-ensemble-size=1",
        "--stevo-thinking=low",
    }
    # A default rate that is spelt out is no longer raised, and a run with no prediction can lend none.
    assert not [word for word in judge if word.startswith(("--stevo-fps", "--stevo-predictions"))]
    assert "extra-criteria" in result.more_seeds.unknown_options


def test_a_subset_is_gated_by_a_command_that_selects_it_and_shows_no_password(spec_of):
    given = {"criteria": "coherence", "tier": "batch", "budget": 5, "server": "http://me:secret@gpu1/v1"}
    result = evaluate_gate(
        spec_of(baselines=[noisy("v1", 0)]),
        [noisy("v2", 6)],
        dict.fromkeys(IDS, frozenset({"coherence"})),
        command_options=read_settings(given).options_to_repeat,
    )
    decide = shlex.split(gate_report(result).commands[-1])
    assert decide[:3] == ["pytest", "--stevo-outputs=outputs/v2", "--stevo-outputs=outputs/v2_seed1"]
    assert set(decide) >= {
        "--stevo-criteria=coherence",
        "--stevo-tier=batch",
        "--stevo-budget=5.0",
        "--stevo-server=http://gpu1/v1",
        "--stevo-baseline=runs/v1-v1_seed1",
    }
