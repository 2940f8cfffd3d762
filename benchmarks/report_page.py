"""The report for 221 tasks: its size, the time to build it, and the time until it is usable in Chromium.

python -m benchmarks.report_page [--clips FOLDER]

Every task has a 720p video of its own in each of two runs, and all its votes, with simulated reasons.
The videos are cut from the clips in FOLDER, or else from a noisy pattern.
They have few frames, since a video's length changes the first build's time but not the page.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.video.frames import frames_at
from stevo_plugin.web.report.build import build_report
from stevo_plugin.web.report.filmstrips import make_filmstrip
from tests.support.browser import LAPTOP, chromium
from tests.support.samples import noise
from tests.support.simulated_runs import simulated_run, task_ids
from tests.web.report.runs import cast, save_with_reports, show

TASKS, SIZE, FRAMES = 221, (1280, 720), 8
IDS = task_ids(74, ("cardboard", "curtain", "lightoff"))[:TASKS]
QUESTIONS = PROTOCOLS["paper"].questions
SENTENCE = "The ice cube is about the same size after the board is lowered as it was before it was raised. "
SEARCH = """() => {
  const field = document.querySelector("[name=q]");
  const start = performance.now();
  field.value = "scene07x board";
  field.dispatchEvent(new Event("input", {bubbles: true}));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def footage(clips):
    """A few frames of each clip, a little larger than 720p."""
    if not clips:
        layers = [
            np.asarray(
                Image.fromarray(noise(side, (side, side))).resize((1440, 810), Image.Resampling.BICUBIC)
            )
            for side in (8, 40, 200)
        ]
        pattern = np.mean(layers, axis=0).astype(np.uint8)
        return [[np.roll(pattern, 30 * index, axis=1) for index in range(FRAMES)]]
    times = [index * 0.6 for index in range(FRAMES)]
    return [
        [np.asarray(image.resize((1440, 810))) for _, image in frames_at(clip, times, longest_side=1440)]
        for clip in clips
    ]


def cut_video(path, frames, fps=1):
    """A window of the frames that depends on the file's name, so that no two videos share a picture."""
    generator = random.Random(f"{path.parent.name}/{path.name}")
    left, top = generator.randrange(160), generator.randrange(90)
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "threads": "1"})
        stream.width, stream.height = SIZE
        for frame in frames:
            window = np.ascontiguousarray(frame[top : top + SIZE[1], left : left + SIZE[0]])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(window, format="rgb24")))
        container.mux(stream.encode())
    return path


def reply(task_id, question, field, index):
    return SENTENCE * (3 if field == "notes" else 1)


def write_run(root, name, reels, flipped):
    """Each task fails three questions, or two if it is in `flipped`."""
    run = simulated_run(name, IDS)
    for index, task in enumerate(run.tasks.values()):
        frames = reels[index % len(reels)]
        video, task.frame = root / name / f"{task.id}.mp4", root / f"{task.scene}.png"
        show(run, task.id, video if video.exists() else cut_video(video, frames))
        task.prompt = SENTENCE * 5
        if not task.frame.exists():
            Image.fromarray(frames[0][index // 3 :]).save(task.frame, compress_level=0)
        for number, question in enumerate(QUESTIONS):
            fails = (index + number) % len(QUESTIONS) < (2 if task.id in flipped else 3)
            cast(run, task.id, question, *[not fails] * 3)
    return save_with_reports(run, root / "runs", reply)


def timed_build(title, folder, baseline=None):
    wall, cpu = time.perf_counter(), time.process_time()
    page = build_report(folder, baselines=[baseline] if baseline else [])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{title}: {page.stat().st_size / 1e6:.1f} MB, built in {wall:.1f} s ({cpu:.1f} s of CPU)", flush=True
    )
    return page


def load_once(context, page):
    """In milliseconds: until the script has run, the page's thread's CPU until then, and a first search."""
    tab = context.new_page()
    devtools = context.new_cdp_session(tab)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    tab.goto(page.as_uri(), timeout=120_000)
    metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
    assert tab.inner_text("#count") == f"{TASKS} of {TASKS} shown"
    loaded = tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
    searched = tab.evaluate(SEARCH)
    assert tab.inner_text("#count") == f"3 of {TASKS} shown"
    tab.close()
    return loaded, 1000 * metrics["TaskDuration"], searched


def time_in_browser(page):
    with chromium() as browser:
        context = browser.new_context(viewport=LAPTOP)
        loads = [load_once(context, page) for _ in range(5)]
    wall, cpu, search = map(statistics.median, zip(*loads, strict=True))
    print(f"Usable after {wall:.0f} ms ({cpu:.0f} ms of its thread's CPU); first search {search:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, help="a folder of .mp4 files")
    parser.add_argument("--keep", type=Path, help="a folder to work in; its videos and filmstrips are reused")
    args = parser.parse_args()
    reels = footage(sorted(args.clips.glob("*.mp4")) if args.clips else [])
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.keep or Path(scratch)).absolute()
        root.mkdir(exist_ok=True)
        run = write_run(root, "candidate", reels, ())
        timed_build("First build", run)
        timed_build("Built again", run)
        timed_build("A third of the tasks flipped", run, write_run(root, "baseline", reels, IDS[::3]))
        time_in_browser(timed_build("Every task flipped", run, write_run(root, "baseline", reels, IDS)))
        full_length = cut_video(root / "full.mp4", reels[0] * 24, fps=24)
        start = time.process_time()
        make_filmstrip(full_length)
        print(f"One filmstrip of 8 s at 24 fps: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main()
