"""How often the gate blocks, and its intervals cover, on simulated verdicts with a known truth.

Run: python -m benchmarks.gate_simulation [--trials N] [--seed N] [--only WORD]. It exits 1 if a target is
missed.
"""

import argparse
import gc
import math
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist

import numpy as np

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.scoring.intervals import pooled_rate
from stevo_plugin.scoring.paired import Pair, Paired
from stevo_plugin.scoring.published import PUBLISHED, Published

# The released set: 221 tasks in 85 scenes.
SCENE_SIZES = [3] * 67 + [2] * 2 + [1] * 16
TASKS = [
    TaskEntry(f"scene{scene}x_{variant}", digest="same")
    for scene, size in enumerate(SCENE_SIZES)
    for variant in ("cardboard", "curtain", "lightoff")[:size]
]
CAMERA_TASKS = [TaskEntry(f"scene{scene}x", digest="same") for scene in range(len(SCENE_SIZES))]
CORRELATION = 0.5
PAPER = PROTOCOLS["paper"]
QUESTION_OF = {
    name: metric.question_names[0]
    for name, metric in PAPER.metrics.items()
    if len(metric.questions) == 1 and metric.question_names[0] in PAPER.questions
}
# An answer is good when a standard normal score is under its rate's quantile. The score's variance is made of
# the difficulty of the scene and of the task, which both runs share, and of three kinds of luck: that of one
# run in one scene, that of a video on all its questions, and that of one answer.
SCENE, TASK, RUN_IN_SCENE, VIDEO, ANSWER = 0.25, 0.10, 0.10, 0.20, 0.35
NORMAL = NormalDist()

Good = Mapping[str, Sequence[bool]]
"""By metric, whether each task's answer is good."""


def quantile(rate: float) -> float:
    return NORMAL.inv_cdf(rate) if rate > 0 else -math.inf


def two_runs(rng: random.Random, tasks: Sequence[TaskEntry], *sides: Mapping[str, float]) -> list[Good]:
    """Each side has the quantile of each metric's rate."""
    numbers = np.random.default_rng(rng.getrandbits(64))
    scene = np.unique([task.scene for task in tasks], return_inverse=True)[1]

    def part(variance: float, questions: int = len(QUESTION_OF)) -> np.ndarray:
        return numbers.normal(0, math.sqrt(variance), (questions, len(tasks)))

    difficulty = part(SCENE)[:, scene] + part(TASK)
    runs: list[Good] = []
    for limits in sides:
        scores = difficulty + part(RUN_IN_SCENE)[:, scene] + part(VIDEO, 1) + part(ANSWER)
        runs.append({m: (row < limits[m]).tolist() for m, row in zip(QUESTION_OF, scores, strict=True)})
    return runs


def draws(rng: random.Random) -> list[float]:
    """A uniform number for each task. Any event made of it has the given correlation within a scene."""
    # Two tasks share the scene's number with chance sqrt(c) * sqrt(c), and are independent otherwise.
    shared = [(rng.random(), size) for size in SCENE_SIZES]
    follows = math.sqrt(CORRELATION)
    return [own if rng.random() < follows else rng.random() for own, size in shared for _ in range(size)]


def passes(rng: random.Random, rate: float) -> list[bool]:
    return [draw < rate for draw in draws(rng)]


def flips(rng: random.Random, down: float, up: float) -> tuple[list[bool], list[bool]]:
    """A baseline and a candidate. A tenth of the tasks pass in both."""
    numbers = draws(rng)
    return [n < down or n > 0.9 for n in numbers], [down <= n < down + up or n > 0.9 for n in numbers]


@cache
def result_of(criterion: str, good: tuple[bool, ...]) -> Result:
    questions = CRITERIA[criterion].questions
    return Result(CRITERIA[criterion], {q.name: q.good == g for q, g in zip(questions, good, strict=True)})


def run_of(good: Good, tasks: Sequence[TaskEntry] = TASKS) -> Run:
    answers = {QUESTION_OF[metric]: values for metric, values in good.items()}
    judgings = []
    for name in PAPER.criteria:
        rows = zip(tasks, *(answers[question] for question in CRITERIA[name].verdict_names), strict=True)
        results = {task.id: result_of(name, tuple(row)) for task, *row in rows}
        judgings.append(Judging(name, "simulated", None, results))
    return Run(Path(), "simulated", tasks={task.id: task for task in tasks}, judgings=judgings)


def default_gate(old: Sequence[Run], new: Sequence[Run], margin: float | None = None) -> str:
    margins = {Target("state_progress"): margin} if margin else {}
    return evaluate_gate(GateSpec({}, tuple(old), (), None, margins, 0, False), new, None).status


def blocked_from(rng: random.Random, model: Published, changed: Mapping[str, float]) -> bool:
    """`changed` has the candidate's quantiles where they are not the published model's."""
    tasks = CAMERA_TASKS if model.camera else TASKS
    before = {metric: quantile(model.rates[metric]) for metric in QUESTION_OF}
    old, new = two_runs(rng, tasks, before, {**before, **changed})
    return default_gate([run_of(old, tasks)], [run_of(new, tasks)]) != "passed"


