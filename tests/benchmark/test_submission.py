import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from stevo_plugin.benchmark.findings import MatchedByName, UnreadableJson, VideosOfNoTask
from stevo_plugin.benchmark.manifest import MANIFEST_NAME, write_manifest
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.reporting.submission import submission_finding_text
from tests.support.samples import BLOCKER_PROMPT, write_outputs, write_task

IDS = ["ice_lightoff", "ice_cardboard", "fuse_curtain", "switch"]
TASKS = {key: Task(key, 1, Path(), None, BLOCKER_PROMPT, "Flip it." * (key == "switch")) for key in IDS}
MAP = {"switch": "switch.mp4"}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def load(folder, files, **options):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return load_submission(folder, TASKS, **options)


def load_keys(folder, keys, **options):
    return load(folder, {"output_map.json": {key: f"{key}.mp4" for key in keys}}, **options)


def missing(submission):
    return [case.id for case in submission.cases if case.missing]


def test_the_maps_entries_come_first_and_then_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    submission = load_keys(Path(), ["switch", "ice_cardboard"])
    assert [case.id for case in submission.cases] == [
        "switch",
        "ice_cardboard",
        "ice_lightoff",
        "fuse_curtain",
    ]
    assert missing(submission) == ["ice_lightoff", "fuse_curtain"]
    assert (submission.name, submission.findings) == ("output_map", ())
    first, second, *_ = submission.cases
    assert (first.video, first.requested_occlusion) == (tmp_path / "switch.mp4", "A board covers the cup")
    assert (first.requested_trigger, second.requested_trigger) == ("Flip it.", "none")


def test_a_scene_id_stands_for_its_first_variant(tmp_path):
    camera = load_keys(tmp_path, ["ice"])
    assert (camera.cases[0].task.id, camera.cases[0].hiding) == ("ice_cardboard", "pan")
    assert missing(camera) == ["fuse", "switch"]
    assert missing(load_keys(tmp_path, ["ice"], camera="off")) == ["ice_lightoff", "fuse_curtain", "switch"]
    assert missing(load_keys(tmp_path, ["ice_lightoff"], camera="on")) == ["fuse", "switch"]


@pytest.mark.parametrize(
    ("folder", "keys", "camera", "found"),
    [
        ("veo", ["switch"], False, []),
        ("veo", ["ice", "switch"], True, []),
        ("veo", ["ice", "fuse_curtain"], False, ["mixed_ids"]),
        ("veo", ["ice", "fuse", "ice_lightoff"], True, ["mixed_ids"]),
        ("eugenie_v2", ["ice_cardboard"], False, []),
        ("eugenie_v2", ["switch"], False, []),
        ("genies", ["switch"], False, []),
        ("genie3", ["switch"], True, []),
        ("HY-WorldPlay_run", ["switch"], True, []),
        ("HY-WorldPlay_run", ["ice_cardboard", "switch"], False, ["camera_name_overruled"]),
    ],
)
def test_camera_mode_follows_the_ids_and_then_the_folder(tmp_path, folder, keys, camera, found):
    submission = load_keys(tmp_path / folder, keys)
    assert submission.camera is camera
    assert [finding.kind for finding in submission.findings] == found
    assert all("--stevo-camera" in submission_finding_text(finding) for finding in submission.findings)


def test_a_huge_manifest_is_refused_unread(tmp_path):
    with (tmp_path / MANIFEST_NAME).open("wb") as file:
        file.truncate(4 * 2**30)
    with pytest.raises(SetupError, match="limit of 64 MiB"):
        load_keys(tmp_path, ["ice"])


