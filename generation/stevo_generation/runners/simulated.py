"""The demo's models, which draw their videos."""

from collections.abc import Sequence
from dataclasses import dataclass

from generation.stevo_generation.desk import Desk
from generation.stevo_generation.models import SimulatedModel
from generation.stevo_generation.orders import Order
from stevo_plugin.benchmark.task import Task
from stevo_plugin.probes.simulated import can_simulate, simulate_video


def lacks(tasks: Sequence[Task]) -> str | None:
    if tasks and all(map(can_simulate, tasks)):
        return None
    return "It draws only simulated tasks. Run `stevo demo`, then pass --tasks_root stevo-demo/tasks."


@dataclass(frozen=True)
class SimulatedRunner:
    model: SimulatedModel

    def run(self, orders: Sequence[Order], desk: Desk) -> None:
        for order in orders:
            output = desk.cleared_incoming(order)
            simulate_video(order.task, output, behaviour=self.model.behaviour, seed=order.recipe.seed or 0)
            desk.accept(order)
            output.unlink()
