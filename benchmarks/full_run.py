"""Judging's speed, cost and memory, against a stand-in: python -m benchmarks.full_run [PART...]"""

import argparse
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

from benchmarks.speed.measuring import PYTEST, Measured, environment, measure
from benchmarks.speed.workload import SimulatedJudge, pad, verdicts_in, write_workload
from tests.support.judge_server import Fault, JudgeServer

LATENCY, IN_FLIGHT, MEGABYTE = 1.0, 64, 2**20
JUDGE = (*PYTEST, "--stevo-outputs=outputs", "--stevo-tasks=tasks")
SUMMARY = Path("runs/output_map/summary.json")


def judge(
    folder: Path, *options: str, latency: float = LATENCY, python: str = sys.executable, **behaviour: float
) -> tuple[Measured, JudgeServer]:
    shutil.rmtree(folder / "runs", ignore_errors=True)
    with JudgeServer(latency=latency, respond=SimulatedJudge(**behaviour)) as server:
        return measure([python, *JUDGE[1:], *options], folder, server.environment()), server


def show(name: str, run: Measured, server: JudgeServer, extra: str = "") -> None:
    ideal = len(server.calls) * LATENCY / IN_FLIGHT
    print(
        f"{name}: {run.seconds:.1f} s ({run.seconds / ideal:.2f} x the ideal), {len(server.calls)} calls, "
        f"peak {server.peak_in_flight} in flight, {run.cpu_seconds:.1f} s of CPU, "
        f"{run.peak_megabytes:.0f} MB{extra}",
        flush=True,
    )


def schedule(folder: Path, args: argparse.Namespace) -> None:
    """Ours, alone and under xdist, beside the reference's schedule."""
    size = write_workload(folder, video_bytes=MEGABYTE)
    runs = {"no xdist": (), "-n 8": ("-n", "8")}
    if not args.quick:
        runs["15 in flight, as the reference has at most"] = ("--stevo-concurrency=15",)
        runs["every vote cast"] = ("--stevo-all-votes",)
    verdicts = []
    for name, options in runs.items():
        run, server = judge(folder, *options)
        show(name, run, server, f", {server.bytes_received / size:.2f} x the videos' bytes")
        verdicts.append(verdicts_in(folder / SUMMARY))
    if not args.quick:
        with JudgeServer(latency=LATENCY, respond=SimulatedJudge()) as server:
            command = [sys.executable, "-m", "benchmarks.speed.reference_schedule", "5"]
            run = measure(command, folder, server.environment())
        show(
            "the reference's schedule",
            run,
            server,
            f", {server.bytes_received / size:.2f} x the videos' bytes",
        )
        verdicts.append(verdicts_in(folder / "baseline.json"))
    print("the same verdicts in all:", all(each == verdicts[0] for each in verdicts))


def repeat(folder: Path, _: argparse.Namespace) -> None:
    """A finished run again with no key, beside 884 empty tests; and the plugin's cost to an unrelated run."""
    write_workload(folder, video_bytes=MEGABYTE)
    time.sleep(2)  # a file's hash is remembered only once the file has settled
    judge(folder, latency=0)
    empty = folder / "empty"
    empty.mkdir()
    (empty / "test_empty.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(884))\ndef test(n): pass"
    )
    pairs = [(measure(JUDGE, folder, {}).seconds, measure(PYTEST, empty, {}).seconds) for _ in range(9)]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"repeated run: {ours:.2f} s, {ours / bare:.2f} x an empty 884-item run ({bare:.2f} s)")
    imports = measure([sys.executable, "-X", "importtime", *JUDGE[1:]], folder, {}).output
    heavy = [name for name in ("google.genai", "openai", "anthropic", "av") if f" {name}\n" in imports]
    print("SDKs and decoders imported:", heavy or "none")
    (empty / "test_empty.py").write_text("def test(): pass")
    commands = (PYTEST, (*PYTEST, "-p", "no:stevo"))
    pairs = [[measure(command, empty, {}).seconds for command in commands] for _ in range(31)]
    print(f"unrelated run: the plugin adds {1000 * statistics.median(a - b for a, b in pairs):.0f} ms")


def against(folder: Path, args: argparse.Namespace) -> None:
    """This checkout and another version, in turns: alone, with -n 8, and a finished run again."""
    if not args.against:
        print("skipped: give the Python of another version's environment with --against")
        return
    write_workload(folder, video_bytes=MEGABYTE, own_tasks=args.own_tasks)
    time.sleep(2)
    pythons = {"this": sys.executable, "other": args.against}
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _, (name, python) in product(range(args.rounds), pythons.items()):
        for case, options in {"-n 8": ("-n", "8"), "alone": ()}.items():
            run, server = judge(folder, *options, python=python)
            show(f"{name}, {case}", run, server)
            seconds[case, name].append(run.seconds)
        seconds["repeated", name] += [measure([python, *JUDGE[1:]], folder, {}).seconds for _ in range(7)]
    median = {key: statistics.median(values) for key, values in seconds.items()}
    for name in pythons:
        alone, workers, repeated = (median[case, name] for case in ("alone", "-n 8", "repeated"))
        print(
            f"{name}: alone {alone:.1f} s, -n 8 {workers:.1f} s ({workers / alone:.2f} x), "
            f"repeated {repeated:.2f} s"
        )


