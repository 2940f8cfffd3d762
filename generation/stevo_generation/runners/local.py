"""Models that run as scripts: a wrapper starts once for each video, and a daemon works through a list."""

import os
import shutil
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from generation.stevo_generation.collector import NOT_WRITTEN, VideoCollector
from generation.stevo_generation.models import CHECKPOINT, LocalModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.rate_limit import RateLimit
from generation.stevo_generation.runners import lingbot
from generation.stevo_generation.runners.in_turn import ModelFault, make_in_turn
from generation.stevo_generation.runners.processes import ModelProcess, end_all
from stevo_plugin.clock import Clock
from stevo_plugin.errors import VideoError
from stevo_plugin.storage import write_json

LOOK_INTERVAL = 1.0
# What torchrun would set, so that one script runs with it and without.
_ONE_PROCESS = {
    "RANK": "0",
    "LOCAL_RANK": "0",
    "WORLD_SIZE": "1",
    "LOCAL_WORLD_SIZE": "1",
    "MASTER_ADDR": "127.0.0.1",
}

_Signature = tuple[int, int]


def repository_lacks(model: LocalModel) -> str | None:
    if not os.path.isdir(model.repo_path):  # noqa: PTH112 - Path.is_dir raises on a closed folder
        return f"Set `repo_path` to the model's checkout ({model.repo_path} is not a folder)."
    field = "daemon_script" if model.daemon_script else "script"
    script = model.daemon_script or model.script
    if not os.access(model.repo_path / script, os.R_OK):
        return f"Add {model.repo_path / script}, or correct `{field}`. examples/generation has one to copy."
    if model.takes_checkpoint and not model.checkpoint:
        return f"Its arguments hold {CHECKPOINT}. Add `checkpoint` to the entry, or --set checkpoint=PATH."
    if model.daemon_script and (python := _plain_python(model)):
        return None if _find(model, python) else f"{python} was not found. Correct `python_path`."
    if model.daemon_script and _find(model, model.torchrun_path) is None:
        return f"{model.torchrun_path} was not found. Set `torchrun_path` to the model's own torchrun."
    return None


def _plain_python(model: LocalModel) -> str | None:
    """What starts a daemon of one process. A torchrun that is there may be what selects its environment."""
    if model.gpus_per_daemon > 1:
        return None
    has_torchrun = model.torchrun_path != "torchrun" or _find(model, "torchrun")
    return model.python_path or (None if has_torchrun else sys.executable)


def _find(model: LocalModel, program: str) -> str | None:
    name = os.path.expanduser(program)  # noqa: PTH111 - never raises
    # A relative path starts from the repository, where the daemon runs.
    candidates = (
        [model.repo_path / name, name] if os.sep in name else [name, Path(sys.executable).parent / name]
    )
    found = next(filter(None, map(shutil.which, map(str, candidates))), None)
    return str(Path(found).absolute()) if found else None


def visible_gpus() -> list[str] | None:
    """The caller's own list, of indices or UUIDs. None where the caller has set no limit."""
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    if value is None:
        return None
    return [gpu for gpu in map(str.strip, value.split(",")) if gpu not in ("", "-1")]


def gpu_lacks(model: LocalModel) -> str | None:
    gpus = visible_gpus()
    if model.n_gpu is None or gpus is None or len(gpus) >= model.n_gpu:
        return None
    return f"`n_gpu` is {model.n_gpu}, but CUDA_VISIBLE_DEVICES has {len(gpus)}. Add some, or lower --n-gpu."


def seed_arguments(model: LocalModel, order: Order) -> list[str]:
    return [] if order.recipe.seed is None else [model.seed_flag, str(order.recipe.seed)]


class WrapperRunner:
    def __init__(self, model: LocalModel, clock: Clock) -> None:
        self._model = model
        self._limit = RateLimit(model.rpm_limit, clock)

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        make_in_turn(orders, collector, lambda order: self._make(order, collector))

    def _make(self, order: Order, collector: VideoCollector) -> ModelFault | None:
        self._limit.wait_for_turn()
        log = collector.folder.log_path(order.id)
        output = collector.cleared_incoming(order)
        command = self._command(order, collector, output)
        process = ModelProcess(
            command, self._model, collector, log, {"STEVO_TASK_FILE": str(order.task.file)}
        )
        try:
            in_time = process.has_ended(within=self._model.timeout)
        finally:
            end_all([process])
        if not in_time:
            return ModelFault(
                "timed_out", f"The wrapper was stopped at its `timeout` of {self._model.timeout:g} s."
            )
        if not process.succeeded:
            return ModelFault("exited", f"The wrapper {process.how_it_ended()}.", process.last_output)
        collector.take_renamed(order)
        try:
            collector.accept(order)
        except VideoError as error:
            return ModelFault(
                "unusable_video", f"The wrapper exited with code 0, but left no usable video. {error}"
            )
        output.unlink()
        return None

    def _command(self, order: Order, collector: VideoCollector, output: Path) -> list[str]:
        model = self._model
        command = ["bash", str(model.repo_path / model.script)]
        command += ["--prompt", order.recipe.full_prompt, "--output", str(output)]
        if order.task.frame:
            command += ["--init_frame", str(order.task.frame)]
        if order.pose and model.runner_class == "lingbot":
            root = lingbot.provide_arrays(model, collector.folder, [order.pose])
            command += ["--action_path", str(root / lingbot.folder_name(order.pose))]
        elif order.pose:
            command += ["--camera_control", str(order.pose)]
        if model.n_gpu:
            command += ["--n_gpu", str(model.n_gpu)]
        return [*command, *model.arguments, *seed_arguments(model, order)]


