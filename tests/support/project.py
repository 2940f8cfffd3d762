"""A user's working folder with a few tasks and videos, and pytest run in it against the stand-in."""

import importlib.metadata
import json
import sys
import time

import pytest
from _pytest.pytester import SysModulesSnapshot

from stevo_plugin.digests import file_sha256
from tests.support.forks import ForkedPython, fork_xdist_workers
from tests.support.installed import remembered_distributions, spare_search_for_wrapped_fixtures
from tests.support.judge_server import JudgeServer, good_verdict
from tests.support.samples import write_outputs, write_task

DARKNESS_PROMPT = "A hand tips the jug; the lights go off. After a pause, the lights come back on."
TASKS = {
    "ice_cardboard": {"level": 1, "end_state": "Show a puddle."},
    "ice_curtain": {"level": 1},
    "jug_lightoff": {"level": 2, "prompt": DARKNESS_PROMPT, "trigger": "A hand tips the jug."},
}
# With agreeing votes: two each for occlusion, artifact and state and one for coherence, on three tasks;
# two for the one trigger; and a prediction for each of the two scenes.
CALLS = 3 * 7 + 2 + 2
_UNRELATED_PLUGINS = (
    "hypothesispytest",
    "anyio",
    "huggingface_hub",
    "platformdirs",
    "doctest",
    "pastebin",
    "unittest",
)
QUICK_START = (
    *(f"-pno:{plugin}" for plugin in _UNRELATED_PLUGINS),
    "-Wignore::pytest.PytestAssertRewriteWarning",  # about the plugins that are imported already
)


class UserFolder:
    def __init__(self, path, tasks=TASKS):
        self.path, self.run_folder = path, path / "runs/output_map"
        self.tasks, self.outputs = path / "benchmark/tasks", path / "outputs/run"
        self.use_tasks(tasks)

    def use_tasks(self, tasks):
        for task_id, content in tasks.items():
            write_task(self.tasks, task_id, **content)
        write_outputs(self.outputs, sorted(folder.name for folder in self.tasks.iterdir()))

    def edit_map(self, **entries):
        """An entry of None is removed."""
        path = self.outputs / "output_map.json"
        content = json.loads(path.read_text()) | entries
        path.write_text(json.dumps({key: value for key, value in content.items() if value is not None}))

    def summary(self, name="output_map"):
        return json.loads((self.path / "runs" / name / "summary.json").read_text())

    def entry(self, task_id):
        return next(entry for entry in self.summary()["tasks"] if entry["task_id"] == task_id)

    def report(self, task_id, name):
        return json.loads((self.run_folder / "per_task" / task_id / f"{name}.json").read_text())

    def stored_votes(self):
        store = self.path / "runs/.votes/v1"
        return [*store.glob("votes/*/[!.]*.json"), *store.glob("predictions/*/[!.]*.json")]


class Project(UserFolder):
    def __init__(self, pytester, server):
        super().__init__(pytester.path)
        self.pytester, self.server = pytester, server

    def judge(self, *options, outputs="outputs/run"):
        """In this process. `calls` then holds this run's calls."""
        before = len(self.server.calls)
        result = self.pytester.runpytest_inprocess(f"--stevo-outputs={outputs}", *QUICK_START, *options)
        self.calls = self.server.calls[before:]
        result.text = f"{result.stdout}\n{result.stderr}"
        return result

    def start(self, *options):
        """In a process group of its own, to be interrupted or killed."""
        return ForkedPython(["-m", "pytest", "--stevo-outputs=outputs/run", *QUICK_START, *options])

    def answer(self, **by_task):
        """For example `ice_curtain={"state_evol": False}`. Every other answer is the good one."""
        by_video = {file_sha256(self.outputs / f"{task_id}.mp4"): each for task_id, each in by_task.items()}
        self.server.respond = lambda call: by_video.get(call.media_sha256, {}).get(
            call.question, good_verdict(call)
        )


@pytest.fixture
def project(pytester, monkeypatch):
    # pytester would forget every module that a run imports, and the SDKs are slow and unsafe to import twice.
    monkeypatch.setattr(SysModulesSnapshot, "restore", lambda self: sys.modules.pop("conftest", None))
    monkeypatch.setattr(importlib.metadata, "distributions", remembered_distributions)
    spare_search_for_wrapped_fixtures(monkeypatch)
    fork_xdist_workers(monkeypatch)
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield Project(pytester, server)
        assert server.rejected == []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


ALONE_AND_DISTRIBUTED = pytest.mark.parametrize("workers", ["-n0", "-n2"])
