"""`python -m generation.run_world_models`: the published name of `stevo generate`, with its exit codes."""

import argparse
import sys
from collections.abc import Sequence

from generation.stevo_generation import command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m generation.run_world_models", description="Run a world model on the tasks."
    )
    command.add_arguments(parser)
    return command.published_exit_code(command.run, parser.parse_args(argv))


if __name__ == "__main__":
    sys.exit(main())
