"""Which of a submission's cases a call is about."""

from fnmatch import fnmatchcase

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.benchmark.task import is_visible, scene_of


def select(
    submission: Submission,
    *,
    pattern: str | None,
    exclude_baseline: bool,
    shard: tuple[int, int] | None = None,
) -> set[str]:
    """Shards deal the sorted scenes in turn, whatever else is selected, so every machine deals alike."""
    part, parts = shard or (1, 1)
    scenes = set(sorted({scene_of(case.id) for case in submission.cases})[part - 1 :: parts])
    return {
        case.id
        for case in submission.cases
        if scene_of(case.id) in scenes
        and fnmatchcase(case.id, pattern or "*")
        and not (exclude_baseline and is_visible(case.id))
    }