class _Daemon:
    """One process and its orders. A file is published when it stops changing, and after a later change."""

    def __init__(
        self, process: ModelProcess, orders: Sequence[Order], collector: VideoCollector, timeout: float
    ) -> None:
        self.process = process
        self._orders = orders
        self._collector = collector
        self._timeout = timeout
        self._last_progress = time.monotonic()
        self._seen: dict[str, _Signature] = {}
        self._checked: dict[str, _Signature] = {}
        self._problems: dict[str, str] = {}
        self._published: set[str] = set()

    def is_stalled(self) -> bool:
        return time.monotonic() - self._last_progress > self._timeout

    def look(self, *, ended: bool = False) -> None:
        for order in self._orders:
            with suppress(FileNotFoundError):
                status = self._collector.written(order).stat()
                signature = (status.st_size, status.st_mtime_ns)
                if order.id not in self._seen:
                    self._last_progress = time.monotonic()
                still = ended or self._seen.get(order.id) == signature
                self._seen[order.id] = signature
                last_chance = ended and order.id in self._problems
                if last_chance or (still and self._checked.get(order.id) != signature):
                    self._checked[order.id] = signature
                    self._publish(order)

    def collect(self) -> None:
        """After the process has ended."""
        if self.process.succeeded:
            for order in self._orders:
                self._collector.take_renamed(order)
        self.look(ended=True)
        for order in self._orders:
            if order.id in self._published:
                if self.process.succeeded and order.id not in self._problems:
                    self._collector.vouch_for(order)
                self._collector.written(order).unlink(missing_ok=True)

    def conclude(self) -> None:
        stalled = not self.process.has_ended()
        end_all([self.process])
        self.collect()
        ending = f"was stopped after {self._timeout:g} s (`timeout`) with no new video"
        cause = f"The daemon {ending if stalled else self.process.how_it_ended()}."
        missing = [order for order in self._orders if order.id not in self._published]
        for order in missing:
            problem = self._problems.get(order.id, NOT_WRITTEN)
            reason = f"{cause} {problem} {self._collector.set_aside(order)} See {self.process.log}"
            # Of those that a dead daemon left, it was at work only on the first.
            tried = self.process.succeeded or order is missing[0] or order.id in self._problems
            if tried:
                self._collector.fail(order, reason)
            else:
                self._collector.give_up(order, reason)

    def _publish(self, order: Order) -> None:
        try:
            # torchrun outlives a worker that has crashed, so only a clean exit vouches for a file.
            self._collector.accept(order, interrupted=not self.process.succeeded)
        except VideoError as error:
            self._problems[order.id] = str(error)
        else:
            self._problems.pop(order.id, None)
            self._published.add(order.id)
            self._last_progress = time.monotonic()


@dataclass(frozen=True)
class DaemonRunner:
    model: LocalModel

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        blocks = self._gpu_blocks()[: len(orders)]
        running: list[_Daemon] = []
        with ExitStack() as stack:
            stack.callback(_stop, running)
            for index, (gpus, port) in enumerate(zip(blocks, _free_ports(len(blocks)), strict=True)):
                name = f"daemon-{socket.gethostname()}-{os.getpid()}-{index}"
                tasks_json = collector.folder.state / f"{name}.json"
                stack.callback(tasks_json.unlink, missing_ok=True)
                running.append(self._start(orders[index :: len(blocks)], collector, tasks_json, gpus, port))
            while running:
                running[0].process.has_ended(within=LOOK_INTERVAL)
                for daemon in list(running):
                    daemon.look()
                    if daemon.process.has_ended() or daemon.is_stalled():
                        daemon.conclude()
                        running.remove(daemon)

    def _gpu_blocks(self) -> list[list[str]]:
        total, each = self.model.n_gpu or 1, self.model.gpus_per_daemon
        gpus = visible_gpus() or [str(index) for index in range(total)]
        return [gpus[start : start + each] for start in range(0, total - each + 1, each)]

    def _start(
        self, orders: Sequence[Order], collector: VideoCollector, tasks_json: Path, gpus: list[str], port: int
    ) -> _Daemon:
        model = self.model
        entries = [_entry(order, collector.cleared_incoming(order)) for order in orders]
        if model.camera:
            entries = [entry | order.path_and_task() for entry, order in zip(entries, orders, strict=True)]
        write_json(tasks_json, entries)
        environment = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if len(gpus) < (model.n_gpu or 1) else {}
        if python := _plain_python(model):
            command = [str(_find(model, python))]
            environment |= {**_ONE_PROCESS, "MASTER_PORT": str(port)}
        else:
            torchrun = str(_find(model, model.torchrun_path))
            command = [torchrun, f"--nproc_per_node={len(gpus)}", f"--master_port={port}"]
        command += [str(model.repo_path / str(model.daemon_script)), "--tasks_json", str(tasks_json)]
        command += [*model.arguments, *seed_arguments(model, orders[0])]
        if model.runner_class == "lingbot":
            root = lingbot.provide_arrays(model, collector.folder, [order.pose for order in orders])
            command += ["--lingbot_actions_root", str(root)]
        process = ModelProcess(
            command, model, collector, collector.folder.logs / f"{tasks_json.stem}.log", environment
        )
        return _Daemon(process, orders, collector, model.timeout)


def _stop(daemons: Sequence[_Daemon]) -> None:
    end_all(daemon.process for daemon in daemons)
    for daemon in daemons:
        daemon.collect()


def _entry(order: Order, output: Path) -> dict[str, object]:
    return {
        "task_id": order.id,
        "prompt": order.recipe.full_prompt,
        "image": str(order.task.frame or ""),
        "output": str(output),
        "camera_control": str(order.pose or ""),
        "num_frames": order.pose.frames if order.pose else None,
    }


def _free_ports(count: int) -> list[int]:
    """All are held at once, so that no two are the same."""
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]