def gate_status(
    rng: random.Random,
    baselines: Sequence[Sequence[bool]],
    candidates: Sequence[Sequence[bool]],
    margin: float | None = None,
) -> str:
    """From the progress of each seed. Half the videos pass each other question, in either model."""
    old, new = (
        [run_of({m: passes(rng, 0.5) for m in QUESTION_OF} | {"state_progress": state}) for state in side]
        for side in (baselines, candidates)
    )
    return default_gate(old, new, margin)


def blocked(rng: random.Random, down: float, up: float) -> bool:
    baseline, candidate = flips(rng, down, up)
    return gate_status(rng, [baseline], [candidate]) != "passed"


def blocked_with_seeds(rng: random.Random, rates: tuple[float, float], seeds: tuple[int, int]) -> bool:
    old, new = ([passes(rng, rate) for _ in range(count)] for rate, count in zip(rates, seeds, strict=True))
    return gate_status(rng, old, new) != "passed"


def passed_at_the_margin(rng: random.Random) -> bool:
    baseline, candidate = flips(rng, 0.075, 0.025)
    return gate_status(rng, [baseline], [candidate], margin=0.05) == "passed"


def rate_covered(rng: random.Random, rate: float) -> bool:
    measured = pooled_rate(
        (task.scene, [passed]) for task, passed in zip(TASKS, passes(rng, rate), strict=True)
    )
    assert measured.ci95
    return measured.ci95[0] <= rate <= measured.ci95[1]


def difference_covered(rng: random.Random, down: float, up: float) -> bool:
    results = zip(TASKS, *flips(rng, down, up), strict=True)
    low, high = Paired([Pair(task.id, task.scene, [new], [old]) for task, old, new in results]).interval
    return low <= up - down <= high


@dataclass(frozen=True)
class Scenario:
    name: str
    trial: Callable[[random.Random], bool]
    least: float = 0.0
    most: float = 1.0
    effort: float = 1
    """Its share of the trials. A level needs more than a power, and an interval needs no gate."""


def scenarios_of(model: Published) -> Iterator[Scenario]:
    def case(name: str, changed: Mapping[str, float], **targets: float) -> Scenario:
        return Scenario(
            f"{model.model}: {name}", partial(blocked_from, model=model, changed=changed), **targets
        )

    rates, text = {metric: model.rates[metric] for metric in QUESTION_OF}, not model.camera
    yield case("no change", {}, most=0.05, effort=2)
    yield case("everything fails", dict.fromkeys(rates, -math.inf), least=1, effort=0.2)
    yield case(
        "every question 0.25 sd worse", {m: quantile(r) - 0.25 for m, r in rates.items()}, least=0.85 * text
    )
    for metric, rate in rates.items():
        if rate >= 0.2:
            lower = {metric: quantile(rate - 0.2)}
            yield case(f"{metric} 20 points down", lower, least=0.9 * text, effort=1 if text else 0.4)
    if model.model == "Veo 3":
        lower = {"state_progress": quantile(rates["state_progress"]) - 0.6}
        yield case("progress alone 0.6 sd worse", lower, least=0.85, effort=2)


SCENARIOS = [
    *(scenario for model in PUBLISHED for scenario in scenarios_of(model)),
    Scenario("Blocked: equal models, 10% flip each way", partial(blocked, down=0.1, up=0.1), most=0.05),
    Scenario("Blocked: equal models, 2.5% flip each way", partial(blocked, down=0.025, up=0.025), most=0.05),
    Scenario(
        "Blocked: equal models at 3%, one seed against three",
        partial(blocked_with_seeds, rates=(0.03, 0.03), seeds=(3, 1)),
        most=0.05,
    ),
    Scenario("Caught: 17.5% flip down and 2.5% up", partial(blocked, down=0.175, up=0.025), least=0.9),
    Scenario(
        "Caught: 17% falls to 10%, one seed", partial(blocked_with_seeds, rates=(0.17, 0.1), seeds=(1, 1))
    ),
    Scenario(
        "Caught: 17% falls to 10%, three seeds", partial(blocked_with_seeds, rates=(0.17, 0.1), seeds=(3, 3))
    ),
    Scenario("Passed: a drop as large as its 5-point margin", passed_at_the_margin, most=0.05),
    *(
        Scenario(f"Covered: a rate of {rate:.0%}", partial(rate_covered, rate=rate), least=0.93, effort=10)
        for rate in (0.02, 0.1, 0.5)
    ),
    *(
        Scenario(
            f"Covered: a drop of {100 * (down - up):.0f} points",
            partial(difference_covered, down=down, up=up),
            least=0.93,
            effort=10,
        )
        for down, up in ((0.02, 0.0), (0.175, 0.025))
    ),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=250)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="WORD", help="run the cases whose name has this")
    args = parser.parse_args()
    gc.freeze()  # or a fifth of the time goes to scanning the imported modules
    missed = False
    for scenario in (each for each in SCENARIOS if args.only in each.name):
        rng = random.Random(f"{args.seed} {scenario.name}")
        trials = math.ceil(args.trials * scenario.effort)
        share = sum(scenario.trial(rng) for _ in range(trials)) / trials
        error = math.sqrt(share * (1 - share) / trials)
        target = f"at least {scenario.least:.0%}" if scenario.least else ""
        target += f"at most {scenario.most:.0%}" if scenario.most < 1 else ""
        met = scenario.least <= share <= scenario.most
        missed |= not met
        print(
            f"{scenario.name:58}{share:6.1%} +-{error:.1%}  {target}{'' if met else '  MISSED'}", flush=True
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
