"""The published `python -m eval.human_eval_server`, which is `stevo review`."""

import sys
from collections.abc import Sequence

from stevo_plugin.argument_parser import ReferenceParser
from stevo_plugin.cli.main import main as stevo


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(prog="python -m eval.human_eval_server", description="Label videos.")
    parser.add_argument("--runs_dir", default="runs")
    parser.add_argument("--tasks_dir", help="default: benchmark/tasks")
    parser.add_argument("--host", help="default: 127.0.0.1; any other address needs the printed token")
    parser.add_argument("--port", type=int, help="default: 7860")
    parser.add_argument("--exclude_baseline", action="store_true")
    args = parser.parse_args(argv)
    given = {"tasks": args.tasks_dir, "host": args.host, "port": args.port}
    options = [f"--{name}={value}" for name, value in given.items() if value is not None]
    if args.exclude_baseline:
        options.append("--exclude-baseline")
    return stevo(["review", *options, "--", args.runs_dir])


if __name__ == "__main__":
    sys.exit(main())
