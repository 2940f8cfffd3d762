"""Pillow stores a run of equal frames as one long frame. Every reader must see the run."""

from dataclasses import asdict
from fractions import Fraction

import av
import pytest
from PIL import Image

from stevo_plugin.errors import VideoError
from stevo_plugin.judges import make_judge
from stevo_plugin.video.check import check_video
from stevo_plugin.video.convert import convert_to_mp4, plays_in_browser
from stevo_plugin.video.frames import decode, frames_at, upright
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.signals.analysis import analyze
from tests.support.samples import real_data
from tests.video.clips import number_of, write_clip

STORIES = {
    "dark in the middle": [1, 2, 3, 4, *[0] * 12, 5, 6, 7, 8],
    "still at both ends": [*[1] * 6, 2, 3, 3, 4, *[5] * 10],
    "two pictures": [*[1] * 7, *[9] * 13],
}


def picture(number):
    return Image.new("RGB", (32, 24), (20 * number,) * 3)


def write_animation(path, numbers, fps=16):
    first, *rest = map(picture, numbers)
    first.save(path, save_all=True, append_images=rest, duration=1000 // fps, loop=0)
    return path


def numbers_in(path):
    return [number_of(upright(frame)) for _, frame in decode(path)]


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
@pytest.mark.parametrize(("story", "fps"), [*((story, 16) for story in STORIES), ("still at both ends", 24)])
def test_every_reader_gets_the_frames_that_were_written(tmp_path, suffix, story, fps):
    numbers = STORIES[story]
    source = write_animation(tmp_path / f"a{suffix}", numbers, fps)
    convert_to_mp4(source, tmp_path / "a.mp4")
    for path in (source, tmp_path / "a.mp4"):
        assert numbers_in(path) == numbers
        assert [time for time, _ in decode(path)] == pytest.approx([n / fps for n in range(20)], rel=0.04)
        info = check_video(path)
        assert (info.frames, info.duration) == (20, pytest.approx(20 / fps, rel=0.04))
        times = [time + 0.001 for time in make_judge("openai:any").sample_times(info)]
        assert [number_of(image) for _, image in frames_at(path, times, longest_side=32)] == numbers


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_video_file_with_its_equal_frames_dropped_reads_like_a_whole_one(tmp_path, suffix):
    path = write_clip(tmp_path / f"a{suffix}", times=[0, 400, 500, 600, 1000])
    assert numbers_in(path) == [0, 0, 0, 0, 1, 2, 3, 3, 3, 3, 4]


def test_a_slow_or_unsteady_video_gains_no_frames(tmp_path):
    for times in ([0, 1000, 2000, 3000], [0, 90, 210, 300, 340, 450]):
        assert check_video(write_clip(tmp_path / "a.mp4", times=times)).frames == len(times)


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
@pytest.mark.parametrize("number", [0, 5])
def test_a_frozen_or_black_video_is_accepted_though_one_frame_is_stored(tmp_path, suffix, number):
    path = write_animation(tmp_path / f"a{suffix}", [number] * 32)
    assert check_video(path).duration > 1.9
    assert set(numbers_in(path)) == {number}


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_frozen_video_file_is_accepted_though_one_long_frame_is_stored(tmp_path, suffix):
    with av.open(str(path := tmp_path / f"a{suffix}"), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(1, 5), width=96, height=64)
        container.mux(stream.encode(av.VideoFrame.from_image(picture(5))))
        container.mux(stream.encode())
    assert check_video(path).duration == pytest.approx(5)
    assert numbers_in(path) == [5] * 80


@pytest.mark.parametrize("suffix", [".png", ".apng", ".gif", ".mp4", ".mkv"])
def test_one_picture_with_no_length_is_a_frozen_video_for_every_reader(tmp_path, suffix):
    source = tmp_path / f"a{suffix}"
    if suffix in (".mp4", ".mkv"):
        write_clip(source, times=[0])
    elif suffix == ".gif":  # with no duration, as imageio calls it
        picture(0).save(source, save_all=True, append_images=[picture(0)] * 31)
    else:
        write_animation(source, [0] * 32)
    convert_to_mp4(source, copy := tmp_path / "copy.mp4")
    for path in (source, copy):
        info = check_video(path)
        assert (numbers_in(path), info.duration) == ([0] * 80, pytest.approx(5))
        assert (info.one_picture, plays_in_browser(info)) == (path == source, path == copy)
    assert analyze(source).frozen


def test_a_frame_held_for_too_long_is_refused(tmp_path):
    picture(1).save(tmp_path / "a.webp", save_all=True, append_images=[picture(2)], duration=[20, 16_000_000])
    with pytest.raises(VideoError, match="10 minutes"):
        check_video(tmp_path / "a.webp")


def test_a_remembered_check_holds_only_for_the_reading_that_made_it():
    steady = VideoInfo("mp4", "h264", "yuv420p", 64, 48, 0, 49, 4.9, 4.8, False, 9)
    assert VideoInfo.from_record(steady.as_record()) == steady
    assert VideoInfo.from_record(asdict(steady)) is None
    for change in ({"reading": 99}, {"colour": "red"}):
        assert VideoInfo.from_record(steady.as_record() | change) is None


@pytest.mark.parametrize(
    ("merged", "whole"),
    [
        ("held_frames/merged_25fps.gif", "same_25fps.mp4"),
        ("animated_webp/ComfyUI_00001_.webp", "same_16fps.mp4"),
    ],
)
def test_the_screen_finds_the_same_hiding_in_any_container(merged, whole):
    found, expected = analyze(real_data(f"field/{merged}")), analyze(real_data(f"field/held_frames/{whole}"))
    assert (found.hidden.how, found.cuts) == (expected.hidden.how, expected.cuts)
    assert found.hidden.start == pytest.approx(expected.hidden.start, abs=0.02)
