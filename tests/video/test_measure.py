import numpy as np
import pytest
from PIL import Image, ImageChops, ImageFilter, ImageOps

from stevo_plugin.errors import VideoError
from stevo_plugin.video import check
from stevo_plugin.video.frames import timed_frames
from stevo_plugin.video.measure import measure
from stevo_plugin.video.panes import looks_split, pane_fault, pane_fault_in
from stevo_plugin.voting.media_cache import MediaCache
from tests.support.measurements import is_noise
from tests.support.samples import real_data, write_video
from tests.video.signals.footage import darkened, hidden_by, hiding, measure_frames, scene, write_clip


def frames_of(picture_at, seconds, fps):
    return (picture_at(number / fps).clip(0, 255).astype(np.uint8) for number in range(seconds * fps))


def dark_between(start, end):
    return lambda time: darkened(scene(time % 5), start <= time < end)


@pytest.mark.parametrize(("how", "tolerance"), [("darkness", 0.25), ("blocker", 0.25), ("pan", 0.5)])
def test_each_kind_of_hiding_is_measured_in_frames_in_memory(how, tolerance):
    found = measure_frames(frames_of(lambda time: hidden_by(how, time, hiding(time)), 5, 12), fps=12)
    assert found.hiding.how == how
    assert found.hidden_seconds == pytest.approx(1.2, abs=tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_hidden_in_the_noise_that_the_other_tests_do_not_search(tmp_path, seed):
    frames = list(timed_frames(write_video(tmp_path / "noise.mp4", seed=seed)))
    assert all(is_noise(frame) for _, _, frame in frames)
    assert measure(iter(frames)).hiding is None


@pytest.mark.parametrize(("seconds", "start"), [(4, 2.05), (60, 41.05)])
def test_a_sudden_hiding_is_placed_to_the_frame_in_a_clip_of_any_length(seconds, start):
    lit = scene(0).astype(np.uint8)
    frames = [lit // 50 if start <= n / 20 < start + 0.9 else lit for n in range(20 * seconds)]
    found = measure_frames(frames, fps=20)
    assert (found.hiding.start, found.hidden_seconds) == pytest.approx((start, 0.9))


@pytest.mark.parametrize(
    ("dark", "seconds"),
    [(lambda time: False, None), (lambda time: time >= 2, None), (lambda t: 1 <= t < 1.5 or 3 <= t < 4, 1.0)],
)
def test_the_longest_hiding_counts_and_only_if_the_scene_returns(dark, seconds):
    frames = frames_of(lambda time: darkened(scene(time), dark(time)), 5, 10)
    assert measure_frames(frames, fps=10).hidden_seconds == seconds


def test_a_video_is_decoded_once_and_one_that_a_release_checked_once_more(tmp_path, monkeypatch):
    path, decodes = write_clip(tmp_path / "a.mp4", dark_between(2, 3)), []

    monkeypatch.setattr(check, "timed_frames", lambda *a, **k: decodes.append(1) or timed_frames(*a, **k))

    def hidden_seconds():
        return MediaCache(tmp_path).video(path).measurement.hidden_seconds

    assert ([hidden_seconds(), hidden_seconds()], len(decodes)) == ([1.0, 1.0], 1)
    next(tmp_path.glob("v1/measurements/*/*.json")).unlink()
    assert ([hidden_seconds(), hidden_seconds()], len(decodes)) == ([1.0, 1.0], 2)


def picture(seed=0):
    return Image.fromarray(scene(seed % 5, seed=seed).astype(np.uint8))


def grid(rows, gutter=0):
    widths = [sum(pane.width + gutter for pane in row) + gutter for row in rows]
    whole = Image.new("RGB", (max(widths), len(rows) * (rows[0][0].height + gutter) + gutter))
    for number, row in enumerate(rows):
        left = gutter
        for pane in row:
            whole.paste(pane, (left, gutter + number * (pane.height + gutter)))
            left += pane.width + gutter
    return whole


def with_logo(frame):
    frame.paste("white", (20, 10, 60, 20))
    return frame


def between(pane, fill):
    fill.paste(pane, (0, (fill.height - pane.height) // 2))
    return fill


def is_refused(first_frame, initial_frame, *later):
    fault = pane_fault_in(first_frame, initial_frame, lambda: [first_frame, *later])
    return looks_split(first_frame) and fault is not None


OWN, OTHERS = picture(), [picture(seed) for seed in range(1, 5)]
SMOOTH = [each.crop((0, 0, 48, 27)).resize((128, 72)) for each in OTHERS]
SPLIT = {
    "beside": grid([[OWN, OWN]]),
    "above": grid([[OWN], [OWN]]),
    "beside another picture": grid([[OTHERS[0], OWN]]),
    "narrower": grid([[OWN.resize((72, 72)), OTHERS[0]]]),
    "between two": grid([[OTHERS[0], OWN, OTHERS[1]]]),
    "a grid of seeds": grid([[OWN] * 3] * 2, gutter=2),
    "a grid of other tasks": grid([SMOOTH[:2], SMOOTH[2:]]),
}
STRIPES = Image.fromarray(np.tile(np.repeat(np.array([40, 200], np.uint8), 16), (72, 8))).convert("RGB")
WHOLE = {
    "stretched": OWN.resize((256, 72)),
    "cropped": ImageOps.fit(OWN, (72, 72)),
    "between bars": ImageOps.pad(OWN, (300, 72)),
    "under bars": ImageOps.pad(OWN, (128, 220), color="white"),
    "under bars with a logo": with_logo(ImageOps.pad(OWN, (128, 220))),
    "under blurred bars": between(OWN, OWN.resize((128, 220)).filter(ImageFilter.GaussianBlur(6))),
    "another picture": OTHERS[0],
    "stripes": STRIPES,
    "four colours": grid(
        [[Image.new("RGB", (64, 36), c) for c in row] for row in (["red", "blue"], ["white", "green"])]
    ),
}


@pytest.mark.parametrize("layout", [*SPLIT, *WHOLE])
def test_panes_are_refused_and_a_change_of_aspect_is_not(layout):
    assert is_refused((SPLIT | WHOLE)[layout], OWN) == (layout in SPLIT)


def test_an_outpainted_frame_is_no_pane_though_an_edge_of_the_scene_bounds_it():
    wide = grid([SMOOTH[:2]])
    panned = [ImageChops.offset(wide, shift, 0) for shift in (20, 40)]
    assert not is_refused(wide, SMOOTH[0], *panned)
    assert is_refused(wide, SMOOTH[0], grid([SMOOTH[1:3]]), grid([SMOOTH[2:]]))


def test_a_line_that_is_drawn_across_one_scene_is_no_seam_unless_one_side_is_a_still():
    def ruled(left, right):
        whole = grid([[left, ImageOps.mirror(right)]])
        whole.paste("white", (127, 0, 129, 72))
        return whole

    own = SMOOTH[0]
    assert not is_refused(ruled(own, own), own, ruled(SMOOTH[1], SMOOTH[1]))
    moved = own.copy()
    moved.paste("red", (20, 20, 60, 60))
    assert is_refused(ruled(own, own), own, ruled(own, moved))


def test_a_task_whose_own_frame_is_a_grid_is_judged():
    assert not is_refused(SPLIT["a grid of seeds"], SPLIT["a grid of seeds"])
    assert not is_refused(SPLIT["a grid of seeds"].point(lambda level: level // 3), SPLIT["a grid of seeds"])
    assert is_refused(SPLIT["a grid of seeds"], None)


def test_the_reported_video_is_refused_and_its_result_alone_is_not(tmp_path):
    folder, media = real_data("field/side_by_side"), MediaCache(tmp_path)
    media.refuse_panes(media.video(folder / "result.mp4"), folder / "init_frame.png")
    with pytest.raises(VideoError, match="side by side"):
        media.refuse_panes(media.video(folder / "frame_beside_result.mp4"), folder / "init_frame.png")


def test_no_real_clip_is_taken_for_panes():
    assert [path.name for path in real_data("clips").glob("*.mp4") if pane_fault(path, None)] == []
    assert measure(timed_frames(real_data("clips/wr_cat_expected_inspatio_yaw_rl60.mp4"))).hiding.how == "pan"
