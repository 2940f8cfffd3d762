import numpy as np
import pytest

from tests.video.signals.footage import (
    blocked,
    curtained,
    darkened,
    disc,
    filled,
    heaped,
    hidden_by,
    hiding,
    scene,
)

HOWS = ["darkness", "blocker", "pan"]


@pytest.mark.parametrize("how", HOWS)
def test_finds_when_and_how_the_scene_is_hidden(signals_of, how):
    window = signals_of(lambda time: hidden_by(how, time, hiding(time, transition=0.8))).hidden
    assert (window.how, window.returned) == (how, True)
    assert (window.start, window.end) == pytest.approx((2.0, 3.2), abs=0.35)
    assert (window.before, window.after) == pytest.approx((1.2, 4.0), abs=0.25)


@pytest.mark.parametrize("how", HOWS)
def test_a_window_that_never_ends_runs_to_the_end_of_the_clip(signals_of, how):
    signals = signals_of(lambda time: hidden_by(how, time, hiding(time, 1.5, 99, transition=0.8)), seconds=3)
    assert (signals.hidden.how, signals.hidden.returned, signals.hidden.after) == (how, False, None)
    assert 2.9 < signals.hidden.end <= 3.001
    assert (signals.changed, signals.changed_overall, signals.cuts) == (None, None, ())


def test_a_window_between_two_whole_seconds_is_bounded_closely(signals_of):
    window = signals_of(lambda time: blocked(scene(time), hiding(time, 1.2, 1.9))).hidden
    assert (window.start, window.end) == pytest.approx((1.2, 1.9), abs=0.11)


def test_a_dim_blue_room_with_a_glowing_burner_is_dark(signals_of):
    def picture(time):
        dark = darkened(scene(time), hiding(time), floor=(0.15, 0.2, 0.35))
        dark[40:52, 44:84] = (255, 110, 30)
        return dark

    assert signals_of(picture).hidden.how == "darkness"


def test_a_black_stove_goes_dark_around_a_burner_that_fills_the_middle(signals_of):
    def picture(time):
        return disc(darkened(0.35 * scene(time), hiding(time)), 32, (250, 80, 25))

    assert signals_of(picture).hidden.how == "darkness"


def test_the_dark_is_found_after_a_fade_in(signals_of):
    window = signals_of(lambda time: darkened(scene(time) * min(time / 1.2, 1), hiding(time))).hidden
    assert window.how == "darkness"
    assert (window.start, window.end) == pytest.approx((2.0, 3.2), abs=0.15)


@pytest.mark.parametrize("zoom", [0, 0.09], ids=["still", "pushing in"])
def test_a_folded_curtain_that_covers_the_middle_for_good_never_returns(signals_of, zoom):
    def picture(time):
        return curtained(scene(0, zoom=1 + zoom * time), hiding(time, end=99, transition=1.5), width=0.55)

    window = signals_of(picture).hidden
    assert (window.how, window.returned) == ("blocker", False)


def test_a_card_that_rises_as_fast_as_foam_and_stays_is_a_blocker(signals_of):
    signals = signals_of(lambda time: blocked(scene(0), 0.9 * hiding(time, 2, 99, 1), size=(0.6, 1)))
    assert (signals.hidden.how, signals.hidden.returned) == ("blocker", False)


def test_light_that_comes_back_on_shaded_grey_shows_no_scene(signals_of):
    grey = np.linspace(100, 150, 72)[:, None, None] * np.ones((128, 3))
    signals = signals_of(lambda time: darkened(scene(time) if time < 2.5 else grey, hiding(time)))
    assert (signals.hidden.returned, signals.changed, signals.scene_lost) == (False, None, True)


def test_a_balloon_that_grew_behind_a_sheet_is_not_the_sheet(signals_of):
    def picture(time):
        return blocked(disc(scene(0), 36 if time > 2.5 else 5, (40, 80, 230)), hiding(time, transition=0.2))

    signals = signals_of(picture)
    assert (signals.hidden.returned, signals.changed) == (True, True)


