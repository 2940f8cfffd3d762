"""Keeps keys out of logs, messages and stored settings."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from generation.stevo_generation.models import ApiModel, LocalModel, Model

_SECRET_NAME = re.compile(r"((^|[_-]|api|access)key|token|secret|password)$", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:\s]*:([^/\s]+)@")
# A local server's key is often a word such as "none", which messages need.
_SHORTEST_SECRET = 8


class Redactor:
    """Knows the values of the variables, flags and fields whose names say that they are secret."""

    def __init__(self, model: Model) -> None:
        secrets: set[str] = set()
        for name, value in _named_values(model):
            secrets.update(
                [value.strip()] if _SECRET_NAME.search(name) else _PASSWORD_IN_ADDRESS.findall(value)
            )
        self.secrets = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len)[::-1]

    def text(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return text

    def value(self, value: Any) -> Any:
        """The same for every text inside a JSON value."""
        if isinstance(value, Mapping):
            return {key: self.value(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.value(member) for member in value]
        return self.text(value) if isinstance(value, str) else value


def _named_values(model: Model) -> Iterator[tuple[str, str]]:
    yield from os.environ.items()
    if isinstance(model, ApiModel):
        variables = filter(None, (model.api_key_env, model.access_token_env))
        yield from (("key", os.environ.get(variable, "")) for variable in variables)
        yield from _texts_in("extra_body", model.extra_body)
        yield "base_url", model.base_url or ""
    if isinstance(model, LocalModel):
        words = [part for word in (*model.extra_args, *model.daemon_args) for part in word.split("=", 1)]
        yield from ((flag, value) for flag, value in pairwise(["", *words]) if not value.startswith("--"))


def _texts_in(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _texts_in(key, member)
    elif isinstance(value, list):
        for member in value:
            yield from _texts_in(name, member)
    elif isinstance(value, str):
        yield name, value
