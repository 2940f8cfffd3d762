"""A set-up error as pytest's usage error: one message, no traceback, exit 4."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from stevo_plugin.errors import StevoError


@contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except StevoError as error:
        raise pytest.UsageError(str(error)) from None
