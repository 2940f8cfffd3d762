"""The command: its flags, the choice of models, and what it prints."""

import argparse
import math
import re
import shlex
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from generation.stevo_generation.collector import short_videos
from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import ApiModel, LocalModel, Model, PythonModel, SimulatedModel
from generation.stevo_generation.pipeline import (
    carry_out,
    record_overwrites,
    require_ready,
    runner_for,
    what_lacks,
    what_may_lack,
)
from generation.stevo_generation.plan import (
    Action,
    ArrayOptions,
    GenerationOptions,
    GenerationPlan,
    Order,
    make_plans,
    orders_for,
    select_tasks,
)
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.registry import Registry, default_config, load_registry
from generation.stevo_generation.runners.providers import Omni
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.errors import ExitCode, SetupError, StevoError
from stevo_plugin.interrupts import sigterm_as_interrupt
from stevo_plugin.storage import json_bytes, write_bytes
from stevo_plugin.text import some

_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags: dict[str, dict[str, Any]] = {}

    def add(flag: str, **keywords: Any) -> None:
        flags[flag] = keywords | {"dest": parser.add_argument(flag, **keywords).dest}

    add(
        "--models",
        nargs="+",
        metavar="NAME",
        help="models of the registry, or `all` for those that are ready",
    )
    add("--run-name", help="videos go to OUTPUT_ROOT/MODEL_RUN_NAME")
    add("--tasks-root", type=Path, default=DEFAULT_TASKS, help="default: %(default)s, downloaded if absent")
    add("--output-root", type=Path, default=Path("outputs"), help="default: %(default)s")
    add("--config", type=Path, help="your own models.yaml")
    add("--pattern", help="only the tasks whose id matches, such as 'ice_*'")
    add("--workers", type=_positive, default=1, help="jobs at once, for hosted models (default: 1)")
    add("--overwrite", action="store_true", help="make the videos again; each old one stays until then")
    add("--n-gpu", type=_positive, help="replaces `n_gpu` of local models")
    add("--verbose", action="store_true", help="show the output of local models")
    # Scripts abbreviate the flags above, so none below starts with the same letter as one of those.
    add("--list", action="store_true", help="show which models are ready, and what the others lack")
    add("--dry-run", action="store_true", help="show what would run, and its price where known")
    add(
        "--export",
        type=Path,
        metavar="FILE",
        help="write id, prompt, image and pose to a .json or .jsonl file",
    )
    add("--seeds", nargs="+", type=_seed, metavar="N", help="one outputs folder for each seed")
    add(
        "--keep-existing",
        action="store_true",
        help="keep videos that were made with other prompts or settings",
    )
    add("--send-again", action="store_true", help="buy again the jobs that cannot be confirmed or collected")
    add("--slurm", type=_positive, metavar="N", help="split a model's tasks over a job array of N")
    add(
        "--sbatch",
        action="append",
        metavar="NAME=VALUE",
        help="an option of the array, such as partition=gpu",
    )
    add("--executor", choices=("slurm", "local"), help="`local` rehearses the array on this machine")
    add("--sample", type=_positive, metavar="N", help="only the N tasks that --stevo-sample=N judges")
    add("--set", action="append", metavar="KEY=VALUE", help="change a field of the models for this run")
    _add_other_spellings(parser, flags)


def _add_other_spellings(parser: argparse.ArgumentParser, flags: Mapping[str, dict[str, Any]]) -> None:
    """--run_name for --run-name. `--run` would then be ambiguous, so it is added too."""
    for flag, keywords in flags.items():
        if match := re.fullmatch(r"(--[a-z]+)-(\w+)", flag):
            starts = [match[1][:end] for end in range(3, len(match[1]) + 1)]
            own = [start for start in starts if sum(other.startswith(start) for other in flags) == 1]
            parser.add_argument(f"{match[1]}_{match[2]}", *own, **keywords).help = argparse.SUPPRESS


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**31 - 1}")
    return int(text)


def options_of(args: argparse.Namespace) -> GenerationOptions:
    if args.slurm is None and (args.sbatch or args.executor):
        raise SetupError("--sbatch and --executor describe a job array. Give its size with --slurm N.")
    pairs = [each.removeprefix("--").partition("=") for each in args.sbatch or ()]
    sbatch = {name.replace("_", "-"): value for name, _, value in pairs}
    if ours := sorted(sbatch.keys() & {"job-name", "array", "output", "signal", "ntasks", "ntasks-per-node"}):
        raise SetupError(f"The job array sets {', '.join(ours)} itself. Remove that from --sbatch.")
    array = ArrayOptions(args.slurm, args.executor or "slurm", sbatch) if args.slurm else None
    return GenerationOptions(
        args.workers, args.overwrite, args.keep_existing, args.send_again, array, args.sample
    )


def overridden(model: Model, args: argparse.Namespace) -> Model:
    if isinstance(model, PythonModel):
        return model.model_copy(update={"n_gpu": args.n_gpu or model.n_gpu})
    if not isinstance(model, LocalModel):
        return model
    return model.model_copy(
        update={"n_gpu": args.n_gpu or model.n_gpu, "verbose": args.verbose or model.verbose}
    )


def to_buy(plan: GenerationPlan) -> list[Order]:
    steps = [Action.GENERATE]
    steps += [Action.REPLACE] if plan.options.overwrite else []
    steps += [Action.UNCONFIRMED] if plan.options.send_again else []
    return plan.with_step(*steps)


