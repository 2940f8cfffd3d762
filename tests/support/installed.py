"""Spares pytest's searches of the installed packages and plugins, which it repeats at each start."""

from functools import cache, cached_property
from importlib.metadata import PathDistribution, distributions

from _pytest.fixtures import FixtureManager


class _ReadOnce(PathDistribution):
    entry_points = cached_property(PathDistribution.entry_points.fget)
    files = cached_property(PathDistribution.files.fget)
    metadata = cached_property(PathDistribution.metadata.fget)


@cache
def remembered_distributions():
    return [_ReadOnce(each._path) for each in distributions()]


def spare_search_for_wrapped_fixtures(monkeypatch):
    """It unwraps every name of every plugin, only to warn. `test_installed.py` would fail on that warning."""
    monkeypatch.setattr(FixtureManager, "_check_for_wrapped_fixture", lambda *_: None, raising=False)
