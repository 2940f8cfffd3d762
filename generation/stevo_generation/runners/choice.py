"""Which runner a model has, and whether it can run here."""

from collections.abc import Sequence
from typing import Protocol

from generation.stevo_generation.desk import Desk
from generation.stevo_generation.models import ApiModel, LocalModel, Model
from generation.stevo_generation.options import Options
from generation.stevo_generation.orders import Order
from generation.stevo_generation.pacing import Clock
from generation.stevo_generation.runners import daemon, omni, simulated, sora, veo, wrapper
from generation.stevo_generation.runners.hosted import HostedRunner
from generation.stevo_generation.runners.local import gpu_lacks, repository_lacks
from generation.stevo_generation.runners.service import Service
from stevo_plugin.benchmark.task import Task
from stevo_plugin.errors import SetupError

_SERVICES: dict[str, type[Service]] = {
    "google_veo": veo.Veo,
    "google_omni": omni.Omni,
    "openai_sora": sora.Sora,
}


class Runner(Protocol):
    def run(self, orders: Sequence[Order], desk: Desk) -> None:
        """Hand in a video or a failure for every order."""


def runner_for(model: Model, clock: Clock) -> Runner:
    if isinstance(model, ApiModel):
        return HostedRunner(model, _SERVICES[model.provider], clock)
    if isinstance(model, LocalModel):
        return daemon.DaemonRunner(model) if model.daemon_script else wrapper.WrapperRunner(model, clock)
    return simulated.SimulatedRunner(model)


def what_lacks(model: Model, tasks: Sequence[Task], options: Options) -> str | None:
    """What to do before the model can run, or None if it is ready. No service is contacted."""
    if isinstance(model, LocalModel):
        # A job array is given its GPUs by the cluster.
        return repository_lacks(model) or (None if options.array else gpu_lacks(model))
    if options.array:
        return "--slurm is for local models. Run this one without it."
    if isinstance(model, ApiModel):
        return _SERVICES[model.provider].lacks(model)
    return simulated.lacks(tasks)


def what_may_lack(model: Model) -> str | None:
    """A doubt that keeps a model out of `all`, but does not stop a run that names it."""
    return _SERVICES[model.provider].may_lack(model) if isinstance(model, ApiModel) else None


def require_ready(model: Model, tasks: Sequence[Task], options: Options) -> None:
    if lack := what_lacks(model, tasks, options):
        raise SetupError(f"Model {model.name!r} cannot run: {lack}")
