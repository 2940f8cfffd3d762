import io

import pytest
from PIL import Image

from stevo_plugin.errors import StorageError, VideoError
from stevo_plugin.video.check import check_video
from stevo_plugin.video.convert import convert_to_mp4, plays_in_browser
from stevo_plugin.video.frames import frames_at, jpeg_bytes
from tests.support.samples import real_data
from tests.video.clips import FRAMES, number_of, write_clip

FRAGMENTED = "frag_keyframe+empty_moov"

# name: how it is written; then its container, its codec and whether every browser plays it
FORMATS = {
    "h264.mp4": ({}, "mp4", "h264", True),
    "h264.mov": ({}, "mov", "h264", False),
    "h264.mkv": ({}, "mkv", "h264", False),
    "hevc.mp4": ({"codec": "libx265"}, "mp4", "hevc", False),
    "hevc.mov": ({"codec": "libx265", "pixels": "yuv420p10le"}, "mov", "hevc", False),
    "vp9.webm": ({"codec": "libvpx-vp9"}, "webm", "vp9", True),
    "vp9.mp4": ({"codec": "libvpx-vp9"}, "mp4", "vp9", False),
    "av1.mp4": ({"codec": "libsvtav1"}, "mp4", "av1", False),
    "av1.webm": ({"codec": "libsvtav1"}, "webm", "av1", False),
    "mpeg4.mp4": ({"codec": "mpeg4"}, "mp4", "mpeg4", False),
    "mpeg4.mkv": ({"codec": "mpeg4"}, "mkv", "mpeg4", False),
    "mpeg4.avi": ({"codec": "mpeg4"}, "avi", "mpeg4", False),
    "odd.webm": ({"codec": "libvpx-vp9", "size": (97, 65)}, "webm", "vp9", True),
    "odd 444.mp4": ({"pixels": "yuv444p", "size": (97, 65)}, "mp4", "h264", False),
    "10-bit.mp4": ({"pixels": "yuv420p10le"}, "mp4", "h264", False),
    "full range.mp4": ({"pixels": "yuvj420p"}, "mp4", "h264", True),
    "long sound.mp4": ({"sound": 3}, "mp4", "h264", True),
    "long sound.mkv": ({"sound": 3}, "mkv", "h264", False),
    "short sound.webm": ({"codec": "libvpx-vp9", "sound": 1}, "webm", "vp9", True),
    "fragmented.mp4": ({"movflags": FRAGMENTED, "frag_duration": "300000"}, "mp4", "h264", True),
    "fragmented sound.mp4": ({"movflags": FRAGMENTED, "sound": 3}, "mp4", "h264", True),
    "live.webm": ({"codec": "libvpx-vp9", "live": "1"}, "webm", "vp9", True),
    "late start.mkv": ({"times": range(5000, 6200, 100)}, "mkv", "h264", False),
    "late start.mp4": ({"times": range(5000, 6200, 100)}, "mp4", "h264", True),
    "very late start.mkv": ({"times": range(700_000, 701_200, 100)}, "mkv", "h264", False),
    "very late start.mp4": ({"times": range(700_000, 701_200, 100)}, "mp4", "h264", True),
    "very late start.ts": ({"times": range(700_000, 701_200, 100)}, "mpegts", "h264", False),
    "really webm.mp4": ({"codec": "libvpx-vp9", "muxer": "webm"}, "webm", "vp9", True),
    "[é] 10:30 %d.mp4": ({}, "mp4", "h264", True),
    "really mp4.png": ({"muxer": "mp4"}, "mp4", "h264", True),
}


def assert_red(image, position):
    assert image.getpixel(position) == pytest.approx((220, 30, 30), abs=12)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_checked_sampled_and_converted_alike(tmp_path, name):
    recipe, container, codec, playable = FORMATS[name]
    source = write_clip(tmp_path / name, **recipe)
    info = check_video(source, last_frame=tmp_path / "last.png")
    assert (info.container, info.codec, plays_in_browser(info)) == (container, codec, playable)
    assert (info.width, info.height) == recipe.get("size", (96, 64))
    assert (info.has_audio, info.size) == ("sound" in recipe, source.stat().st_size)
    with Image.open(tmp_path / "last.png") as last:
        assert number_of(last) == FRAMES - 1

    convert_to_mp4(source, tmp_path / "converted.mp4")
    converted = check_video(tmp_path / "converted.mp4")
    assert (converted.codec, converted.pixel_format, converted.width) == ("h264", "yuv420p", 96)
    for path, found in ((source, info), (tmp_path / "converted.mp4", converted)):
        assert (found.frames, found.last_time, found.duration) == pytest.approx((FRAMES, 1.1, 1.2), abs=0.03)
        samples = frames_at(path, [0, 0.55, found.last_time], longest_side=48)
        assert [number_of(image) for _, image in samples] == [0, 5, 11]
        assert_red(samples[0][1], (10, 7))


