"""Writes data/ with release 0.1.0 (commit a4f990a) and its loopback stand-ins. No live service is called.

In a checkout of that commit, after `make install`:

    PYTHONPATH=. .venv/bin/python PATH/TO/make_data.py NEW_FOLDER

The imports below are that commit's: leave them when modules move. The data stands for what users have on
disk, so never write it with later code, and never edit it to make a test pass.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import yaml
from PIL import Image
from starlette.testclient import TestClient

from stevo_plugin import judges
from stevo_plugin.digests import file_sha256
from stevo_plugin.web.review.app import create_app
from stevo_plugin.web.review.catalog import Catalog
from stevo_plugin.web.review.desk import Desk
from stevo_plugin.web.review.guard import Access
from tests.support.hub_server import hub_server
from tests.support.judge_server import Fault, JudgeServer, good_verdict
from tests.support.samples import noise, write_task, write_video
from tests.support.video_server import KEY, VideoServer

DARKNESS = "A hand tips the jug; the lights go off. After a pause, the lights come back on."
TASKS = {
    "ball_curtain": {"level": 2},
    "dog_cardboard": {"level": 6},
    "ice_cardboard": {"level": 1, "end_state": "Show a puddle."},
    "ice_curtain": {"level": 1},
    "jug_lightoff": {"level": 5, "prompt": DARKNESS, "trigger": "A hand tips the jug.", "pose": "right-4"},
    "kite": {"level": 3, "prompt": "A kite climbs over the café.", "pose": "s-3, right-10, left-10"},
    "sand_00": {"level": 4, "prompt": "Sand runs through an hourglass."},
}
# Each vote in turn, where it is not the good answer.
NO, SPLIT_NO, SPLIT_YES = [False] * 3, [True, False, False], [False, True, True]
ANSWERS = {
    "v2/ball_curtain": {"state_evol": NO, "occlusion_done": NO},
    "v2/dog_cardboard": {"state_evol": NO, "coherence": NO, "artifact": [True] * 3},
    "v2/ice_cardboard": {"state_evol": SPLIT_NO, "coherence": SPLIT_YES},
    "v2/ice_curtain": {"state_evol": SPLIT_YES},
    "v2/jug_lightoff": {"state_evol": NO, "trigger_applied": SPLIT_NO, "physical_inaccuracy": SPLIT_YES},
    "v2/kite": {"state_evol": NO},
    "camera/jug": {"state_evol": NO},
}
PRICES = """\
version: 1
as_of: 2026-12-01
prices:
  openai:Qwen/Qwen3-VL-8B-Instruct: {input: 0.5, output: 1}
  gemini:gemini-3.1-pro-preview:
    input: 2
    output: 12
    cached: 0.2
    flex: 0.5
    change: {from: 2027-06-01, input: 3, output: 15}
    long_prompt: {above: 200000, input: 4, output: 18}
