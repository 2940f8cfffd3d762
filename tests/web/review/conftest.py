import pytest

from tests.support.browser import visit
from tests.web.review.support import judged_run

__all__ = ["visit"]


@pytest.fixture
def folder(tmp_path):
    """A judged run of four videos."""
    return judged_run(tmp_path)
