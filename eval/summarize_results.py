"""`python -m eval.summarize_results`: the reference's command, with the flags of both its versions."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from stevo_plugin.cli.main import exit_code_of
from stevo_plugin.results.reference_tables import summarize_results
from stevo_plugin.results.tables import as_lines


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m eval.summarize_results",
        description="Fill in a run's statistics. For intervals, exports and gates, use `stevo summarize`.",
    )
    parser.add_argument("--run_dir", type=Path, required=True, help="the folder that holds summary.json")
    parser.add_argument("--print_llm", action="store_true", help="print the judge's table")
    parser.add_argument("--print_human", action="store_true", help="print the annotators' majority")
    parser.add_argument("--judge", metavar="SLUG", help="which judge, where the folder holds several")
    args = parser.parse_args(argv)

    def run() -> int:
        blocks = summarize_results(args.run_dir, judge=args.judge, llm=args.print_llm, human=args.print_human)
        for line in as_lines(blocks):
            print(line)
        return 0

    # The reference exits 1 on any failure.
    return min(1, exit_code_of(run))


if __name__ == "__main__":
    sys.exit(main())
