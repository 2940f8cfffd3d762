import numpy as np
import pytest

from stevo_plugin.video.signals.change import compare
from stevo_plugin.video.signals.pictures import Move, detail
from stevo_plugin.video.signals.views import View
from tests.video.signals.footage import blocked, darkened, disc, hidden_by, hiding, scene

START, END = 1.8, 3.4
CLOCKS = {
    "faithful": lambda time: time,
    # Both faults run on in the transitions, for as long as any of the scene can be seen.
    "paused": lambda time: min(time, START) + max(time - END, 0),
    "reset": lambda time: time if time < END else time - END,
}


@pytest.mark.parametrize("how", ["darkness", "blocker", "pan"])
@pytest.mark.parametrize(
    ("behaviour", "changed", "reset"),
    [("faithful", True, False), ("paused", False, False), ("reset", False, True)],
)
def test_only_progress_out_of_sight_counts_as_change(signals_of, how, behaviour, changed, reset):
    def picture(time):
        # A pan has lost the ball halfway through its turn.
        lead = 0.35 if how == "pan" else 0
        return hidden_by(how, CLOCKS[behaviour](time), hiding(time, START + lead, END - lead, 0.4 + lead))

    signals = signals_of(picture)
    assert (signals.changed, signals.reset, signals.cuts) == (changed, reset, ())


def test_another_exposure_after_the_dark_is_no_change(signals_of):
    signals = signals_of(lambda time: darkened(scene(0), hiding(time)) * (0.8 if time > 3 else 1))
    assert (signals.changed, signals.changed_overall, signals.frozen) == (False, False, False)


def test_burnt_out_highlights_after_the_dark_are_no_change(signals_of):
    signals = signals_of(
        lambda time: darkened(disc(scene(0) / 2, 20, 250), hiding(time)) * (1 + (time > 3) / 2)
    )
    assert signals.changed is False


def test_a_lamp_that_goes_out_on_one_side_is_no_cut(signals_of):
    light = np.linspace(0.4, 1, 128)[:, None]
    signals = signals_of(lambda time: scene(time) * (light if time > 2 else 1), seconds=3.5)
    assert (signals.cuts, signals.hidden) == ((), None)


def test_a_light_switch_is_no_cut(signals_of):
    signals = signals_of(lambda time: darkened(scene(time), 2 <= time < 3))
    assert (signals.hidden.how, signals.cuts) == ("darkness", ())


def test_a_cut_away_and_back_is_two_cuts_and_no_hiding(signals_of):
    signals = signals_of(lambda time: scene(time, seed=int(2 <= time < 3.5)))
    assert signals.cuts == signals.scene_cuts == pytest.approx((2.0, 3.5))
    assert signals.hidden is None


def test_a_jump_of_the_camera_is_a_cut(signals_of):
    assert signals_of(lambda time: scene(time, turn=0.15 * (time >= 2)), seconds=3).cuts == pytest.approx(
        (2.0,)
    )


def test_a_teleport_is_a_cut_but_not_of_the_scene(signals_of):
    signals = signals_of(lambda time: scene(time + 4 * (time >= 2)), seconds=3)
    assert (signals.cuts, signals.scene_cuts) == (pytest.approx((2.0,)), ())


