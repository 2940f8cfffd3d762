import pytest

from stevo_plugin.video.signals.analysis import analyze
from tests.signals.footage import film


@pytest.fixture
def signals_of(tmp_path):
    return lambda picture_at, **options: analyze(film(tmp_path / "clip.mp4", picture_at, **options))
