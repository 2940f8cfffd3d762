"""How often the gate blocks, and its intervals cover, on simulated verdicts with a known truth.

Run: python -m benchmarks.gate_simulation [--trials N] [--seed N]. It exits 1 if a target is missed.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.gate.decision import evaluate_gate
from stevo_plugin.gate.spec import GateSpec, Target
from stevo_plugin.runs.rates import pooled_rate
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.scoring.paired import Pair, Paired

# The released set: 221 tasks in 85 scenes.
SCENE_SIZES = [3] * 67 + [2] * 2 + [1] * 16
TASKS = [
    TaskEntry(f"scene{scene}x_{variant}", digest="same")
    for scene, size in enumerate(SCENE_SIZES)
    for variant in ("cardboard", "curtain", "lightoff")[:size]
]
CORRELATION = 0.5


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


def run_of(state: Sequence[bool], coherent: Sequence[bool]) -> Run:
    verdicts = {
        ("state", "state_evol"): state,
        ("coherence", "coherence"): coherent,
        ("artifact", "artifact"): [False] * len(TASKS),
    }
    judgings = [
        Judging(
            criterion,
            "simulated",
            None,
            {
                t.id: Result(CRITERIA[Run(Path(), "").criterion_of(name)], {name: v})
                for t, v in zip(TASKS, values, strict=True)
            },
        )
        for (criterion, name), values in verdicts.items()
    ]
    return Run(Path(), "simulated", tasks={task.id: task for task in TASKS}, judgings=judgings)


def gate_status(
    rng: random.Random,
    baselines: Sequence[Sequence[bool]],
    candidates: Sequence[Sequence[bool]],
    margin: float | None = None,
) -> str:
    """The default gate on both its metrics. Half the videos are coherent, in either model."""
    old, new = ([run_of(state, passes(rng, 0.5)) for state in side] for side in (baselines, candidates))
    margins = {Target("state_progress"): margin} if margin else {}
    return evaluate_gate(GateSpec({}, tuple(old), (), None, margins, 0, False), new, None).status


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
    cheap: bool = False
    """It needs no gate, so it gets ten times the trials."""


SCENARIOS = [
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
        Scenario(f"Covered: a rate of {rate:.0%}", partial(rate_covered, rate=rate), least=0.93, cheap=True)
        for rate in (0.02, 0.1, 0.5)
    ),
    *(
        Scenario(
            f"Covered: a drop of {100 * (down - up):.0f} points",
            partial(difference_covered, down=down, up=up),
            least=0.93,
            cheap=True,
        )
        for down, up in ((0.02, 0.0), (0.175, 0.025))
    ),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    missed = False
    for scenario in SCENARIOS:
        rng = random.Random(f"{args.seed} {scenario.name}")
        trials = args.trials * (10 if scenario.cheap else 1)
        share = sum(scenario.trial(rng) for _ in range(trials)) / trials
        error = math.sqrt(share * (1 - share) / trials)
        target = f"at least {scenario.least:.0%}" if scenario.least else ""
        target += f"at most {scenario.most:.0%}" if scenario.most < 1 else ""
        met = scenario.least <= share <= scenario.most
        missed |= not met
        print(
            f"{scenario.name:54}{share:6.1%} +-{error:.1%}  {target}{'' if met else '  MISSED'}", flush=True
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
