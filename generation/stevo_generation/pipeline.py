"""Carries out a plan: choose the runner, claim what is missing, take in what is there, and make the rest."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from generation.stevo_generation.claims import claimed
from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import (
    ApiModel,
    LocalModel,
    Model,
    PythonModel,
    SimulatedModel,
)
from generation.stevo_generation.orders import Order, hold_lacks, orders_for
from generation.stevo_generation.pixel_ranges import misread_ids
from generation.stevo_generation.plan import Action, GenerationOptions, GenerationPlan, make_plans
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.registry import SHIPPED_CONFIG, load_registry
from generation.stevo_generation.runners.hosted import HostedRunner
from generation.stevo_generation.runners.in_process import (
    FunctionRunner,
    entry_lacks,
    load_entry,
)
from generation.stevo_generation.runners.local import DaemonRunner, WrapperRunner, gpu_lacks, repository_lacks
from generation.stevo_generation.runners.providers import Omni, Sora, Veo
from generation.stevo_generation.runners.service import Service
from generation.stevo_generation.runners.simulated import SimulatedRunner, simulation_lacks
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.errors import SetupError, StevoError
from stevo_plugin.text import some

_SERVICES: dict[str, type[Service]] = {
    "google_veo": Veo,
    "google_omni": Omni,
    "openai_sora": Sora,
}
_CLAIM_POLL_SECONDS = 1.0


class Runner(Protocol):
    def run(self, orders: Sequence[Order], collector: VideoCollector) -> None:
        """Hand in a video or a failure for every order."""


def runner_for(model: Model, clock: Clock) -> Runner:
    if isinstance(model, ApiModel):
        return HostedRunner(model, _SERVICES[model.provider], clock)
    if isinstance(model, LocalModel):
        return DaemonRunner(model) if model.daemon_script else WrapperRunner(model, clock)
    if isinstance(model, SimulatedModel):
        return SimulatedRunner(model)
    assert isinstance(model, PythonModel)
    return FunctionRunner(model, partial(load_entry, model), clock)


def what_lacks(model: Model, tasks: Sequence[Task], options: GenerationOptions) -> str | None:
    """What to do before the model can run, or None if it is ready. No service is contacted."""
    if lack := hold_lacks(model, tasks):
        return lack
    if isinstance(model, LocalModel):
        # A job array is given its GPUs by the cluster.
        return repository_lacks(model) or (None if options.array else gpu_lacks(model))
    if isinstance(model, PythonModel):
        return entry_lacks(model)
    if options.array:
        return "--slurm is for local and Python models. Run this one without it."
    if isinstance(model, ApiModel):
        return _SERVICES[model.provider].lacks(model)
    return simulation_lacks(tasks)


def what_may_lack(model: Model) -> str | None:
    """A doubt that keeps a model out of `all`, but does not stop a run that names it."""
    return _SERVICES[model.provider].may_lack(model) if isinstance(model, ApiModel) else None


def require_ready(model: Model, tasks: Sequence[Task], options: GenerationOptions) -> None:
    if lack := what_lacks(model, tasks, options):
        raise SetupError(f"Model {model.name!r} cannot run: {lack}")


def generate(
    name: str,
    *,
    tasks_root: Path,
    output_root: Path,
    run_name: str,
    seed: int | None = None,
    output: IO[str] | None = None,
) -> Path:
    """Run a shipped model on every task and give its outputs folder. Raises StevoError on any failure."""
    model = load_registry(SHIPPED_CONFIG).model(name)
    tasks = list(load_tasks(tasks_root).values())
    require_ready(model, tasks, GenerationOptions())
    folder = OutputsFolder.under(output_root, model, run_name, seed)
    [plan] = make_plans([(folder, orders_for(model, tasks, seed))], GenerationOptions())
    failures = carry_out(plan, runner_for(model, Clock()), ProgressLines(output or sys.stdout)).failures
    if failures:
        raise StevoError(
            "\n  ".join([f"{name} failed on:", *(f"{key}: {why}" for key, why in failures.items())])
        )
    return folder.path


def record_overwrites(plans: Sequence[GenerationPlan]) -> None:
    """In every folder before the first is worked on, so that a stop between two leaves it unfinished."""
    for plan in plans:
        if plan.options.overwrite and plan.overwrite:
            plan.overwrite.write(plan.folder.overwrite_path)


@contextmanager
def working_on(collector: VideoCollector) -> Iterator[None]:
    """Shows the folder as being written, and then as finished only if all of the plan's videos are there."""
    plan = collector.plan
    with claimed(plan.folder, []):
        plan.publish()
        try:
            yield
        except BaseException:
            # If this cannot be written, the folder still reads as failed once its claim has gone.
            with suppress(StevoError):
                plan.publish("failed")
            raise
        is_whole = not collector.failures and all(map(plan.is_delivered, plan.orders))
        plan.publish("finished" if is_whole else "failed")


