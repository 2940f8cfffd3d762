"""`stevo merge`: join the shards of a run."""

import argparse
from pathlib import Path

from stevo_plugin.errors import ExitCode
from stevo_plugin.recording.merging import merge_runs
from stevo_plugin.refusals.shards import check_parts
from stevo_plugin.reporting.coverage import coverage_notes
from stevo_plugin.reporting.exports import write_rows
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.runs.folder import load_run
from stevo_plugin.tables import as_lines
from stevo_plugin.text import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="the run folder of each shard")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the new run folder")


def run(args: argparse.Namespace) -> int:
    parts = [load_run(path) for path in args.runs]
    check_parts(parts)
    merged = merge_runs(parts, args.out)
    write_rows(merged)
    if merged.screening:
        print(SCREENING_NOTICE)
    print(*as_lines(coverage_notes([merged])), sep="\n")
    print(printable(f"Merged {counted(len(args.runs), 'folder')} into {args.out}"))
    return ExitCode.OK