def describe(plan: GenerationPlan, progress: ProgressLines, *, in_full: bool) -> None:
    model = plan.folder.model
    counts = [f"{len(orders)} {step.value}" for step in Action if (orders := plan.with_step(step))]
    price = ""
    if isinstance(model, ApiModel) and (count := len(to_buy(plan))):
        price = " Price unknown." if model.price is None else f" About ${count * model.price:,.2f}."
    progress.say(f"{model.name} -> {plan.folder.path}: {', '.join(counts)}.{price}")
    for notice in plan.notices:
        progress.say(f"Note: {notice}")
    for order in plan.orders if in_full else ():
        if plan.steps[order.id] is not Action.KEEP:
            pose = f" ({order.pose}: {order.pose.frames} frames)" if order.pose else ""
            progress.say(f"{plan.steps[order.id].value} {order.id}{pose}", indent=2)


def _note_daily_limit(plans: Sequence[GenerationPlan], progress: ProgressLines, *, always: bool) -> None:
    by_omni = [plan for plan in plans if getattr(plan.folder.model, "provider", None) == "google_omni"]
    count = sum(len(to_buy(plan)) for plan in by_omni)
    days = math.ceil(count / Omni.VIDEOS_A_DAY)
    if days > 1 or (always and count):
        need = (
            f"these {count} take {days} days. Run the same command each day"
            if days > 1
            else "these fit in one"
        )
        progress.say(f"Note: {Omni.daily_limit} On Tier 1 {need}.")


def export(orders: Sequence[Order], path: Path) -> None:
    """The flat list, for a runner of the user's own."""
    rows = [
        {
            "id": order.id,
            "prompt": order.recipe.full_prompt,
            "image": str(order.task.frame) if order.task.frame else None,
            "pose": order.recipe.pose,
            "num_frames": order.pose.frames if order.pose else None,
        }
        for order in orders
    ]
    if path.suffix.lower() == ".jsonl":
        write_bytes(path, b"".join(json_bytes(row, indent=None) for row in rows))
    elif path.suffix.lower() == ".json":
        write_bytes(path, json_bytes(rows))
    else:
        raise SetupError(f"--export writes JSON or JSON Lines. End {path} in .json or .jsonl.")


def run(args: argparse.Namespace) -> int:
    progress = ProgressLines(sys.stdout)
    only = None if args.list or "all" in (args.models or ()) else args.models or ()
    if args.set and not only:
        raise SetupError("--set changes the models that --models names. Name them, without `all` or --list.")
    registry = load_registry(args.config or default_config(), only, args.set or ())
    options = options_of(args)
    for notice in registry.notices:
        progress.say(f"Note: {notice}")
    if args.list:
        return _list(registry, args, options, progress)
    if args.export:
        return _export(registry, args, progress)
    if not args.models or args.run_name is None:
        raise SetupError("Give --models and --run-name. --list shows the models.")
    named = [overridden(registry.model(name), args) for name in dict.fromkeys(args.models) if name != "all"]
    for model in named:
        # Before a download of the tasks, where that can be known.
        if not args.dry_run and not isinstance(model, SimulatedModel):
            require_ready(model, [], options)
    tasks = _tasks(args)
    folders = [
        OutputsFolder.under(args.output_root, model, args.run_name, seed)
        for model in _chosen(registry, named, select_tasks(tasks, args.pattern), args, progress)
        for seed in dict.fromkeys(args.seeds or [None])
    ]
    work = [(folder, _orders(folder.model, tasks, args, folder.seed)) for folder in folders]
    plans = make_plans(work, options)
    _note_daily_limit(plans, progress, always=args.dry_run)
    if args.dry_run:
        for plan in plans:
            describe(plan, progress, in_full=True)
        return ExitCode.OK
    with sigterm_as_interrupt(signal.SIGHUP):  # a lost terminal ends the run as Ctrl-C does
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
    others = [model for name, model in registry.models.items() if name not in args.models]
    for model in (overridden(other, args) for other in others if "all" in args.models):
        if lack := what_lacks(model, tasks, options) or what_may_lack(model):
            progress.say(f"Skipping {model.name}: {lack}")
        else:
            chosen.append(model)
    if not chosen:
        raise SetupError(f"No model in {registry.path} is ready. The lines above say what each lacks.")
    return chosen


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
            _conclude(plan, failures, tasks_root, progress)
    return ExitCode.FAILED if any(outcomes) else ExitCode.OK


def _conclude(
    plan: GenerationPlan, failures: Mapping[str, str], tasks_root: Path, progress: ProgressLines
) -> None:
    path, total = plan.folder.path, len(plan.orders)
    if short := short_videos(plan):
        progress.say(
            f"{path.name}: {len(short)} of {total} videos are SHORT, and may end before the reveal: "
            f"{some(short)}. They are in the map. To have one made again, delete it and run again."
        )
    if not failures:
        tasks = [] if tasks_root == DEFAULT_TASKS else [f"--stevo-tasks={tasks_root}"]
        tasks += [f"--stevo-sample={plan.options.sample}"] if plan.options.sample else []
        progress.say(f"{path.name}: {total} of {total} videos are ready. To judge them:")
        progress.say(shlex.join(["pytest", f"--stevo-outputs={path}", *tasks]), indent=2)
        return
    progress.say(f"{path.name}: {len(failures)} of {total} videos FAILED.")
    for reason in dict.fromkeys(failures.values()):
        ids = [order_id for order_id, why in failures.items() if why == reason]
        progress.say(f"{', '.join(ids)}: {reason}", indent=2)
