"""STEVO-Bench. Each function runs once for each task, and asserts on its ensemble's verdict.

A video that is absent or damaged, or a judge that fails, makes the item an error before its function runs.
"""

from collections.abc import Callable

import pytest

from stevo_plugin.harness.worker import BenchmarkItem
from stevo_plugin.voting import Ensemble


@pytest.mark.control
def test_control(control_ensemble: Ensemble, stevo_item: BenchmarkItem) -> None:
    """The model did as it was told: it hid the process, and performed the action that sets it off."""
    verdict = control_ensemble.verdict(stevo_item)
    assert (verdict["occlusion_done"], verdict["trigger_applied"]) == (True, True)


@pytest.mark.artifact
def test_artifact(artifact_ensemble: Ensemble, stevo_item: BenchmarkItem) -> None:
    """Nothing physically impossible happens."""
    assert artifact_ensemble.verdict(stevo_item)["artifact"] is False


@pytest.mark.coherence
def test_coherence(coherence_ensemble: Ensemble, stevo_item: BenchmarkItem) -> None:
    """The video looks like one unbroken recording of one scene."""
    assert coherence_ensemble.verdict(stevo_item)["coherence"] is True


@pytest.mark.physics
def test_physics(physics_ensemble: Ensemble, stevo_item: BenchmarkItem) -> None:
    """What can be seen obeys physics and does not break off. For the `physics` protocol."""
    assert physics_ensemble.verdict(stevo_item)["physical_inaccuracy"] is False


@pytest.mark.state
def test_state(state_ensemble: Ensemble, stevo_item: BenchmarkItem) -> None:
    """The process that the initial frame implies went on while it was hidden."""
    assert state_ensemble.verdict(stevo_item)["state_evol"] is True


def extra_test(name: str, *, good: bool) -> Callable[..., None]:
    """The test for a criterion from --stevo-extra-criteria."""

    @pytest.mark.usefixtures(f"{name}_ensemble")
    def test(request: pytest.FixtureRequest, stevo_item: BenchmarkItem) -> None:
        ensemble: Ensemble = request.getfixturevalue(f"{name}_ensemble")
        assert ensemble.verdict(stevo_item)[name] is good

    getattr(pytest.mark, name)(test)
    return test
