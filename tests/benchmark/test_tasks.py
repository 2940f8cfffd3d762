import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from stevo_plugin.benchmark.hiding import hiding_of, requested_occlusion
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import SetupError
from tests.support.samples import real_data, write_outputs, write_task

PROMPTS = "prompts: {video_WM: Ice melts.}\n"


def load_one(root, text, name="ice.yaml"):
    (root / "ice").mkdir(exist_ok=True)
    (root / "ice" / name).write_text(text)
    [task] = load_tasks(root).values()
    return task


def test_every_real_task_loads_and_asks_for_what_its_prompt_says():
    root = real_data("tasks")
    tasks = load_tasks(root)
    assert list(tasks) == [file.stem for file in sorted(root.rglob("*.yaml"))]
    hidings = {key: hiding_of(requested_occlusion(task, camera=False)) for key, task in tasks.items()}
    assert {hiding for key, hiding in hidings.items() if key.endswith("_lightoff")} == {"darkness"}
    assert {hiding for key, hiding in hidings.items() if key.endswith(("_curtain", "_cardboard"))} == {
        "blocker"
    }
    assert (hidings["ice_on_burner_00"], hidings["traffic_light_green"]) == ("none", "pan")
    assert Counter(bool(task.end_state) for task in tasks.values()).keys() == {True, False}


def test_tasks_are_found_at_any_depth_and_through_links_but_not_in_litter(tmp_path, monkeypatch):
    root = tmp_path / "tasks"
    write_task(root / "b" / "deep", "fuse")
    write_task(root, "c")
    write_task(tmp_path / "elsewhere", "ice")
    for litter in (".cache", ".ipynb_checkpoints", "__MACOSX"):
        write_task(root / litter, "fuse")
    for name, target in {
        "a": "../elsewhere",
        "again": "a",
        "b/up": "../..",
        "self": "self",
        "gone": "x",
    }.items():
        (root / name).symlink_to(target)
    (tmp_path / "elsewhere" / "back").symlink_to(root)
    monkeypatch.chdir(tmp_path)
    tasks = load_tasks(Path("tasks"))
    assert sorted(tasks) == ["c", "fuse", "ice"]
    assert tasks["ice"].file == root / "a" / "ice" / "ice.yaml"


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".jpeg", ".PNG"])
def test_a_frame_is_found_but_not_needed(tmp_path, suffix):
    assert load_one(tmp_path, PROMPTS, "ice.yml").frame is None
    (tmp_path / "ice" / f"ice_init_frame{suffix}").touch()
    assert load_tasks(tmp_path)["ice"].frame.suffix == suffix


def test_a_task_typed_by_hand_reads_like_a_clean_one(tmp_path):
    task = load_one(
        tmp_path,
        "id: ''\nlevel: ' 7 '\nevaluation:\nprompts: {video_WM: ' Ice melts. ', camera_WM: }\n"
        "camera_control: {HY-WorldPlay: None, lingbot: ' w-3 ', Genie: null}",
    )
    assert (task.id, task.level, task.video_prompt, task.camera_prompt) == ("ice", 7, "Ice melts.", "")
    assert (task.end_state, task.poses) == ("", {"lingbot": "w-3"})
    assert (task.hiding, task.expected_process, task.derived) == (None, "", False)
    task = load_one(tmp_path, PROMPTS + "evaluation: {hiding: ' None', expected_process: ' It melts. '}")
    assert (task.hiding, task.expected_process) == ("none", "It melts.")
    assert load_one(tmp_path, PROMPTS + "evaluation: {expected_process: None}").expected_process == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no `prompts.video_WM`"),
        ("- a list", "must be a mapping"),
        ("prompts: {video_WM: [a]}", "must be text"),
        (PROMPTS + "level: easy", "whole number"),
        (PROMPTS + "level: true", "whole number"),
        (PROMPTS + "evaluation: {hiding: curtain}", "one of: blocker, darkness, pan, none"),
        (PROMPTS + "evaluation: {hiding: no}", "one of"),
        (PROMPTS + "evaluation: {expected_process: [melts]}", "must be text"),
        (PROMPTS + "evaluation: {expected-process: It melts.}", "Write `expected_process`"),
        (PROMPTS + "evaluation: {Hidding: pan}", "Write `hiding`"),
        (PROMPTS + "evaluation.hiding: pan", "Indent `hiding:`"),
        (PROMPTS + "evaluation:\nexpected_process: It melts.", "Indent `expected_process:`"),
        (PROMPTS + "stevo_derived: {schema_version: 2}", "newer than"),
        (PROMPTS + "id: 014", "in quotes"),
        *((f"{PROMPTS}id: {bad}", "file name") for bad in ("../up", "/root", "..", r"a\b")),
    ],
)
def test_a_bad_task_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(SetupError, match=rf"ice\.yaml.*{cause}"):
        load_one(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "stray"),
    [
        (PROMPTS + "hiding: pan", ("hiding",)),
        (PROMPTS + "evaluation: {}\nexpected process: It melts.", ("expected_process",)),
        (PROMPTS + "Evaluations: {hiding: pan}", ("hiding",)),
        ("prompts: {video_WM: Ice melts., hiding: none}", ("hiding",)),
        (PROMPTS + "notes: {hiding: a curtain}", ()),
    ],
)
def test_a_key_that_may_be_misplaced_or_the_users_own_is_noted_and_ignored(tmp_path, text, stray):
    task = load_one(tmp_path, text)
    assert (task.stray_keys, task.hiding, task.expected_process) == (stray, None, "")


def test_no_tasks_and_duplicate_ids_are_fatal(tmp_path):
    with pytest.raises(SetupError, match="No tasks"):
        load_tasks(tmp_path)
    write_task(tmp_path / "old", "ice")
    write_task(tmp_path / "new", "ice")
    with pytest.raises(SetupError, match=r"Duplicate task id 'ice'.*new.*old"):
        load_tasks(tmp_path)


def test_loading_imports_no_heavy_library(tmp_path):
    write_task(tmp_path / "tasks", "ice")
    write_outputs(tmp_path, ["ice"])
    script = """
import sys, pathlib
from stevo_plugin.benchmark import dataset, submission, task
root = pathlib.Path("tasks")
dataset.ensure_tasks(root, download=False)
submission.load_submission(root.parent, task.load_tasks(root))
print(*sorted({"av", "numpy", "PIL", "huggingface_hub", "yaml"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == [
        "yaml"
    ]