def test_the_manifest_outranks_the_ids_and_the_option_outranks_it(tmp_path):
    write_manifest(tmp_path / "genie", {"camera": False}, [])
    assert not load_keys(tmp_path / "genie", ["ice"]).camera
    assert load_keys(tmp_path / "genie", ["ice"], camera="on").camera


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("Ice_Cardbord", "a.mp4", "Did you mean 'ice_cardboard'?"),
        ("fuse_curtain", None, "is empty"),
        ("fuse_curtain", " ", "is empty"),
        ("fuse_curtain", 3, "not a path"),
        ("fuse_curtain", "s3://bucket/a.mp4?SECRET", "s3://"),
        ("fuse_curtain", "https://host.invalid/a.mp4?SECRET", "--download_urls"),
    ],
)
def test_a_bad_entry_spoils_only_its_own_case(tmp_path, key, value, cause):
    bad, good, *_ = load(tmp_path, {"run.json": {key: value, **MAP}}).cases
    assert cause in bad.problem
    assert "SECRET" not in repr(bad)
    assert (bad.video, good.problem) == (None, None)


def test_paths_from_other_systems_are_understood(tmp_path):
    video = tmp_path / "my clips" / unicodedata.normalize("NFD", "café [1].mp4")
    video.parent.mkdir()
    video.touch()
    for value in (" my clips\\café [1].mp4 ", "./my clips/café [1].mp4", str(video)):
        assert load(tmp_path, {"run.json": {" switch ": value}}).cases[0].video == video


def test_the_map_is_told_from_other_json_files(tmp_path):
    others = {
        "._run.json": b"\x00\x05\x16\x07",
        "config.json": {"seed": 1, "out": "a.mp4"},
        "prompts.json": {"switch": "A hand flips it."},
        "log.json": b"{}\n{}",
    }
    submission = load(tmp_path, {"run.json": MAP, **others})
    assert submission.name == "run"
    assert submission.findings == (UnreadableJson("log.json", "run.json"),)


def test_with_no_map_videos_are_matched_by_name(tmp_path):
    names = ["switch.MOV", "fuse_curtain.mp4", "fuse_curtain.gif", "teaser.mp4", "._ice_lightoff.mp4"]
    submission = load(tmp_path / "veo", {"config.json": {"seed": 1}, **dict.fromkeys(names, b"")})
    twice, once, *_ = submission.cases
    assert (submission.name, once.video.name) == ("veo", "switch.MOV")
    assert "Several videos" in twice.problem
    assert submission.findings == (MatchedByName(2), VideosOfNoTask(("teaser.mp4",)))


def test_a_video_or_a_task_that_is_named_twice_gets_a_notice(tmp_path):
    submission = load(tmp_path, {"run.json": {"ice": "a.mp4", "ice_cardboard": "a.mp4"}}, camera="off")
    assert [finding.kind for finding in submission.findings] == ["ids_of_one_task", "ids_of_one_video"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no map"),
        ({"config.json": {"seed": 1}}, r"no map \(config.json"),
        ({"a.json": MAP, "b.json": MAP}, "more than one map: a.json, b.json"),
        ({"output_map.json": {}}, "is empty"),
        ({"output_map.json": ["switch.mp4"]}, "must be a JSON object"),
        ({"output_map.json": {"videos": MAP}}, "no path"),
        ({"run.json": b'{"switch": ', "switch.mp4": b""}, "run.json is not valid JSON"),
        ({"old.json": MAP, "output_map.json": b"{"}, "output_map.json is not valid JSON"),
        ({"run.json": {**MAP, "switch ": "b.mp4"}}, "more than once"),
    ],
)
def test_a_folder_without_one_usable_map_is_refused(tmp_path, files, cause):
    with pytest.raises(SetupError, match=cause):
        load(tmp_path, files)


texts = st.text(st.characters(exclude_categories=()), max_size=8) | st.sampled_from(
    ["a.mp4", "http://a", "x" * 300]
)
keys = st.sampled_from([*IDS, "ice", "fuse"]) | texts
values = st.none() | st.integers() | texts | st.lists(texts, max_size=1)


@seeded
@given(content=st.dictionaries(keys, values, max_size=5) | st.binary(max_size=20) | values)
def test_any_map_gives_well_formed_cases_or_one_message(tmp_path_factory, content):
    try:
        cases = load(tmp_path_factory.getbasetemp() / "any", {"output_map.json": content}).cases
    except SetupError as error:
        message = str(error)
    else:
        assert len({case.id.encode() for case in cases}) == len(cases) >= len(content)
        assert not any(case.video and (case.problem or not case.task) for case in cases)
        return
    assert "output_map.json" in message


