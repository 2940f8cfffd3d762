"""Several seeds of one model as one result: averaged within a task, which stays the unit."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.rates import Scores
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.comparability import differences
from stevo_plugin.scoring.paired import Pair


def shared_pairs(candidate: Scores, baseline: Scores, metric: str, tasks: Iterable[TaskEntry]) -> list[Pair]:
    """The tasks that have a verdict in every seed of both."""
    pairs = []
    for task in tasks:
        ours, theirs = candidate.values(metric, task.id), baseline.values(metric, task.id)
        if None not in ours and None not in theirs:
            pairs.append(
                Pair(
                    task.id,
                    task.scene,
                    [v for v in ours if v is not None],
                    [v for v in theirs if v is not None],
                )
            )
    return pairs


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
                f"{'; '.join(found)}. Judge them with the same settings, or use `stevo compare`."
            )


def is_same_run(first: Run, second: Run) -> bool:
    """The same folder by any path, a copy of it, or the same videos judged again."""
    ours, theirs = video_digests(first), video_digests(second)
    if shared := ours.keys() & theirs.keys():
        return all(ours[task_id] == theirs[task_id] for task_id in shared)
    return first.judgings == second.judgings and first.folder.resolve() == second.folder.resolve()


def video_digests(run: Run) -> dict[str, str]:
    return {task.id: task.video_sha256 for task in run.tasks.values() if task.video_sha256}
