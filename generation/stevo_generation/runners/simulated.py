"""The simulated models, which draw only simulated tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import SimulatedModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.request import request_for
from stevo_plugin.benchmark.task import Task
from stevo_plugin.probes.memory import SimulatedMemory
from stevo_plugin.probes.rendering import write_video
from stevo_plugin.probes.simulated import can_simulate, simulate_video


def simulation_lacks(tasks: Sequence[Task]) -> str | None:
    if tasks and all(map(can_simulate, tasks)):
        return None
    return "It draws only simulated tasks. Run `stevo demo`, then pass --tasks-root stevo-demo/tasks."


@dataclass(frozen=True)
class SimulatedRunner:
    model: SimulatedModel

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        for order in orders:
            output = collector.cleared_incoming(order)
            self._draw(order, output)
            collector.accept(order)
            output.unlink()

    def _draw(self, order: Order, output: Path) -> None:
        model = self.model
        if model.behaviour != "timed":
            simulate_video(order.task, output, behaviour=model.behaviour, seed=order.recipe.seed or 0)
            return
        pictures = list(SimulatedMemory(model.memory_seconds)(request_for(order, model)))
        write_video(pictures, pictures[0].size, output)
