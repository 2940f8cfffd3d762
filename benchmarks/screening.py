"""How often the screening judge is right, and what it costs.

python -m benchmarks.screening [--clips DIR] [--seed N] [--work DIR] [--only PART] [--extended]

DIR holds real clips and a SOURCES.tsv with the columns file, subject_hidden, start_s, end_s and changed.
The thresholds were tuned on those clips and on seeds 0, 101, 7331 and 52807. The default seed is held
out: develop on another.
"""

import argparse
import asyncio
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import av

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.judges import Request, Video, make_judge
from stevo_plugin.probes.clips import Clip
from stevo_plugin.probes.faults import STANDARD_FAULTS
from stevo_plugin.probes.probe_set import ProbeSet, plan_probes, write_probe_set
from stevo_plugin.probes.rendering import Source
from stevo_plugin.probes.sources import GROWING_SCENES, SCENES, SimulatedScene
from stevo_plugin.video.check import check_video
from stevo_plugin.video.frames import decode
from stevo_plugin.video.signals.analysis import analyze

ASKED = ("occlusion_done", "state_evol", "coherence", "failure_mode")
DIAGNOSIS = {"properties": {"failure_mode": {"type": "string"}}}
PARTS = ("real", "simulated", "edited", "cost")
PEAK_MEMORY = """
import pathlib, sys
from stevo_plugin.video.signals.analysis import analyze
analyze(pathlib.Path(sys.argv[1]))
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def score(results: list[bool]) -> str:
    return f"{sum(results)}/{len(results)}" if results else "-"


def labelled(clips: Path) -> list[dict[str, str]]:
    with (clips / "SOURCES.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def real(clips: Path) -> None:
    tallies = defaultdict(list)
    for row in labelled(clips):
        if row["subject_hidden"] not in ("yes", "no"):
            continue
        signals, hidden = analyze(clips / row["file"]), row["subject_hidden"] == "yes"
        checks = {
            "hiding": (signals.hidden is not None) == hidden,
            "no cut or reset in an unedited clip": not signals.cuts and not signals.reset,
        }
        if hidden and (window := signals.hidden):
            inside = float(row["start_s"]) <= window.start and window.end <= float(row["end_s"])
            checks["window within the labelled one"] = inside
        if row["changed"]:
            name = "across the gap" if hidden else "from start to end"
            found = signals.changed if hidden else signals.changed_overall
            checks[f"changed {name}, labelled {row['changed']}"] = found == (row["changed"] == "yes")
        for name, right in checks.items():
            tallies[name].append(right)
            if not right:
                print(f"  wrong on {row['file']}: {name}")
    for name, results in sorted(tallies.items()):
        print(f"{name}: {score(results)}")


async def grade(probes: ProbeSet, standard: Collection[str]) -> None:
    """The probes of the standard set, and then those that the extended set adds."""
    judge, tallies = make_judge("screen"), defaultdict(list)
    tables: dict[str, dict[str, None]] = {"standard": {}, "extended": {}}
    for probe in probes.probes:
        path = probes.video(probe)
        video = Video(path=path, sha256=file_sha256(path), info=check_video(path))
        known = {
            **probe.answers,
            "occlusion_done": probe.hidden is not None,
            "failure_mode": probe.failure_mode,
        }
        table = "standard" if probe.id in standard else "extended"
        name = f"{probe.fault}, {probe.variant}" if probe.variant else probe.fault
        if probe.scene in GROWING_SCENES and probe.fault in STANDARD_FAULTS and not probe.variant:
            name = "growing scenes, never_hidden" if probe.hidden is None else "growing scenes, hidden"
        tables[table][name] = None
        for question in (question for question in ASKED if known.get(question) is not None):
            schema = QUESTIONS[question].schema if question != "failure_mode" else DIAGNOSIS
            request = Request(question=question, prompt="", schema=schema, media=video, hiding=probe.hiding)
            right = json.loads((await judge.ask(request)).text)[question] == known[question]
            for row in (name, "all"):
                tallies[table, row, question].append(right)
        await judge.release(video)
    for table, rows in ((table, rows) for table, rows in tables.items() if rows):
        print(f"| {table} |", " | ".join(ASKED), "|")
        for row in (*rows, "all"):
            print(
                f"| {row} |", " | ".join(score(tallies[table, row, each]) for each in ASKED), "|", flush=True
            )


def probe(sources: list[Source], work: Path, seed: int, *, extended: bool) -> None:
    standard = {
        each.id
        for turn, source in enumerate(sources)
        if source.name not in GROWING_SCENES
        for each in plan_probes(source, seed + turn)
    }
    asyncio.run(grade(write_probe_set(work, seed=seed, sources=sources, extended=extended), standard))


def editable(clips: Path, seed: int) -> list[Clip]:
    sources = []
    for row in labelled(clips):
        if row["subject_hidden"] == "no":
            try:
                sources.append(Clip(clips / row["file"], seed))
            except SetupError:
                print(f"  {row['file']} is too short or still to edit")
    return sources


def write_720p(source: Path, output: Path) -> Path:
    """The source's first frames as 8 s of 720p at 24 frames a second."""
    if output.exists():
        return output
    frames = [
        frame.reformat(1280, 720, "yuv420p")
        for _, (_, frame) in zip(range(192), decode(source), strict=False)
    ]
    with av.open(str(output), "w") as container:
        stream = container.add_stream("libx264", rate=24, options={"preset": "veryfast", "crf": "20"})
        stream.width, stream.height = 1280, 720
        for index in range(192):
            frame = av.VideoFrame.from_ndarray(frames[index % len(frames)].to_ndarray(), format="yuv420p")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return output


