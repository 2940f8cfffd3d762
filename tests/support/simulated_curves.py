"""Simulated results along a training run, for the test for trend."""

from statistics import NormalDist

import numpy as np

from stevo_plugin.scoring.trend import trends

FULL = [3] * 51 + [2] * 34
"""The tasks in each scene: 221 in 85."""
SAMPLE = [1] * 40
FLOOR, MIDDLE, RISE = [0.03] * 6, [0.4] * 6, np.linspace(0.22, 0.58, 6).tolist()
_METRICS = 9


def share_found(rates, scene_sizes, trials, *, others=None, memory=0.0, seed=0):
    """How often any metric is said to move, and how often the first is said to rise.

    The first of nine metrics has `rates`, and the rest `others`. A result is a latent normal score. Of its
    variance, 25% is the scene's difficulty, 15% the task's, 30% the scene's at that checkpoint and 30% the
    video's. `memory` is the correlation of the last two between neighbours, as under a fixed seed.
    """
    random = np.random.default_rng(seed)
    scenes = np.repeat(np.arange(len(scene_sizes)), scene_sizes)
    names, steps = [str(scene) for scene in scenes], len(rates)
    by_metric = [rates] + [others or rates] * (_METRICS - 1)
    limits = np.array([[NormalDist().inv_cdf(rate) for rate in each] for each in by_metric])[..., None]

    def scores(count, of_scene, of_task):
        shared = random.normal(0, of_scene**0.5, (_METRICS, count, len(scene_sizes)))[..., scenes]
        return shared + random.normal(0, of_task**0.5, shared.shape)

    alarms = rises = 0
    for _ in range(trials):
        noise = scores(steps, 0.3, 0.3)
        for step in range(1, steps):
            noise[:, step] = memory * noise[:, step - 1] + (1 - memory**2) ** 0.5 * noise[:, step]
        passed = scores(1, 0.25, 0.15) + noise < limits
        found = list(trends(names, {str(metric): rows for metric, rows in enumerate(passed)}).values())
        alarms += any(each.direction != "unclear" for each in found)
        rises += found[0].direction == "rising"
    return alarms / trials, rises / trials
