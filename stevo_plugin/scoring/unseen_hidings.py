"""Runs of an earlier release, or at a set rate, whose judge said "not hidden" if its frames missed it."""

from collections.abc import Iterable

from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.differences import Mismatch


def unseen_hidings(earlier: Run, other: Run, task_ids: Iterable[str]) -> list[Mismatch]:
    """Where `other` gained by being shown its hidings, and `earlier` may have lost by not being.

    Its summary does not say which of its own videos hid briefly, so each such "no" is suspect. If the usual
    frames did for all of `other`'s videos, the two were judged alike.
    """
    if not any(judging.usual_frames_only for judging in earlier.active.values()):
        return []
    if not any(result.sampling for judging in other.active.values() for result in judging.results.values()):
        return []
    suspect = tuple(task_id for task_id in task_ids if _may_be_unseen(earlier, task_id))
    return [Mismatch("unseen_hidings", earlier.name, among=suspect)] if suspect else []


def unseen_hidings_between(first: Run, second: Run, task_ids: Iterable[str]) -> list[Mismatch]:
    """Whichever of the two is the earlier."""
    tasks = list(task_ids)
    return [*unseen_hidings(first, second, tasks), *unseen_hidings(second, first, tasks)]


def _may_be_unseen(run: Run, task_id: str) -> bool:
    if run.verdicts(task_id).get("occlusion_done"):
        return False
    return any(
        result.status == "failed" and run.active[criterion].usual_frames_only and not result.sampling
        for criterion, result in run.results(task_id).items()
    )
