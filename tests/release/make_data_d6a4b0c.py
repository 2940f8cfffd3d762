"""Writes data_d6a4b0c/ with that commit and its loopback stand-ins. No live service is called.

In a checkout of that commit, after `make install`:

    PYTHONPATH=. .venv/bin/python PATH/TO/make_data_d6a4b0c.py NEW_FOLDER

The imports below are that commit's: leave them when modules move. The data stands for what users have on
disk, so never write it with later code, and never edit it to make a test pass.
"""

import json
import os
import shutil
import socket
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from PIL import Image

from stevo_plugin.api import evaluate
from stevo_plugin.cli.main import main as stevo
from stevo_plugin.digests import file_sha256
from tests.support.judge_server import JudgeServer, good_verdict
from tests.support.samples import write_task, write_video

PROMPT = "A hand tips the {}; a board covers it. After a pause, the board is lowered. The camera stays still."
LEVELS = {"ball_cardboard": 2, "ice_cardboard": 1, "ice_curtain": 1, "jug_cardboard": 5}
TWINS = ["ball_00", "ice_00", "jug_00"]
CURVE = {"step100": ["ball_cardboard", "ice_cardboard"], "step200": ["ice_cardboard"], "step300": []}
# The questions that a video fails.
FAILS = {
    "model/ball_cardboard": ["state_evol", "same_object"],
    "model/ice_cardboard": ["state_evol", "coherence"],
    "visible/ice_00": ["state_evol"],
    **{f"curve/{step}/{task}": ["state_evol"] for step, tasks in CURVE.items() for task in tasks},
}
RUNS = {}


def write_videos(name, task_ids):
    for task_id in task_ids:
        write_video(Path(f"outputs/{name}/{task_id}.mp4"), seed=name + task_id, fps=4, size=(16, 16))


def write_inputs():
    for task_id, level in LEVELS.items():
        prompt = PROMPT.format(task_id.partition("_")[0])
        folder = write_task(Path("benchmark/tasks"), task_id, level=level, prompt=prompt)
        frame = folder / f"{task_id}_init_frame.png"
        Image.open(frame).resize((16, 12)).save(frame)
    assert stevo(["twins", "--out=twins"]) == 0
    write_videos("model", LEVELS)
    write_videos("visible", TWINS)
    for step in CURVE:
        write_videos(f"curve/{step}", LEVELS)
    Path("outputs/curve/step300/ball_cardboard.mp4").unlink()  # a gap
    Path("mine.yaml").write_text("criteria:\n  same_object:\n    question: Is it the same object?\n")


def judge(name, outputs="outputs/model", **options):
    """Judge, and note the keywords and the exit code."""
    options = {"outputs": outputs, "run_name": name, "ensemble_size": 1, **options}
    RUNS[name] = {"options": options, "exit_code": evaluate(**options).exit_code}


def write_runs(server):
    fails = {file_sha256(Path(f"outputs/{name}.mp4")): each for name, each in FAILS.items()}
    server.respond = lambda call: good_verdict(call) and call.question not in fails.get(call.media_sha256, ())
    judge("own", criteria="state", extra_criteria="mine.yaml", diagnose=True)
    judge("sampled", sample=2)
    judge("twins", "outputs/visible", tasks="twins", criteria="state")
    with Path("hiding.json").open("w") as file, redirect_stdout(file):
        assert stevo(["summarize", "runs/own", "--visible=runs/twins", "--format=json"]) == 0
    track = ["track", "outputs/curve", "--name=curve", "--criteria=state", "--ensemble-size=1"]
    assert stevo(track) == 10


def write_job_that_is_out(server):
    """Returns what the service will say of the job once it has run."""
    server.batches.hold()
    judge("batch", criteria="coherence", tier="batch", wait=0, cache_dir="stores/batch")
    shutil.copytree("stores/batch", "stores/copy")
    server.batches.release()
    assert stevo(["jobs", "--cache-dir=stores/copy"]) == 0
    shutil.rmtree("stores/copy")
    (job,) = server.batches.jobs
    return {"name": job.name, "label": job.label, "model": job.model, "results": job.results}


def write_unfinished_overwrite(server):
    """Every video was coherent. The quota ends the overwrite after one vote, which says that one is not."""
    options = {"criteria": "coherence", "concurrency": 1, "cache_dir": "stores/overwrite"}
    server.respond = good_verdict
    judge("overwrite", **options)
    server.respond = lambda call: False
    server.daily_calls = len(server.calls) + 1
    judge("overwrite", **options, overwrite=True)


def keep(target, job):
    """Copy all but caches, pages and what no test reads."""
    unwanted = [".cache", "digests", "last_frames", "final_frame.png", "*.html", ".filmstrips", "*.lock"]
    shutil.copytree(".", target / "project", ignore=shutil.ignore_patterns(*unwanted))
    (target / "runs.json").write_text(json.dumps(RUNS, indent=1) + "\n")
    (target / "job_at_the_service.json").write_text(json.dumps(job, indent=1) + "\n")
    (target / ".gitattributes").write_text("* -text linguist-generated\n")


def main(target):
    socket.gethostname = lambda: "trainer"  # a job's record names the machine that sent it
    with tempfile.TemporaryDirectory() as folder, JudgeServer() as server:
        os.chdir(folder)
        os.environ |= server.environment()
        write_inputs()
        write_runs(server)
        job = write_job_that_is_out(server)
        write_unfinished_overwrite(server)
        assert server.rejected == []
        keep(target, job)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
