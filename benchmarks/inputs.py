"""CPU time to load 221 tasks and their map in a fresh process, and to check videos.

python -m benchmarks.inputs [VIDEO ...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stevo_plugin.video.check import check_video
from stevo_plugin.video.frames import decode
from tests.support.samples import write_task

TASKS = 221
LOAD = """
import time
import pytest  # a run has already paid for the standard modules that this loads
start = time.process_time()
from pathlib import Path
from stevo_plugin.benchmark import dataset, submission, task
dataset.ensure_tasks(Path("tasks"), download=False)
submission.load_submission(Path(), task.load_tasks(Path("tasks")))
print(time.process_time() - start)
"""


def seconds_to_load(folder: Path) -> float:
    ids = [f"scene_{number}_curtain" for number in range(TASKS)]
    end_state = "The ice has melted. " * 100  # about 2 kB, like a real one
    for task_id in ids:
        write_task(folder / "tasks", task_id, end_state=end_state)
        (folder / f"{task_id}.mp4").touch()
    (folder / "output_map.json").write_text(json.dumps({task_id: f"{task_id}.mp4" for task_id in ids}))
    runs = (subprocess.check_output([sys.executable, "-c", LOAD], cwd=folder) for _ in range(7))
    return statistics.median(map(float, runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    videos = parser.parse_args().videos
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{TASKS} tasks and their map, with imports: {seconds_to_load(Path(scratch)) * 1000:.0f} ms")
        for video in videos:
            start = time.process_time()
            info = check_video(video, last_frame=Path(scratch) / "last.png")
            checked = time.process_time()
            frames = sum(1 for _ in decode(video))
            print(
                f"{video.name}, {frames} frames of {info.width}x{info.height}: "
                f"check {checked - start:.2f} s, decoding alone {time.process_time() - checked:.2f} s"
            )


if __name__ == "__main__":
    main()
