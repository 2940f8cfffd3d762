"""What runs have in common: their videos, and the checkpoint that made them."""

from collections.abc import Iterable

from stevo_plugin.runs.run import Run

CHECKPOINT_KEYS = ("model", "checkpoint", "step")


def is_same_run(first: Run, second: Run) -> bool:
    """The same folder by any path, a copy of it, or the same videos judged again."""
    ours, theirs = video_digests(first), video_digests(second)
    if shared := ours.keys() & theirs.keys():
        return all(ours[task_id] == theirs[task_id] for task_id in shared)
    return first.judgings == second.judgings and first.folder.resolve() == second.folder.resolve()


def checkpoint_of(run: Run) -> tuple[object, ...] | None:
    found = tuple(map(run.made_with, CHECKPOINT_KEYS))
    return found if any(each is not None for each in found) else None


def shared_videos(run: Run, others: Iterable[Run]) -> list[str]:
    """The tasks whose video one of the others has too, under any id."""
    theirs = {digest for other in others for digest in video_digests(other).values()}
    return [task_id for task_id, digest in video_digests(run).items() if digest in theirs]


def video_digests(run: Run) -> dict[str, str]:
    return {task.id: task.video_sha256 for task in run.tasks.values() if task.video_sha256}
