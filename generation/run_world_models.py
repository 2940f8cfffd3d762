"""`python -m generation.run_world_models`: the published name of `stevo generate`, with its exit codes."""

import sys
from collections.abc import Sequence

from generation.stevo_generation import command
from generation.stevo_generation.arguments import add_arguments
from stevo_plugin.argument_parser import ReferenceParser

_PUBLISHED_FLAGS = (
    "--models",
    "--run_name",
    "--tasks_root",
    "--output_root",
    "--config",
    "--pattern",
    "--workers",
    "--overwrite",
    "--n_gpu",
    "--verbose",
)


def _spelt_out(argument: str) -> str:
    """The reference takes the start of a flag for the flag, which ours beside it would make ambiguous."""
    start, equals, value = argument.partition("=")
    flags = [flag for flag in _PUBLISHED_FLAGS if flag.startswith(start)]
    return f"{flags[0]}{equals}{value}" if len(flags) == 1 else argument


def main(argv: Sequence[str] | None = None) -> int:
    parser = ReferenceParser(
        prog="python -m generation.run_world_models", description="Run a world model on the tasks."
    )
    add_arguments(parser)
    arguments = [_spelt_out(argument) for argument in (sys.argv[1:] if argv is None else argv)]
    return command.published_exit_code(command.run, parser.parse_args(arguments))


if __name__ == "__main__":
    sys.exit(main())
