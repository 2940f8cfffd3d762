"""The published `python -m eval.inter_rater_agreement`, which is `stevo agreement --raters`."""

import sys
from collections.abc import Sequence

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.cli.main import main as stevo


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(prog="python -m eval.inter_rater_agreement", description="Compare raters.")
    parser.add_argument("run_dir")
    parser.add_argument("--raters", nargs="+", required=True, help="llm, a slug, a person or human_aggregate")
    args = parser.parse_args(argv)
    return stevo(["agreement", args.run_dir, "--raters", *args.raters])


if __name__ == "__main__":
    sys.exit(main())
