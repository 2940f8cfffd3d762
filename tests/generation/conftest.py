import pytest

from generation.stevo_generation import command
from generation.stevo_generation.runners import local
from tests.generation.project import FakeClock, Project
from tests.support.samples import write_video
from tests.support.video_models import LocalRepository
from tests.support.video_server import KEY, VideoServer


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(local, "LOOK_INTERVAL", 0.02)
    return Project(tmp_path, capsys)


@pytest.fixture
def repository(tmp_path):
    return LocalRepository(tmp_path / "the model")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "video.mp4").read_bytes()


@pytest.fixture
def clock(monkeypatch):
    clock = FakeClock()
    monkeypatch.setattr(command, "Clock", lambda: clock)
    return clock


@pytest.fixture
def server(video, clock, monkeypatch):
    monkeypatch.setenv("VIDEO_KEY", KEY)
    with VideoServer(video, clock=clock.monotonic) as server:
        yield server


@pytest.fixture
def seeded_server(server, tmp_path):
    server.video_of_seed = lambda seed: write_video(tmp_path / f"seed{seed}.mp4", seed=seed).read_bytes()
    return server
