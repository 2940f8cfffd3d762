"""Models with known rates, and the gate's own checks on their answers, with no run folders."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.gate.baseline import BaselineCheck
from stevo_plugin.gate.decision import status_of
from stevo_plugin.gate.measure import Measure, Values
from stevo_plugin.gate.power import seeds_to_decide
from stevo_plugin.gate.result import Status
from stevo_plugin.gate.rules import GateRules
from stevo_plugin.gate.spec import Target

PAPER = PROTOCOLS["paper"]
QUESTIONS = list(PAPER.question_metrics)
"""By the names of their metrics."""
_IN_SUCCESS = [PAPER.question_metrics[name] in PAPER.success for name in QUESTIONS]

Answers = NDArray[np.bool_]
"""Whether each is good, by question, task and seed."""


@dataclass(frozen=True)
class Part:
    """A source of variance. An answer is good when the sum of all parts lies under its rate's quantile."""

    common: float
    """Its share of the variance that a task's questions have in common."""
    own: float
    """The share that is each question's own."""
    by_scene: float
    """How much of both the tasks of a scene have in common. This is assumed: the ratings have no scenes."""


# The shares are those that `gate_ratings` fits.
DIFFICULTY = Part(common=0.18, own=0.235, by_scene=0.7)
"""Of a task, for every model."""
MODEL = Part(common=0.07, own=0.11, by_scene=0.15)
"""How well a task suits one model. No seed averages it out."""
LUCK = Part(common=0.155, own=0.25, by_scene=0.15)
"""Of one seed."""


@dataclass(frozen=True)
class Tasks:
    scene_sizes: Sequence[int]

    @cached_property
    def scene_numbers(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.scene_sizes)), self.scene_sizes)

    @cached_property
    def scenes(self) -> list[str]:
        return [f"scene{number}x" for number in self.scene_numbers]

    @cached_property
    def ids(self) -> list[str]:
        variants = ("cardboard", "curtain", "lightoff")
        return [f"scene{n}x_{name}" for n, size in enumerate(self.scene_sizes) for name in variants[:size]]

    def draw(self, part: Part, rng: np.random.Generator, seeds: int = 1) -> NDArray[np.float64]:
        def scores(units: int) -> NDArray[np.float64]:
            common = rng.normal(0, math.sqrt(part.common), (1, units, seeds))
            return common + rng.normal(0, math.sqrt(part.own), (len(QUESTIONS), units, seeds))

        of_scenes = scores(len(self.scene_sizes))[:, self.scene_numbers]
        return math.sqrt(part.by_scene) * of_scenes + math.sqrt(1 - part.by_scene) * scores(len(self.ids))


class Model:
    """Asked for more seeds, it keeps those that it has made."""

    def __init__(
        self, tasks: Tasks, rates: Mapping[str, float], fixed: NDArray[np.float64], rng: np.random.Generator
    ) -> None:
        limits = np.array([_quantile(rates[name]) for name in QUESTIONS])
        self._tasks, self._rng = tasks, rng
        self._room = limits[:, None, None] - fixed
        self._answers = np.zeros((len(QUESTIONS), len(tasks.ids), 0), dtype=bool)

    def answers(self, seeds: int) -> Answers:
        if (more := seeds - self._answers.shape[2]) > 0:
            new = self._tasks.draw(LUCK, self._rng, more) < self._room
            self._answers = np.concatenate([self._answers, new], axis=2)
        return self._answers[:, :, :seeds]


def two_models(
    tasks: Tasks, rates: Mapping[str, float], new_rates: Mapping[str, float] | None, rng: np.random.Generator
) -> tuple[Model, Model]:
    """A baseline and a candidate. With no `new_rates` it is the same model, or else an unrelated one."""
    difficulty = tasks.draw(DIFFICULTY, rng)
    fixed = difficulty + tasks.draw(MODEL, rng)
    baseline = Model(tasks, rates, fixed, rng)
    if new_rates is None:
        return baseline, Model(tasks, rates, fixed, rng)
    return baseline, Model(tasks, new_rates, difficulty + tasks.draw(MODEL, rng), rng)


def default_check(
    tasks: Tasks, baseline: Answers, candidate: Answers, margins: Mapping[Target, float] | None = None
) -> BaselineCheck:
    """The gate's check of its default metrics, on runs that have every answer."""
    old, new = _metric_values(baseline), _metric_values(candidate)
    by_rule = np.zeros(len(tasks.ids), dtype=bool)
    measures = {}
    for name in old:
        made_of = tuple(QUESTIONS) if PAPER.metrics[name].share else (name,)
        sides = Values(new[name], new[name]), Values(old[name], old[name])
        measures[Target(name)] = Measure(
            tasks.ids, tasks.scene_numbers, *sides, by_rule, made_of, len(made_of)
        )
    return BaselineCheck(measures, GateRules(margins or {}, default_metrics=True))


def decision(tasks: Tasks, baseline: Answers, candidate: Answers) -> Status:
    return _status(default_check(tasks, baseline, candidate))


def follow_advice(
    tasks: Tasks, baseline: Model, candidate: Model, margins: Mapping[Target, float] | None = None
) -> tuple[Status, list[int]]:
    """From one seed a side until the gate decides or advises no more. Also the seeds at each look."""
    looks = [1]
    while True:
        check = default_check(tasks, baseline.answers(looks[-1]), candidate.answers(looks[-1]), margins)
        status = _status(check)
        advice = seeds_to_decide(check) if status == "inconclusive" else None
        if advice is None:
            return status, looks
        looks.append(advice.seeds)


def _status(check: BaselineCheck) -> Status:
    """Only a gate that would pass can turn out blind, and looking for that takes half of the time."""
    found = {test.status for test in check.tests.values()}
    if "failed" in found:
        return "failed"
    return "inconclusive" if "inconclusive" in found else status_of(check.comparisons())


def _metric_values(answers: Answers) -> dict[str, NDArray[np.float64]]:
    return {
        "task_success": answers[_IN_SUCCESS].all(axis=0).astype(float),
        **dict(zip(QUESTIONS, answers.astype(float), strict=True)),
        "mean_pass_rate": answers.mean(axis=0),
    }


def _quantile(rate: float) -> float:
    return NormalDist().inv_cdf(rate) if rate > 1e-9 else -math.inf
