"""`stevo report`: write a run's HTML report."""

import argparse
import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from stevo_plugin.errors import ExitCode
from stevo_plugin.text import printable
from stevo_plugin.web.report.build import build_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run folder, or the seeds of one model"
    )
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="a second run, to show the tasks that flipped; repeat it for seeds (default: the gate's)",
    )
    parser.add_argument(
        "--visible",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="a run of the scenes' visible twins, to show the cost of hiding; repeat it for seeds",
    )
    parser.add_argument(
        "--copy-videos",
        action="store_true",
        help="copy the videos into the run folder, so that the report can be published",
    )
    parser.add_argument("--judge", metavar="SLUG", help="one of several judges in the folder")
    parser.add_argument(
        "--tasks",
        type=Path,
        metavar="DIR",
        help="where to find the initial frames and prompts that the run lacks (default: benchmark/tasks)",
    )


def run(args: argparse.Namespace) -> int:
    console = Console(stderr=True)
    warnings: list[str] = []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        filmstrips = bar.add_task("Making filmstrips", total=None)
        page = build_report(
            *args.runs,
            baselines=args.baseline,
            visible=args.visible,
            copy_videos=args.copy_videos,
            judge=args.judge,
            tasks=args.tasks,
            progress=lambda done, total: bar.update(filmstrips, completed=done, total=total),
            warn=warnings.append,
        )
    for warning in warnings:
        print(f"WARNING: {printable(warning)}", file=sys.stderr)
    print(f"Wrote {page.as_uri()} ({page.stat().st_size / 1e6:.1f} MB)")
    return ExitCode.OK
