"""The published `python -m eval.model_ranking_agreement`, which is `stevo agreement --ranking`."""

import sys
from collections.abc import Sequence

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.cli.main import main as stevo


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(
        prog="python -m eval.model_ranking_agreement", description="Do raters rank the models alike?"
    )
    parser.add_argument("run_dirs", nargs="+", help="two or more")
    return stevo(["agreement", "--ranking", "--", *parser.parse_args(argv).run_dirs])


if __name__ == "__main__":
    sys.exit(main())