def cpu_seconds(path: Path) -> float:
    return statistics.median(
        timeit.repeat(lambda: analyze(path), timer=time.process_time, number=1, repeat=3)
    )


def cost(clips: Path | None, work: Path, seed: int) -> None:
    probes = write_probe_set(work, seed=seed, sources=[SimulatedScene(next(iter(SCENES.values())), seed)])
    faithful = {probe.hiding: probes.video(probe) for probe in probes.probes if probe.fault == "faithful"}
    for hiding, source in faithful.items():
        video = write_720p(source, work / f"720p-{seed}-{hiding}.mp4")
        print(f"8 s of 720p, simulated {hiding}: {cpu_seconds(video):.2f} s of CPU")
    for row in labelled(clips) if clips else []:
        info = check_video(clips / row["file"])
        if info.height == 720:
            scaled = cpu_seconds(clips / row["file"]) * 8 / info.duration
            print(
                f"8 s of 720p, {row['file']} at {info.frames / info.duration:.0f} fps: {scaled:.2f} s of CPU"
            )
    for repeats in (4, 32):
        video = repeated(work / f"720p-{seed}-pan.mp4", work / "long.mp4", repeats)
        kibibytes = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, str(video)])
        print(f"{8 * repeats} s of 720p: {int(kibibytes) / 1024:.0f} MiB at the peak, whole process")


def repeated(source: Path, output: Path, repeats: int) -> Path:
    with av.open(str(output), "w") as target:
        stream = None
        for turn in range(repeats):
            with av.open(str(source)) as container:
                stream = stream or target.add_stream_from_template(container.streams.video[0])
                for packet in container.demux(video=0):
                    if packet.dts is not None:
                        offset = round(8 * turn / packet.time_base)
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + offset,
                            packet.dts + offset,
                            stream,
                        )
                        target.mux(packet)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", type=Path, help="without it, only simulated videos are used")
    parser.add_argument("--seed", type=int, default=68413)
    parser.add_argument("--work", type=Path, help="keep the rendered videos here for the next run")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--extended", action="store_true", help="add the extended set's probes")
    parser.add_argument("--scenes", nargs="+", choices=[*SCENES, *GROWING_SCENES], help="only these")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work, clips, seed = options.work or Path(temporary), options.clips, options.seed
        extended = options.extended
        for part in options.only or PARTS:
            print(f"\n{part}")
            if part == "simulated":
                scenes = SCENES | GROWING_SCENES
                names = options.scenes or (scenes if extended else SCENES)
                probe([SimulatedScene(scenes[name], seed) for name in names], work, seed, extended=extended)
            elif part == "cost":
                cost(clips, work, seed)
            elif clips is None:
                print("needs --clips")
            elif part == "real":
                real(clips)
            else:
                probe([*editable(clips, seed)], work, seed, extended=extended)


if __name__ == "__main__":
    main()
