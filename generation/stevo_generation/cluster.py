"""Splits a model's videos over a Slurm job array. Each element works in the same outputs folder."""

import getpass
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import submitit
import tenacity

from generation.stevo_generation.claims import claimed
from generation.stevo_generation.collector import VideoCollector
from generation.stevo_generation.models import LocalModel, PythonModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.pipeline import (
    open_orders,
    runner_for,
    withdraw_cut_short,
    withdraw_misread,
    work_through,
    working_on,
)
from generation.stevo_generation.plan import ArrayOptions, GenerationPlan
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.records import now
from generation.stevo_generation.runners.local import gpu_lacks
from generation.stevo_generation.seeds import SeedIgnored
from stevo_plugin.clock import Clock
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.interrupts import Terminated

LOOK_INTERVALS = {"slurm": 15.0, "local": 0.5}
_DEFAULT_MINUTES = 4 * 60
_MOST_TIME_LIMITS = 100
# Ten minutes, which outlasts a restart of Slurm's controller.
_SQUEUE_ATTEMPTS = 40
# Starts a job as `stevo generate` is started, which no `generation` package of the user's own can hide.
# submitit appends its own command, whose last word is the job's folder.
_START_JOB = (
    "import sys, stevo_plugin.cli.generate; "
    "from submitit.core.submission import process_job; process_job(sys.argv[-1])"
)


@dataclass
class _Element(submitit.helpers.Checkpointable):
    """Queued again as it is after pre-emption or a time limit: the folder knows what is left."""

    plan: GenerationPlan
    orders: Sequence[Order]
    visible_gpus: Mapping[str, str] | None
    """The caller's variable, for the local executor, which would replace it."""

    def __call__(self) -> None:
        if self.visible_gpus is not None:
            del os.environ["CUDA_VISIBLE_DEVICES"]
            os.environ.update(self.visible_gpus)
        model = self.plan.folder.model
        collector = VideoCollector(self.plan, ProgressLines(sys.stdout))
        if isinstance(model, LocalModel) and (lack := gpu_lacks(model)):
            raise SetupError(lack)
        with working_on(collector):
            work_through(self.orders, collector, runner_for(model, Clock()))


def run_array(plan: GenerationPlan, array: ArrayOptions, progress: ProgressLines) -> VideoCollector:
    """Submit, and wait."""
    if array.executor == "slurm" and not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
        raise SetupError("Slurm's sbatch, srun and squeue were not all found. Run this on a login node.")
    folder_key = json_sha256(str(plan.folder.path.resolve()))[:8]
    name = f"stevo-{plan.folder.model.name}-{folder_key}".replace(",", "_")  # squeue splits names at commas
    collector = VideoCollector(plan, progress)
    with working_on(collector):
        _run_named_array(collector, array, name)
    return collector


def _run_named_array(collector: VideoCollector, array: ArrayOptions, name: str) -> None:
    plan, progress, started = collector.plan, collector.progress, now()
    orders = open_orders(plan)
    progress.start(len(orders))
    if orders and array.executor == "slurm" and _is_queued(name):
        progress.say(f"The job array {name} is already working on this folder. Waiting for it.")
        _watch(orders, collector, array, lambda: _is_queued(name))
        progress.start(len(orders))
    # What is already on disk needs no GPU.
    with claimed(plan.folder, [order.id for order in orders]) as mine:
        orders = [order for order in orders if order.id not in mine or collector.settle(order)]
    plan.publish()
    if orders:
        orders = _submit_and_watch(orders, collector, array, name)
    plan.folder.records()  # the jobs have changed them
    if misread := withdraw_misread(collector):
        progress.start(len(misread))
        orders += _submit_and_watch(misread, collector, array, name)
    for order in orders:
        recent = [each for each in plan.folder.record(order.id).failures if each.time >= started]
        if recent and recent[-1].kind == "seed_ignored":
            raise SeedIgnored(recent[-1].reason)
        collector.give_up(
            order, recent[-1].reason if recent else f"Its job ended without it. See {plan.folder.logs}"
        )
    withdraw_cut_short(collector)