def test_repeated_frames_are_no_cuts(signals_of):
    assert signals_of(lambda time: scene(round(time * 10) // 3 * 0.6), seconds=3).cuts == ()


@pytest.mark.parametrize(("speed", "frozen"), [(0, True), (0.1, False)])
def test_a_clip_is_frozen_only_if_nothing_moves(signals_of, speed, frozen):
    signals = signals_of(lambda time: scene(speed * time))
    assert (signals.frozen, signals.changed_overall) == (frozen, not frozen)


@pytest.mark.parametrize(("growth", "changed"), [(0, False), (2, True)])
def test_flicker_is_not_progress_and_does_not_drown_it(signals_of, growth, changed):
    def picture(time):
        steaming = disc(scene(0, ball_at=-99), 6 + growth * time, (250, 250, 250))
        steaming[:24, 44:84] += 45 * np.sin(np.arange(24) / 3 + 9 * time)[:, None, None]
        return darkened(steaming, 2 <= time < 3.5)

    assert signals_of(picture).changed is changed


def test_light_that_comes_back_from_one_side_is_no_change(signals_of):
    light = np.linspace(0.75, 1.15, 128)[:, None]
    assert (
        signals_of(lambda time: darkened(scene(0), hiding(time)) * (light if time > 3 else 1)).changed
        is False
    )


def test_a_glass_that_has_emptied_is_not_gone(signals_of):
    def picture(time):
        glass = disc(0 * scene(0) + 150, 22, 60)
        glass[:, :20] = glass[:, -20:] = scene(0)[:, :20]
        return darkened(disc(glass, 20, (200, 30, 30) if time < 3 else 150), hiding(time))

    assert signals_of(picture).outcome == "advanced"


@pytest.mark.parametrize(("faded", "changed"), [(0.5, True), (0, False)])
def test_progress_where_the_subject_has_just_arrived_is_not_flicker(signals_of, faded, changed):
    def picture(time):
        # Its place has had every colour between the wall's and its own, so fading brings no new one.
        ball, fade = scene(0, ball_at=np.interp(time, [0, 1.4], [120, 52])), faded * (time > 2.5)
        return darkened((1 - fade) * ball + fade * scene(0, ball_at=-99), 2 <= time < 3.2)

    assert signals_of(picture).changed is changed


def test_a_sheet_that_leaves_ends_the_window_though_the_camera_has_moved_on(signals_of):
    signals = signals_of(
        lambda time: blocked(scene(0, turn=np.interp(time, [2, 3.2], [0, 0.6]), ball_at=-99), hiding(time))
    )
    assert (signals.hidden.how, signals.hidden.returned) == ("blocker", True)
    assert signals.hidden.end == pytest.approx(3.2, abs=0.2)


def test_a_glass_that_has_darkened_is_not_gone(signals_of):
    def picture(time):
        # It ends as bright as the wall, so it has no outline left.
        glass = disc(scene(0, ball_at=-99) / 4 + 60, 16, 150 if time < 2.5 else (135, 80, 70))
        return darkened(glass, hiding(time))

    assert signals_of(picture).outcome == "advanced"


def test_motion_in_view_as_the_exposure_drifts_before_the_dark_is_not_progress(signals_of):
    def picture(time):
        ball = scene(0, ball_at=np.interp(time, [1.7, 1.9], [40, 80]))
        return darkened(ball * np.interp(time, [1.7, 1.9], [1, 0.965]), 2 <= time < 3.2)

    assert signals_of(picture).outcome == "unchanged"


@pytest.mark.parametrize(("growth", "changed"), [(0, False), (4, True)])
def test_a_slipped_edge_between_equally_bright_colours_is_no_change(signals_of, growth, changed):
    def picture(time):
        later, view = time > 2.5, scene(0, ball_at=-99)
        stripes = 0.5 + 0.5 * np.sin(0.7 * (np.arange(40) + 0.5 * later))[:, None]
        view[28 - growth * later : 44, 44:84] = stripes * (230, 120, 20) + (1 - stripes) * (20, 160, 190)
        return darkened(view, hiding(time))

    assert signals_of(picture).changed is changed


def test_views_are_aligned_on_the_background_and_not_on_a_busy_subject_that_has_moved():
    subject = np.random.default_rng(0).integers(0, 256, (15, 25, 1)).repeat(2, 0).repeat(2, 1)

    def view(turn, left):
        picture = scene(0, turn=turn, ball_at=-99)
        picture[21:51, left : left + 50] = subject
        pixels = picture.astype(np.uint8).transpose(2, 0, 1)
        return View(0, 0, pixels, detail(pixels), Move())

    assert compare(view(0, 30), view(8 / 128, 38)).move.x == pytest.approx(-8, abs=0.5)
