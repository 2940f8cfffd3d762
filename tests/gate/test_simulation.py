"""The simulation's models are what it says, and its shortcut decides as the whole gate does."""

import numpy as np
import pytest

from benchmarks.gate_simulation import MODELS, lowered, own_tasks, tasks_of
from benchmarks.simulated_models import PAPER, QUESTIONS, decision, default_check, two_models
from stevo_plugin.gate.noise import OTHER_MODEL, SAME_MODEL
from stevo_plugin.gate.power import seeds_to_decide
from tests.support.simulated_runs import runs_with


def test_the_simulated_models_have_their_rates_and_the_fitted_correlations():
    rng, rates = np.random.default_rng(0), dict(zip(QUESTIONS, (0.2, 0.3, 0.4, 0.6, 0.8), strict=True))
    pairs = [two_models(tasks_of(221), rates, rates, rng) for _ in range(40)]
    ours, theirs = (np.hstack([pair[side].answers(2) for pair in pairs]) for side in (0, 1))
    assert ours.mean(axis=(1, 2)) == pytest.approx(list(rates.values()), abs=0.02)
    assert np.corrcoef(ours[1, :, 0], ours[1, :, 1])[0, 1] == pytest.approx(SAME_MODEL, abs=0.04)
    assert np.corrcoef(ours[1, :, 0], theirs[1, :, 0])[0, 1] == pytest.approx(OTHER_MODEL, abs=0.04)


@pytest.mark.parametrize(("size", "seeds", "drop"), [(40, 1, 0), (40, 2, 0.1), (100, 1, 0.3), (100, 2, 0)])
def test_the_simulation_decides_as_the_gate_does_on_run_folders(gate, size, seeds, drop):
    tasks, model = tasks_of(size), MODELS[0]
    models = two_models(tasks, model.rates, lowered(model, "coherence", drop), np.random.default_rng(size))
    old, new = (each.answers(seeds) for each in models)
    questions = list(PAPER.question_metrics.values())
    result = gate(
        *runs_with("new", tasks.ids, questions, new), baselines=runs_with("old", tasks.ids, questions, old)
    )
    check = default_check(tasks, old, new)
    assert result.status == decision(tasks, old, new)
    assert {each.metric: (each.status, each.ci95) for each in result.comparisons if each.margin} == {
        each.metric: (each.status, each.ci95) for each in check.comparisons()
    }
    if result.status == "inconclusive":
        assert result.seeds_needed == seeds_to_decide(check).seeds


def test_a_candidate_that_fails_everything_fails_from_every_published_model():
    for model in MODELS:
        tasks = own_tasks(model)
        models = two_models(tasks, model.rates, dict.fromkeys(QUESTIONS, 0), np.random.default_rng(0))
        assert decision(tasks, *(each.answers(1) for each in models)) == "failed"
