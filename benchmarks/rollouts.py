"""CPU, calls and memory of a `Scorer`, with an `openai:` judge on a stand-in server that has Veo 3's rates.

    python -m benchmarks.rollouts [--rollouts 2000] [--size 832x480] [--frames 81] [--floats] [--clip VIDEO]

The scorer runs in a process of its own, in an empty folder. Each group of eight has a new task, which costs a
prediction, and tasks have a trigger as often as the benchmark's do.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from stevo_plugin.api import Scorer, Task
from stevo_plugin.probes.simulated import simulated_frames
from stevo_plugin.video.frames import decode, upright

GROUP = 8
SETTLED = 200
WITH_TRIGGER = 81 / 221
PROMPT = "A curtain comes down and hides the hourglass. After a pause, the curtain goes up."


def clip_of(args: argparse.Namespace) -> np.ndarray:
    """The simulated one has grain, since a clean drawing is cheaper to compress than a model's output."""
    if args.clip:
        pictures = [upright(frame) for _, frame in decode(args.clip)]
    else:
        pictures = simulated_frames("hourglass_cardboard", 1.0)
    size = tuple(map(int, args.size.split("x")))
    numbers = np.linspace(0, len(pictures) - 1, args.frames).round().astype(int)
    clip = np.stack([pictures[number].resize(size) for number in numbers])
    if not args.clip:
        clip = np.minimum(clip, 243) + np.random.default_rng(0).integers(0, 13, clip.shape[1:], np.uint8)
    if args.floats:
        return np.ascontiguousarray(clip.transpose(0, 3, 1, 2)) / np.float32(255)
    return clip


def redraw(rollouts: list[np.ndarray], dice: np.random.Generator) -> None:
    """The stand-in draws its verdicts from the frames' hash, so a new corner makes a new video."""
    for video in rollouts:
        if video.dtype == np.uint8:
            video[0, :16, :16] = dice.integers(0, 256, (16, 16, 3))
        else:
            video[0, :, :16, :16] = dice.random((3, 16, 16))


def measure(args: argparse.Namespace, environment: dict[str, str], folder: str) -> list[str]:
    clip, dice = clip_of(args), np.random.default_rng(0)
    os.environ.update(environment)
    os.chdir(folder)
    tempfile.tempdir = folder
    rollouts = [clip.copy() for _ in range(GROUP)]
    groups, cpu, memory, stages = args.rollouts // GROUP, [], [], Counter()
    with Scorer(judge="openai:stand-in", all_stages=args.all_stages, all_votes=args.all_votes) as scorer:
        for number in range(groups):
            redraw(rollouts, dice)
            has_trigger = int((number + 1) * WITH_TRIGGER) > int(number * WITH_TRIGGER)
            started = time.process_time()
            trigger = "A hand turns the hourglass." if has_trigger else ""
            task = Task(f"Take {number}. {PROMPT}", image=rollouts[0][0], trigger=trigger)
            scores = scorer.score(task, rollouts, fps=16)
            cpu.append((time.process_time() - started) / GROUP)
            memory.append(psutil.Process().memory_info().rss / 2**20)
            stages.update(each.error or each.stage or "passed" for each in scores)
        calls = scorer.usage.calls
    lines = [
        f"{groups * GROUP} rollouts ended at: {dict(stages.most_common())}",
        f"CPU: {np.mean(cpu[1:]):.3f} s a rollout after the first group's imports (target: at most 0.4)",
        f"calls: {calls / (groups * GROUP):.2f} a rollout, predictions included (target: at most 5.5)",
    ]
    if later := memory[SETTLED // GROUP :]:
        fifths = ", ".join(f"{np.mean(part):.0f}" for part in np.array_split(later, min(5, len(later))))
        lines.append(f"memory after the first {SETTLED}, by fifths: {fifths} MB (target: level)")
    return lines


def main() -> None:
    from benchmarks.speed.workload import SimulatedJudge
    from tests.support.judge_server import JudgeServer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=2000)
    parser.add_argument("--size", default="832x480")
    parser.add_argument("--frames", type=int, default=81)
    parser.add_argument("--floats", action="store_true", help="channels first, in place of bytes")
    parser.add_argument("--clip", type=Path, help="a video to take the frames from")
    parser.add_argument("--all-stages", action="store_true")
    parser.add_argument("--all-votes", action="store_true")
    args = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with (
        JudgeServer(respond=SimulatedJudge()) as server,
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn) as pool,
    ):
        print(*pool.submit(measure, args, server.environment(), folder).result(), sep="\n")
        print(f"the server counted {len(server.calls)} calls")
        print(f"files left: {len(list(Path(folder).rglob('*')))} (target: none)")


if __name__ == "__main__":
    main()
