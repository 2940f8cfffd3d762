"""A user's working folder, with tasks and one model called `m`."""

import json
import os
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import psutil
import yaml

from generation.run_world_models import main
from stevo_plugin.clock import Clock
from tests.support.forks import FORKS, take_over
from tests.support.samples import write_task


class FakeClock(Clock):
    """Sleeping takes no time. For one worker."""

    time = 0.0

    def monotonic(self):
        return self.time

    def sleep(self, seconds):
        super().sleep(0)
        self.time += max(seconds, 0)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def exit_code(process):
    process.join(90)
    return process.exitcode


def _run_alone(arguments, environment):
    take_over(environment)
    with Path("said.txt").open("w") as said, redirect_stdout(said), redirect_stderr(said):
        sys.exit(main(arguments))


class Project:
    def __init__(self, root: Path, capsys):
        self.root = root
        self.tasks = root / "tasks"
        self.folder = root / "outputs" / "m_r"
        self.said = ""
        self._capsys = capsys

    def set_up(self, entry, *task_ids, **task_fields):
        self.configure(m=entry)
        for task_id in task_ids:
            write_task(self.tasks, task_id, **{"prompt": f"Show {task_id}.", **task_fields})

    def configure(self, **models):
        (self.root / "models.yaml").write_text(yaml.safe_dump({"models": models}))

    def arguments(self, *extra):
        usual = {"--models": "m", "--run_name": "r", "--config": "models.yaml", "--tasks_root": "tasks"}
        replaced = {str(each).replace("-name", "_name").replace("-root", "_root") for each in extra}
        kept = [word for flag, value in usual.items() if flag not in replaced for word in (flag, value)]
        return [*kept, *extra]

    def run(self, *extra):
        return self.main(*self.arguments(*extra))

    def main(self, *arguments):
        code = main(arguments)
        self.said = self.output()
        return code

    def output(self):
        return "".join(self._capsys.readouterr())

    @contextmanager
    def started(self, *extra):
        """The published command in a process of its own, which writes to `said.txt`."""
        (self.root / "said.txt").touch()
        process = FORKS.Process(target=_run_alone, args=(self.arguments(*extra), dict(os.environ)))
        process.start()
        try:
            yield process
        finally:
            process.kill()
            process.join()

    @property
    def map(self):
        [path] = self.folder.glob("[!.]*.json")
        return json.loads(path.read_text())

    def mapped(self):
        return set(self.map) if any(self.folder.glob("[!.]*.json")) else set()

    @property
    def manifest(self):
        """The header under None, and each video's line under its id."""
        lines = map(json.loads, (self.folder / "stevo_manifest.jsonl").read_text().splitlines())
        return {line.get("id"): line for line in lines}

    def video(self, order_id):
        return (self.folder / self.map[order_id]).read_bytes()

    def written(self):
        """Every byte under outputs/, and what the last command printed."""
        files = [path for path in (self.root / "outputs").rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files) + self.said.encode()
