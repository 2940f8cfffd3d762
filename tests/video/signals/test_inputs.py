import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.video.signals.analysis import analyze
from stevo_plugin.video.signals.pictures import Move
from stevo_plugin.video.signals.views import MOST_VIEWS, View, ViewBuffer, bars
from tests.support.samples import noise, real_data
from tests.video.signals.footage import blocked, disc, hidden_by, hiding, scene, write_clip


def covered(time):
    return blocked(scene(time), hiding(time, 1.0, 1.8))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ten_bit.mkv", {"pixels": "yuv420p10le"}),
        ("odd_portrait.mp4", {"pixels": "yuv444p", "size": (75, 133)}),
        ("grey.mkv", {"codec": "ffv1", "pixels": "gray"}),
        ("palette.gif", {"codec": "gif", "pixels": "rgb8"}),
        ("variable_rate.mp4", {"times": np.cumsum([0, *[0.03, 0.05, 0.17] * 12]).tolist()}),
    ],
)
def test_the_format_does_not_change_the_finding(tmp_path, name, options):
    window = analyze(write_clip(tmp_path / name, covered, seconds=3, **options)).hidden
    assert window.how == "blocker"
    assert (window.start, window.end) == pytest.approx((1.0, 1.8), abs=0.25)


@pytest.mark.parametrize("how", ["blocker", "pan"])
@pytest.mark.parametrize(("above", "beside"), [(24, 0), (0, 112)], ids=["letterbox", "pillarbox"])
def test_black_bars_with_a_watermark_do_not_change_the_finding(signals_of, how, above, beside):
    def picture(time):
        inside = hidden_by(how, time, hiding(time, 1.2, 2.4, transition=0.8))
        framed = np.pad(inside, ((above, above), (beside, beside), (0, 0)))
        framed[-6:-3, -10:-4] = 200
        return framed

    signals = signals_of(picture, seconds=3.8, size=(128 + 2 * beside, 72 + 2 * above))
    assert (signals.hidden.how, signals.hidden.returned, signals.changed) == (how, True, True)
    assert (signals.hidden.start, signals.hidden.end) == pytest.approx((1.2, 2.4), abs=0.35)


def test_one_frame_that_is_held_is_a_window_of_its_length(tmp_path):
    frames = [Image.fromarray(scene(index / 10).astype(np.uint8)) for index in range(20)]
    frames[10] = Image.new("RGB", frames[0].size)
    durations = [1500 if index == 10 else 100 for index in range(20)]
    frames[0].save(tmp_path / "held.gif", save_all=True, append_images=frames[1:], duration=durations)
    window = analyze(tmp_path / "held.gif").hidden
    assert (window.start, window.end) == pytest.approx((1.0, 2.5), abs=0.25)


def test_a_black_ground_around_a_subject_is_not_bars():
    assert bars(disc(np.zeros((72, 128, 3)), 25, 200).astype(np.uint8).transpose(2, 0, 1)) == (0, 0)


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
    signals = signals_of(lambda time: noise(time, (128, 72)), seconds=2)
    assert (signals.frozen, signals.hidden) == (False, None)


def test_a_damaged_file_is_a_video_error(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"not a video")
    with pytest.raises(VideoError, match="damaged"):
        analyze(tmp_path / "clip.mp4")


@pytest.mark.parametrize("count", [MOST_VIEWS, MOST_VIEWS + 1, 5000])
def test_the_buffer_stays_bounded_and_even_and_keeps_both_ends(count):
    buffer = ViewBuffer()
    for index in range(count):
        buffer.add(View(index, index + 1, None, None, Move()))
    times = [view.time for view in buffer.views]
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
