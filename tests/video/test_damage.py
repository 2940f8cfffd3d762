import hashlib

import av
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from stevo_plugin.errors import VideoError
from stevo_plugin.video import check, frames, info
from stevo_plugin.video.check import check_frame, check_video
from stevo_plugin.voting.media_cache import MediaCache
from tests.support.samples import noise
from tests.video.clips import add_sound, packet_spans, write_clip, write_gif

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"

RECIPES = {
    "h264.mp4": {},
    "faststart.mp4": {"movflags": "faststart"},
    "hevc.mp4": {"codec": "libx265", "movflags": "faststart"},
    "vp9.mp4": {"codec": "libvpx-vp9", "movflags": "faststart"},
    "av1.mp4": {"codec": "libsvtav1", "movflags": "faststart"},
    "mpeg4.mov": {"codec": "mpeg4", "movflags": "faststart"},
    "fragmented.mp4": {"movflags": "frag_keyframe+empty_moov", "frag_duration": "300000"},
    "sound.mkv": {"sound": 3},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "live.webm": {"codec": "libvpx-vp9", "live": "1"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "a.gif": {"codec": "gif", "pixels": "rgb8"},
}


def fault_of(path, checker=check_video):
    try:
        checker(path)
    except VideoError as error:
        return str(error)
    return None


@pytest.mark.parametrize("name", RECIPES)
def test_a_file_that_is_cut_or_zero_filled_anywhere_is_refused(tmp_path, name):
    path = write_clip(tmp_path / name, **RECIPES[name])
    assert fault_of(path) is None
    data, spans = path.read_bytes(), packet_spans(path)
    last_start, last_size = spans[-1]
    end = last_start + last_size
    points = [len(data) * ninth // 9 for ninth in range(1, 9)] + [spans[6][0], last_start, end - 24]
    passed = []
    for point in (point for point in points if point < end):
        damages = {"cut": data[:point], "zeros to the end": data[:point].ljust(len(data), b"\0")}
        if name == "h264.mp4":
            damages["zeros up to the index"] = data[:point].ljust(end, b"\0") + data[end:]
        for damage, content in damages.items():
            path.write_bytes(content)
            if fault_of(path) is None:
                passed.append((damage, point, len(data)))
    assert passed == []


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9", "libsvtav1", "mpeg4"])
def test_a_hole_inside_a_frame_is_refused(tmp_path, codec):
    path = write_clip(tmp_path / "a.mp4", codec, size=(192, 128))
    start, size = max(packet_spans(path), key=lambda span: span[1])
    with path.open("r+b") as file:
        file.seek(start + size - 400)
        file.write(bytes(300))
    assert "zeros" in fault_of(path)


def test_a_frame_whose_start_is_zeroed_is_not_skipped(tmp_path):
    path = write_clip(tmp_path / "a.mp4", "libsvtav1")
    with path.open("r+b") as file:
        file.seek(max(packet_spans(path)[2:], key=lambda span: span[1])[0])
        file.write(bytes(40))
    assert "zeros" in fault_of(path)


def test_a_gif_with_a_hole_is_not_taken_for_a_shorter_one(tmp_path):
    path = write_gif(tmp_path / "a.gif")
    data = path.read_bytes()
    for start in range(len(data) // 9, len(data) - 2000, len(data) // 9):
        path.write_bytes(data[:start] + bytes(2000) + data[start + 2000 :])
        assert "zeros" in fault_of(path)
    path.write_bytes(data + bytes(500))
    assert check_video(path).frames == 12


def test_bytes_after_a_whole_video_do_no_harm(tmp_path):
    for name, extra in (("a.mp4", bytes(500)), ("b.mp4", b"a camera's own trailer"), ("c.mkv", bytes(500))):
        path = write_clip(tmp_path / name)
        path.write_bytes(path.read_bytes() + extra)
        assert check_video(path).frames == 12


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "git lfs pull"),
        (b"<html>Access denied</html>", "error page"),
        (b"ffconcat version 1.0\nfile other.mp4\n", "not a video"),
        (bytes(5000), "damaged"),
    ],
    ids=["empty", "pointer", "page", "playlist", "zeros"],
)
def test_what_is_no_video_is_named(tmp_path, content, cause):
    write_clip(tmp_path / "other.mp4")
    (tmp_path / "a.mp4").write_bytes(content)
    assert cause in fault_of(tmp_path / "a.mp4")
    assert str(tmp_path) not in fault_of(tmp_path / "a.mp4")


