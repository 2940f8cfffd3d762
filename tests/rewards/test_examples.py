"""The examples for training, as they stand in the repository."""

import re
import runpy

import numpy as np
import pytest

from stevo_plugin.judges import JudgeError
from tests.rewards.rollouts import TASK, MemoryJudge, rollout
from tests.support.samples import CHECKOUT

EXAMPLES = CHECKOUT / "examples/training"
PROMPTS = ["a", "b", "a", "a", "b", "c"]
BLOCKED = {"state_evol": [JudgeError("Blocked.")]}
VOTES = {1: {"occlusion_done": "-"}, 2: {"state_evol": "-"}, 3: BLOCKED, 4: BLOCKED, 5: BLOCKED}
REWARDS = [1, 0, 0.4, 0.7, 0, 0]
BATCH = np.stack([rollout(level) for level in range(6)]) / np.float32(255)


class Tensor(np.ndarray):
    def new_tensor(self, values):
        return np.array(values).view(Tensor)


@pytest.fixture
def reward(scorer):
    examples = runpy.run_path(EXAMPLES / "rewards.py")
    return lambda name: examples[name](scorer(MemoryJudge(VOTES)), dict.fromkeys(PROMPTS, TASK), fps=4)


def test_flow_grpo_gets_a_groups_mean_for_a_rollout_with_no_reward(reward):
    images = BATCH.transpose(0, 1, 4, 2, 3)
    assert reward("flow_grpo_reward")(images, PROMPTS, [{}] * 6) == (pytest.approx(REWARDS), {})


def test_fastvideo_gets_the_same_as_a_tensor(reward):
    rewards = reward("fastvideo_reward")(BATCH.transpose(0, 4, 1, 2, 3).view(Tensor), PROMPTS)
    assert (type(rewards), rewards.tolist()) == (Tensor, pytest.approx(REWARDS))


def test_best_of_four_picks_the_faithful_rollouts_with_no_key_and_no_file(folder, capsys):
    runpy.run_path(EXAMPLES / "best_of_four.py", run_name="__main__")
    assert re.findall(r"(\d);\D+(\d)", capsys.readouterr().out) == [("2", "2"), ("3", "3")]
    assert list(folder.iterdir()) == []
