import os
from pathlib import Path

import pytest

from stevo_plugin.errors import VideoError
from stevo_plugin.video import check
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import Vote, VoteStore
from tests.support.samples import write_video


@pytest.mark.parametrize("hard_links", [True, False])
def test_the_first_writer_wins(tmp_path, monkeypatch, hard_links):
    def refuse(*paths):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    first, second = (Vote({"expected_process": text}, "", "a:judge") for text in ("It melts.", "It boils."))
    shelf = VoteStore(tmp_path).predictions
    assert [shelf.publish("key", vote, "expected_process") for vote in (first, second)] == [first, first]
    assert [path.name for path in tmp_path.glob("v1/predictions/*/*")] == ["key.json"]


def test_a_video_is_decoded_once_ever_whether_whole_or_damaged(tmp_path, monkeypatch):
    whole, damaged, decoded = write_video(tmp_path / "whole.mp4"), tmp_path / "damaged.mp4", []
    damaged.write_bytes(whole.read_bytes()[:2000])
    real = check.check_and_read
    monkeypatch.setattr(
        check, "check_and_read", lambda path, read, **more: decoded.append(path) or real(path, read, **more)
    )
    for _ in range(2):
        assert MediaCache(tmp_path / "store").video(whole).info.frames == 12
        with pytest.raises(VideoError, match=r"damaged\.mp4"):
            MediaCache(tmp_path / "store").video(damaged)
    assert decoded == [whole, damaged]


def test_a_video_that_has_been_checked_is_not_opened_again_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("stevo_plugin.digests._SETTLED_SECONDS", -1)
    video, opened, real = write_video(tmp_path / "video.mp4"), [], Path.open
    first = MediaCache(tmp_path / "store").video(video)
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path) or real(path, *a, **k))
    media = MediaCache(tmp_path / "store")
    assert (media.video(video), opened) == (first, [])
    video.write_bytes(b"")
    with pytest.raises(VideoError, match="empty"):
        media.video(video)


def test_a_remembered_hash_is_not_fooled_by_the_same_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr("stevo_plugin.digests._SETTLED_SECONDS", -1)
    file = tmp_path / "video"
    file.write_bytes(b"one")
    first, status = MediaCache(tmp_path / "store").digest(file), file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_bytes(b"two")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert MediaCache(tmp_path / "store").digest(file) != first
