"""The published `python -m eval.analyze_llm_human_agreement`, which is `stevo agreement --confusion`."""

import sys
from collections.abc import Sequence

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.cli.main import main as stevo


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(
        prog="python -m eval.analyze_llm_human_agreement", description="The judge's confusion table."
    )
    parser.add_argument("--run_dir", nargs="+", required=True)
    parser.add_argument("--metric", required=True, help="a raw field, such as state_evol")
    parser.add_argument("--level", type=int)
    parser.add_argument("--output", help="default: confusion_<metric>[_level<L>].png")
    parser.add_argument("--title")
    args = parser.parse_args(argv)
    level = "" if args.level is None else f"_level{args.level}"
    png = args.output or f"confusion_{args.metric}{level}.png"
    given = {"confusion": args.metric, "png": png, "level": args.level, "title": args.title}
    options = [f"--{name}={value}" for name, value in given.items() if value is not None]
    return stevo(["agreement", *options, "--", *args.run_dir])


if __name__ == "__main__":
    sys.exit(main())
