"""What tracking costs as checkpoints add up, and the error rates of its tests.

    python -m benchmarks.tracking [--tasks N]
    python -m benchmarks.tracking --simulate TRIALS    the test for trend
    python -m benchmarks.tracking --best TRIALS        the best checkpoint, its ties and the next round

The judge is the local stand-in, through the real SDK. CPU time is this process's, so it includes the
stand-in's. Imports and one-time set-up are paid beforehand, which would otherwise flatter the ratio.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from stevo_plugin.cli.main import main as stevo
from stevo_plugin.digests import file_stamp
from tests.support.judge_server import JudgeServer
from tests.support.samples import write_outputs, write_task
from tests.support.simulated_curves import (
    FLOOR,
    FULL,
    MIDDLE,
    RISE,
    SAMPLE,
    advised_round_shares,
    contest_shares,
    share_found,
)
from tests.support.simulated_runs import task_ids

FEW, MANY, MOST_RATIO = 5, 50, 11


class Cost(NamedTuple):
    seconds: float
    calls: int
    reports: list[str]
    """The run folders whose report was written."""


def track(root: Path, server: JudgeServer, ids: list[str], checkpoints: int) -> Cost:
    for task_id in ids:
        if not (root / "benchmark/tasks" / task_id).exists():
            write_task(root / "benchmark/tasks", task_id)
    for step in range(checkpoints):
        if not (root / f"outputs/step{step}").exists():
            write_outputs(root / f"outputs/step{step}", ids, seed=step)

    def reports() -> dict[str, object]:
        return {path.parent.name: file_stamp(path) for path in root.glob("runs/curve/*/report.html")}

    before, calls, started = reports(), len(server.calls), time.process_time()
    with contextlib.chdir(root), contextlib.redirect_stdout(io.StringIO()) as printed:
        code = stevo(["track", "outputs", "--name", "curve"])
    seconds = time.process_time() - started
    if code:
        sys.exit(f"stevo track exited {code}:\n{printed.getvalue()}")
    written = [name for name, stamp in reports().items() if stamp != before.get(name)]
    return Cost(seconds, len(server.calls) - calls, written)


def measure(tasks: int) -> int:
    ids = task_ids(tasks)[:tasks]
    with tempfile.TemporaryDirectory() as folder, JudgeServer() as server:
        os.environ.update(server.environment())
        track(Path(folder, "warm-up"), server, ids, 2)
        few = track(Path(folder, "few"), server, ids, FEW)
        many, added, again = [track(Path(folder, "many"), server, ids, n) for n in (MANY, MANY + 1, MANY + 1)]
    costs = {f"{FEW} checkpoints": few, f"{MANY} checkpoints": many, "one more": added, "nothing new": again}
    for name, cost in costs.items():
        print(f"{name:16}{cost.seconds:7.2f} s of CPU {cost.calls:6} calls {len(cost.reports):4} reports")
    ratios = many.seconds / few.seconds, many.calls / few.calls
    print(f"{MANY} against {FEW}: {ratios[0]:.1f} times the CPU, {ratios[1]:.1f} times the calls")
    one_checkpoint = (many.calls - few.calls) / (MANY - FEW)
    targets = {
        f"at most {MOST_RATIO} times": max(ratios) <= MOST_RATIO,
        "one more judges only that one": (added.calls, added.reports) == (one_checkpoint, [f"step{MANY}"]),
        "nothing new costs no call": (again.calls, again.reports) == (0, []),
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


def simulate(trials: int) -> int:
    alarms = []
    for sizes in (FULL, SAMPLE):
        print(f"{sum(sizes)} tasks in {len(sizes)} scenes, six checkpoints, nine metrics")
        for rates, memory in ((FLOOR, 0.0), (MIDDLE, 0.0), (MIDDLE, 0.7)):
            alarms.append(share_found(rates, sizes, trials, memory=memory)[0])
            print(f"  level at {rates[0]:.0%}, memory {memory}: {alarms[-1]:.1%} false alarms")
        print(f"  one metric from 22% to 58%: {share_found(RISE, sizes, trials, others=MIDDLE)[1]:.1%} found")
    error = (0.05 * 0.95 / trials) ** 0.5
    print(f"The target is 5% false alarms, and the standard error there is {100 * error:.1f} points.")
    return 0 if max(alarms) <= 0.05 + 2 * error else 1


def simulate_best(trials: int) -> int:
    truths = {
        "2 level at 40%": [0.4] * 2,
        "12 level at 5%": [0.05] * 12,
        "12 level at 40%": [0.4] * 12,
        "4 at 40% among 8 at 10%": [0.4] * 4 + [0.1] * 8,
        "5%, 50%, 10%": [0.05, 0.5, 0.1],
    }
    coverages = []
    for sizes in (FULL, SAMPLE):
        print(f"{sum(sizes)} tasks in {len(sizes)} scenes")
        for name, rates in truths.items():
            covered, last_below = contest_shares(rates, sizes, trials)
            coverages.append(covered)
            print(
                f"  {name}: {covered:.1%} name or tie all the truly best, {last_below:.1%} put the last below"
            )
    for rate in (0.1, 0.4):
        gap, shown = advised_round_shares(rate, 6, trials)
        print(f"The round advised for 6 at {rate:.0%} shows its gap, {100 * gap:.0f} points, in {shown:.1%}")
    error = (0.05 * 0.95 / trials) ** 0.5
    print(f"The targets are 95% and 80%. The standard error at 95% is {100 * error:.1f} points.")
    return 0 if min(coverages) >= 0.95 - 2 * error else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=2)
    parser.add_argument("--simulate", type=int, metavar="TRIALS")
    parser.add_argument("--best", type=int, metavar="TRIALS")
    args = parser.parse_args()
    if args.best:
        sys.exit(simulate_best(args.best))
    sys.exit(simulate(args.simulate) if args.simulate else measure(args.tasks))
