"""How often the gate decides rightly, on simulated verdicts from every published model's rates.

Run: python -m benchmarks.gate_simulation [--trials N] [--seed N] [--only WORD] [--like MODEL] [--rows].
It exits 1 if a target is missed.
"""

import argparse
import math
import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from benchmarks.simulated_models import (
    PAPER,
    QUESTIONS,
    Tasks,
    decision,
    default_check,
    follow_advice,
    two_models,
)
from stevo_plugin.gate.known_baseline import (
    CAMERA_SCENE_SIZES,
    TEXT_SCENE_SIZES,
    like_published,
    published_model,
    sampled_sizes,
)
from stevo_plugin.gate.plan import SeedPlanner
from stevo_plugin.gate.power import MOST_SEEDS
from stevo_plugin.gate.spec import Target
from stevo_plugin.scoring.intervals import pooled_rate
from stevo_plugin.scoring.published import LATER_PUBLISHED, PUBLISHED, Published

MODELS = (*PUBLISHED, *LATER_PUBLISHED)
Trial = Callable[[Published, np.random.Generator], str | None]
"""Gives the outcome, or None where the case does not apply to the model."""


@dataclass(frozen=True)
class Goal:
    outcome: str
    least: float = 0
    most: float = 1

    def __str__(self) -> str:
        if self.least:
            return f"at least {self.least:.0%}"
        return f"at most {self.most:.0%}" if self.most < 1 else ""


@dataclass(frozen=True)
class Scenario:
    name: str
    trial: Trial
    goals: tuple[Goal, ...]
    effort: float = 1
    """Its share of the trials."""


@cache
def tasks_of(size: int) -> Tasks:
    """The released set, or a sample of it. A sample of 85 is what a camera model has."""
    return Tasks(sampled_sizes(TEXT_SCENE_SIZES, size))


def own_tasks(model: Published) -> Tasks:
    return tasks_of(sum(CAMERA_SCENE_SIZES if model.camera else TEXT_SCENE_SIZES))


def can_drop(model: Published, drop: float) -> list[str]:
    return [name for name in QUESTIONS if model.rates[name] >= drop]


def lowered(model: Published, question: str, drop: float) -> Mapping[str, float]:
    return model.rates | {question: model.rates[question] - drop}


def one_look(model: Published, rng: np.random.Generator, size: int, seeds: int, drop: float | None) -> str:
    """With no `drop` the model is unchanged. Otherwise another model has it, in a question drawn by lot."""
    tasks = tasks_of(size)
    new_rates = None if drop is None else lowered(model, rng.choice(can_drop(model, drop)), drop)
    baseline, candidate = two_models(tasks, model.rates, new_rates, rng)
    return decision(tasks, baseline.answers(seeds), candidate.answers(seeds))


def advised(
    model: Published, rng: np.random.Generator, size: int, drops: bool, own_margin: float | None = None
) -> str:
    """A drop is as large as the margin: the user's own on coherence, or else the default on any question."""
    tasks = tasks_of(size)
    question = "coherence" if own_margin else rng.choice(can_drop(model, 0.2))
    new_rates = lowered(model, question, own_margin or 0.2) if drops else None
    margins = {Target(question): own_margin} if own_margin else None
    return follow_advice(tasks, *two_models(tasks, model.rates, new_rates, rng), margins)[0]


@cache
def planned_seeds(name: str, drop: float) -> dict[str, int]:
    """By question, for those where some number will do."""
    model = next(each for each in MODELS if each.model == name)
    planner = SeedPlanner(like_published(model, PAPER), None, power=0.9)
    seeds = {question: planner.seeds_to_catch(Target(question), drop) for question in QUESTIONS}
    return {question: count for question, count in seeds.items() if count}


