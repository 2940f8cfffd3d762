"""Keeps keys out of messages, logs and stored settings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

# A local server's key is often a word such as "none", which messages need.
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"((^|[_-]|api|access)key|token|secret|password|authorization|cookie)$", re.IGNORECASE
)
_SCHEME = re.compile(r"^(bearer|basic|token|key)\s+", re.IGNORECASE)
_NAMED = re.compile(r"""\s*["']?([\w.-]{1,80})["']?\s*[:=]\s*(.*)""", re.DOTALL)
_IN_ADDRESS = re.compile(
    r"://[^/:\s]*:([^/\s]+)@|[?&](?:[\w-]{0,40}(?:key|token|secret|signature)|sig)=([^&\s\"']+)",
    re.IGNORECASE,
)
# In prose the value must hold a digit, so that "Bearer authentication is required" stays readable.
_IN_HEADER = re.compile(
    r"""(?:\bbearer\s+|(?:authorization|api[-_]?key|[-_]token)["']?\s?[:=]\s?["']?(?:[a-z]+ )?)"""
    r"([\w.~+/=-]{8,})",
    re.IGNORECASE,
)
_ENCODED_MEDIA = re.compile(r"[\w+/=-]{200,}")


def redact(text: str, *secrets: str) -> str:
    """Hide `secrets`, the environment's keys, keys in addresses and headers, and any echo of encoded media.

    A key becomes `[key]`, and media `[data]`. A value of fewer than eight characters is not taken for a key.
    """
    return _ENCODED_MEDIA.sub("[data]", _hide(text, [*secrets, *_environment_secrets()]))


def redact_settings(settings: Any, *secrets: str) -> Any:
    """A JSON value without its keys. Long texts are kept, since they may be what tells two models apart."""
    return _hide_within(settings, [*secrets, *secrets_in(settings), *_environment_secrets()])


def secrets_in(settings: object) -> set[str]:
    """The values whose field, flag or header is named like a key, in a JSON value or a list of arguments."""
    found = set()
    for name, value in _named_texts("", settings):
        if _SECRET_NAME.search(name):
            found.add(_SCHEME.sub("", value.strip()))
        else:
            found.update(_secrets_by_form(value))
    return {each for each in found if len(each) >= _SHORTEST_SECRET}


def _environment_secrets() -> set[str]:
    return _secrets_among(tuple(os.environ.items()))


@lru_cache(maxsize=1)  # a model's log is redacted line by line
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> set[str]:
    return secrets_in(dict(variables))


def _named_texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _named_texts(str(key), member)
    elif isinstance(value, list | tuple):
        for before, member in zip((None, *value), value, strict=False):
            yield from _named_texts(name, member)
            if isinstance(before, str) and isinstance(member, str) and not member.startswith("--"):
                yield before, member
    elif isinstance(value, str):
        yield name, value
        # Twice, for `--header=Authorization: Bearer ...`.
        for _ in range(2):
            if match := _NAMED.fullmatch(value):
                value = match[2]
                yield match[1], value


def _secrets_by_form(text: str) -> Iterator[str]:
    yield from (password or parameter for password, parameter in _IN_ADDRESS.findall(text))
    yield from (value.rstrip(".") for value in _IN_HEADER.findall(text) if any(map(str.isdigit, value)))


def _hide(text: str, secrets: Iterable[str]) -> str:
    # The longest goes first, since one key may hold another.
    for secret in sorted({*map(str.strip, secrets), *_secrets_by_form(text)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return text


def _hide_within(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _hide_within(member, secrets) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_hide_within(member, secrets) for member in value]
    return _hide(value, secrets) if isinstance(value, str) else value
