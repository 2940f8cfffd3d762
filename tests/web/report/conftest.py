import pytest

from tests.support.browser import visit  # noqa: F401
from tests.support.project import project  # noqa: F401
from tests.support.samples import write_video
from tests.support.simulated_runs import simulated_run
from tests.web.report.runs import show


@pytest.fixture
def filmed(tmp_path):
    """A run of one task with its video, not yet saved."""
    run = simulated_run("model", ["ice_curtain"])
    show(run, "ice_curtain", write_video(tmp_path / "outputs/ice.mp4"))
    return run
