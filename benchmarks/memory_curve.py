"""Checks the memory curve: the coverage of its interval, and simulated models that forget at a set length.

python benchmarks/memory_curve.py coverage [--trials N]
python benchmarks/memory_curve.py planted [--camera] [--keep DIR]
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from statistics import NormalDist

import numpy as np

from stevo_plugin.api import evaluate, generate
from stevo_plugin.cli.main import main as stevo
from stevo_plugin.probes.memory import SimulatedMemory
from stevo_plugin.probes.simulated import write_simulated_tasks
from stevo_plugin.reporting.memory_curve import memory_blocks
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.halving import find_halving
from stevo_plugin.scoring.memory_curve import memory_curve
from stevo_plugin.tables import as_lines

LENGTHS = (1.0, 2.0, 4.0, 8.0)
# Progress at each length, as a share of that at the shortest. Those next to a half are the hardest to cover.
SHAPES = {
    "a cliff": (1, 1, 0.05, 0.05),
    "a slope": (1, 0.75, 0.4, 0.15),
    "flat": (1, 1, 1, 1),
    "just above half": (1, 0.501, 0.501, 0.501),
    "just below half": (1, 0.499, 0.499, 0.499),
    "across half": (1, 0.501, 0.499, 0.1),
    "a dip": (1, 0.3, 0.6, 0.1),
}


def coverage(trials: int) -> None:
    """A scene is easy or hard at every length and in every seed, by a shared normal score."""
    random = np.random.default_rng(0)
    print("scenes seeds first   no estimate  covered (worst shape)      a cliff: found, and bounded")
    for scenes, seeds, first in product((10, 30, 85), (1, 3), (0.05, 0.17, 0.5, 0.95)):
        covered, nil, found, bounded = {}, [], [], []
        for (name, shape), likeness in product(SHAPES.items(), (0.0, 0.6)):
            limits = np.array([NormalDist().inv_cdf(first * share) for share in shape])
            scores = likeness**0.5 * random.normal(size=(trials, scenes, 1, 1))
            scores = scores + (1 - likeness) ** 0.5 * random.normal(size=(trials, scenes, seeds, len(shape)))
            halvings = [find_halving(LENGTHS, trial) for trial in (scores < limits).mean(axis=2).tolist()]
            given = [each for each in halvings if each]
            truth = max(length for length, share in zip(LENGTHS, shape, strict=True) if share >= 0.5)
            covered[name, likeness] = np.mean([h.ci95[0] <= truth < (h.ci95[1] or np.inf) for h in given])
            nil.append(1 - len(given) / trials)
            if name == "a cliff":
                found += [each.seconds == truth for each in given]
                bounded += [each.ci95[1] is not None for each in given]
        worst = min(covered, key=covered.__getitem__)
        print(
            f"{scenes:6} {seeds:5} {first:5.0%} {np.mean(nil):13.0%} {covered[worst]:8.1%} {worst[0]:17} "
            f"{np.mean(found):14.0%} {np.mean(bounded):13.0%}"
        )


def planted(root: Path, *, camera: bool) -> None:
    tasks, timed = root / "tasks", root / "timed"
    write_simulated_tasks(tasks)
    stevo(["twins", f"--tasks={tasks}", f"--out={timed}", "--hidden-for", *map(str, LENGTHS)])
    for seconds in (1.5, 3, None):
        name = f"{'camera' if camera else 'text'}_{seconds or 'never'}"
        generate(SimulatedMemory(seconds), root / "outputs" / name, tasks=timed, camera=camera)
        evaluate(root / "outputs" / name, tasks=timed, judge="screen", run_dir=root / "runs", run_name=name)
        curve = memory_curve([load_run(root / "runs" / name)])
        assert curve is not None
        print(f"\n{name}", *as_lines(memory_blocks(curve)), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=("coverage", "planted"))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--camera", action="store_true", help="hide by a hold, and not by words")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the tasks, videos and runs here")
    args = parser.parse_args()
    if args.check == "coverage":
        coverage(args.trials)
        return
    with tempfile.TemporaryDirectory() as scratch:
        planted(args.keep or Path(scratch), camera=args.camera)


if __name__ == "__main__":
    main()
