"""Carries out a plan: claim what is missing, take in what is already there, and run the model on the rest."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from generation.stevo_generation.claims import claimed
from generation.stevo_generation.desk import Desk
from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.options import Options
from generation.stevo_generation.orders import Order, orders_for
from generation.stevo_generation.pacing import Clock
from generation.stevo_generation.plan import Plan, Step, make_plans
from generation.stevo_generation.progress import Progress
from generation.stevo_generation.registry import SHIPPED_CONFIG, load_registry
from generation.stevo_generation.runners.choice import Runner, require_ready, runner_for
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import StevoError

_CLAIM_RETRY = 1.0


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
    require_ready(model, tasks, Options())
    folder = OutputsFolder(output_root, model, run_name, seed)
    [plan] = make_plans([(folder, orders_for(model, tasks, seed))], Options())
    failures = carry_out(plan, runner_for(model, Clock()), Progress(output or sys.stdout))
    if failures:
        raise StevoError(
            "\n  ".join([f"{name} failed on:", *(f"{key}: {why}" for key, why in failures.items())])
        )
    return folder.path


def record_overwrites(plans: Sequence[Plan]) -> None:
    """In every folder before the first is worked on, so that a stop between two leaves it unfinished."""
    for plan in plans:
        if plan.options.overwrite and plan.overwrite:
            plan.overwrite.write(plan.folder.overwrite_path)


def open_folder(plan: Plan) -> list[Order]:
    """Record the run in its folder, and give the orders that need anything."""
    plan.folder.publish()
    return [order for order in plan.orders if plan.steps[order.id] is not Step.KEEP]


def carry_out(plan: Plan, runner: Runner, progress: Progress) -> Mapping[str, str]:
    """Gives the reason for each video that is still missing."""
    desk = Desk(plan, progress)
    work_through(open_folder(plan), desk, runner)
    withdraw_cut_short(desk)
    return desk.failures


def withdraw_cut_short(desk: Desk) -> None:
    """What another run holds is left alone: its daemon may yet end well."""
    unvouched = {record.id for record in desk.folder.records() if record.video and not record.video.vouched}
    if orders := [order for order in desk.plan.orders if order.id in unvouched]:
        with claimed(desk.folder, [order.id for order in orders]) as mine:
            for order in orders:
                if order.id in mine:
                    desk.withdraw_if_cut_short(order)


def work_through(orders: Sequence[Order], desk: Desk, runner: Runner) -> None:
    desk.progress.start(len(orders))
    announced = False
    while orders:
        with claimed(desk.folder, [order.id for order in orders]) as mine:
            if mine:
                _work_on([order for order in orders if order.id in mine], desk, runner)
        if orders := [order for order in orders if order.id not in mine]:
            if not announced:
                desk.progress.say(f"Waiting for another run, which is making {len(orders)} of these videos.")
            announced = True
            Clock().sleep(_CLAIM_RETRY)


def _work_on(orders: Sequence[Order], desk: Desk, runner: Runner) -> None:
    to_make = [order for order in orders if desk.settle(order)]
    desk.folder.publish()
    records = {order.id: desk.folder.record(order.id) for order in to_make}
    # Results expire, so jobs in flight go first. A task that brings a daemon down must not block the rest.
    to_make.sort(key=lambda order: (records[order.id].job is None, len(records[order.id].failures)))
    if to_make:
        runner.run(to_make, desk)
        desk.folder.publish()
