import subprocess
import sys

import numpy as np
import pytest

from stevo_plugin.errors import VideoError
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.video.signals.motion import Move
from stevo_plugin.video.signals.reel import MOST_VIEWS, Reel, View
from tests.signals.footage import blocked, film, hiding, scene
from tests.support.samples import noise, real_data


def covered(time):
    return blocked(scene(time), hiding(time))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ten_bit.mkv", {"pixels": "yuv420p10le"}),
        ("odd_portrait.mp4", {"pixels": "yuv444p", "size": (75, 133)}),
        ("grey.mkv", {"codec": "ffv1", "pixels": "gray"}),
        ("palette.gif", {"codec": "gif", "pixels": "rgb8"}),
        ("variable_rate.mp4", {"times": np.cumsum([0, *[0.03, 0.05, 0.17] * 20]).tolist()}),
    ],
)
def test_the_format_does_not_change_the_finding(tmp_path, name, options):
    window = analyze(film(tmp_path / name, covered, **options)).hidden
    assert window.how == "blocker"
    assert (window.start, window.end) == pytest.approx((2.0, 3.2), abs=0.25)


def test_a_clip_stored_on_its_side_gives_the_same_finding(signals_of):
    def picture(time):
        return np.rot90(scene(time, turn=hiding(time, transition=1.2))).copy()

    signals = signals_of(picture, size=(72, 128))
    assert (signals.hidden.how, signals.hidden.returned) == ("pan", True)


@pytest.mark.parametrize("seconds", [0.1, 0.2, 2])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_clip_is_frozen_and_hides_nothing(signals_of, seconds, level):
    signals = signals_of(lambda time: np.full((2, 2, 3), level), seconds=seconds, size=(2, 2))
    assert (signals.frozen, signals.hidden, signals.cuts) == (True, None, ())


def test_pure_noise_hides_nothing(signals_of):
    signals = signals_of(lambda time: noise(time, (128, 72)), seconds=3)
    assert (signals.frozen, signals.hidden) == (False, None)


def test_a_damaged_file_is_a_video_error(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"not a video")
    with pytest.raises(VideoError, match="damaged"):
        analyze(tmp_path / "clip.mp4")


@pytest.mark.parametrize("count", [MOST_VIEWS, MOST_VIEWS + 1, 5000])
def test_the_reel_stays_bounded_and_even_and_keeps_both_ends(count):
    reel = Reel()
    for index in range(count):
        reel.add(View(index, index + 1, None, None, Move()))
    times = [view.time for view in reel.views]
    assert MOST_VIEWS / 2 <= len(times) <= MOST_VIEWS
    assert (times[0], times[-1]) == (0, count - 1)
    assert len(set(np.diff(times[:-1]))) == 1


def test_making_the_judge_loads_no_video_or_array_library():
    code = "import stevo_plugin.judges as j, sys; j.make_judge('screen'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"av", "numpy", "stevo_plugin.judges.screen"} & set(loaded) == {"stevo_plugin.judges.screen"}


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("wr_case_c_wanfun", "pan"),
        ("wr_cat_drag_wan22_5b_yaw_rl60", None),
        ("vp_a_paint_roller_applies", None),
    ],
)
def test_real_generated_clips(name, how):
    window = analyze(real_data(f"clips/{name}.mp4")).hidden
    assert (window and window.how) == how
