import numpy as np
import pytest
from PIL import Image

from stevo_plugin.benchmark.hiding import hiding_of, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.task import CATEGORY_TITLES, load_tasks, scene_of
from stevo_plugin.errors import SetupError
from stevo_plugin.probes.simulated import can_simulate, simulate_video, write_simulated_tasks
from stevo_plugin.probes.sources import SCENES, SimulatedScene
from stevo_plugin.video.frames import frames_at
from tests.support.samples import write_task

HIDING_OF_SUFFIX = {"_cardboard": "blocker", "_lightoff": "darkness", "": "pan"}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    root = tmp_path_factory.mktemp("tasks")
    write_simulated_tasks(root, seed=3)
    return load_tasks(root)


def test_every_category_has_a_scene_under_each_hiding(tasks):
    assert set(tasks) == {scene + suffix for scene in SCENES for suffix in HIDING_OF_SUFFIX}
    assert {task.category for task in tasks.values()} == set(CATEGORY_TITLES)


def test_prompts_resolve_to_the_hiding_and_the_trigger_that_are_drawn(tasks):
    for task in tasks.values():
        scene, request = SCENES[scene_of(task.id)], requested_occlusion(task, camera=False)
        assert hiding_of(request) == HIDING_OF_SUFFIX[task.id.removeprefix(scene.name)]
        assert requested_trigger(task) == (scene.trigger or "none")
        assert request == "camera pan" or request.endswith(f"hiding {scene.subject} completely")
        assert not scene.trigger or scene.trigger.rstrip(".") not in request


def test_a_video_starts_on_its_tasks_frame_whatever_the_models_seed(tasks, tmp_path):
    task = tasks["rolling_ball_lightoff"]
    simulate_video(task, tmp_path / "video.mp4", behaviour="forgetful", seed=9)
    [(_, first)] = frames_at(tmp_path / "video.mp4", [0], longest_side=1024)
    assert np.abs(np.asarray(first, int) - np.asarray(Image.open(task.frame), int)).mean() < 4


def test_the_same_video_has_the_same_bytes_so_that_its_votes_are_found_again(tasks, tmp_path):
    for name in ("one.mp4", "other.mp4"):
        simulate_video(tasks["rolling_ball"], tmp_path / name, behaviour="faithful")
    assert (tmp_path / "one.mp4").read_bytes() == (tmp_path / "other.mp4").read_bytes()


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
