from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from generation.run_world_models import main
from stevo_plugin.probes.memory import SimulatedMemory
from stevo_plugin.probes.simulated import write_simulated_tasks
from stevo_plugin.probes.sources import SCENES
from stevo_plugin.video.check import check_video
from tests.video.signals.footage import measure_frames

SCENE = next(iter(SCENES))
TASK = {"simulation": {"version": 1, "scene": SCENE, "hiding": "darkness", "seed": 0}}


def film(seconds, prompt="", pose=None):
    request = SimpleNamespace(id="scene", prompt=prompt, pose=pose, seed=0, task=TASK)
    return np.array(list(SimulatedMemory(seconds, width=128)(request)))


def test_darkness_lasts_for_the_seconds_that_the_prompt_states():
    frames = film(None, "The lights go out for 2.5 seconds.")
    assert (frames.max(axis=(1, 2, 3)) < 10).sum() == pytest.approx(2.5 * 16, abs=1)


@pytest.mark.parametrize(("hold", "forgets"), [(6, False), (7, True)])
def test_a_pan_is_as_long_as_its_pose_and_forgets_only_after_a_longer_hold(hold, forgets):
    pose = f"hold-1, right-4, hold-{hold}, left-4"
    frames, faithful = film(1.5, pose=pose), film(None, pose=pose)
    reveal = 4 * (5 + hold)
    assert len(frames) == 4 * (9 + hold) + 1
    assert (frames[20 : reveal + 1] == frames[20]).all()
    assert (frames[-1] != faithful[-1]).any() == forgets


def test_its_quick_pan_from_a_camera_at_rest_is_measured():
    recipe = {"simulation": {"version": 1, "scene": "sand_balance", "hiding": "pan", "seed": 0}}
    request = SimpleNamespace(id="sand", prompt="Away for 1 second.", pose=None, seed=0, task=recipe)
    frames = map(np.asarray, SimulatedMemory()(request))
    assert measure_frames(frames, fps=16).hidden_seconds == pytest.approx(1, abs=0.25)


def test_the_command_has_it_as_a_model(tmp_path):
    write_simulated_tasks(tmp_path / "tasks", only=[(SCENE, "pan")])
    file = tmp_path / "tasks" / SCENE / f"{SCENE}.yaml"
    content = yaml.safe_load(file.read_text()) | {"camera_control": {"mine": "left-2, hold-4, right-2"}}
    file.write_text(yaml.safe_dump(content))
    flags = f"--models sim_timed --run-name r --tasks-root {tmp_path}/tasks --output-root {tmp_path}"
    assert main([*flags.split(), "--set=memory_seconds=none", "--set=camera_control_field=mine"]) == 0
    assert check_video(tmp_path / "sim_timed_r" / f"{SCENE}.mp4").frames == 33
