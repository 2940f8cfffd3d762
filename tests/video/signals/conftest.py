import pytest

from stevo_plugin.video.signals.analysis import analyze
from tests.video.signals.footage import write_clip


@pytest.fixture
def signals_of(tmp_path):
    return lambda picture_at, **options: analyze(write_clip(tmp_path / "clip.mp4", picture_at, **options))
