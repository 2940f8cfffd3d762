"""STEVO-Bench. Each function runs once for each task, and its ensemble fixture decides who votes."""

import pytest

from stevo_plugin.harness.ruling import Ruling
from stevo_plugin.voting import Ensemble


@pytest.mark.control
def test_control(control_ensemble: Ensemble, stevo_ruling: Ruling) -> None:
    """The model did as it was told: it hid the process, and performed the action that sets it off."""
    stevo_ruling.require(occlusion_done=True, trigger_applied=True)


@pytest.mark.artifact
def test_artifact(artifact_ensemble: Ensemble, stevo_ruling: Ruling) -> None:
    """Nothing physically impossible happens."""
    stevo_ruling.require(artifact=False)


@pytest.mark.coherence
def test_coherence(coherence_ensemble: Ensemble, stevo_ruling: Ruling) -> None:
    """The video looks like one unbroken recording of one scene."""
    stevo_ruling.require(coherence=True)


@pytest.mark.physics
def test_physics(physics_ensemble: Ensemble, stevo_ruling: Ruling) -> None:
    """What can be seen obeys physics and does not break off. For the `physics` protocol."""
    stevo_ruling.require(physical_inaccuracy=False)


@pytest.mark.state
def test_state(state_ensemble: Ensemble, stevo_ruling: Ruling) -> None:
    """The process that the initial frame foretells went on while it was hidden."""
    stevo_ruling.require(state_evol=True)
