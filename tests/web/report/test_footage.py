import base64
import shutil

import pytest
from PIL import Image

from stevo_plugin.cli.main import main
from stevo_plugin.video.check import check_video
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.web.report import footage
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.report.filmstrips import embedded, make_filmstrip
from tests.support.samples import noise, write_video
from tests.support.simulated_runs import simulated_run
from tests.video.clips import write_clip
from tests.web.report.reading import text_of, videos_of
from tests.web.report.runs import save_with_reports, show


@pytest.fixture
def folder(filmed, tmp_path):
    return save_with_reports(filmed, tmp_path / "runs")


@pytest.fixture
def video(filmed):
    return filmed.tasks["ice_curtain"].video


@pytest.fixture
def decoded(monkeypatch):
    videos = []
    monkeypatch.setattr(
        footage, "make_filmstrip", lambda path, info: videos.append(path) or make_filmstrip(path, info)
    )
    return videos


def test_building_again_reuses_the_filmstrips(folder, video, decoded):
    first = build_report(folder).read_bytes()
    assert build_report(folder).read_bytes() == first
    assert decoded == [video]


def test_a_video_that_judging_checked_is_not_checked_again(folder, video, monkeypatch):
    monkeypatch.setattr("stevo_plugin.digests._SETTLED_SECONDS", -1)
    MediaCache(folder.parent / ".votes").video(video)
    monkeypatch.delattr("stevo_plugin.web.report.filmstrips.check_video")
    assert videos_of(build_report(folder)) == [video]


def test_a_damaged_stored_filmstrip_is_made_again(folder, decoded):
    first = build_report(folder).read_bytes()
    [stored] = folder.glob(".filmstrips/*/*.json")
    stored.write_text('{"info": ')
    assert build_report(folder).read_bytes() == first
    assert len(decoded) == 2


def test_a_replaced_video_is_never_shown_as_the_judged_one(folder, video, decoded):
    write_video(video, seed="another checkpoint")
    page = build_report(folder, copy_videos=True)
    assert "ice.mp4 has changed since it was judged" in text_of(page)
    assert "1 judged video cannot be played" in text_of(page)
    assert videos_of(page) == decoded == []


def test_a_video_that_changes_during_the_build_is_not_shown_or_stored(folder, monkeypatch):
    monkeypatch.setattr(
        footage, "make_filmstrip", lambda path, info: make_filmstrip(write_video(path, seed=1), info)
    )
    assert "changed while the report was being built" in text_of(build_report(folder))
    assert list(folder.glob(".filmstrips/*/*")) == []


def test_the_filmstrip_outlasts_a_deleted_video(folder, video):
    build_report(folder)
    video.unlink()
    text = text_of(build_report(folder))
    assert "ice.mp4 is no longer where the run found it" in text
    assert "These frames were kept from the video that was judged" in text


def test_a_damaged_video_is_said_to_be(filmed, video, tmp_path):
    video.write_bytes(video.read_bytes()[:900])
    show(filmed, "ice_curtain", video)
    page = build_report(save_with_reports(filmed, tmp_path))
    assert "ice.mp4 cannot be shown." in text_of(page)
    assert videos_of(page) == []


@pytest.mark.parametrize("copy_videos", [False, True])
@pytest.mark.parametrize(
    ("name", "codec", "pixels", "converted"),
    [
        ("a.mp4", "libx264", "yuv420p", False),
        ("a.webm", "libvpx-vp9", "yuv420p", False),
        ("a.mp4", "libx264", "yuv444p", True),
        ("a.mkv", "mpeg4", "yuv420p", True),
    ],
)
def test_only_what_a_browser_cannot_play_is_converted(
    filmed, tmp_path, name, codec, pixels, converted, copy_videos
):
    video = write_clip(tmp_path / name, codec, pixels=pixels)
    show(filmed, "ice_curtain", video)
    page = build_report(save_with_reports(filmed, tmp_path), copy_videos=copy_videos)
    [played] = videos_of(page)
    assert played.is_relative_to(page.parent) == (converted or copy_videos)
    assert (played.read_bytes() != video.read_bytes()) == converted
    assert check_video(played).pixel_format == "yuv420p"


def test_a_published_folder_builds_again_from_its_own_copies(folder, video):
    [copy] = videos_of(build_report(folder, copy_videos=True))
    video.unlink()
    shutil.rmtree(folder / ".filmstrips")
    assert videos_of(build_report(folder, copy_videos=True)) == [copy]
    assert copy.is_file()


def test_copying_drops_an_earlier_checkpoints_videos_and_no_other_file(filmed, folder, video):
    build_report(folder, copy_videos=True)
    own = write_video(folder / "report_videos/mine.mp4")
    show(filmed, "ice_curtain", write_video(video, seed=1))
    [copy] = videos_of(build_report(save_with_reports(filmed, folder.parent), copy_videos=True))
    assert set(own.parent.iterdir()) == {own, copy}


def test_the_last_copy_of_a_video_with_no_recorded_hash_is_kept(filmed, video, tmp_path):
    filmed.tasks["ice_curtain"].video_sha256 = None
    folder = save_with_reports(filmed, tmp_path)
    [copy] = videos_of(build_report(folder, copy_videos=True))
    video.unlink()
    build_report(folder, copy_videos=True)
    assert copy.is_file()


def test_a_frame_that_is_no_picture_is_left_out(filmed, video, tmp_path):
    filmed.tasks["ice_curtain"].frame = video
    assert "The initial frame was not found" in text_of(build_report(save_with_reports(filmed, tmp_path)))


def test_no_picture_passes_its_limit_however_noisy():
    picture = embedded(Image.fromarray(noise(0, (200, 120))), longest_side=160, most_bytes=1200)
    assert 0 < len(base64.b64decode(picture)) <= 1200


def test_a_moved_run_keeps_its_baselines_copies_and_says_so(folder, tmp_path, capsys):
    old = simulated_run("old", ["ice_curtain"], failing=["ice_curtain"])
    show(old, "ice_curtain", write_video(tmp_path / "old.mp4", seed=1))
    baseline = save_with_reports(old, folder.parent)
    names = {video.name for video in videos_of(build_report(folder, baselines=[baseline], copy_videos=True))}
    moved = shutil.move(folder, tmp_path / "published")
    for _ in range(2):
        assert main(["report", str(moved), "--copy-videos"]) == 0
        assert "--baseline old" in capsys.readouterr().err
        assert {path.name for path in moved.glob("report_videos/*")} == names

    show(old, "ice_curtain", write_video(tmp_path / "old.mp4", seed=2))
    assert (
        main(["report", str(moved), "--copy-videos", f"--baseline={save_with_reports(old, tmp_path)}"]) == 0
    )
    assert "Deleted 1 copied video of an earlier checkpoint or baseline" in capsys.readouterr().err
    assert set(moved.glob("report_videos/*")) == set(videos_of(moved / "report.html"))
