"""The daemon protocol: torchrun loads the model once and works through a list of tasks."""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from generation.stevo_generation.desk import Desk
from generation.stevo_generation.models import LocalModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.runners import lingbot
from generation.stevo_generation.runners.local import find_torchrun, seed_arguments, visible_gpus
from generation.stevo_generation.runners.processes import ModelProcess, end_all
from stevo_plugin.errors import VideoError
from stevo_plugin.storage import write_json

LOOK_INTERVAL = 1.0

_Signature = tuple[int, int]


class _Daemon:
    """One process and its orders. A file is published when it stops changing, and after a later change."""

    def __init__(self, process: ModelProcess, orders: Sequence[Order], desk: Desk, timeout: float) -> None:
        self.process = process
        self._orders = orders
        self._desk = desk
        self._timeout = timeout
        self._paths = {order.id: desk.plan.incoming(order) for order in orders}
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
                status = self._paths[order.id].stat()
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
        self.look(ended=True)
        for order in self._orders:
            if order.id in self._published:
                if self.process.succeeded and order.id not in self._problems:
                    self._desk.vouch_for(order)
                self._paths[order.id].unlink(missing_ok=True)

    def conclude(self) -> None:
        stalled = not self.process.has_ended()
        end_all([self.process])
        self.collect()
        ending = f"was stopped after {self._timeout:g} s (`timeout`) with no new video"
        cause = f"The daemon {ending if stalled else self.process.how_it_ended()}."
        missing = [order for order in self._orders if order.id not in self._published]
        for order in missing:
            problem = self._problems.get(order.id, "No video was written.")
            reason = f"{cause} {problem} {self._desk.set_aside(order)} See {self.process.log}"
            # Of those that a dead daemon left, it was at work only on the first.
            tried = self.process.succeeded or order is missing[0] or order.id in self._problems
            (self._desk.fail if tried else self._desk.give_up)(order, reason)

    def _publish(self, order: Order) -> None:
        try:
            # torchrun outlives a worker that has crashed, so only a clean exit vouches for a file.
            self._desk.accept(order, interrupted=not self.process.succeeded)
        except VideoError as error:
            self._problems[order.id] = str(error)
        else:
            self._problems.pop(order.id, None)
            self._published.add(order.id)
            self._last_progress = time.monotonic()


@dataclass(frozen=True)
class DaemonRunner:
    model: LocalModel

    def run(self, orders: Sequence[Order], desk: Desk) -> None:
        blocks = self._gpu_blocks()[: len(orders)]
        running: list[_Daemon] = []
        with ExitStack() as stack:
            stack.callback(_stop, running)
            for index, (gpus, port) in enumerate(zip(blocks, _free_ports(len(blocks)), strict=True)):
                name = f"daemon-{socket.gethostname()}-{os.getpid()}-{index}"
                tasks_json = desk.folder.state / f"{name}.json"
                stack.callback(tasks_json.unlink, missing_ok=True)
                running.append(self._start(orders[index :: len(blocks)], desk, tasks_json, gpus, port))
            while running:
                running[0].process.has_ended(within=LOOK_INTERVAL)
                for daemon in list(running):
                    daemon.look()
                    if daemon.process.has_ended() or daemon.is_stalled():
                        daemon.conclude()
                        running.remove(daemon)

    def _gpu_blocks(self) -> list[list[str]]:
        total = self.model.n_gpu or 1
        each = min(self.model.gpu_per_task or total, total)
        gpus = visible_gpus() or [str(index) for index in range(total)]
        return [gpus[start : start + each] for start in range(0, total - each + 1, each)]

    def _start(
        self, orders: Sequence[Order], desk: Desk, tasks_json: Path, gpus: list[str], port: int
    ) -> _Daemon:
        model = self.model
        write_json(tasks_json, [_entry(order, desk.cleared_incoming(order)) for order in orders])
        command = [str(find_torchrun(model)), f"--nproc_per_node={len(gpus)}", f"--master_port={port}"]
        command += [str(model.repo_path / str(model.daemon_script)), "--tasks_json", str(tasks_json)]
        command += [*model.daemon_args, *seed_arguments(model, orders[0])]
        if model.runner_class == "lingbot":
            root = lingbot.provide_arrays(model, desk.folder, [order.pose for order in orders])
            command += ["--lingbot_actions_root", str(root)]
        environment = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if len(gpus) < (model.n_gpu or 1) else {}
        process = ModelProcess(command, model, desk, desk.folder.logs / f"{tasks_json.stem}.log", environment)
        return _Daemon(process, orders, desk, model.timeout)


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
