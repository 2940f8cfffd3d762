import asyncio
import time

import pytest

from stevo_plugin.api import evaluate
from stevo_plugin.clock import Clock
from tests.support.project import project  # noqa: F401

ONE_REQUEST = {"criteria": "coherence", "pattern": "jug*"}
"""Uploads are most of a test's time."""
TWO_ROUNDS = {"criteria": "state", "pattern": "jug*"}
"""A prediction, then two votes."""


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Every pause of the batch driver, which moves its clock on and takes no time."""
    taken = []

    async def sleep(self, seconds):
        taken.append(seconds)
        assert len(taken) < 2000, "it would wait for ever"
        await asyncio.sleep(0.001)

    monkeypatch.setattr(Clock, "asleep", sleep)
    monkeypatch.setattr(Clock, "now", lambda self: time.time() + sum(taken))
    return taken


@pytest.fixture
def batches(project):  # noqa: F811
    return project.server.batches


@pytest.fixture
def run(project):  # noqa: F811
    """`evaluate` on the batch tier."""
    return lambda outputs="outputs/run", **options: evaluate(outputs, **{"tier": "batch"} | options)
