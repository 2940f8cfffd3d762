"""`stevo fetch`: download the benchmark's tasks, or finish and verify an earlier download."""

import argparse
from pathlib import Path

from stevo_plugin.argument_parser import number
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, DEFAULT_WORKERS, dataset_revision, fetch_dataset
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tasks",
        type=Path,
        default=DEFAULT_TASKS,
        metavar="DIR",
        help="where to put them (default: %(default)s)",
    )
    parser.add_argument(
        "--revision", help="a commit, tag or branch (default: the folder's own, else the latest)"
    )
    parser.add_argument(
        "--workers",
        type=number("count"),
        default=DEFAULT_WORKERS,
        metavar="N",
        help="files at a time (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    commit = fetch_dataset(
        args.tasks, args.revision, present=dataset_revision(args.tasks), workers=args.workers
    )
    print(f"{len(load_tasks(args.tasks))} tasks in {args.tasks}, revision {commit}. Every file is verified.")
    return ExitCode.OK
