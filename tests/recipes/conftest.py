import shutil
from dataclasses import replace

import pytest

from stevo_plugin.cli import check
from tests.recipes.reader import Reader
from tests.support.judge_server import JudgeServer
from tests.support.project import project  # noqa: F401
from tests.voting.batches.conftest import pauses  # noqa: F401


@pytest.fixture
def reader(project, monkeypatch, capsys):  # noqa: F811
    for folder in ("benchmark", "outputs"):
        shutil.rmtree(folder)
    small = replace(check.USUAL_VIDEO, width=96, height=64, frames=81, duration=81 / 16, last_time=5.0)
    monkeypatch.setattr(check, "USUAL_VIDEO", small)
    return Reader(project.pytester, monkeypatch, capsys, project.server)


@pytest.fixture
def own_servers(reader):
    with JudgeServer(respond=reader.server.respond) as second:
        for name, server in (("gpu1", reader.server), ("gpu2", second)):
            reader.replaced[f"http://{name}:8000"] = server.url
        yield reader.server, second
