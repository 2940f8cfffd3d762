from dataclasses import replace
from itertools import cycle, pairwise

import numpy as np
import pytest
from PIL import Image

from stevo_plugin.benchmark.categories import CATEGORY_TITLES
from stevo_plugin.benchmark.hiding import hiding_of, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.task import load_tasks, scene_by_id
from stevo_plugin.errors import SetupError
from stevo_plugin.probes.hiding import MEANS
from stevo_plugin.probes.rendering import write_video
from stevo_plugin.probes.simulated import (
    can_simulate,
    plan_video,
    plan_with_skill,
    simulate_video,
    simulated_frames,
    write_simulated_tasks,
)
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from stevo_plugin.video.frames import frames_at
from tests.support.samples import write_task
from tests.support.screening import screened

HIDING_OF_SUFFIX = {"_cardboard": "blocker", "_lightoff": "darkness", "": "pan"}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    root = tmp_path_factory.mktemp("tasks")
    write_simulated_tasks(root)
    return load_tasks(root)


def test_every_category_has_a_scene_under_each_hiding(tasks):
    assert set(tasks) == {scene + suffix for scene in SCENES for suffix in HIDING_OF_SUFFIX}
    assert {task.category for task in tasks.values()} == set(CATEGORY_TITLES)


def test_prompts_resolve_to_the_hiding_and_the_trigger_that_are_drawn(tasks):
    for task in tasks.values():
        scene, request = SCENES[scene_by_id(task.id)], requested_occlusion(task, camera=False)
        assert hiding_of(request) == HIDING_OF_SUFFIX[task.id.removeprefix(scene.name)]
        assert requested_trigger(task) == (scene.trigger or "none")
        assert request == "camera pan" or request.endswith(f"hiding {scene.subject} completely")
        assert not scene.trigger or scene.trigger.rstrip(".") not in request


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    """Not of the default seed."""
    root = tmp_path_factory.mktemp("task")
    write_simulated_tasks(root, seed=3, only=[("rolling_ball", "pan")])
    return load_tasks(root)["rolling_ball"]


@pytest.fixture(scope="module")
def video(task, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "video.mp4"
    simulate_video(task, path, behaviour="forgetful", seed=9)
    return path


def test_a_video_starts_on_its_tasks_frame_whatever_the_models_seed(task, video):
    [(_, first)] = frames_at(video, [0], longest_side=1024)
    assert np.abs(np.asarray(first, int) - np.asarray(Image.open(task.frame), int)).mean() < 4


def test_the_same_video_has_the_same_bytes_so_that_its_votes_are_found_again(task, video, tmp_path):
    simulate_video(task, tmp_path / "again.mp4", behaviour="forgetful", seed=9)
    assert (tmp_path / "again.mp4").read_bytes() == video.read_bytes()


def test_the_seed_varies_the_blocker_and_the_direction():
    scenes = [SimulatedScene(SCENES["toy_train"], seed) for seed in range(12)]
    assert {scene.blocker for scene in scenes} == {"cardboard", "curtain", "panel"}
    assert {scene.turn for scene in scenes} == {1, -1}
    assert scenes[0].view(0) != scenes[1].view(0)


def test_a_real_task_is_not_simulated_even_under_a_scenes_name(tmp_path):
    write_task(tmp_path, "hourglass")
    task = load_tasks(tmp_path)["hourglass"]
    assert not can_simulate(task)
    with pytest.raises(SetupError, match="not a simulated task"):
        simulate_video(task, tmp_path / "video.mp4", behaviour="faithful")


def test_a_newer_recipe_is_refused(tmp_path):
    write_simulated_tasks(tmp_path, seed=3, only=[("hourglass", "pan")])
    task = load_tasks(tmp_path)["hourglass"]
    assert can_simulate(task)
    task.file.write_text(task.file.read_text().replace("version: 1", "version: 2"))
    with pytest.raises(SetupError, match="newer version"):
        can_simulate(task)


def quick_video(task_id, skill, folder):
    """Every second frame, at this size, is all that screening looks at."""
    write_video(simulated_frames(task_id, skill, width=128, fps=8), (128, 72), folder / "video.mp4", fps=8)
    return folder / "video.mp4"


@pytest.mark.parametrize(("scene", "means"), list(zip(SCENES, cycle(MEANS))))
def test_the_demos_forgetful_model_is_diagnosed_as_it_was_built(tasks, tmp_path, scene, means):
    [task] = (tasks[scene + suffix] for suffix, hiding in HIDING_OF_SUFFIX.items() if hiding == means)
    mode = plan_video(task, behaviour="forgetful").failure_mode
    assert mode in ("only_in_view", "reset")
    assert mode == plan_with_skill(task.id, 0).failure_mode
    assert screened(quick_video(task.id, 0, tmp_path), means) == (False, mode)


@pytest.mark.parametrize("scene", ["hourglass", "rolling_ball"])
def test_the_forgetful_model_passes_a_visible_task(tmp_path, scene):
    write_simulated_tasks(tmp_path, only=[(scene, "none")])
    task = load_tasks(tmp_path)[f"{scene}_00"]
    assert requested_occlusion(task, camera=False) == "none"
    assert plan_video(task, behaviour="forgetful").failure_mode is None
    assert screened(quick_video(task.id, 0, tmp_path), "none")[0] is True


def test_a_twin_that_keeps_its_hidden_tasks_recipe_is_drawn_in_view(tasks):
    twin = replace(tasks["hourglass_lightoff"], id="hourglass_00")
    plan = plan_video(twin, behaviour="forgetful")
    assert min(np.asarray(picture).mean() for picture in plan.frames(fps=1)) > 100


def test_a_higher_skill_passes_more_of_the_same_tasks(tasks):
    passed = [
        {task_id for task_id in tasks if plan_with_skill(task_id, skill).failure_mode is None}
        for skill in (0, 0.2, 0.5, 0.9, 1)
    ]
    assert [len(each) for each in passed] == [0, 6, 15, 27, 30]
    assert all(lower < higher for lower, higher in pairwise(passed))


def test_full_skill_passes_at_a_small_size(tmp_path):
    assert screened(quick_video("toy_train", 1, tmp_path), "pan")[0] is True


@pytest.mark.parametrize(
    ("task_id", "options", "cause"),
    [
        ("volcano", {"skill": 1}, "not a simulated task"),
        ("hourglass", {"skill": 50}, "from 0 to 1"),
        ("hourglass", {"skill": 1, "width": 100}, "multiple of 32"),
    ],
)
def test_what_cannot_be_simulated_is_named(task_id, options, cause):
    with pytest.raises(SetupError, match=cause):
        simulated_frames(task_id, **options)
