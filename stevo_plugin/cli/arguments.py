"""What every parser shares: it drops no value, takes no URL for a path, and can offer pytest's options."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.options import (
    OPTIONS,
    JudgeOptions,
    NumberKind,
    SelectionOptions,
    TaskOptions,
    flag_of,
    given_twice,
    keyword_of,
    options_in,
)
from stevo_plugin.spelling import Spelling
from stevo_plugin.user_files import local_path

JUDGE_OPTIONS = (*options_in(TaskOptions, SelectionOptions, JudgeOptions), "prices", "run-dir", "cache-dir")
"""What is judged, by whom, and where the votes are kept."""

_spelling: ContextVar[Spelling | None] = ContextVar("spelling", default=None)


class Parser(argparse.ArgumentParser):
    """Where argparse would keep only an argument's last value, this joins the values or refuses them."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("action", None, _Store)
        self.register("action", "store", _Store)
        self.register("type", Path, _path)


class _Store(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        seen = vars(args).setdefault("given_arguments", set())
        earlier: Any = getattr(args, self.dest, None)
        if self.dest in seen and self.nargs in ("+", "*"):
            value = [*earlier, *value]
        elif self.dest in seen and value != earlier:
            parser.error(given_twice(flag or self.dest, [str(earlier), str(value)]))
        seen.add(self.dest)
        setattr(args, self.dest, value)


def _path(text: str) -> Path:
    try:
        return local_path(text, "the path")
    except SetupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def number(kind: NumberKind) -> Callable[[str], Any]:
    """The `type` of a command's own numeric argument."""

    def parse(text: str) -> float:
        from stevo_plugin.option_values import WrongNumber, read_number  # pydantic is slow to import

        try:
            return read_number(kind, text)
        except WrongNumber as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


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
