"""CPU time a call and peak memory of each judge, with 64 calls in flight against the stand-in server.

    python -m benchmarks.judge_calls [--clip VIDEO] [--megabytes 30] [--videos 64] [--providers gemini,openai]

Each judge runs in a process of its own. The clip is padded to the given size and judged as many videos.
"""

import argparse
import asyncio
import multiprocessing
import os
import resource
import struct
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.judges import Request, Video, make_judge
from stevo_plugin.video.info import VideoInfo

IN_FLIGHT = 64
PROMPT = "A rubric is about this long. " * 100


async def measure(provider: str, path: Path, info: VideoInfo, videos: int, rounds: int) -> str:
    judge = make_judge(f"{provider}:model")
    copies = [Video(path=path, sha256=str(number), info=info) for number in range(videos)]
    schema = QUESTIONS["coherence"].schema

    async def ask(video: Video, times: int) -> None:
        for _ in range(times):
            await judge.ask(Request(question="coherence", prompt=PROMPT, schema=schema, media=video))

    await ask(copies[0], 1)  # Imports are paid once, and left out.
    await judge.release(copies[0])
    started = time.process_time()
    await asyncio.gather(*map(judge.prepare, copies))
    prepared = time.process_time()
    await asyncio.gather(*(ask(copies[slot % videos], rounds) for slot in range(IN_FLIGHT)))
    a_call = (time.process_time() - prepared) / (IN_FLIGHT * rounds)
    await judge.close()
    a_video = (prepared - started) / videos
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{provider:<10} {1000 * a_video:6.0f} ms a video {1000 * a_call:6.1f} ms a call {peak:5.0f} MB"


def measure_here(*arguments: object) -> str:
    return asyncio.run(measure(*arguments))


def padded(clip: Path, target: Path, size: int) -> Path:
    content = clip.read_bytes()
    with target.open("wb") as file:
        file.write(content)
        if size > len(content) + 8:
            file.write(struct.pack(">I4s", size - len(content), b"free"))
            file.truncate(size)
    return target


def main() -> None:
    from stevo_plugin.video.check import check_video
    from tests.support.judge_server import JudgeServer
    from tests.support.samples import write_video

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path, help="an MP4; by default, a small synthetic one")
    parser.add_argument("--megabytes", type=float, default=0)
    parser.add_argument("--videos", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--providers", default="gemini,vertex,openai,anthropic")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, JudgeServer(latency=1) as server:
        os.environ.update(server.environment())
        clip = options.clip or write_video(Path(folder, "clip.mp4"), frames=48)
        path = padded(clip, Path(folder, "padded.mp4"), int(options.megabytes * 1e6))
        info = check_video(path)
        # A process that is started afresh would inherit this one's peak memory as its own.
        context = multiprocessing.get_context("forkserver")
        for provider in options.providers.split(","):
            with ProcessPoolExecutor(1, mp_context=context) as pool:
                work = pool.submit(measure_here, provider, path, info, options.videos, options.rounds)
                print(work.result(), flush=True)


if __name__ == "__main__":
    main()
