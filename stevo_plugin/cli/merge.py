"""`stevo merge`: join the shards of a run."""

import argparse
from pathlib import Path

from stevo_plugin.errors import ExitCode
from stevo_plugin.results.breakdown import coverage_notes
from stevo_plugin.results.folder import load_run
from stevo_plugin.results.merging import merge_runs
from stevo_plugin.results.run import SCREENING_NOTICE
from stevo_plugin.results.seeds import Seeds
from stevo_plugin.results.tables import as_lines, counted
from stevo_plugin.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="the run folder of each shard")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the new run folder")


def run(args: argparse.Namespace) -> int:
    merged = merge_runs([load_run(path) for path in args.runs], args.out)
    notes = [*[SCREENING_NOTICE] * merged.screening, *coverage_notes(Seeds([merged]))]
    print(*as_lines(notes), sep="\n")
    print(printable(f"Merged {counted(len(args.runs), 'folder')} into {args.out}"))
    return ExitCode.OK
