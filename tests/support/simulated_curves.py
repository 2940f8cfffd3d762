"""Simulated results along a training run, for the test for trend and the choice of the best."""

from statistics import NormalDist

import numpy as np

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.scoring.best import Evidence, hold_contest, plan_next_round
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.scoring.curve_points import Point
from stevo_plugin.scoring.paired import Pair
from stevo_plugin.scoring.trend import trends

FULL = [3] * 51 + [2] * 34
"""The tasks in each scene: 221 in 85."""
SAMPLE = [1] * 40
FLOOR, MIDDLE, RISE = [0.03] * 6, [0.4] * 6, np.linspace(0.22, 0.58, 6).tolist()
_METRICS = 9


def curve_of(*steps, metrics=("state_progress",), **options):
    """Each step is a list of its seeds' runs."""
    points = [Point(step, [run.folder for run in runs], runs) for step, runs in enumerate(steps)]
    shown = [PROTOCOLS["paper"].metrics[name] for name in metrics]
    return Curve("toy", points, shown, judges=["judge"], screening=False, **options)


def simulated_contest(rates, scene_sizes, random):
    """Checkpoints with these true rates, drawn as in `share_found`."""
    scenes = np.repeat(np.arange(len(scene_sizes)), scene_sizes)

    def scores(count, of_scene, of_task):
        shared = random.normal(0, of_scene**0.5, (count, len(scene_sizes)))[:, scenes]
        return shared + random.normal(0, of_task**0.5, shared.shape)

    limits = np.array([[NormalDist().inv_cdf(rate)] for rate in rates])
    passed = (scores(1, 0.25, 0.15) + scores(len(rates), 0.3, 0.3) < limits).astype(int).tolist()

    def pairs_of(one, other):
        columns = enumerate(zip(scenes.tolist(), passed[one], passed[other], strict=True))
        return [Pair(str(task), str(scene), [ours], [theirs]) for task, (scene, ours, theirs) in columns]

    return hold_contest({step: dict(enumerate(row)) for step, row in enumerate(passed)}, pairs_of)


def contest_shares(rates, scene_sizes, trials, *, seed=0):
    """How often every truly best checkpoint is named or tied, and how often the last is called below."""
    random = np.random.default_rng(seed)
    contests = [simulated_contest(rates, scene_sizes, random) for _ in range(trials)]
    truly_best = {step for step, rate in enumerate(rates) if rate == max(rates)}
    covered = [truly_best <= {contest.best, *contest.tied} for contest in contests]
    last_below = [len(rates) - 1 not in (contest.best, *contest.tied) for contest in contests]
    return np.mean(covered), np.mean(last_below)


def advised_round_shares(rate, checkpoints, trials, *, seed=0):
    """After a level curve on 40 tasks, the gap that the advised round should show, and how often it does."""
    random, gaps, shown = np.random.default_rng(seed), [], []
    judged = dict.fromkeys(range(checkpoints), Evidence(len(SAMPLE), len(SAMPLE), 1))
    for _ in range(trials):
        contest = simulated_contest([rate] * checkpoints, SAMPLE, random)
        if plan := plan_next_round(contest, judged, tasks=sum(FULL), scenes=len(FULL)):
            sizes = np.bincount(np.arange(plan.target.tasks) % len(FULL))
            rates = [rate + plan.visible_gap] + [rate] * (checkpoints - 1)
            later = simulated_contest(rates, sizes, random)
            gaps.append(plan.visible_gap)
            shown.append(later.best == 0 and 1 not in later.tied)
    return np.mean(gaps), np.mean(shown)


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
