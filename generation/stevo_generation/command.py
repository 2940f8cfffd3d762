"""From the flags to a run: choose the models, check every folder, and only then start on the first."""

import argparse
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from generation.stevo_generation import previews
from generation.stevo_generation.arguments import options_of, overridden
from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.lengths import short_videos
from generation.stevo_generation.models import LocalModel, Model, SimulatedModel
from generation.stevo_generation.options import Options
from generation.stevo_generation.orders import orders_for, select_tasks
from generation.stevo_generation.pacing import Clock
from generation.stevo_generation.pipeline import carry_out, record_overwrites
from generation.stevo_generation.plan import Plan, make_plans
from generation.stevo_generation.progress import Progress
from generation.stevo_generation.registry import Registry, default_config, load_registry
from generation.stevo_generation.runners.choice import require_ready, runner_for, what_lacks, what_may_lack
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.text import some

_INTERRUPTED = 130


def run(args: argparse.Namespace) -> int:
    progress = Progress(sys.stdout)
    only = None if args.list or "all" in (args.models or ()) else args.models or ()
    registry = load_registry(args.config or default_config(), only)
    options = options_of(args)
    for notice in registry.notices:
        progress.say(f"Note: {notice}")
    if args.list:
        return _list(registry, args, options, progress)
    if args.export:
        return _export(registry, args, progress)
    if not args.models or args.run_name is None:
        raise SetupError("Give --models and --run_name. --list shows the models.")
    named = [overridden(registry.model(name), args) for name in dict.fromkeys(args.models) if name != "all"]
    for model in named:
        # Before a download of the tasks, where that can be known.
        if not args.dry_run and not isinstance(model, SimulatedModel):
            require_ready(model, [], options)
    tasks = _tasks(args)
    work = [
        (OutputsFolder(args.output_root, model, args.run_name, seed), orders_for(model, tasks, seed))
        for model in _chosen(registry, named, tasks, args, progress)
        for seed in dict.fromkeys(args.seeds or [None])
    ]
    plans = make_plans(work, options)
    if args.dry_run:
        for plan in plans:
            previews.describe(plan, progress, in_full=True)
        return ExitCode.OK
    with _ending_cleanly():
        return _carry_out_all(plans, args.tasks_root, progress)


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


def _tasks(args: argparse.Namespace) -> list[Task]:
    ensure_tasks(args.tasks_root, download=args.tasks_root == DEFAULT_TASKS)
    return select_tasks(load_tasks(args.tasks_root).values(), args.pattern)


def _list(registry: Registry, args: argparse.Namespace, options: Options, progress: Progress) -> int:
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


def _export(registry: Registry, args: argparse.Namespace, progress: Progress) -> int:
    if args.models and len(args.models) > 1:
        raise SetupError(
            "--export writes one model's list. Give one name to --models, or none for a text model."
        )
    model = registry.model(args.models[0]) if args.models else LocalModel(name="text", repo_path=Path())
    orders = orders_for(model, _tasks(args))
    previews.export(orders, args.export)
    progress.say(f"Wrote {len(orders)} tasks to {args.export}. Save each video as ID.mp4, all in one folder.")
    return ExitCode.OK


def _chosen(
    registry: Registry,
    named: Sequence[Model],
    tasks: Sequence[Task],
    args: argparse.Namespace,
    progress: Progress,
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
    others = [model for name, model in registry.models.items() if name not in args.models]
    for model in (overridden(other, args) for other in others if "all" in args.models):
        if lack := what_lacks(model, tasks, options) or what_may_lack(model):
            progress.say(f"Skipping {model.name}: {lack}")
        else:
            chosen.append(model)
    if not chosen:
        raise SetupError(f"No model in {registry.path} is ready. The lines above say what each lacks.")
    return chosen


def _carry_out_all(plans: Sequence[Plan], tasks_root: Path, progress: Progress) -> int:
    # A model's seeds share one runner, and with it one rate limit.
    runners = {plan.folder.model.name: runner_for(plan.folder.model, Clock()) for plan in plans}
    record_overwrites(plans)
    outcomes = []
    try:
        for plan in plans:
            previews.describe(plan, progress, in_full=False)
            if plan.options.array:
                from generation.stevo_generation.cluster import run_array  # submitit is slow to import

                outcomes.append(run_array(plan, plan.options.array, progress))
            else:
                outcomes.append(carry_out(plan, runners[plan.folder.model.name], progress))
    finally:  # an error in a later folder must not hide the failures of an earlier one
        for plan, failures in zip(plans, outcomes, strict=False):
            _conclude(plan, failures, tasks_root, progress)
    return ExitCode.FAILED if any(outcomes) else ExitCode.OK


def _conclude(plan: Plan, failures: Mapping[str, str], tasks_root: Path, progress: Progress) -> None:
    path, total = plan.folder.path, len(plan.orders)
    if short := short_videos(plan):
        progress.say(
            f"{path.name}: {len(short)} of {total} videos are SHORT, and may end before the reveal: "
            f"{some(short)}. They are in the map. To have one made again, delete it and run again."
        )
    if not failures:
        tasks = [] if tasks_root == DEFAULT_TASKS else [f"--stevo-tasks={tasks_root}"]
        progress.say(f"{path.name}: {total} of {total} videos are ready. To judge them:")
        progress.say(shlex.join(["pytest", f"--stevo-outputs={path}", *tasks]), indent=2)
        return
    progress.say(f"{path.name}: {len(failures)} of {total} videos FAILED.")
    for reason in dict.fromkeys(failures.values()):
        ids = [order_id for order_id, why in failures.items() if why == reason]
        progress.say(f"{', '.join(ids)}: {reason}", indent=2)


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """A scheduler's SIGTERM and a lost terminal end the run as Ctrl-C does."""

    def interrupt(number: int, frame: object) -> None:
        raise KeyboardInterrupt(signal.Signals(number).name)

    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    taken = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
