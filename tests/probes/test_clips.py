import pytest

from stevo_plugin.errors import SetupError
from stevo_plugin.probes.clips import Clip, find_clips


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"seconds": 2}, "at least 4 s"),
        ({"growing": (0, 0.2)}, "Almost nothing changes"),
        ({"size": (96, 48)}, "too small"),
    ],
)
def test_a_clip_that_cannot_give_known_answers_is_refused(tmp_path, write_clip, shape, cause):
    with pytest.raises(SetupError, match=cause):
        Clip(write_clip(tmp_path / "clip.mp4", **shape), 0)


def test_a_file_that_is_no_video_is_named(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(SetupError, match=r"notes\.mp4 cannot be made into probes"):
        Clip(tmp_path / "notes.mp4", 0)


def test_a_reset_that_cannot_be_seen_is_not_called_incoherent(tmp_path, write_clip):
    early, late = (Clip(write_clip(tmp_path / f"{n}.mp4", growing=(n, 1)), 0) for n in (0, 0.3))
    assert early.answers("reset", "darkness")["coherence"] is False
    assert "coherence" not in late.answers("reset", "darkness")
    assert late.answers("reset", "darkness")["state_evol"] is False


def test_a_pan_into_the_drawn_room_is_not_called_coherent(tmp_path, write_clip):
    clip = Clip(write_clip(tmp_path / "clip.mp4"), 0)
    assert "coherence" not in clip.answers("faithful", "pan")
    assert clip.answers("cut", "pan")["coherence"] is False


def test_trigger_probes_need_the_users_sentence(tmp_path, write_clip):
    path = write_clip(tmp_path / "clip.mp4")
    assert "trigger_missing" not in Clip(path, 0).faults
    (tmp_path / "clip.trigger.txt").write_text("A hand opens\r\nthe tap.\r\n", encoding="utf-16")
    clip = Clip(path, 0)
    assert clip.text.trigger == "A hand opens the tap."
    assert clip.answers("trigger_missing", "darkness")["trigger_applied"] is False


@pytest.mark.parametrize("sentence", ["", "None", "After a pause, a hand opens the tap."])
def test_a_trigger_that_judges_would_misread_is_refused(tmp_path, write_clip, sentence):
    (tmp_path / "clip.trigger.txt").write_text(sentence)
    with pytest.raises(SetupError, match=r"clip\.trigger\.txt"):
        Clip(write_clip(tmp_path / "clip.mp4"), 0)


def test_an_odd_sized_upright_clip_keeps_an_even_size_under_every_edit(tmp_path, write_clip):
    clip = Clip(write_clip(tmp_path / "clip.mp4", size=(95, 127)), 0)
    plain = clip.view(3.8)
    edited = [clip.view(3.8, fault, 3.8) for fault in ("cut", "impossible_physics")]
    edited.append(clip.hider("pan").frame(lambda: plain, 0.5, 0))
    assert {picture.size for picture in (plain, *edited)} == {(94, 126)}
    assert plain not in edited


def test_a_folder_gives_its_videos_only(tmp_path):
    for name in ("b.MOV", "a.mp4", "._a.mp4", "a.trigger.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in find_clips([tmp_path])] == ["a.mp4", "b.MOV"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(SetupError, match="no video"):
        list(find_clips([tmp_path / "empty"]))