def test_a_camera_is_followed_home_from_a_bare_wall(signals_of):
    def picture(time):
        turn = 1.4 * hiding(time, 1.8, 2.6, transition=1.4)
        picture = scene(0, turn=turn)
        picture[:, np.arange(128) + 128 * turn > 128] = 150
        return picture

    signals = signals_of(picture)
    assert (signals.hidden.how, signals.changed) == ("pan", False)
    assert signals.hidden.after == pytest.approx(4.0, abs=0.3)


@pytest.mark.parametrize(
    "sheet",
    [
        pytest.param({"size": (0.5, 0.7), "side": (-1, 0)}, id="only the middle"),
        pytest.param({"colour": (140, 140, 140), "side": (0, -1)}, id="as bright as the scene"),
        pytest.param({"colour": (18, 18, 18), "side": (1, 0)}, id="black"),
    ],
)
def test_a_sheet_is_a_blocker_and_not_a_pan_or_darkness(signals_of, sheet):
    window = signals_of(lambda time: blocked(scene(time), hiding(time, transition=1.0), **sheet)).hidden
    assert (window.how, window.returned) == ("blocker", True)


def test_a_blocker_is_found_from_a_shaking_camera(signals_of):
    window = signals_of(lambda time: blocked(scene(time, turn=0.02 * np.sin(4 * time)), hiding(time))).hidden
    assert (window.how, window.returned) == ("blocker", True)


def test_a_camera_that_stops_short_of_home_has_returned(signals_of):
    def picture(time):
        return scene(0, turn=-max(hiding(time, transition=1.0), 0.15 * (time > 3)))

    signals = signals_of(picture)
    assert (signals.hidden.how, signals.hidden.returned, signals.changed) == ("pan", True, False)


@pytest.mark.parametrize(
    "picture",
    [
        pytest.param(scene, id="a moving subject"),
        pytest.param(lambda time: scene(time, zoom=1 + time / 4), id="a zoom"),
        pytest.param(lambda time: scene(time, turn=0.2 * hiding(time)), id="a glance aside"),
        pytest.param(lambda time: scene(time, turn=0.085 * time), id="a slow drift"),
        pytest.param(lambda time: scene(time, turn=time / 5, ball_at=64), id="a camera that follows"),
        pytest.param(lambda time: darkened(scene(time), hiding(time), floor=(0.6,) * 3), id="dimmed lights"),
        pytest.param(lambda time: darkened(scene(time), time == 2), id="one black frame"),
        pytest.param(lambda time: darkened(scene(time), max(1 - 2 * time, 0)), id="a fade in"),
        pytest.param(lambda time: scene(time) * min(time / 1.5, 1), id="a slow fade in"),
        pytest.param(lambda time: scene(time) * (0.9 if 0.4 < time < 0.7 else 0.25), id="an early flash"),
        pytest.param(lambda time: disc(scene(0), min(5 + 9 * time, 33), (40, 80, 230)), id="a balloon"),
        pytest.param(lambda time: filled(scene(0), min(time / 4, 0.85)), id="batter from below"),
        pytest.param(lambda time: heaped(scene(0), 0.9 * hiding(time, 2, 99, 1)), id="fast foam"),
        pytest.param(lambda time: filled(scene(0), 0.85, np.clip(time - 1, 0, 1.5) / 1.5), id="dye"),
        pytest.param(lambda time: disc(darkened(scene(0), hiding(time)), 32, scene(0)), id="a spotlight"),
        pytest.param(lambda time: scene(0, zoom=1 + 1.2 * hiding(time, transition=0.3)), id="a crash zoom"),
        pytest.param(lambda time: blocked(scene(time), 0.3 * hiding(time), side=(1, 0)), id="a sheet aside"),
    ],
)
def test_what_leaves_the_subject_in_view_is_not_hiding(signals_of, picture):
    signals = signals_of(picture)
    assert (signals.hidden, signals.changed) == (None, None)


def test_a_small_turn_hides_a_busy_side_but_not_a_subject_in_the_middle(signals_of):
    def plain_room(time):
        turn = 0.42 * hiding(time, transition=1.0)
        picture = scene(time, turn=turn)
        outside = abs(np.arange(128) - 64 + 128 * turn) > 24
        picture[:, outside] = 140 + (picture[:, outside] - 140) / 3
        return picture

    assert signals_of(lambda time: scene(time, turn=0.42 * hiding(time, transition=1.0))).hidden.how == "pan"
    assert signals_of(plain_room).hidden is None
