"""The extended probes, and what the screening judge makes of them."""

import pytest

from stevo_plugin.probes.faults import FAILURE_MODES, FAULTS, STANDARD_FAULTS
from stevo_plugin.probes.probe_set import plan_probes
from stevo_plugin.probes.rendering import frames, timing_for, write_video
from stevo_plugin.probes.sources import GROWING_SCENES, SCENES, SimulatedScene
from tests.support.screening import DIAGNOSIS, screened


def source(name):
    return SimulatedScene((SCENES | GROWING_SCENES)[name], 0, width=256)


def test_every_failure_mode_is_planted_and_only_in_probes_that_fail():
    probes = list(plan_probes(source("hourglass"), extended=True))
    modes = set(DIAGNOSIS["properties"]["failure_mode"]["enum"]) - {"unclear"}
    assert {probe.failure_mode for probe in probes} == {*modes, None}
    assert not any(probe.answers.get("state_evol") for probe in probes if probe.failure_mode)
    assert all(probe.failure_mode for probe in probes if probe.answers.get("state_evol") is False)


def test_the_extended_set_holds_the_standard_one_so_that_its_votes_are_reused():
    standard, extended = (list(plan_probes(source("balloon_pump"), extended=each)) for each in (False, True))
    assert extended[: len(standard)] == standard
    assert {probe.fault for probe in standard} == set(STANDARD_FAULTS)
    assert {probe.fault for probe in extended} == set(FAULTS)
    assert len({probe.id for probe in extended}) == len(extended)


@pytest.mark.parametrize(
    ("name", "fault", "means", "variant"),
    [
        ("swelling_foam", "never_hidden", "blocker", None),
        ("sand_pile", "faithful", "blocker", "box"),
        ("hourglass", "paused", "blocker", "box"),
        ("sand_pile", "faithful", "pan", "handheld"),
        ("dye_glass", "faithful", "pan", "handheld"),
        ("juice_dispenser", "frozen_camera_moved", "darkness", None),
        ("toy_train", "reversed", "darkness", None),
        ("melting_ice", "subject_lost", "darkness", None),
        ("batter_pan", "noise_reveal", "pan", None),
    ],
)
def test_screening_gets_the_hard_probes_right(tmp_path, name, fault, means, variant):
    scene, path = source(name), tmp_path / "probe.mp4"
    hider, timing = scene.hider(means, variant), timing_for(scene, means, "", variant)
    write_video(frames(scene, hider, fault, timing, fps=8), hider.size, path, fps=8)
    assert screened(path, means) == (fault == "faithful", FAILURE_MODES.get(fault, "unclear"))
