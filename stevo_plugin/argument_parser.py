"""The parsers of the commands. They take no URL for a path."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.options import NumberKind, given_twice
from stevo_plugin.user_files import local_path


class ReferenceParser(argparse.ArgumentParser):
    """For the reference's commands. As there, a repeated flag replaces the earlier one."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("type", Path, _path)


class Parser(ReferenceParser):
    """Where argparse would keep only an argument's last value, this joins the values or refuses them."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("action", None, _Store)
        self.register("action", "store", _Store)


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
