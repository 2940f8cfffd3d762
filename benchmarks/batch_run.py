"""A whole run on the batch tier, against a stand-in with 250 calls a day: python -m benchmarks.batch_run"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.speed.measuring import PYTEST, environment, measure
from benchmarks.speed.workload import SimulatedJudge, verdicts_in, write_workload
from tests.support.judge_server import JudgeServer
from tests.support.samples import write_outputs

JUDGE = (*PYTEST, "-q", "--stevo-outputs=outputs", "--stevo-tasks=tasks")
BATCH = (*JUDGE, "--stevo-tier=batch", "--stevo-budget=50")
REFERENCE_CALLS_A_TASK = 16


def summary_in(folder: Path, run_dir: str) -> Path:
    return folder / run_dir / "output_map/summary.json"


def steps_taken(server: JudgeServer) -> list[str]:
    """A list that gains an entry with each request about a file or a job."""
    steps: list[str] = []
    server.file_fault = server.batches.fault = steps.append
    return steps


def kill_at(folder: Path, server: JudgeServer, step: str, count: int, delay: float) -> bool:
    """Kill the run `delay` seconds after its `count`-th request of a kind. False if it ended first."""
    steps, command = steps_taken(server), [*BATCH, "--stevo-run-dir=killed"]
    services = environment(server.environment())
    with subprocess.Popen(command, cwd=folder, env=services, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and steps.count(step) < count:
            time.sleep(0.002)
        time.sleep(delay)
        alive = process.poll() is None
        process.kill()
    return alive


def moments(kills: int, videos: int, dice: random.Random) -> list[tuple[str, int, float]]:
    """By the run's progress and not by the clock, so that they fall in every phase on any machine."""
    phases = [("chunk", videos // 2), ("create", 1), ("download", 1), ("delete", max(1, videos // 10))]
    chosen = (phases[number % len(phases)] for number in range(kills))
    return [(step, dice.randint(1, most), dice.uniform(0, 0.1)) for step, most in chosen]


def job_sizes(server: JudgeServer, start: int = 0) -> list[int]:
    return [len(job.keys) for job in server.batches.jobs[start:]]


def whole_runs(folder: Path, live_calls: int, tasks: int) -> None:
    """One on a new store, then another model's on the same store."""
    with JudgeServer(respond=SimulatedJudge()) as server:
        server.daily_calls, server.gemini.garbles = 250, ("responseJsonSchema",)
        measure([*BATCH, "--stevo-run-dir=batch"], folder, server.environment())
        first = job_sizes(server)
        write_outputs(folder / "next", [task.name for task in folder.glob("tasks/*/*")], seed=1)
        command = [each.replace("=outputs", "=next") for each in BATCH]
        measure([*command, "--stevo-run-dir=batch", "--stevo-run-name=next"], folder, server.environment())
    same = verdicts_in(summary_in(folder, "batch")) == verdicts_in(summary_in(folder, "live"))
    print(
        f"a new store: jobs of {first} requests (target: four jobs)\n"
        f"the next model: jobs of {job_sizes(server, len(first))} requests (target: three jobs)\n"
        f"{len(server.calls)} interactive calls, {len(server.live_files)} uploads left\n"
        f"the same verdicts as a live run of {live_calls} calls: {same}"
    )
    ours, standard = (json.loads(summary_in(folder, each).read_text())["usage"] for each in ("batch", "live"))
    reference = REFERENCE_CALLS_A_TASK * tasks * standard["cost_usd"] / standard["calls"]
    print(
        f"${ours['cost_usd']:.2f}, which is {ours['cost_usd'] / reference:.3f} x ${reference:.2f} for "
        f"{REFERENCE_CALLS_A_TASK} calls a task at the live run's mean price (target: at most 0.30 x)",
        flush=True,
    )


def garbled_runs(folder: Path) -> None:
    with JudgeServer() as server:
        server.gemini.garbles = ("responseJsonSchema", "responseSchema", "no schema")
        for _ in range(3):
            measure([*BATCH, "--stevo-run-dir=garbled"], folder, server.environment(), exit_codes=[10])
    print(
        f"three commands against a service that garbles everything: {len(server.batches.keys)} requests, in "
        f"jobs of {job_sizes(server)} (target: at most 330)",
        flush=True,
    )


def killed_run(folder: Path, kills: int, tasks: int) -> None:
    with JudgeServer(respond=SimulatedJudge()) as server:
        server.daily_calls = 250
        chosen = moments(kills, tasks, random.Random(0))
        killed = sum(kill_at(folder, server, *moment) for moment in chosen)
        measure([*BATCH, "--stevo-run-dir=killed"], folder, server.environment())
    twice = sum(count - 1 for count in Counter(server.batches.keys).values())
    same = verdicts_in(summary_in(folder, "killed")) == verdicts_in(summary_in(folder, "live"))
    print(
        f"{killed} kills: {twice} votes bought twice, {len(server.live_files)} uploads left, "
        f"the same verdicts: {same}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=221)
    parser.add_argument("--kills", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_workload(folder := Path(name), limit=args.tasks)
        with JudgeServer(respond=SimulatedJudge()) as live:
            measure([*JUDGE, "--stevo-run-dir=live"], folder, live.environment())
        whole_runs(folder, len(live.calls), args.tasks)
        garbled_runs(folder)
        if args.kills:
            killed_run(folder, args.kills, args.tasks)


if __name__ == "__main__":
    main()
