"""Whether runs are separate draws from one model, under one protocol."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.differences import differences

CHECKPOINT_KEYS = ("model", "checkpoint", "step")


def check_seeds(
    runs: Sequence[Run], metrics: Collection[str] = METRICS, task_ids: Collection[str] | None = None
) -> None:
    """Refuse runs that are not separate samples under one protocol."""
    for first, second in combinations(runs, 2):
        if is_same_run(first, second):
            raise SetupError(
                f"{first.folder} and {second.folder} hold the same videos, which are one seed and not two. "
                "Give each run once."
            )
        if found := differences(first, second, metrics, first.tasks if task_ids is None else task_ids):
            raise SetupError(
                f"Seeds of one model must share one protocol, and {first.name} differs from {second.name} in "
                f"{'; '.join(map(str, found))}. Judge them with the same settings, or use `stevo compare`."
            )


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
