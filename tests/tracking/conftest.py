import csv
import struct

import pytest

from stevo_plugin.benchmark.manifest import write_manifest
from stevo_plugin.cli import track
from stevo_plugin.digests import file_sha256
from stevo_plugin.tracking import curve_files
from tests.support.judge_server import JudgeServer, good_verdict
from tests.support.samples import write_outputs, write_task
from tests.support.workspace import ScriptedJudge, good_answer

TASKS = ("ice_cardboard", "jug_cardboard")
CALLS = 2 * len(TASKS)
"""For a checkpoint's state items: two agreeing votes each. The first checkpoint adds the predictions."""


def tensorboard_scalars(folder):
    """By tag, the steps and values in the order in which they were written."""
    from tensorboardX.proto.event_pb2 import Event

    scalars = {}
    for path in sorted(folder.glob("*tfevents*")):
        data = path.read_bytes()
        while data:  # a length and a record, each with a checksum
            [size] = struct.unpack_from("<Q", data)
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            for value in event.summary.value:
                scalars.setdefault(value.tag, []).append((event.step, value.simple_value))
    return scalars


class ScriptedClock:
    """Each sleep passes at once and runs the next action. After the last comes Ctrl-C."""

    def __init__(self, actions):
        self._actions, self.time = iter(actions), 0.0

    def monotonic(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds
        if (action := next(self._actions, None)) is None:
            raise KeyboardInterrupt
        action()


class Lab:
    """A working folder with tasks, and `stevo track` run in it against the stand-in judge."""

    def __init__(self, path, server, stevo, monkeypatch):
        self.path, self.server, self._stevo, self._monkeypatch = path, server, stevo, monkeypatch
        self.curve = path / "runs/toy"
        self.reported, self._failing = [], set()
        for task_id in TASKS:
            write_task(path / "benchmark/tasks", task_id)
        server.respond = self.verdict
        monkeypatch.setattr(curve_files, "build_report", self._report)

    def verdict(self, call):
        return False if call.media_sha256 in self._failing else good_verdict(call)

    def _report(self, folder, *other_seeds, **options):
        """Filmstrips would be most of these tests' time."""
        self.reported.append(" + ".join(each.name for each in (folder, *other_seeds)))
        (folder / "report.html").touch()

    def checkpoint(self, name, *, failing=(), tasks=TASKS, videos=None, **header):
        """With any `header`, the folder gets a manifest."""
        folder = write_outputs(self.path / "outputs" / name, tasks, seed=videos or name)
        digests = {task_id: file_sha256(folder / f"{task_id}.mp4") for task_id in tasks}
        self._failing |= {digests[task_id] for task_id in failing}
        if header:
            lines = [{"id": key, "file": f"{key}.mp4", "sha256": digest} for key, digest in digests.items()]
            write_manifest(folder, {"camera": False, "state": "finished", "model": "toy", **header}, lines)
        return folder

    def track(self, *arguments, criteria="state"):
        """The exit code. `calls`, `reported` and `text` are then this command's."""
        before, self.reported = len(self.server.calls), []
        code, out, err = self._stevo("track", *arguments, "--name=toy", f"--criteria={criteria}")
        self.calls, self.text = self.server.calls[before:], " ".join(f"{out}{err}".split())
        return code

    def watch(self, *arguments, actions=()):
        with self._monkeypatch.context() as patch:
            patch.setattr(track, "Clock", lambda: ScriptedClock(actions))
            return self.track(*arguments, "--watch")

    def rows(self, metric="state_progress"):
        with (self.curve / "trend.csv").open() as file:
            return {int(row["step"]): row for row in csv.DictReader(file) if row["metric"] == metric}

    def points(self, metric="state_progress"):
        """Each step's rate, or the status of its gap."""
        rows = self.rows(metric)
        assert all(bool(row["rate"]) == (row["status"] == "judged") for row in rows.values())
        return {step: float(row["rate"]) if row["rate"] else row["status"] for step, row in rows.items()}


class DirectService:
    """The stand-in's `calls` and `respond`, for Gemini judges that answer in this process."""

    def __init__(self):
        self.calls, self.respond = [], good_answer

    def judge(self, model, settings):
        judge = ScriptedJudge(model, settings, respond=lambda asked: self.respond(asked))
        judge.calls = self.calls
        return judge


@pytest.fixture
def judge_server(monkeypatch):
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server
        assert server.rejected == []


THROUGH_THE_SDK = pytest.mark.usefixtures("judge_server")
"""For a test of keys, bills, batch jobs or a service's faults."""


@pytest.fixture
def lab(tmp_path, monkeypatch, stevo, request):
    monkeypatch.setattr("stevo_plugin.cli.track._SETTLE_ONCE", 1e-6)
    monkeypatch.chdir(tmp_path)
    if "judge_server" in request.fixturenames:
        server = request.getfixturevalue("judge_server")
    else:
        server = DirectService()
        monkeypatch.setattr("stevo_plugin.judges.gemini.GeminiJudge", server.judge)
    return Lab(tmp_path, server, stevo, monkeypatch)