def planned(model: Published, rng: np.random.Generator, drop: float, halved: bool) -> str | None:
    plans = planned_seeds(model.model, drop)
    if halved:
        plans = {question: seeds // 2 for question, seeds in plans.items() if seeds > 1}
    if not plans:
        return None
    tasks, question = own_tasks(model), rng.choice(list(plans))
    baseline, candidate = two_models(tasks, model.rates, lowered(model, question, drop), rng)
    return decision(tasks, baseline.answers(plans[question]), candidate.answers(plans[question]))


def beyond_any_plan(model: Published, rng: np.random.Generator, drop: float) -> str | None:
    """Where the plan says that no number of seeds will do, with the most that it considers."""
    questions = [name for name in can_drop(model, drop) if name not in planned_seeds(model.model, drop)]
    if not questions:
        return None
    tasks = own_tasks(model)
    baseline, candidate = two_models(tasks, model.rates, lowered(model, rng.choice(questions), drop), rng)
    return decision(tasks, baseline.answers(MOST_SEEDS), candidate.answers(MOST_SEEDS))


def unequal_seeds(model: Published, rng: np.random.Generator) -> str:
    tasks = own_tasks(model)
    baseline, candidate = two_models(tasks, model.rates, None, rng)
    return decision(tasks, baseline.answers(3), candidate.answers(1))


def rate_covered(model: Published, rng: np.random.Generator) -> str:
    tasks, row = own_tasks(model), rng.integers(len(QUESTIONS))
    answers = two_models(tasks, model.rates, None, rng)[0].answers(1)[row]
    interval = pooled_rate(zip(tasks.scenes, answers.tolist(), strict=True)).ci95
    assert interval is not None
    return "covered" if interval[0] <= model.rates[QUESTIONS[row]] <= interval[1] else "missed"


def change_covered(model: Published, rng: np.random.Generator, metric: str, seeds: int) -> str:
    """Coherence falls by 10 points, and so the mean by 2."""
    tasks = own_tasks(model)
    baseline, candidate = two_models(tasks, model.rates, lowered(model, "coherence", 0.1), rng)
    check = default_check(tasks, baseline.answers(seeds), candidate.answers(seeds))
    low, high = check.measures[Target(metric)].gaps_against_candidate().interval
    change = -0.1 if metric == "coherence" else -0.1 / len(QUESTIONS)
    return "covered" if low <= change <= high else "missed"


def scenarios() -> Iterator[Scenario]:
    rarely_fails, undecided = Goal("failed", most=0.05), Goal("inconclusive")
    for size in (10, 40, 85, 221):
        trial = partial(one_look, size=size, seeds=1, drop=0.2)
        goals = (Goal("passed", most=0.05), Goal("failed"))
        yield Scenario(f"20 points down, {size} tasks", trial, goals, effort=0.5 if size == 10 else 1)
    trial = partial(one_look, size=221, seeds=1, drop=None)
    yield Scenario("Unchanged, 221 tasks, one seed", trial, (Goal("passed", least=0.93), rarely_fails), 3)
    trial = partial(one_look, size=85, seeds=1, drop=None)
    yield Scenario("Unchanged, 85 tasks, one seed", trial, (Goal("passed"), rarely_fails))
    trial = partial(one_look, size=85, seeds=2, drop=None)
    yield Scenario("Unchanged, 85 tasks, two seeds", trial, (Goal("passed", least=0.9), rarely_fails), 2)
    trial = partial(one_look, size=221, seeds=1, drop=0)
    yield Scenario("Another model as good, 221 tasks", trial, (Goal("passed"), rarely_fails))
    yield Scenario("Unchanged, one seed against three", unequal_seeds, (rarely_fails,), 0.2)
    for size, margin, effort in ((40, None, 1), (85, None, 1), (221, 0.1, 0.7), (221, 0.05, 0.7)):
        name = f"Advice, {size} tasks" + (f", margin {100 * margin:g}" if margin else "")
        trial = partial(advised, size=size, own_margin=margin)
        goals = (Goal("failed", most=0.07), undecided)
        yield Scenario(f"{name}, unchanged", partial(trial, drops=False), goals, 1.5 * effort)
        goals = (Goal("passed", most=0.07), undecided)
        yield Scenario(f"{name}, drop at the margin", partial(trial, drops=True), goals, effort)
    for drop in (0.05, 0.1, 0.2):
        name, trial = f"Plan for {100 * drop:g} points", partial(planned, drop=drop)
        yield Scenario(name, partial(trial, halved=False), (Goal("failed", least=0.85),), 0.7)
        yield Scenario(
            f"{name}, half the seeds", partial(trial, halved=True), (Goal("failed", most=0.9),), 0.5
        )
        trial = partial(beyond_any_plan, drop=drop)
        yield Scenario(f"{name}, none will do, {MOST_SEEDS} seeds", trial, (Goal("failed", most=0.9),), 0.1)
    covers = (Goal("covered", least=0.93),)
    yield Scenario("Interval of a rate", rate_covered, covers, 3)
    for metric, seeds in (("coherence", 1), ("mean_pass_rate", 1), ("mean_pass_rate", 4)):
        trial = partial(change_covered, metric=metric, seeds=seeds)
        yield Scenario(f"Interval of a change in {metric}, seeds {seeds}", trial, covers)


def run_scenario(
    scenario: Scenario, models: Sequence[Published], trials: int, seed: int
) -> dict[str, Counter[str | None]]:
    """The outcomes, by model."""
    found = {}
    for model in models:
        rng = np.random.default_rng([seed, zlib.crc32(f"{scenario.name} {model.model}".encode())])
        outcomes = Counter(scenario.trial(model, rng) for _ in range(math.ceil(trials * scenario.effort)))
        if None not in outcomes:
            found[model.model] = outcomes
    return found


def report(name: str, goal: Goal, outcomes: Mapping[str, Counter[str | None]], *, rows: bool) -> bool:
    """Whether the goal is met over all models, and by each within 2.5 standard errors."""
    shares = {model: each[goal.outcome] / each.total() for model, each in outcomes.items()}
    trials = next(iter(outcomes.values())).total()
    overall = sum(shares.values()) / len(shares)
    limit = goal.least or goal.most
    slack = 2.5 * math.sqrt(limit * (1 - limit) / trials)
    met = goal.least <= overall <= goal.most
    met = met and all(goal.least - slack <= share <= goal.most + slack for share in shares.values())
    span = f"{min(shares.values()):.1%} to {max(shares.values()):.1%}"
    figures = f"{goal.outcome:13}{overall:6.1%}  {span:17}{len(shares):2} x {trials:<5}"
    print(f"{name:52}{figures}{goal}{'' if met else '  MISSED'}", flush=True)
    if rows:
        print("    " + "; ".join(f"{model} {share:.1%}" for model, share in shares.items()))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150, help="for each model, in a usual case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="WORD", help="run the cases whose name has this")
    parser.add_argument(
        "--like", action="append", metavar="MODEL", help="only this published row; repeatable"
    )
    parser.add_argument("--rows", action="store_true", help="show each model's figure too")
    args = parser.parse_args()
    print(f"{'case':52}{'outcome':13}{'all':>6}  {'by model':17}{'trials':10}target")
    models = [published_model(name) for name in args.like] if args.like else MODELS
    met = []
    for scenario in scenarios():
        if args.only not in scenario.name:
            continue
        if outcomes := run_scenario(scenario, models, args.trials, args.seed):
            met += [report(scenario.name, goal, outcomes, rows=args.rows) for goal in scenario.goals]
    print(f"{time.process_time():.0f} s of CPU time")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
