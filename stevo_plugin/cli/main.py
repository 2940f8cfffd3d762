"""Finds the subcommand and loads only that one. Each module has `add_arguments(parser)` and `run(args)`."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from stevo_plugin import __version__
from stevo_plugin.argument_parser import Parser
from stevo_plugin.cli.arguments import as_written, spelling_of
from stevo_plugin.errors import ExitCode, StevoError, StorageError

_COMMANDS = {
    "demo": "See the whole product work, with no key.",
    "fetch": "Download the benchmark's tasks.",
    "twins": "Write each scene's fully visible twin, or twins that hide for set lengths.",
    "plan": "Work out the seeds, videos and dollars that a gate needs to catch a drop.",
    "generate": "Run a world model on the tasks.",
    "check": "Check an outputs folder and estimate the cost of judging it; with --live, test the judge.",
    "jobs": "Show, collect or cancel the batch jobs of a vote store.",
    "summarize": "Show a run's scores, export them, or gate on them.",
    "compare": "Rank runs, with intervals and paired differences.",
    "track": "Judge the checkpoints of a training run, and draw the curve.",
    "merge": "Join the shards of a run.",
    "report": "Write a run's HTML report.",
    "review": "Label videos in the browser.",
    "agreement": "Measure judges against people and each other.",
    "calibrate": "Measure a judge on probes with known answers.",
}


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(ExitCode.USAGE, f"{self.prog}: error: {message}\n")


def show_error(error: StevoError) -> ExitCode:
    print(f"ERROR: {as_written(str(error))}", file=sys.stderr)
    return ExitCode.INCOMPLETE if isinstance(error, StorageError) else ExitCode.USAGE


def exit_code_of(command: Callable[[], int]) -> int:
    """Run a command, and turn the errors that are meant for the user into a message and an exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot show must not crash a gate
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(command())
    except StevoError as error:
        return show_error(error)
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return ExitCode.INTERRUPTED
    except Exception:  # Python would exit 1, which reads as a failed gate
        traceback.print_exc()
        return ExitCode.CRASHED


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="stevo", epilog="To judge videos, run: pytest --stevo-outputs=FOLDER")
    parser.add_argument("--version", action="version", version=f"stevo {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def run() -> int:
        named = [name for name in arguments[:1] if name in _COMMANDS]
        for name in named or _COMMANDS:
            subparser = commands.add_parser(name, help=_COMMANDS[name], description=_COMMANDS[name])
            if named:
                module = import_module(f"stevo_plugin.cli.{name}")
                module.add_arguments(subparser)
                subparser.set_defaults(run=module.run)
        args = parser.parse_args(arguments)
        with spelling_of(commands.choices[args.command], arguments):
            return int(args.run(args))

    return exit_code_of(run)
