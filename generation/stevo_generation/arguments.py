"""The command's flags, and the options that they stand for."""

import argparse
from pathlib import Path
from typing import Any

from generation.stevo_generation.models import LocalModel, Model, PythonModel
from generation.stevo_generation.plan import ArrayOptions, GenerationOptions
from stevo_plugin.argument_parser import number
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.errors import SetupError

_SET_BY_THE_ARRAY = {"job-name", "array", "output", "signal", "ntasks", "ntasks-per-node"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(flag: str, **keywords: Any) -> None:
        dest = parser.add_argument(flag, **keywords).dest
        if f"--{dest}" != flag:  # also --run_name for --run-name, as the reference spells it
            parser.add_argument(f"--{dest}", **keywords).help = argparse.SUPPRESS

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
    add("--workers", type=number("count"), default=1, help="jobs at once, for hosted models (default: 1)")
    add("--overwrite", action="store_true", help="make the videos again; each old one stays until then")
    add("--n-gpu", type=number("count"), help="replaces `n_gpu` of local models")
    add("--verbose", action="store_true", help="show the output of local models")
    add("--list", action="store_true", help="show which models are ready, and what the others lack")
    add("--dry-run", action="store_true", help="show what would run, and its price where known")
    add(
        "--export",
        type=Path,
        metavar="FILE",
        help="write id, prompt, image and pose to a .json or .jsonl file",
    )
    add(
        "--seeds",
        nargs="+",
        type=_seed,
        metavar="N",
        help="one outputs folder for each seed; a run without --seeds is reused as seed 0",
    )
    add(
        "--keep-existing",
        action="store_true",
        help="keep videos that were made with other prompts or settings",
    )
    add("--send-again", action="store_true", help="buy again the jobs that cannot be confirmed or collected")
    add("--slurm", type=number("count"), metavar="N", help="split a model's tasks over a job array of N")
    add(
        "--sbatch",
        action="append",
        metavar="NAME=VALUE",
        help="an option of the array, such as partition=gpu",
    )
    add("--executor", choices=("slurm", "local"), help="`local` rehearses the array on this machine")
    add("--sample", type=number("count"), metavar="N", help="only the N tasks that --stevo-sample=N judges")
    add("--set", action="append", metavar="KEY=VALUE", help="change a field of the models for this run")


def _seed(text: str) -> int:
    seed: int = number("whole")(text)
    if seed >= 2**31:
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**31 - 1}")
    return seed


def options_of(args: argparse.Namespace) -> GenerationOptions:
    return GenerationOptions(
        workers=args.workers,
        overwrite=args.overwrite,
        keep_existing=args.keep_existing,
        send_again=args.send_again,
        array=_array_of(args),
        sample=args.sample,
        tasks_root=args.tasks_root.absolute(),
    )


def _array_of(args: argparse.Namespace) -> ArrayOptions | None:
    if args.slurm is None:
        if args.sbatch or args.executor:
            raise SetupError("--sbatch and --executor describe a job array. Give its size with --slurm N.")
        return None
    sbatch = {}
    for option in args.sbatch or ():
        name, _, value = option.removeprefix("--").partition("=")
        sbatch[name.replace("_", "-")] = value
    if ours := sorted(sbatch.keys() & _SET_BY_THE_ARRAY):
        raise SetupError(f"The job array sets {', '.join(ours)} itself. Remove that from --sbatch.")
    return ArrayOptions(args.slurm, args.executor or "slurm", sbatch)


def overridden(model: Model, args: argparse.Namespace) -> Model:
    if isinstance(model, PythonModel):
        return model.model_copy(update={"n_gpu": args.n_gpu or model.n_gpu})
    if not isinstance(model, LocalModel):
        return model
    return model.model_copy(
        update={"n_gpu": args.n_gpu or model.n_gpu, "verbose": args.verbose or model.verbose}
    )