@seeded
@given(
    ids=st.lists(st.sampled_from(IDS), min_size=1, unique=True),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    space=st.sampled_from(["", " ", "\t", "\u00a0"]),
)
def test_a_map_reads_the_same_however_it_was_saved(tmp_path_factory, ids, encoding, space):
    folder = tmp_path_factory.getbasetemp() / "saved"
    text = json.dumps({key + space: f"{space}{key}.mp4" for key in ids}, indent=1, ensure_ascii=False)
    untidy = load(folder, {"output_map.json": text.replace("\n", "\r\n").encode(encoding)})
    assert untidy == load_keys(folder, ids)
    assert sorted(case.id for case in untidy.cases) == sorted(IDS)


@pytest.mark.parametrize(
    "text", ['{"ice": "new.mp4",}', "{'ice': 'new.mp4'}", '{"ice": "a.mp4", "ice": "b.mp4"}']
)
def test_an_old_map_never_stands_in_for_a_malformed_one(tmp_path, text):
    write_task(tmp_path / "tasks", "ice")
    folder = write_outputs(tmp_path / "outputs", ["ice"], map_name="last_week.json")
    (folder / "today.json").write_text(text)
    with pytest.raises(SetupError, match=r"today\.json"):
        load_submission(folder, load_tasks(tmp_path / "tasks"))


def test_a_folder_that_is_half_overwritten_is_refused(tmp_path):
    write_manifest(tmp_path, {"camera": False, "not_yet_replaced": ["switch"]}, [])
    with pytest.raises(SetupError, match=r"mixes new videos with old ones \(.*switch"):
        load(tmp_path, {"output_map.json": MAP})


def test_animations_are_matched_by_name_but_previews_and_first_frames_are_not(tmp_path):
    tasks = {key: Task(key, 1, tmp_path, None, "") for key in ("ice", "wax", "tea", "fuse")}
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    for name in ("ice.webp", "wax.webp"):
        first.save(tmp_path / name, save_all=True, append_images=[second])
    for name in ("tea.webp", "fuse.png", "wax.png"):
        first.save(tmp_path / name)
    (tmp_path / "wax.mp4").touch()
    videos = {case.id: case.video and case.video.name for case in load_submission(tmp_path, tasks).cases}
    assert videos == {"ice": "ice.webp", "wax": "wax.mp4", "tea": "tea.webp", "fuse": None}


def test_a_plain_png_is_a_frozen_video_only_where_it_can_be_told_from_a_mistake(tmp_path):
    scene, black = Image.linear_gradient("L"), Image.new("L", (256, 256))
    for name in ("frame.png", "copy.png", "preview.png", "named.apng"):
        (scene if name in ("frame.png", "copy.png") else scene.rotate(90)).save(tmp_path / name)
    black.save(tmp_path / "black.png")
    scene.save(tmp_path / "moving.png", save_all=True, append_images=[black])

    def refused(*names):
        tasks = {name: Task(name, 1, tmp_path, tmp_path / "frame.png", "") for name in names}
        (tmp_path / "map.json").write_text(json.dumps({name: name for name in names}))
        return {case.id: case.problem for case in load_submission(tmp_path, tasks).cases if not case.video}

    alone = refused("frame.png", "preview.png", "black.png", "named.apng")
    assert alone.keys() == {"frame.png", "preview.png"}
    assert "end its name in .apng" in alone["preview.png"]
    among_animations = refused("moving.png", "preview.png", "frame.png", "copy.png")
    assert among_animations.keys() == {"frame.png", "copy.png"}
    assert all("the task's initial frame" in problem for problem in among_animations.values())


def test_a_folder_for_each_task_and_no_map_is_explained(tmp_path):
    (tmp_path / "ice").mkdir()
    with pytest.raises(SetupError, match=r"a folder for each task \(ice\). If they hold frames"):
        load_submission(tmp_path, {"ice": Task("ice", 1, tmp_path, None, "")})