def scale(folder: Path, _: argparse.Namespace) -> None:
    """Ten times the tasks."""
    seconds = []
    for copies in (1, 10):
        write_workload(folder / str(copies), copies=copies, video_bytes=MEGABYTE)
        run, server = judge(folder / str(copies))
        seconds.append(run.seconds)
        show(f"{221 * copies} tasks", run, server, f", {run.seconds / seconds[0]:.1f} x the time")


def memory(folder: Path, _: argparse.Namespace) -> None:
    """Sixty videos of 30 MB, uploaded, sent inline, and sent as frames."""
    write_workload(folder, video_bytes=30 * MEGABYTE, limit=60)
    for spec in ("gemini:gemini-3.1-pro-preview", "vertex:gemini-3.1-pro-preview", "openai:some-model"):
        show(spec, *judge(folder, f"--stevo-judge={spec}"))


def faults(folder: Path, _: argparse.Namespace) -> None:
    """A fifth of the calls fail; then every reply is unusable."""
    write_workload(folder)
    without, _ = judge(folder)
    clean = verdicts_in(folder / SUMMARY)
    run, server = judge(folder, faults=0.2)
    same = verdicts_in(folder / SUMMARY) == clean
    show(
        "20% faults",
        run,
        server,
        f", {run.seconds / without.seconds:.2f} x a clean run, same verdicts: {same}",
    )

    with JudgeServer(latency=LATENCY, respond=lambda call: Fault.max_tokens) as server:
        shutil.rmtree(folder / "runs")
        measure(JUDGE, folder, server.environment(), exit_codes=(10,))
    print(f"every reply unusable: {len(server.calls)} calls, with {IN_FLIGHT} in flight")


def kills(folder: Path, _: argparse.Namespace) -> None:
    """Five SIGKILLs at random moments, each followed by the same command."""
    write_workload(folder)
    # A vote that is lost and cast again may differ, so the kills are compared without vote noise.
    _, server = judge(folder, latency=0, noise=0)
    clean, needed, dice = verdicts_in(folder / SUMMARY), len(server.calls), random.Random(0)
    shutil.rmtree(folder / "runs")
    with JudgeServer(latency=LATENCY, respond=SimulatedJudge(noise=0)) as server:
        for _ in range(5):
            services = environment(server.environment())
            with subprocess.Popen(JUDGE, cwd=folder, env=services, stdout=subprocess.DEVNULL) as process:
                time.sleep(dice.uniform(0.5, 8))
                process.kill()
        measure(JUDGE, folder, server.environment())
    same = verdicts_in(folder / SUMMARY) == clean
    print(f"5 kills: {len(server.calls) - needed} calls sent twice of {5 * IN_FLIGHT} allowed, same: {same}")


def clips(folder: Path, args: argparse.Namespace) -> None:
    """What real footage adds: copies of the MP4 files given with --clips, beside tiny videos."""
    if not args.clips:
        print("skipped: give real 720p MP4 files with --clips")
        return
    write_workload(folder)
    costs = []
    for real in (False, True):
        for number, video in enumerate(sorted(folder.glob("outputs/*.mp4")) if real else ()):
            shutil.copyfile(args.clips[number % len(args.clips)], video)
            pad(video, 64)
        time.sleep(2)
        run, server = judge(folder)
        show("real clips" if real else "tiny videos", run, server)
        shutil.rmtree(folder / "runs/.votes/v1/votes")
        with JudgeServer(respond=SimulatedJudge()) as server:
            costs.append((run.cpu_seconds, measure(JUDGE, folder, server.environment()).cpu_seconds))
    first, later = ((real - tiny) / 221 for tiny, real in zip(*costs, strict=True))
    print(
        f"a real clip costs {first:.2f} s of CPU the first time, and {1000 * later:.0f} ms when judged again"
    )


def main() -> None:
    parts = {part.__name__: part for part in (schedule, against, repeat, scale, memory, faults, kills, clips)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)} (default: all, about 30 minutes)"
    )
    parser.add_argument("--against", metavar="PYTHON", help="of an environment that has another version")
    parser.add_argument("--rounds", type=int, default=2, help="of the comparison with it")
    parser.add_argument("--own-tasks", action="store_true", help="make that comparison on a user's own tasks")
    parser.add_argument("--clips", type=Path, nargs="+")
    parser.add_argument(
        "--quick", action="store_true", help="leave out the baseline and the other slow schedules"
    )
    args = parser.parse_args()
    for name in args.parts or parts:
        print(f"== {name}: {parts[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args)


if __name__ == "__main__":
    main()
