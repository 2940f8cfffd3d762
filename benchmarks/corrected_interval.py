"""How often the corrected 95% interval covers people's true rate under a biased judge, on simulated labels.

Run as `python -m benchmarks.corrected_interval`. It exits 1 if coverage falls below the target anywhere.
"""

import argparse
import itertools
import random
from dataclasses import dataclass
from statistics import fmean

from stevo_plugin.agreement.corrected_rate import corrected_rate
from stevo_plugin.benchmark.task import scene_by_id
from stevo_plugin.scoring.intervals import rate_interval

TARGET = 0.93
# The released set's shape: 221 tasks in 85 scenes.
SCENES = [
    *([f"scene{index}_{kind}" for kind in ("cardboard", "curtain", "lightoff")] for index in range(67)),
    *([f"scene{index}_{kind}" for kind in ("cardboard", "curtain")] for index in range(67, 69)),
    *([f"scene{index}"] for index in range(69, 85)),
]
JUDGES = {"lenient": (0.95, 0.75), "strict": (0.6, 0.97), "good": (0.97, 0.97), "guessing": (0.5, 0.5)}
"""Sensitivity and specificity."""
SHARED = 0.75
"""The chance that a task takes its scene's draw, for people's label and for the judge's error alike."""


@dataclass(frozen=True)
class CorrectedCoverage:
    corrected: float
    uncorrected: float
    width: float
    width_without_judge: float
    bias: float


def simulate(truth: float, judge: str, labels: int, trials: int, skipping: float = 0.0) -> CorrectedCoverage:
    """People skip the share `skipping` of the videos that they would have failed, and no others."""
    generator = random.Random(f"{truth} {judge} {labels} {skipping}")
    rows = []
    for _ in range(trials):
        people, judged = simulated_answers(generator, truth, *JUDGES[judge])
        sample = {
            task: None if not people[task] and generator.random() < skipping else float(people[task])
            for task in generator.sample(list(people), labels)
        }
        scenes = {task: scene_by_id(task) for task in judged}
        estimate = corrected_rate(judged, sample, scenes)
        alone = corrected_rate(dict.fromkeys(judged, False), sample, scenes).ci95
        own = rate_interval([(scene_by_id(task), verdict) for task, verdict in judged.items()])
        low, high = estimate.ci95
        covered = (low <= truth <= high, own[0] <= truth <= own[1])
        rows.append((*covered, high - low, alone[1] - alone[0], estimate.rate - truth))
    return CorrectedCoverage(*map(fmean, zip(*rows, strict=True)))


def simulated_answers(
    generator: random.Random,
    truth: float,
    sensitivity: float,
    specificity: float,
    scenes: list[list[str]] = SCENES,
) -> tuple[dict[str, bool], dict[str, bool]]:
    """The true answers, and a judge's."""
    people, judged = {}, {}
    for scene in scenes:
        shared = generator.random(), generator.random()
        for task in scene:
            quality, luck = (draw if generator.random() < SHARED else generator.random() for draw in shared)
            people[task] = quality < truth
            judged[task] = luck < (sensitivity if people[task] else 1 - specificity)
    return people, judged


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    settings = [
        *itertools.product((0.05, 0.15, 0.5, 0.85), JUDGES, (20, 60, 150), (0.0,)),
        *itertools.product((0.15, 0.5), ("lenient",), (60,), (0.2,)),
    ]
    print("truth  judge     labels  skipping  coverage  uncorrected  width  without judge    bias")
    lowest = 1.0
    for truth, judge, labels, skipping in settings:
        found = simulate(truth, judge, labels, trials, skipping)
        lowest = min(lowest, found.corrected)
        print(
            f"{truth:5.2f}  {judge:8}  {labels:6}  {skipping:8.0%}  {found.corrected:8.1%}  "
            f"{found.uncorrected:11.1%}  {found.width:5.3f}  {found.width_without_judge:13.3f}  "
            f"{found.bias:+6.3f}"
        )
    print(f"Lowest of {len(settings)} settings, {trials} runs each: {lowest:.1%} (target {TARGET:.0%})")
    return int(lowest < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
