import json
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import yaml

from generation.world_models import generate_lingbot_poses, precompute_lingbot_actions
from stevo_plugin.api import generate
from stevo_plugin.benchmark.camera_path import camera_to_world
from stevo_plugin.benchmark.manifest import manifest_camera_mode
from stevo_plugin.benchmark.poses import parse_pose
from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import SetupError
from tests.support.samples import BLOCKER_PROMPT, real_data, write_outputs, write_task

CAMERA = {"prompt_field": "camera_WM", "camera_control_field": "lingbot", "camera_control_default": "w-2"}


def last_matrix(text, **scale):
    return camera_to_world(parse_pose(text), **scale)[-1]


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
    np.testing.assert_allclose(last_matrix(text)[:3, 3], position, atol=1e-6)


def test_the_published_motion_is_four_times_the_matched():
    np.testing.assert_allclose(
        last_matrix("s-3, left-5", steps_a_frame=1), last_matrix("s-12, left-20"), atol=1e-6
    )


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


def write_own_task(root, task_id, **keys):
    file = write_task(root, task_id) / f"{task_id}.yaml"
    file.write_text(yaml.safe_dump({"id": task_id, **keys}))


def recording(requests):
    return lambda request: (
        requests.append(request) or np.zeros((request.num_frames or 4, 16, 16, 3), np.uint8)
    )


def test_a_function_gets_the_path_as_matrices_which_stand_still_in_a_hold(project):
    requests = []
    write_own_task(project.tasks, "van", camera_control={"HY-WorldPlay": "right-30, Hold-2, left-30"})
    assert generate(recording(requests), project.folder, tasks=project.tasks, camera=True).complete
    [request] = requests
    assert (request.pose, request.cameras.shape) == ("right-30, hold-2, left-30", (249, 4, 4))
    np.testing.assert_allclose(request.cameras[120:129, :3, 2], [[1, 0, 0]] * 9, atol=1e-6)
    np.testing.assert_allclose(request.cameras[[0, -1]], [np.eye(4)] * 2, atol=1e-6)


def test_a_tasks_own_keys_reach_the_model_and_a_change_to_them_is_noticed(project):
    def run():
        return generate(
            recording(requests), project.folder, tasks=project.tasks, camera=True, default_pose=None
        )

    requests = []
    write_own_task(project.tasks, "arm", actions=[[0.1, 2]], camera_control={"rig": {"height": 1.5}})
    assert (run().made, run().kept) == (("arm",), ("arm",))
    assert (requests[0].task["actions"], requests[0].pose, requests[0].prompt) == ([[0.1, 2]], None, "")
    write_own_task(project.tasks, "arm", actions=[[0.1, 2]], camera_control={"rig": {"height": 2}})
    with pytest.raises(SetupError, match="own keys"):
        run()


def test_scripts_get_the_tasks_own_keys_too(project, repository):
    write_own_task(project.tasks, "arm", recorded=date(2026, 1, 2), camera_control={"lingbot": "w-1"})
    project.configure(m=repository.daemon(**CAMERA))
    assert project.run() == 0
    [task] = json.loads(repository.calls()[0])["tasks"]
    assert (task["task"]["recorded"], task["cameras"][-1][2][3]) == ("2026-01-02", 0.08)
    project.configure(m=repository.wrapper(**CAMERA))
    repository.on("arm", 'grep -q recorded "$STEVO_TASK_FILE" && cp video.mp4 "$output"')
    assert project.run("--overwrite") == 0


def test_a_task_with_no_prompt_is_neither_given_to_a_text_model_nor_judged_as_one(project):
    write_own_task(project.tasks, "van", camera_control={"HY-WorldPlay": "right-30, left-30"})
    with pytest.raises(SetupError, match="video_WM"):
        generate(recording([]), project.folder, tasks=project.tasks)
    outputs, tasks = write_outputs(project.root / "theirs", ["van"]), load_tasks(project.tasks)
    [as_text], [as_found] = (load_submission(outputs, tasks, camera=mode).cases for mode in ("off", "auto"))
    assert (as_text.video, bool(as_text.problem)) == (None, True)
    assert (as_found.hiding, as_found.problem) == ("pan", None)


@pytest.mark.parametrize(
    "keys", [{}, {"prompt": "A van.", "speed": 3}, {"prompts": {"video_wm": "A van."}, "speed": 3}]
)
def test_a_missing_or_misspelt_prompt_does_not_make_a_camera_task(project, keys):
    write_own_task(project.tasks, "van", **keys)
    with pytest.raises(SetupError, match="video_WM"):
        load_tasks(project.tasks)


@pytest.mark.parametrize(
    ("fields", "runs"), [({}, False), ({"supports_hold": True}, True), ({"runner_class": "lingbot"}, True)]
)
def test_a_script_is_given_a_hold_only_if_it_can_take_one(project, repository, fields, runs):
    project.set_up(repository.wrapper(**CAMERA, **fields), "cup", pose="left-1")
    write_task(project.tasks, "ice", pose="left-1, hold-1, right-1")
    assert (project.run(), len(repository.calls())) == ((0, 2) if runs else (1, 0))
