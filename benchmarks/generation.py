"""How close hosted generation comes to what the workers, the rate limit and the job time allow.

    python -m benchmarks.generation

Times the whole command, start-up included, through each real SDK against a loopback server that returns
8 s of 720p video. Exits with 1 if a run takes more than 1.2 times its ideal.
"""

import argparse
import heapq
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import yaml

from tests.support.samples import write_task
from tests.support.video_server import KEY, PROVIDERS, VideoServer

TARGET = 1.2
TASKS = 48
WORKERS = 8
POLL_INTERVAL = 1.0
JOB_SECONDS = 12.5  # not a multiple of the interval, which would hide the cost of polling
RUNS = [*((provider, None) for provider in PROVIDERS), ("google_omni", 24)]


def ideal_seconds(provider: str, rpm_limit: int | None) -> float:
    free_at, starts = [0.0] * WORKERS, []
    for index in range(TASKS):
        allowed = starts[index - rpm_limit] + 60 if rpm_limit and index >= rpm_limit else 0
        # Omni's first job is collected before a second is bought.
        proven = JOB_SECONDS if provider == "google_omni" and index else 0
        starts.append(max(heapq.heappop(free_at), allowed, proven))
        heapq.heappush(free_at, starts[-1] + JOB_SECONDS)
    return max(free_at)


def sample_video(path: Path) -> bytes:
    blocks = np.random.default_rng(0).integers(0, 256, (45, 80, 3), dtype=np.uint8)
    picture = blocks.repeat(16, axis=0).repeat(16, axis=1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=24, options={"preset": "veryfast"})
        stream.width, stream.height = 1280, 720
        for index in range(8 * 24):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, 3 * index, axis=1), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path.read_bytes()


def measure(folder: Path, video: bytes, provider: str, rpm_limit: int | None) -> float:
    with VideoServer(video) as server:
        server.job_seconds = JOB_SECONDS
        entry = server.entry(provider, poll_interval=POLL_INTERVAL, rpm_limit=rpm_limit, size="1280x720")
        (folder / "models.yaml").write_text(yaml.safe_dump({"models": {provider: entry}}))
        command = [sys.executable, "-m", "generation.run_world_models", f"--models={provider}"]
        command += [
            f"--config={folder}/models.yaml",
            f"--tasks_root={folder}/tasks",
            f"--output_root={folder}",
        ]
        command += [f"--run_name={rpm_limit}", f"--workers={WORKERS}"]
        started = time.monotonic()
        subprocess.run(command, env={**os.environ, "VIDEO_KEY": KEY}, stdout=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - started
    if len(server.jobs) != TASKS:
        sys.exit(f"{len(server.jobs)} jobs were bought for {TASKS} tasks.")
    return seconds


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"{TASKS} tasks, {WORKERS} workers, jobs of {JOB_SECONDS} s, polled every {POLL_INTERVAL} s")
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index in range(TASKS):
            write_task(folder / "tasks", f"task_{index}")
        video = sample_video(folder / "sample.mp4")
        for provider, rpm_limit in RUNS:
            cpu = os.times().children_user
            seconds, ideal = measure(folder, video, provider, rpm_limit), ideal_seconds(provider, rpm_limit)
            ratios.append(seconds / ideal)
            print(
                f"{provider}, rpm_limit {rpm_limit}: {seconds:.1f} s, ideal {ideal:.1f} s, {ratios[-1]:.2f}x "
                f"({os.times().children_user - cpu:.0f} s of CPU)"
            )
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
