"""Checks the options' values, which come as text from a command line, or as any object from Python."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from stevo_plugin.errors import SetupError
from stevo_plugin.options import OPTIONS, NumberKind, Option, flag_of, given_twice
from stevo_plugin.user_files import local_path

_NUMBERS: dict[NumberKind, tuple[Any, str]] = {
    "count": (Annotated[int, Field(ge=1)], "a whole number from 1 up"),
    "whole": (Annotated[int, Field(ge=0)], "a whole number from 0 up"),
    "positive": (Annotated[float, Field(gt=0, allow_inf_nan=False)], "a positive number, such as 2 or 0.5"),
    "amount": (
        Annotated[float, Field(ge=0, allow_inf_nan=False)],
        "0 or a positive number, such as 2 or 0.5",
    ),
}
_SEPARATORS = {"list": ",", "shard": "/"}


def read_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's checked value or its default, by name. A repeatable option gives a tuple.

    `given` is keyed by the options' names, as in `run-dir`. None is the same as absent.
    """
    return {name: _value(name, option, given.get(name)) for name, option in OPTIONS.items()}


def gate_arguments(values: Mapping[str, Any], extra_metrics: Iterable[str]) -> dict[str, Any]:
    """The arguments of `parse_gate`, from what `read_options` gave."""
    return {
        "minimums": values["min"],
        "baselines": values["baseline"],
        "metrics": values["gate-metrics"],
        "margins": values["margin"],
        "allow_missing": values["allow-missing"],
        "allow_protocol_change": values["allow-protocol-change"],
        "extra_metrics": list(extra_metrics),
    }


class WrongNumber(ValueError):
    """The message gives the text, and what it must be."""


def read_number(kind: NumberKind, text: str) -> float:
    try:
        return _number_adapter(kind).validate_python(text)
    except ValidationError:
        _, wanted = _NUMBERS[kind]
        raise WrongNumber(f"{text} must be {wanted}") from None


@cache
def _number_adapter(kind: NumberKind) -> TypeAdapter[float]:
    number_type, _ = _NUMBERS[kind]
    return TypeAdapter(number_type)


def _value(name: str, option: Option, given: Any) -> Any:
    flag = flag_of(name)
    if option.kind == "switch":
        if not isinstance(given, bool | int | None):
            raise SetupError(f"{flag}={given!r} must be True or False.")
        return bool(given)
    if _is_left_without_value(name, given):
        raise SetupError(f"{flag} is given with no value: {given!r}. Give one, or leave it out.")
    texts = _texts(option, given)
    if not all(texts):  # most often a CI variable that is not set
        raise SetupError(f"{flag} is empty. Give it a value or leave it out.")
    if option.repeatable:
        return tuple(_parsed(flag, option, text) for text in texts)
    if len(texts) > 1:
        raise SetupError(given_twice(flag, texts))
    if texts:
        return _parsed(flag, option, texts[0])
    if option.default is None:
        return None
    return _parsed(flag, option, str(option.default))


def _is_left_without_value(name: str, given: Any) -> bool:
    """Most often a search found no file, and the gate would be lost with it."""
    if isinstance(given, Mapping):
        return None in given.values()
    return name == "baseline" and given in ([], ())


def _texts(option: Option, given: Any) -> list[str]:
    """The value as a command line would have given it."""
    if isinstance(given, Mapping):
        return [f"{key}={each}".strip() for key, value in given.items() for each in _as_list(value)]
    if option.kind in _SEPARATORS and isinstance(given, list | tuple | set):
        return [_SEPARATORS[option.kind].join(map(str, given))]
    return [str(each).strip() for each in _as_list(given)]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _parsed(flag: str, option: Option, text: str) -> str | float | Path | tuple[int, int]:
    match option.kind:
        case "count" | "whole" | "positive" | "amount":
            try:
                return read_number(option.kind, text)
            except WrongNumber as error:
                raise SetupError(f"{flag}={error}.") from None
        case "path":
            return local_path(text, flag)
        case "shard":
            return _shard(flag, text)
        case "choice" if text not in option.choices:
            raise SetupError(f"{flag}={text} is not known. Use one of: {', '.join(option.choices)}.")
    return text


def _shard(flag: str, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise SetupError(f"{flag}={text} must be I/N with I from 1 to N, such as 1/4.")
    return int(match[1]), int(match[2])
