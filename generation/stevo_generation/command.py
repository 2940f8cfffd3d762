"""The command: chooses the models and their folders, and carries out the plans."""

import argparse
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from generation.stevo_generation.arguments import options_of, overridden
from generation.stevo_generation.export import export
from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import LocalModel, Model, SimulatedModel
from generation.stevo_generation.orders import Order, orders_for, select_tasks
from generation.stevo_generation.overview import conclude, describe, note_daily_limit
from generation.stevo_generation.pipeline import (
    carry_out,
    record_overwrites,
    require_ready,
    runner_for,
    what_lacks,
    what_may_lack,
)
from generation.stevo_generation.plan import (
    GenerationOptions,
    GenerationPlan,
    make_plans,
)
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.registry import Registry, default_config, load_registry
from generation.stevo_generation.seeds import link_seeds, unseeded_folders
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.interrupts import sigterm_as_interrupt

_INTERRUPTED = 130


def run(args: argparse.Namespace) -> int:
    progress = ProgressLines(sys.stdout)
    registry = _registry(args)
    options = options_of(args)
    for notice in registry.notices:
        progress.say(f"Note: {notice}")
    if args.list:
        return _list(registry, args, options, progress)
    if args.export:
        return _export(registry, args, progress)
    return _generate(registry, args, options, progress)


def _registry(args: argparse.Namespace) -> Registry:
    named = args.models or ()
    uses_all = args.list or "all" in named
    if args.set and (uses_all or not named):
        raise SetupError("--set changes the models that --models names. Name them, without `all` or --list.")
    return load_registry(args.config or default_config(), None if uses_all else named, args.set or ())


def _generate(
    registry: Registry, args: argparse.Namespace, options: GenerationOptions, progress: ProgressLines
) -> int:
    if not args.models or args.run_name is None:
        raise SetupError("Give --models and --run-name. --list shows the models.")
    named = [overridden(registry.model(name), args) for name in dict.fromkeys(args.models) if name != "all"]
    for model in named:
        # Before a download of the tasks, where that can be known.
        if not args.dry_run and not isinstance(model, SimulatedModel):
            require_ready(model, [], options)
    tasks = _tasks(args)
    models = _chosen(registry, named, select_tasks(tasks, args.pattern), args, progress)
    plans = _plans(models, tasks, args, options)
    note_daily_limit(plans, progress, always=args.dry_run)
    if args.dry_run:
        for plan in plans:
            describe(plan, progress, in_full=True)
        return ExitCode.OK
    with sigterm_as_interrupt(signal.SIGHUP):  # a lost terminal ends the run as Ctrl-C does
        return _carry_out_all(plans, args.tasks_root, progress)


def _plans(
    models: Sequence[Model], tasks: Mapping[str, Task], args: argparse.Namespace, options: GenerationOptions
) -> list[GenerationPlan]:
    work = []
    plain_folders = []
    unseeded: dict[Path, OutputsFolder] = {}
    for model in models:
        seeds = dict.fromkeys(args.seeds or [None])
        folders = [OutputsFolder.under(args.output_root, model, args.run_name, seed) for seed in seeds]
        work += [(folder, _orders(model, tasks, args, folder.seed)) for folder in folders]
        if args.seeds:
            plain = OutputsFolder.under(args.output_root, model, args.run_name)
            plain_folders.append(plain)
            unseeded |= unseeded_folders(plain, folders)
    plans = make_plans(work, options, unseeded)
    for plain in plain_folders:
        link_seeds(plans, plain)
    return plans


