"""Keeps keys out of logs, messages and stored settings."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from generation.stevo_generation.models import ApiModel, LocalModel, Model

_SECRET_NAME = re.compile(r"(^|[_-])(api_?key|key|token|secret|password)$", re.IGNORECASE)
# A local server's key is often a word such as "none", which messages need.
_SHORTEST_SECRET = 8


class Redactor:
    """Knows the values of the variables, flags and fields whose names say that they are secret."""

    def __init__(self, model: Model) -> None:
        secrets = {value.strip() for name, value in _named_values(model) if _SECRET_NAME.search(name)}
        self._secrets = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len)[::-1]

    def text(self, text: str) -> str:
        for secret in self._secrets:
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
        yield from ((name, str(value)) for name, value in (model.extra_body or {}).items())
        yield from (("password", found) for found in re.findall(r"://[^/:]*:([^/]+)@", model.base_url or ""))
    if isinstance(model, LocalModel):
        words = [part for word in (*model.extra_args, *model.daemon_args) for part in word.split("=", 1)]
        yield from ((flag, value) for flag, value in pairwise(words) if not value.startswith("--"))
