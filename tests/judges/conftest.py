import pytest

from tests.judges.asking import image_of, video_of
from tests.support.judge_server import JudgeServer
from tests.support.samples import write_task, write_video


@pytest.fixture
def server(monkeypatch, no_real_services):
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """Twelve frames in two seconds, under a name that no judge may see."""
    return video_of(write_video(tmp_path_factory.mktemp("videos") / "sécret model.mp4"))


@pytest.fixture(scope="session")
def wide_video(tmp_path_factory):
    """Large enough for its frames to show in a bill."""
    return video_of(write_video(tmp_path_factory.mktemp("videos") / "wide.mp4", size=(320, 192)))


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return image_of(write_task(tmp_path_factory.mktemp("tasks"), "cup") / "cup_init_frame.png")
