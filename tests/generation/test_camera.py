import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from generation.stevo_generation.runners.lingbot import camera_to_world
from generation.world_models import generate_lingbot_poses, precompute_lingbot_actions
from stevo_plugin.benchmark.manifest import manifest_camera_mode
from stevo_plugin.benchmark.poses import parse_pose
from tests.support.samples import BLOCKER_PROMPT, real_data, write_task

CAMERA = {"prompt_field": "camera_WM", "camera_control_field": "lingbot", "camera_control_default": "w-2"}


def last_matrix(text, scale="published"):
    return camera_to_world(parse_pose(text), scale)[-1]


def test_a_camera_model_makes_one_video_a_scene_with_its_pose_or_the_default(project, repository):
    project.set_up(
        repository.daemon(**CAMERA), "cup_curtain", "cup_lightoff", pose="S-3,right-20", trigger="Pour."
    )
    write_task(project.tasks, "ice_00", pose="None")
    assert project.run() == 0
    [call] = map(json.loads, repository.calls())
    sent = [
        (task["task_id"], task["prompt"], task["camera_control"], task["num_frames"])
        for task in call["tasks"]
    ]
    assert sent == [("cup", "Pour.", "s-3, right-20", 93), ("ice_00", "", "w-2", 9)]
    assert project.map == {"cup": "cup.mp4", "ice_00": "ice_00.mp4"}
    assert manifest_camera_mode(project.folder) is True
    assert manifest_camera_mode(project.tasks) is None


def test_a_visible_twin_is_not_given_a_default_pose_that_turns_away(project, repository, stevo):
    project.set_up(repository.wrapper(**CAMERA), "cup_curtain", prompt=f"The ice melts; {BLOCKER_PROMPT}")
    shutil.move(project.tasks, hidden := project.tasks.with_name("hidden"))
    assert stevo("twins", "--tasks", hidden, "--out", project.tasks)[0] == 0
    assert (project.run("--set", "camera_control_default=right-9"), repository.calls()) == (1, [])
    assert "turns the camera away" in project.said
    assert project.run() == 0


def test_the_pattern_matches_whole_ids_before_scenes_are_merged(project, repository):
    project.set_up(repository.wrapper(**CAMERA), "cup_curtain", "cup_lightoff", "ice_curtain", pose="left-1")
    assert (project.run("--pattern", "*_lightoff"), project.mapped()) == (0, {"cup"})
    assert repository.arguments("cup")[-2:] == ["--camera_control", "left-1"]


def test_a_bad_pose_names_its_task_before_anything_runs(project, repository):
    project.set_up(repository.wrapper(**CAMERA), "cup", pose="left-1")
    write_task(project.tasks, "ice", pose="spin-3")
    assert (project.run(), repository.calls()) == (1, [])
    assert "ice.yaml, `camera_control.lingbot`: 'spin' is not a camera action" in project.said


def test_lingbots_wrapper_is_given_arrays_that_are_made_on_demand(project, repository):
    project.set_up(repository.wrapper(**CAMERA, runner_class="lingbot"), "cup", pose="s-3, right-20")
    assert project.run() == 0
    flag, folder = repository.arguments("cup")[-2:]
    assert (flag, Path(folder).name) == ("--action_path", "s-3_right-20")
    poses, intrinsics = (np.load(Path(folder) / name) for name in ("poses.npy", "intrinsics.npy"))
    assert (poses.shape, poses.dtype, intrinsics.dtype) == ((93, 4, 4), np.float32, np.float32)
    np.testing.assert_allclose(intrinsics, [[502.9, 503.1, 415.8, 239.8]] * 93)
    np.testing.assert_array_equal(poses[0], np.eye(4))
    np.testing.assert_allclose(poses[-1][:3, 2], [np.sin(np.radians(240)), 0, -0.5], atol=1e-6)


def test_matched_motion_never_takes_the_published_arrays(project, repository):
    entry = repository.daemon(
        **CAMERA, runner_class="lingbot", lingbot_motion="matched", lingbot_actions_root="acts"
    )
    project.set_up(entry, "cup", pose="right-30")
    assert precompute_lingbot_actions.main(["--tasks_root", "tasks", "--output_dir", "acts"]) == 0
    assert project.run() == 0
    flag, root = json.loads(repository.calls()[0])["arguments"][-2:]
    assert flag == "--lingbot_actions_root"
    np.testing.assert_allclose(np.load(Path(root) / "right-30/poses.npy")[-1][:3, 2], [1, 0, 0], atol=1e-6)
    np.testing.assert_allclose(np.load("acts/right-30/poses.npy")[-1], np.eye(4), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("s-3", [0, 0, -0.24]),
        ("wa-1", [-0.08, 0, 0.08]),
        ("right-30, w-1", [0.08, 0, 0]),
        ("up-30, w-1", [0, -0.08, 0]),
    ],
)
def test_moves_are_along_the_cameras_own_axes(text, position):
    np.testing.assert_allclose(last_matrix(text, "matched")[:3, 3], position, atol=1e-6)


def test_the_published_motion_is_four_times_the_matched():
    np.testing.assert_allclose(last_matrix("s-3, left-5"), last_matrix("s-12, left-20", "matched"), atol=1e-6)


def test_the_single_pose_command_writes_arrays_or_exits_with_1(tmp_path):
    assert generate_lingbot_poses.main(["--output", str(tmp_path)]) == 0
    assert np.load(tmp_path / "poses.npy").shape == (45, 4, 4)
    assert generate_lingbot_poses.main(["sideways", "--output", str(tmp_path)]) == 1


def test_every_real_task_has_a_pose_for_the_shipped_camera_models(project):
    tasks = str(real_data("tasks"))
    assert project.main("--models", "LingBot", "--tasks_root", tasks, "--export", "list.json") == 0
    rows = json.loads((project.root / "list.json").read_text())
    assert {row["num_frames"] for row in rows} >= {173}
    assert all(row["pose"] and not row["id"].endswith("_curtain") for row in rows)
