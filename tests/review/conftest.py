import pytest

from tests.review.support import judged_run
from tests.support.browser import visit

__all__ = ["visit"]


@pytest.fixture
def folder(tmp_path):
    """A judged run of four videos."""
    return judged_run(tmp_path)
