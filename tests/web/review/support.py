"""Runs with simulated verdicts and labels, and a client that labels as the page does."""

import json
import threading
from contextlib import contextmanager

from starlette.testclient import TestClient

from stevo_plugin.agreement.raters import draw_of
from stevo_plugin.digests import file_sha256
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import report_path
from stevo_plugin.storage import write_json
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.web.review.app import create_app
from stevo_plugin.web.review.catalog import Catalog
from stevo_plugin.web.review.server import Access, address_of, listen, server_of
from tests.support.samples import write_task, write_video
from tests.support.simulated_runs import save, simulated_run, task_ids

GOOD = {
    "occlusion_done": True,
    "trigger_applied": True,
    "artifact": False,
    "coherence": True,
    "state_evol": True,
}
MODEL = "secretmodel"
JUDGE_NOTE = "the judge's own reason"
LOCAL = Access()


def in_order(ids, seed=0):
    return sorted(ids, key=lambda task_id: draw_of(task_id, seed))


IDS = in_order(task_ids(2))
SPLIT_ID = IDS[1]


def judged_run(root, name=MODEL, ids=IDS, *, prompt="A board covers the cup.", trigger="A push.", **options):
    """The state votes on its second task are split."""
    run = simulated_run(name, ids, **options)
    split = run.active["state"].results[ids[1]]
    split.tallies["state_evol"] = Tally(2 if split.verdicts["state_evol"] else 1, 3, 3)
    for number, task in enumerate(run.tasks.values()):
        task.video = write_video(root / "outputs" / name / f"clip{number}.mp4", seed=f"{name}{number}")
        task.video_sha256, task.prompt = file_sha256(task.video), prompt
        task.frame = write_task(root / "tasks", f"task{number}") / f"task{number}_init_frame.png"
    folder = save(run, root / "runs")
    report = {"requested_occlusion": "A board", "requested_trigger": trigger, "notes": JUDGE_NOTE, **GOOD}
    for task_id in ids:
        write_json(report_path(run, run.active["control"], task_id), report)
    return folder


def annotate(run, task_id, name, *, queue="random", seed=0, **answers):
    """A label in the summary alone, of the task's present video."""
    task = run.tasks[task_id]
    origin = {"queue": queue, **({"seed": seed} if queue == "random" else {})} if queue else {}
    task.annotations[name] = {**answers, "video_sha256": task.video_sha256, **origin}


def label_file(folder, task_id, name="ana"):
    return folder / "per_task" / task_id / f"human_{name}_report.json"


def stored_label(folder, task_id, name="ana"):
    return json.loads(label_file(folder, task_id, name).read_text())


def video_of(folder, task_id):
    return load_run(folder).tasks[task_id].video


def app_of(*paths, access=LOCAL, tasks=None, **options):
    return create_app(Catalog(paths, tasks or {}, **options), access)


class Annotator:
    def __init__(self, app, name="ana"):
        self.name = name
        self.http = TestClient(app, base_url="http://127.0.0.1:7860")

    def queue(self, queue="random"):
        return self.http.get("/api/queues", params={"annotator": self.name}).json()["queues"][queue]

    def done(self, queue="random"):
        return [entry["done"] for entry in self.queue(queue)]

    def open(self, position, queue="random"):
        item_id = self.queue(queue)[position]["id"]
        return self.http.get(f"/api/items/{item_id}", params={"annotator": self.name}).json()

    def answer(self, item, queue="random", **answers):
        change = {"annotator": self.name, "queue": queue, "version": item["version"], "answers": answers}
        return self.http.post(f"/api/items/{item['id']}/answers", json=change)


@contextmanager
def serving(app, access=LOCAL, port=0):
    """The address of a real server on a loopback port, by default a free one."""
    with listen("127.0.0.1", port) as listener:
        server = server_of(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = address_of("127.0.0.1", listener.getsockname()[1], access)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