def published_exit_code(command: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> int:
    """The reference's commands exit with 1 whatever went wrong."""
    try:
        return int(command(args))
    except StevoError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return ExitCode.FAILED
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes the run.", file=sys.stderr)
        return _INTERRUPTED


def _tasks(args: argparse.Namespace) -> dict[str, Task]:
    ensure_tasks(args.tasks_root, download=args.tasks_root == DEFAULT_TASKS)
    return load_tasks(args.tasks_root)


def _orders(
    model: Model, tasks: Mapping[str, Task], args: argparse.Namespace, seed: int | None
) -> list[Order]:
    return orders_for(model, select_tasks(tasks, args.pattern, args.sample, camera=model.camera), seed)


def _list(
    registry: Registry, args: argparse.Namespace, options: GenerationOptions, progress: ProgressLines
) -> int:
    tasks: list[Task] = []
    with suppress(SetupError):  # only the simulated models' readiness depends on the tasks
        tasks = list(load_tasks(args.tasks_root).values())
    progress.say(f"Models in {registry.path}:")
    for name, model in registry.models.items():
        if lack := what_lacks(overridden(model, args), tasks, options):
            progress.say(f"{name}: not ready. {lack}", indent=2)
        elif doubt := what_may_lack(model):
            progress.say(f"{name}: may not be ready. {doubt}", indent=2)
        else:
            progress.say(f"{name}: ready", indent=2)
    return ExitCode.OK


def _export(registry: Registry, args: argparse.Namespace, progress: ProgressLines) -> int:
    if args.models and len(args.models) > 1:
        raise SetupError(
            "--export writes one model's list. Give one name to --models, or none for a text model."
        )
    model = registry.model(args.models[0]) if args.models else LocalModel(name="text", repo_path=Path())
    orders = _orders(model, _tasks(args), args, None)
    export(orders, args.export)
    progress.say(f"Wrote {len(orders)} tasks to {args.export}. Save each video as ID.mp4, all in one folder.")
    return ExitCode.OK


def _chosen(
    registry: Registry,
    named: Sequence[Model],
    tasks: Sequence[Task],
    args: argparse.Namespace,
    progress: ProgressLines,
) -> list[Model]:
    options = options_of(args)
    for model in named:
        if not args.dry_run:
            require_ready(model, tasks, options)
        if lack := what_lacks(model, tasks, options):
            progress.say(f"Note: {model.name} is not ready. {lack}")
        elif doubt := what_may_lack(model):
            progress.say(f"Note: {model.name} may not be ready. {doubt}")
    chosen = list(named)
    if "all" in args.models:
        chosen += _other_ready_models(registry, tasks, args, progress)
    if not chosen:
        raise SetupError(f"No model in {registry.path} is ready. The lines above say what each lacks.")
    return chosen


def _other_ready_models(
    registry: Registry, tasks: Sequence[Task], args: argparse.Namespace, progress: ProgressLines
) -> list[Model]:
    ready = []
    for name, entry in registry.models.items():
        if name in args.models:
            continue
        model = overridden(entry, args)
        if lack := what_lacks(model, tasks, options_of(args)) or what_may_lack(model):
            progress.say(f"Skipping {name}: {lack}")
        else:
            ready.append(model)
    return ready


def _carry_out_all(plans: Sequence[GenerationPlan], tasks_root: Path, progress: ProgressLines) -> int:
    # A model's seeds share one runner, and with it one rate limit.
    runners = {plan.folder.model.name: runner_for(plan.folder.model, Clock()) for plan in plans}
    record_overwrites(plans)
    outcomes = []
    try:
        for plan in plans:
            describe(plan, progress, in_full=False)
            if plan.options.array:
                from generation.stevo_generation.cluster import run_array  # submitit is slow to import

                outcomes.append(run_array(plan, plan.options.array, progress).failures)
            else:
                outcomes.append(carry_out(plan, runners[plan.folder.model.name], progress).failures)
    except SystemExit as error:  # its code could read as success
        raise SetupError("The model called sys.exit. Have it return its video, or raise.") from error
    finally:  # an error in a later folder must not hide the failures of an earlier one
        for plan, failures in zip(plans, outcomes, strict=False):
            conclude(plan, failures, tasks_root, progress)
    return ExitCode.FAILED if any(outcomes) else ExitCode.OK
