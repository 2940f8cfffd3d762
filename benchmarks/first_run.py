"""CPU time of a first run on real clips, in which each is checked and its hiding found, and of a repeat.

python -m benchmarks.first_run CLIPS [--beside PYTHON] [--own-tasks] [--judge gemini:gemini-3.1-pro-preview]

PYTHON is the interpreter of another installation, such as the last release.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.measuring import measure
from benchmarks.speed.workload import mark_as_released
from stevo_plugin.judges import DEFAULT_JUDGE
from stevo_plugin.video.frames import frames_at
from tests.support.judge_server import JudgeServer
from tests.support.samples import write_task


def write_project(root: Path, clips: Path, *, own_tasks: bool = False) -> None:
    """A task for each clip, whose initial frame is the clip's first. Own tasks have those compared too."""
    entries = {}
    for number, clip in enumerate(sorted(clips.resolve().glob("*.mp4"))):
        task_id = f"clip{number}_curtain"
        _, frame = frames_at(clip, [0.0], longest_side=1280)[0]
        folder = write_task(root / "tasks/image_implied", task_id)
        frame.save(folder / f"{task_id}_init_frame.png", compress_level=1)
        if not own_tasks:
            mark_as_released(folder)
        entries[task_id] = str(clip)
    (root / "outputs").mkdir()
    (root / "outputs/output_map.json").write_text(json.dumps(entries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of MP4s")
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--own-tasks", action="store_true", help="in place of the dataset's layout")
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    pythons = {"here": sys.executable} | ({"beside": options.beside} if options.beside else {})
    seconds: dict[tuple[str, str], list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, JudgeServer() as server:
        root = Path(folder)
        write_project(root, options.clips, own_tasks=options.own_tasks)
        for number in range(options.rounds):
            for name, python in pythons.items():
                command = [python, "-m", "pytest", "-q", "--stevo-outputs=outputs", "--stevo-tasks=tasks"]
                command += [f"--stevo-judge={options.judge}", f"--stevo-run-dir={name}{number}"]
                for run in ("first run", "repeat"):
                    measured = measure(command, root, server.environment(), exit_codes=[0])
                    seconds.setdefault((run, name), []).append(measured.cpu_seconds)
    for run in ("first run", "repeat"):
        medians = {name: statistics.median(seconds[run, name]) for name in pythons}
        ratio = f", {medians['here'] / medians['beside']:.2f} times" if options.beside else ""
        print(f"{run}: {', '.join(f'{value:.2f} s {name}' for name, value in medians.items())}{ratio}")


if __name__ == "__main__":
    main()
