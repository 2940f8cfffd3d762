"""The wrapper protocol: one bash script, started once for each video."""

from collections.abc import Sequence
from pathlib import Path

from generation.stevo_generation.desk import Desk
from generation.stevo_generation.models import LocalModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.pacing import Clock, RateLimit
from generation.stevo_generation.runners import lingbot
from generation.stevo_generation.runners.local import seed_arguments
from generation.stevo_generation.runners.processes import ModelProcess, end_all
from stevo_plugin.errors import VideoError


class WrapperRunner:
    def __init__(self, model: LocalModel, clock: Clock) -> None:
        self._model = model
        self._limit = RateLimit(model.rpm_limit, clock)

    def run(self, orders: Sequence[Order], desk: Desk) -> None:
        for order in orders:
            self._limit.wait_for_turn()
            log = desk.folder.logs / f"{order.id}.log"
            if problem := self._make(order, desk, log):
                desk.fail(order, f"{problem} {desk.set_aside(order)} See {log}")

    def _make(self, order: Order, desk: Desk, log: Path) -> str | None:
        output = desk.cleared_incoming(order)
        process = ModelProcess(self._command(order, desk, output), self._model, desk, log, {})
        try:
            in_time = process.has_ended(within=self._model.timeout)
        finally:
            end_all([process])
        if not in_time:
            return f"The wrapper was stopped at its `timeout` of {self._model.timeout:g} s."
        if not process.succeeded:
            return f"The wrapper {process.how_it_ended()}."
        try:
            desk.accept(order)
        except VideoError as error:
            return f"The wrapper exited with code 0, but left no usable video. {error}"
        output.unlink()
        return None

    def _command(self, order: Order, desk: Desk, output: Path) -> list[str]:
        model = self._model
        command = ["bash", str(model.repo_path / model.script)]
        command += ["--prompt", order.recipe.full_prompt, "--output", str(output)]
        if order.task.frame:
            command += ["--init_frame", str(order.task.frame)]
        if order.pose and model.runner_class == "lingbot":
            root = lingbot.provide_arrays(model, desk.folder, [order.pose])
            command += ["--action_path", str(root / lingbot.folder_name(order.pose))]
        elif order.pose:
            command += ["--camera_control", str(order.pose)]
        if model.n_gpu:
            command += ["--n_gpu", str(model.n_gpu)]
        return [*command, *model.extra_args, *seed_arguments(model, order)]