def test_a_path_that_holds_no_video_is_refused_with_its_cause_and_never_hashed(tmp_path, monkeypatch):
    for name in ("frames", "folder"):
        (tmp_path / name).mkdir()
    for name in ("frames/0.png", "frames/1.png", "frames/._1.png", "empty"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("moved.mp4")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(info.MAX_BYTES + 1)
    monkeypatch.setattr(hashlib, "file_digest", lambda *_: pytest.fail("a file was hashed"))
    causes = {
        "absent": "does not exist",
        "frames": "folder of 2 frames",
        "folder": "a folder, not a file",
        "link": "link to moved.mp4",
        "empty": "is empty",
        "huge": "over the limit of 2 GiB",
    }
    media = MediaCache(tmp_path / "store")
    for name, cause in causes.items():
        for checker in (info.refuse_unreadable, check_video, media.video):
            assert cause in fault_of(tmp_path / name, checker)
    assert media.digest(tmp_path / "huge") is None


def test_a_writer_that_failed_is_named_and_not_the_map(tmp_path):
    for suffix in (".mp4", ".avi"):
        with av.open(str(tmp_path / f"none{suffix}"), "w") as container:
            container.add_stream("mpeg4", rate=10)
            container.start_encoding()
        assert "no frames" in fault_of(tmp_path / f"none{suffix}")
    with (
        (tmp_path / "open.mp4").open("wb", buffering=0) as file,
        av.open(file, "w", buffer_size=32) as container,
    ):
        stream = container.add_stream("mpeg4", rate=10)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(noise(0, (640, 480)), format="rgb24")))
        assert "never closed" in fault_of(tmp_path / "open.mp4")


@pytest.mark.parametrize(("suffix", "options"), [(".png", {}), (".webp", {}), (".webp", {"lossless": True})])
def test_an_animation_that_is_cut_or_zero_filled_is_refused(tmp_path, suffix, options):
    path = tmp_path / f"a{suffix}"
    first, *rest = (Image.fromarray(noise(index, (48, 32))) for index in range(4))
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()  # where ComfyUI keeps its workflow
    exif[ExifTags.Base.Model] = "prompt:{}"
    chunks.add(b"comf", b"prompt\0{}", after_idat=True)
    first.save(path, save_all=True, append_images=rest, duration=100, exif=exif, pnginfo=chunks, **options)
    assert fault_of(path) is None
    data = path.read_bytes()
    for point in [len(data) * ninth // 9 for ninth in range(1, 9)]:
        for content in (data[:point], data[:point].ljust(len(data), b"\0")):
            path.write_bytes(content)
            assert "cut short" in fault_of(path) or "damaged" in fault_of(path)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_still_image_is_no_video(tmp_path, kind):
    Image.fromarray(noise(0, (64, 48))).save(tmp_path / "a.mp4", kind)
    assert "still image" in fault_of(tmp_path / "a.mp4")


def test_a_plain_png_that_is_cut_or_zero_filled_is_no_frozen_video(tmp_path):
    Image.fromarray(noise(0, (64, 48))).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    for content, cause in ((data[:-40], "cut short"), (data[:-40].ljust(len(data), b"\0"), "damaged")):
        path.write_bytes(content)
        assert cause in fault_of(path)


def test_sound_alone_is_no_video(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        add_sound(container, "aac", 1)
    assert "no video stream" in fault_of(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("module", "limit"),
    [(info, "MAX_BYTES"), (frames, "MAX_PIXELS"), (check, "MAX_FRAMES"), (check, "MAX_SECONDS")],
)
def test_a_video_past_a_limit_is_refused_before_decoding(tmp_path, monkeypatch, module, limit):
    path = write_clip(tmp_path / "a.mp4")
    monkeypatch.setattr(module, limit, 1)
    monkeypatch.delattr(check, "_whole_frames")
    assert "over the limit" in fault_of(path)


def test_a_video_that_declares_no_length_is_stopped_at_the_limit(tmp_path):
    path = write_clip(tmp_path / "a.webm", "libvpx-vp9", times=[0, 100, 601_000], live="1")
    assert "10 minutes" in fault_of(path)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_initial_frame_must_be_a_whole_image(tmp_path, monkeypatch, kind):
    path = tmp_path / "frame.png"
    Image.fromarray(noise(0, (64, 48))).save(path, kind)
    data = path.read_bytes()
    assert fault_of(path, check_frame) is None
    half = data[: len(data) // 2]
    for content, cause in (
        (half, "damaged"),
        (half.ljust(len(data), b"\0"), "damaged"),
        (LFS_POINTER, "LFS"),
    ):
        path.write_bytes(content)
        assert cause in fault_of(path, check_frame)
    path.write_bytes(data)
    monkeypatch.setattr(frames, "MAX_PIXELS", 100)
    assert "over the limit" in fault_of(path, check_frame)