def _submit_and_watch(
    orders: Sequence[Order], collector: VideoCollector, array: ArrayOptions, name: str
) -> list[Order]:
    size = min(array.size, len(orders))
    local = array.executor == "local"
    gpus = None
    if local:
        gpus = {key: value for key, value in os.environ.items() if key == "CUDA_VISIBLE_DEVICES"}
    executor = _executor(collector.plan, array, name)
    try:
        jobs = executor.submit_array(
            [_Element(collector.plan, orders[index::size], gpus) for index in range(size)]
        )
    except submitit.core.utils.FailedJobError as error:
        raise SetupError(
            f"Slurm refused the job array. Correct it with --sbatch NAME=VALUE. {error}"
        ) from error
    collector.progress.say(f"Submitted {name} as {size} jobs, from {jobs[0].job_id}. Ctrl-C cancels them.")

    def is_active() -> bool:
        if local:
            return not all(job.done() for job in jobs)
        return _is_queued(name)

    try:
        return _watch(orders, collector, array, is_active)
    except KeyboardInterrupt as interrupt:
        # A lost terminal is no reason to give up a place in the queue.
        if local or not isinstance(interrupt, Terminated):
            for job in jobs:
                job.cancel(check=False)
        raise


def _executor(plan: GenerationPlan, array: ArrayOptions, name: str) -> Any:
    arguments: dict[str, Any] = {
        "python": shlex.join([sys.executable, "-Puc", _START_JOB]),
        "max_num_timeout": _MOST_TIME_LIMITS,
    }
    executor_type = submitit.LocalExecutor if array.executor == "local" else submitit.SlurmExecutor
    executor = executor_type(plan.folder.logs / "slurm", **arguments)
    if isinstance(executor, submitit.LocalExecutor):
        executor.update_parameters(timeout_min=_DEFAULT_MINUTES, stderr_to_stdout=True)
        return executor
    model = plan.folder.model
    asks_for_gpus = any(option == "gres" or option.startswith("gpus") for option in array.sbatch)
    gpus = None
    if isinstance(model, LocalModel | PythonModel) and not asks_for_gpus:
        gpus = model.n_gpu
    executor.update_parameters(
        job_name=name,
        time=_DEFAULT_MINUTES,
        gpus_per_node=gpus,
        ntasks_per_node=1,
        stderr_to_stdout=True,
        additional_parameters={
            option.replace("-", "_"): value or True for option, value in array.sbatch.items()
        },
    )
    return executor


def _is_queued(name: str) -> bool:
    """Asks squeue, since sacct needs accounting and shows a job that is about to be requeued as ended."""
    command = ["squeue", "--noheader", "--format=%i", f"--user={getpass.getuser()}", f"--name={name}"]
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(subprocess.CalledProcessError),
        stop=tenacity.stop_after_attempt(_SQUEUE_ATTEMPTS),
        wait=tenacity.wait_fixed(LOOK_INTERVALS["slurm"]),
        reraise=True,
    )
    try:
        return bool(retrying(_output_of, command))
    except subprocess.CalledProcessError as error:
        raise SetupError(
            f"squeue failed {_SQUEUE_ATTEMPTS} times in a row: {error.stderr.strip()} Jobs that were "
            "submitted carry on. When Slurm answers again, the same command waits for them."
        ) from error


def _output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{command[0]} failed: {done.stderr.strip()}", file=sys.stderr)
    done.check_returncode()
    return done.stdout.strip()


def _watch(
    orders: Sequence[Order], collector: VideoCollector, array: ArrayOptions, is_active: Callable[[], bool]
) -> list[Order]:
    """Gives the orders that are still open when the jobs have ended."""
    left = list(orders)
    while True:
        active = is_active()
        for order in [order for order in left if collector.plan.is_delivered(order)]:
            collector.progress.finished(order.id, "done", made=True)
            left.remove(order)
        if not active:
            return left
        time.sleep(LOOK_INTERVALS[array.executor])