def open_orders(plan: GenerationPlan) -> list[Order]:
    return [order for order in plan.orders if plan.steps[order.id] is not Action.KEEP]


def carry_out(plan: GenerationPlan, runner: Runner, progress: ProgressLines) -> VideoCollector:
    """The collector knows what was made, and the reason for each video that is still missing."""
    collector = VideoCollector(plan, progress)
    with working_on(collector):
        try:
            work_through(open_orders(plan), collector, runner)
        finally:  # also after Ctrl-C, since what is in the folder may be judged
            misread = withdraw_misread(collector)
        if misread:
            progress.say(
                f"The model's floats run from -1 to 1. Making again: {some([order.id for order in misread])}."
            )
            work_through(misread, collector, runner)
        withdraw_cut_short(collector)
    return collector


def withdraw_misread(collector: VideoCollector) -> list[Order]:
    """Gives those of the plan's orders whose videos were withdrawn."""
    plan = collector.plan
    if not misread_ids(plan):
        return []
    with claimed(plan.folder, misread_ids(plan)) as mine:
        plan.folder.records()  # another run may have made some again meanwhile
        withdrawn = mine & misread_ids(plan)
        for order_id in withdrawn:
            collector.withdraw_misread(order_id)
    return [order for order in plan.orders if order.id in withdrawn]


def withdraw_cut_short(collector: VideoCollector) -> None:
    """What another run holds is left alone: its daemon may yet end well."""
    unvouched = {
        record.id for record in collector.folder.records() if record.video and not record.video.vouched
    }
    if orders := [order for order in collector.plan.orders if order.id in unvouched]:
        with claimed(collector.folder, [order.id for order in orders]) as mine:
            for order in orders:
                if order.id in mine:
                    collector.withdraw_if_cut_short(order)


def work_through(orders: Sequence[Order], collector: VideoCollector, runner: Runner) -> None:
    collector.progress.start(len(orders))
    announced = False
    while orders:
        with claimed(collector.folder, [order.id for order in orders]) as mine:
            if mine:
                _work_on([order for order in orders if order.id in mine], collector, runner)
        orders = [order for order in orders if order.id not in mine]
        if not orders:
            return
        if not announced:
            collector.progress.say(f"Waiting for another run, which is making {len(orders)} of these videos.")
            announced = True
        Clock().sleep(_CLAIM_POLL_SECONDS)


def _work_on(orders: Sequence[Order], collector: VideoCollector, runner: Runner) -> None:
    to_make = [order for order in orders if collector.settle(order)]
    collector.plan.publish()
    records = {order.id: collector.folder.record(order.id) for order in to_make}
    # Results expire, so jobs in flight go first. A task that brings a daemon down must not block the rest.
    to_make.sort(key=lambda order: (records[order.id].job is None, len(records[order.id].failures)))
    if to_make:
        runner.run(to_make, collector)
