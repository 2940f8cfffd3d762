"""How often the 95% intervals between two judges cover the truth, on simulated verdicts.

Run as `python -m benchmarks.agreement_intervals`. It exits 1 if coverage falls below the target anywhere.
"""

import argparse
import itertools
import random
from collections import Counter

from benchmarks.corrected_interval import JUDGES, SCENES, simulated_answers
from stevo_plugin.agreement.measures import Confusion, agreement_of
from stevo_plugin.benchmark.task import scene_by_id
from stevo_plugin.scoring.paired import Pair, Paired

TARGET = 0.9
MEASURES = ("accuracy", "kappa", "ac1", "balanced_accuracy", "bias")


def coverage(rate: float, judge: str, scenes: int, trials: int) -> dict[str, float]:
    """The first judge passes the share `rate`, and the second follows it as one of JUDGES does."""
    sensitivity, specificity = JUDGES[judge]
    cells = (
        rate * sensitivity,
        (1 - rate) * (1 - specificity),
        rate * (1 - sensitivity),
        (1 - rate) * specificity,
    )
    table = Confusion(*(round(10**6 * cell) for cell in cells))
    truth = {name: getattr(table, name) for name in MEASURES[:-1]} | {"bias": cells[1] - cells[2]}
    generator = random.Random(f"{rate} {judge} {scenes}")
    covered, given = Counter[str](), Counter[str]()
    for _ in range(trials):
        first, second = simulated_answers(generator, rate, sensitivity, specificity, SCENES[:scenes])
        answers = [(scene_by_id(task), second[task], first[task]) for task in first]
        bias = Paired([Pair("", scene, [new], [old]) for scene, new, old in answers]).interval
        intervals = agreement_of(answers, against_truth=True)["ci95"] | {"bias": bias}
        for name in filter(intervals.get, MEASURES):
            given[name] += 1
            covered[name] += intervals[name][0] <= truth[name] <= intervals[name][1]
    return {name: covered[name] / given[name] for name in MEASURES}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    print("rate  judge     scenes", *(f"{name[:8]:>9}" for name in MEASURES))
    rows = []
    for rate, judge, scenes in itertools.product((0.03, 0.15, 0.5), JUDGES, (15, len(SCENES))):
        rows.append(coverage(rate, judge, scenes, trials))
        print(f"{rate:4.2f}  {judge:8}  {scenes:6}", *(f"{share:9.1%}" for share in rows[-1].values()))
    for label, pick in (("lowest", min), ("highest", max)):
        print(f"{label:22}", *(f"{pick(row[name] for row in rows):9.1%}" for name in MEASURES))
    return int(min(min(row.values()) for row in rows) < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
