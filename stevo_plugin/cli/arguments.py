"""pytest's options on a command of our own, with and without their `--stevo-` prefix."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from stevo_plugin.options import (
    OPTIONS,
    JudgeOptions,
    SelectionOptions,
    TaskOptions,
    flag_of,
    keyword_of,
    options_in,
)
from stevo_plugin.spelling import Spelling
from stevo_plugin.text import printable

JUDGE_OPTIONS = (*options_in(TaskOptions, SelectionOptions, JudgeOptions), "prices", "run-dir", "cache-dir")
"""What is judged, by whom, and where the votes are kept."""

_spelling: ContextVar[Spelling | None] = ContextVar("spelling", default=None)


def add_options(
    parser: argparse._ActionsContainer, names: Iterable[str], *, repeatable: bool = False
) -> None:
    """pytest's options, with and without their prefix. `repeatable` makes each of them give a list."""
    for name in names:
        option, flags = OPTIONS[name], (f"--{name}", flag_of(name))
        if option.kind == "switch":
            parser.add_argument(*flags, action="store_true", help=option.help)
        else:
            action = "append" if repeatable or option.repeatable else "store"
            parser.add_argument(*flags, action=action, metavar=option.placeholder, help=option.help)


def given_options(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """As `read_settings` and `read_options` take them."""
    return {name: getattr(args, keyword_of(name)) for name in names}


@contextmanager
def spelling_of(parser: argparse.ArgumentParser, arguments: Iterable[str]) -> Iterator[None]:
    """While a command runs, its options are named without their prefix, unless they were typed with it."""
    offered = {flag for action in parser._actions for flag in action.option_strings}
    typed = {argument.partition("=")[0] for argument in arguments}
    spelling = Spelling({name: f"--{name}" for name in OPTIONS if flag_of(name) in offered - typed})
    token = _spelling.set(spelling)
    try:
        with spelling.in_errors():
            yield
    finally:
        _spelling.reset(token)


def as_written(text: str) -> str:
    """`text` with the options as the running command spells them. Its errors need no such call."""
    spelling = _spelling.get()
    return spelling.of(text) if spelling else text


def say(*lines: str) -> None:
    """Print each as one line, at once, with the options as the running command spells them."""
    for line in lines:
        print(printable(as_written(line)), flush=True)