@pytest.mark.parametrize(("rotation", "red_at"), [(90, (8, 88)), (180, (88, 56)), (-90, (56, 8))])
def test_a_rotated_video_is_turned_upright_once(tmp_path, rotation, red_at):
    source = write_clip(tmp_path / "phone.mov", rotation=rotation)
    convert_to_mp4(source, tmp_path / "converted.mp4")
    size = (96, 64) if rotation == 180 else (64, 96)
    for path, stored in ((source, rotation % 360), (tmp_path / "converted.mp4", 0)):
        info = check_video(path)
        [(_, image)] = frames_at(path, [0], longest_side=999)
        assert (info.rotation, (info.width, info.height), image.size) == (stored, size, size)
        assert_red(image, red_at)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("times", [[0, 40, 80, 1000, 1040, 3000, 3040], [0, 40, 80, 120, 1000, 1040, 9000]])
def test_uneven_frame_times_are_kept(tmp_path, suffix, times):
    source = write_clip(tmp_path / f"uneven{suffix}", times=times)
    convert_to_mp4(source, tmp_path / "converted.mp4")
    for path in (source, tmp_path / "converted.mp4"):
        assert check_video(path).last_time == pytest.approx(times[-1] / 1000)
        samples = frames_at(path, [time / 1000 + 0.03 for time in times], longest_side=48)
        assert [(round(time * 1000), number_of(image)) for time, image in samples] == [
            (time, index) for index, time in enumerate(times)
        ]


def test_frames_that_an_edit_list_hides_are_not_missed(tmp_path):
    source = write_clip(tmp_path / "trimmed.mp4", times=range(-400, 800, 100))
    assert check_video(source).frames == 8
    assert number_of(frames_at(source, [0], longest_side=48)[0][1]) == 4


def test_a_gif_keeps_its_delays(tmp_path):
    first, *rest = (Image.new("RGB", (33, 21), (20 * index,) * 3) for index in range(4))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 500, 100, 2000])
    convert_to_mp4(tmp_path / "a.gif", tmp_path / "a.mp4")
    assert check_video(tmp_path / "a.gif").container == "gif"
    for path in (tmp_path / "a.gif", tmp_path / "a.mp4"):
        info = check_video(path)
        assert (info.frames, info.last_time, info.duration) == pytest.approx((27, 2.6, 2.7))
        assert [number_of(image) for _, image in frames_at(path, [0.5, 0.6], longest_side=48)] == [1, 2]


def test_times_may_come_in_any_order_and_from_outside_the_video(tmp_path):
    samples = frames_at(write_clip(tmp_path / "a.mp4"), [99, 0.3, -1, 0.3], longest_side=48)
    assert [(round(time, 3), number_of(image)) for time, image in samples] == [
        (1.1, 11),
        (0.3, 3),
        (0, 0),
        (0.3, 3),
    ]
    assert Image.open(io.BytesIO(jpeg_bytes(samples[0][1]))).size == (48, 32)


def test_large_pictures_are_scaled_down(tmp_path):
    source = write_clip(tmp_path / "wide.mp4", size=(1280, 64), times=[0, 100])
    convert_to_mp4(source, tmp_path / "small.mp4", longest_side=320)
    check_video(source, last_frame=tmp_path / "last.png")
    with Image.open(tmp_path / "last.png") as last:
        assert (last.size, check_video(tmp_path / "small.mp4").width) == ((640, 32), 320)


def test_a_failed_conversion_leaves_the_target_as_it_was(tmp_path):
    source = write_clip(tmp_path / "a.mp4", movflags="faststart")
    with pytest.raises(StorageError, match="Cannot write"):
        convert_to_mp4(source, source / "below a file.mp4")
    source.write_bytes(source.read_bytes()[:-3000])
    (tmp_path / "b.mp4").write_text("before")
    with pytest.raises(VideoError, match="damaged"):
        convert_to_mp4(source, tmp_path / "b.mp4")
    assert (tmp_path / "b.mp4").read_text() == "before"
    assert len(list(tmp_path.iterdir())) == 2


def test_real_clips_raise_no_false_alarm():
    smallest = sorted(real_data("clips").glob("*.mp4"), key=lambda path: path.stat().st_size)[:4]
    assert min(check_video(path).frames for path in smallest) > 10


@pytest.mark.parametrize(("rotation", "red"), [(0, (90, 5)), (90, (58, 90)), (180, (5, 58)), (270, (5, 5))])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, rotation, red):
    source = write_clip(tmp_path / "a.mp4", rotation=rotation, mirrored=True)
    convert_to_mp4(source, tmp_path / "b.mp4")
    for path in (source, tmp_path / "b.mp4"):
        [(_, image)] = frames_at(path, [0], longest_side=96)
        assert_red(image, red)
