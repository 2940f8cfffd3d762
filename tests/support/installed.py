"""The installed packages' records, which pytest reads several times at each start, read once."""

from functools import cache, cached_property
from importlib.metadata import PathDistribution, distributions


class _ReadOnce(PathDistribution):
    entry_points = cached_property(PathDistribution.entry_points.fget)
    files = cached_property(PathDistribution.files.fget)
    metadata = cached_property(PathDistribution.metadata.fget)


@cache
def remembered_distributions():
    return [_ReadOnce(each._path) for each in distributions()]
