import tempfile

import pytest

from stevo_plugin.api import Scorer
from tests.support.judge_server import JudgeServer
from tests.support.workspace import no_waiting, workspace  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch, no_waiting):  # noqa: F811
    """The working folder, and the place of every temporary file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture
def scorer(folder):
    """Makes scorers, and closes them."""
    made = []

    def make(judge, **options):
        made.append(Scorer(judge=judge, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def server(monkeypatch):
    with JudgeServer() as running:
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        yield running
