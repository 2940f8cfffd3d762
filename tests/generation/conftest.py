from contextlib import suppress
from importlib import import_module

import pytest

from generation.stevo_generation import command, folder
from generation.stevo_generation.runners import local
from stevo_plugin.video.check import check_video
from tests.generation.project import FakeClock, Project
from tests.support.samples import SAMPLE_VIDEOS, write_video
from tests.support.video_models import LocalRepository
from tests.support.video_server import KEY, VideoServer

_checked = {}


def check_a_sample_once(path):
    """Any other file, such as half of a sample, is checked every time."""
    content = path.read_bytes() if path.is_file() else None
    if content not in SAMPLE_VIDEOS:
        return check_video(path)
    if content in _checked:
        return _checked[content]
    info = check_video(path)
    if path.read_bytes() == content:  # a model may have replaced it meanwhile
        _checked[content] = info
    return info


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(local, "LOOK_INTERVAL", 0.02)
    monkeypatch.setattr(folder, "check_video", check_a_sample_once)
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


@pytest.fixture(scope="session")
def sdk_builds_each_model_once():
    """Google's Interactions client builds a pydantic model for every request and every reply."""
    with pytest.MonkeyPatch.context() as patch:
        with suppress(ImportError, AttributeError):  # another release of the SDK is only slower
            serializers = import_module("google.genai._gaos.utils.serializers")
            patch.setattr(serializers, "create_model", remembering(serializers.create_model))
        yield


def remembering(create_model):
    models = {}

    def create(name, **fields):
        key = (name, repr(fields))
        if key not in models:
            models[key] = create_model(name, **fields)
        return models[key]

    return create


@pytest.fixture
def server(video, clock, monkeypatch, sdk_builds_each_model_once):
    monkeypatch.setenv("VIDEO_KEY", KEY)
    with VideoServer(video, clock=clock.monotonic) as server:
        yield server


@pytest.fixture
def seeded_server(server, tmp_path):
    server.video_of_seed = lambda seed: write_video(tmp_path / f"seed{seed}.mp4", seed=seed).read_bytes()
    return server
