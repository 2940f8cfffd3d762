"""The checkout's wiring, and the place to override a fixture (see docs/reference/extending.md). For example:

import pytest
from stevo_plugin.voting import Ensemble

@pytest.fixture(scope="session")
def state_ensemble(stevo_judges):
    return Ensemble(stevo_judges, size=5, mode="unanimous")
"""

# The plugin collects these itself, and only when it is given videos to judge.
collect_ignore = ["benchmark_tests"]
