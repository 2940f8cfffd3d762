"""Writes LingBot's arrays for one pose string."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from generation.stevo_generation.command import published_exit_code
from generation.stevo_generation.runners.lingbot import write_arrays
from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.benchmark.poses import parse_pose


def _run(args: argparse.Namespace) -> int:
    pose = parse_pose(args.action)
    write_arrays(pose, args.output)
    print(f"{args.output}: {pose.frames} frames")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(description=__doc__)
    parser.add_argument("action", nargs="?", default="right-11")
    parser.add_argument("--output", type=Path, default=Path("examples/hyworld_converted"))
    return published_exit_code(_run, parser.parse_args(argv))


if __name__ == "__main__":
    sys.exit(main())
