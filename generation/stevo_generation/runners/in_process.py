"""Models that run in this process."""

from collections.abc import Sequence
from dataclasses import dataclass

from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import SimulatedModel
from generation.stevo_generation.plan import Order
from stevo_plugin.benchmark.task import Task
from stevo_plugin.probes.simulated import can_simulate, simulate_video


def simulation_lacks(tasks: Sequence[Task]) -> str | None:
    if tasks and all(map(can_simulate, tasks)):
        return None
    return "It draws only simulated tasks. Run `stevo demo`, then pass --tasks_root stevo-demo/tasks."


@dataclass(frozen=True)
class SimulatedRunner:
    model: SimulatedModel

    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        for order in orders:
            output = collector.cleared_incoming(order)
            simulate_video(order.task, output, behaviour=self.model.behaviour, seed=order.recipe.seed or 0)
            collector.accept(order)
            output.unlink()
