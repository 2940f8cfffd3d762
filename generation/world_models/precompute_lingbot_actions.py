"""Writes LingBot's arrays for every pose in the tasks. Generation does this itself when it needs them."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from generation.stevo_generation.command import published_exit_code
from generation.stevo_generation.runners.lingbot import folder_name, write_arrays
from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.poses import DEFAULT_POSE, parse_pose
from stevo_plugin.benchmark.task import load_tasks


def _run(args: argparse.Namespace) -> int:
    ensure_tasks(args.tasks_root, download=args.tasks_root == DEFAULT_TASKS)
    texts = {task.poses.get("lingbot", args.model_default) for task in load_tasks(args.tasks_root).values()}
    for pose in sorted(set(map(parse_pose, {*texts, args.model_default})), key=str):
        write_arrays(pose, args.output_dir / folder_name(pose))
        print(f"{args.output_dir / folder_name(pose)}: {pose.frames} frames")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(description=__doc__)
    parser.add_argument("--tasks_root", type=Path, default=DEFAULT_TASKS)
    parser.add_argument("--output_dir", type=Path, default=Path("generation/world_models/lingbot_actions"))
    parser.add_argument("--model_default", default=DEFAULT_POSE)
    parser.add_argument("--hyworld_repo", help="ignored: no other checkout is needed")
    return published_exit_code(_run, parser.parse_args(argv))


if __name__ == "__main__":
    sys.exit(main())