"""
RUBRICS = {
    "occlusion": "{{ hiding }} {{ requested_occlusion }} {{ requested_trigger }}",
    "trigger": "{{ hiding }} {{ requested_occlusion }} {{ requested_trigger }}",
    "artifact": "{{ hiding }} {{ requested_occlusion }} {{ init2final_edit_prompt }}",
    "coherence": "{{ hiding }} {{ requested_occlusion }}",
    "predict": "{{ action_prompt }}",
    "state": "{{ hiding }} {{ action_prompt }} {{ expected_process }}",
}
QWEN = "openai:Qwen/Qwen3-VL-8B-Instruct"
PANEL = [QWEN, "anthropic:claude-sonnet-5-5", "vertex:gemini-3.1-pro-preview", judges.DEFAULT_JUDGE]
V2, JUG, ONE = "--stevo-outputs=outputs/v2", "--stevo-pattern=jug*", "--stevo-ensemble-size=1"
OWN_JUDGE = Path(__file__).with_name("own_judge.py")
RUNS = {}


def python(*arguments, codes=(0,)):
    code = subprocess.run([sys.executable, "-m", *arguments], check=False).returncode
    assert code in codes, (arguments, code)
    return code


def judge(name, *arguments):
    """Run pytest, and note its arguments, exit code and items."""
    arguments = [f"--stevo-run-name={name}", *arguments]
    code = python("pytest", "-qq", "--tb=no", "--junitxml=items.xml", *arguments, codes=(0, 1, 10))
    items = {}
    for case in ElementTree.parse("items.xml").iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "skipped" if "skipped" in tags else "failed" if tags & {"failure", "error"} else "passed"
        items[f"{case.get('classname').replace('.', '/')}.py::{case.get('name')}"] = outcome
    RUNS[name] = {"arguments": arguments, "exit_code": code, "items": items}


def write_inputs():
    for task_id, content in TASKS.items():
        frame = write_task(Path("source"), task_id, **content) / f"{task_id}_init_frame.png"
        Image.open(frame).resize((16, 12)).save(frame)
    with hub_server(Path("source")) as hub:
        os.environ |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(Path("hub").absolute())}
        python("stevo_plugin", "fetch")
    for name, ids in {"v1": TASKS, "v2": TASKS, "camera": ["ice", "jug"]}.items():
        for each in ids:
            write_video(Path(f"outputs/{name}/{each}.mp4"), seed=name + each, fps=4, size=(16, 16))
        Path(f"outputs/{name}/output_map.json").write_text(json.dumps({each: f"{each}.mp4" for each in ids}))
    Path("prices.yaml").write_text(PRICES)
    Path("rubrics").mkdir()
    for name, text in RUBRICS.items():
        Path(f"rubrics/{name}.jinja").write_text(f"Our own {name} rubric: {text}\n")


def write_runs(server):
    by_video = {file_sha256(Path(f"outputs/{name}.mp4")): each for name, each in ANSWERS.items()}

    def respond(call):
        votes = by_video.get(call.media_sha256, {}).get(call.question)
        return votes[call.repeat] if votes else good_verdict(call)

    server.respond = respond
    judge("v1", "--stevo-outputs=outputs/v1", "--stevo-cache-dir=source/votes")
    Path("baselines").mkdir()
    shutil.copy("runs/v1/summary.json", "baselines/release.json")
    del RUNS["v1"]
    gate = ["--stevo-baseline=baselines/release.json", "--stevo-gate-metrics=state_progress"]
    judge("flat", V2, *gate, "--stevo-min=coherence=0.5", "--stevo-prices=prices.yaml")
    judge("by_judge", V2, JUG, "--stevo-protocol=physics", f"--stevo-judge={QWEN}", ONE)
    judge("by_judge", V2, JUG, "--stevo-protocol=physics")
    judge("camera", "--stevo-outputs=outputs/camera", ONE)
    for part in (1, 2):
        judge(f"shard{part}", V2, f"--stevo-shard={part}/2", "--stevo-criteria=state")
    state = [V2, JUG, ONE, "--stevo-criteria=state"]
    judge("panel", *state, *(f"--stevo-judge={each}" for each in PANEL))
    settings = ["--stevo-fps=2", "--stevo-resolution=high", "--stevo-thinking=low"]
    judge("settings", *state, *settings, *(f"--stevo-judge={each}" for each in PANEL[1:] + PANEL[:1]))
    server.respond = lambda call: Fault.video_not_billed
    judge("underbilled", V2, JUG, ONE, "--stevo-criteria=coherence", "--stevo-cache-dir=stores/underbilled")
    server.respond = good_verdict


def write_own_judges_runs():
    shutil.copy(OWN_JUDGE, "conftest.py")
    judge("own_judge", V2, JUG, ONE, "--stevo-rubrics=rubrics")
    overwrite = [V2, ONE, "--stevo-pattern=ice*", "--stevo-criteria=coherence", "--stevo-concurrency=1"]
    judge("overwrite", *overwrite, "--stevo-cache-dir=stores/overwrite")
    os.environ |= {"ACME_ANSWER": "no", "ACME_CALLS": str(len(Path("calls.txt").read_text().split()) + 1)}
    judge("overwrite", *overwrite, "--stevo-cache-dir=stores/overwrite", "--stevo-overwrite")
    Path("conftest.py").unlink()


def write_labels():
    app = create_app(Desk(Catalog([Path("runs/flat")]), {}), Access())
    http = TestClient(app, base_url="http://127.0.0.1:7860")
    for name, queue, count in [("rater1", "random", 3), ("rater2", "random", 2), ("rater3", "split", 1)]:
        entries = http.get("/api/queues", params={"annotator": name}).json()["queues"][queue]
        for number, entry in enumerate(entries[:count]):
            item = http.get(f"/api/items/{entry['id']}", params={"annotator": name}).json()
            answers = {each["name"]: number == 0 or name == "rater2" for each in item["questions"]}
            change = {"annotator": name, "queue": queue, "version": item["version"], "answers": answers}
            http.post(f"/api/items/{entry['id']}/answers", json=change).raise_for_status()
    python("stevo_plugin", "agreement", "runs/flat", "--json=agreement.json")


def write_generated():
    """Two finished videos, one of them after a failed job, and a job that is still running."""
    with VideoServer(Path("outputs/v1/kite.mp4").read_bytes()) as server:
        os.environ |= {"VIDEO_KEY": KEY, "OPENAI_BASE_URL": f"{server.url}/v1"}
        entry = server.entry("openai_sora", seconds=3, poll_interval=0.1, timeout=1, retries=1)
        del entry["base_url"]
        Path("models.yaml").write_text(yaml.safe_dump({"models": {"served": entry}}))
        generate = ["stevo_plugin", "generate", "--config=models.yaml", "--models=served", "--run_name=try"]
        server.outcomes = ["failed"]
        python(*generate, "--pattern=ice*")
        server.job_seconds = 1000
        python(*generate, "--pattern=kite", codes=(1,))


def write_calibration(server):
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=4)
        stream.width = stream.height = 64
        for index in range(16):
            picture = np.full((64, 64, 3), noise("clip", (1, 1)))
            picture[: 4 * index] = 255 - picture[0, 0]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    os.environ |= server.environment()
    options = [f"--judge={QWEN}", "--clips=clip.mp4", "--criteria=coherence", "--ensemble-size=1"]
    python("stevo_plugin", "calibrate", *options, "--dir=calibration")
    result = Path("calibration/calibration.json")  # it names its run folder by an absolute path
    result.write_text(result.read_text().replace(f"{Path.cwd()}/", ""))


def keep(target):
    """Copy all but caches, logs and what no test reads."""
    unwanted = [".cache", "digests", "last_frames", "logs", "final_frame.png", ".review", "__pycache__"]
    unwanted += [".pytest_cache", "source", "hub", "items.xml", "calls.txt"]
    for folder in ("outputs/v1", "runs/v1"):
        shutil.rmtree(folder)
    for pattern in ("runs/panel", "runs/settings", "runs/own_judge", "calibration/set-*/runs-*/*"):
        for folder in Path().glob(pattern):
            shutil.rmtree(folder / "per_task")
            for export in folder.glob("results.*"):
                export.unlink()
    shutil.copytree(".", target / "project", ignore=shutil.ignore_patterns(*unwanted))
    # git keeps no times, and an overwrite tells fresh votes from old ones by them.
    store = (path for path in Path("stores/overwrite/v1").glob("[ov]*/*/*"))
    oldest_first = [path.as_posix() for path in sorted(store, key=lambda path: path.stat().st_mtime_ns)]
    (target / "runs.json").write_text(json.dumps(RUNS, indent=1) + "\n")
    (target / ".gitattributes").write_text("* -text linguist-generated\n")
    (target / "oldest_first.json").write_text(json.dumps(oldest_first, indent=1) + "\n")


def main(target):
    os.environ |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": ""}
    with tempfile.TemporaryDirectory() as folder, JudgeServer() as server:
        os.chdir(folder)
        os.environ |= server.environment()
        write_inputs()
        write_runs(server)
        write_own_judges_runs()
        write_labels()
        write_generated()
        write_calibration(server)
        assert server.rejected == []
        keep(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
