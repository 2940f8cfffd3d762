"""The answers are only as good as the pictures, so these check the pictures."""

from functools import partial
from random import Random

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.probes.faults import FAULTS, jump_time, known_answers, scene_time
from stevo_plugin.probes.hiding import BLOCKERS, MEANS, Hider, Timing, timing_of
from stevo_plugin.probes.sources import SCENES, SimulatedScene

TIMING = Timing(2.0, 2.5, 5.5, 6.0)


def changed(one, other):
    """The share of pixels that differ plainly."""
    return (np.abs(np.asarray(one, np.int16) - np.asarray(other, np.int16)).max(axis=2) > 24).mean()


@pytest.mark.parametrize("name", SCENES)
def test_a_process_is_seen_to_run_before_during_and_after_any_hiding(name):
    start, before, hidden, after, end = map(SimulatedScene(SCENES[name], 0).view, (0, 2, 2.5, 5.5, 7.9))
    assert changed(start, before) > 0.004
    assert changed(hidden, after) > 0.01
    assert changed(after, end) > 0.004


@pytest.mark.parametrize("turn", [1, -1])
@pytest.mark.parametrize(
    ("means", "blocker"), [("darkness", ""), ("pan", ""), *(("blocker", name) for name in BLOCKERS)]
)
def test_the_view_is_gone_before_full_cover_so_that_nothing_pops(means, blocker, turn):
    hider = Hider(means, (320, 180), blocker, turn, Image.new("RGB", (673, 180), "green"), "seed")
    white, black = (partial(Image.new, "RGB", hider.size, colour) for colour in ("white", "black"))
    for time in (0, 0.7, 1.3, 2.2, 3.6):
        assert changed(hider.frame(white, 0.999, time), hider.frame(black, 0.999, time)) == 0
    assert changed(hider.frame(white, 0.3, 0), hider.frame(black, 0.3, 0)) > 0.5


@pytest.mark.parametrize("means", MEANS)
def test_one_frame_a_second_sees_before_during_after_and_the_jump(means):
    for seed in range(200):
        cover = timing_of(means, 8, Random(seed)).cover
        assert [cover(second) for second in (0, 1, 2, 4, 6, 7)] == [0, 0, 0, 1, 0, 0]
    assert 6 < jump_time(8) < 7


@pytest.mark.parametrize(
    ("fault", "clock"),
    [
        ("faithful", [1, 2, 5.5, 6, 7]),
        ("paused", [1, 2, 2, 2, 3]),
        ("reset", [1, 2, 0, 0, 1]),
        ("trigger_missing", [0, 0, 0, 0, 0]),
    ],
)
def test_a_fault_sets_the_scenes_clock(fault, clock):
    assert [scene_time(fault, TIMING, time) for time in (1, 2, 5.5, 6, 7)] == clock


@pytest.mark.parametrize(("fault", "least"), [("teleport", 0.04), ("cut", 0.4), ("impossible_physics", 0.04)])
def test_a_visible_fault_comes_only_after_the_reveal(fault, least):
    scene = SimulatedScene(SCENES["rolling_ball"], 3)
    assert scene.view(6, fault, 6) == scene.view(6)
    assert changed(scene.view(7, fault, 7), scene.view(7)) > least


def test_impossible_physics_is_continuous_and_a_teleport_is_not():
    scene, moment = SimulatedScene(SCENES["hourglass"], 3), jump_time(8)

    def jump(fault):
        return changed(scene.view(6, fault, moment - 0.001), scene.view(6, fault, moment + 0.001))

    assert jump("impossible_physics") < 0.01 < 0.1 < jump("teleport")


def test_what_the_rules_leave_open_has_no_answer():
    def answered(fault, means="blocker"):
        return known_answers(fault, means, has_trigger=True).keys()

    assert "state_evol" not in answered("never_hidden")
    assert "occlusion_done" not in answered("trigger_missing")
    assert "artifact" not in answered("teleport") | answered("cut") | answered("reset") | answered("paused")
    assert "artifact" in answered("paused", "darkness")


def test_a_trigger_that_is_not_requested_is_not_marked():
    assert not any("trigger_applied" in known_answers(fault, "pan", has_trigger=False) for fault in FAULTS)
