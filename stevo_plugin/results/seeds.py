"""Several seeds of one model as one result: averaged within a task, which stays the unit."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.results.comparability import differences
from stevo_plugin.results.intervals import rate_interval
from stevo_plugin.results.paired import Pair
from stevo_plugin.results.run import Run, TaskEntry


@dataclass(frozen=True)
class Rate:
    rate: float | None
    passed: int
    judged: int
    """Videos with a verdict. For one seed, that is tasks."""
    ci95: list[float] | None


class Seeds:
    """One model's runs. Make it once their verdicts are in.

    An item whose last try was an error, or whose video is gone, may keep an earlier verdict. The scores count
    that one, as the summary does. With `strict` it is no verdict, so that it cannot pass for a new one.
    """

    def __init__(self, runs: Sequence[Run], *, strict: bool = False) -> None:
        self.runs = runs
        self.tasks = tasks_of(runs)
        self.name = " + ".join(run.name for run in runs)
        verdicts_of = _settled_verdicts if strict else Run.verdicts
        self._verdicts = [{task.id: verdicts_of(run, task.id) for task in run.expected} for run in runs]
        self._values: dict[str, dict[str, Sequence[bool | None]]] = {}

    def values(self, metric: str, task_id: str) -> Sequence[bool | None]:
        """One for each seed; None where it has no verdict."""
        if metric not in self._values:
            by_seed = [
                [run.protocol.value(metric, verdicts.get(each, {})) for each in self.tasks]
                for run, verdicts in zip(self.runs, self._verdicts, strict=True)
            ]
            self._values[metric] = dict(zip(self.tasks, zip(*by_seed, strict=True), strict=True))
        return self._values[metric].get(task_id) or [None] * len(self.runs)

    def rate(
        self, metric: str, tasks: Iterable[TaskEntry] | None = None, *, given: str | None = None
    ) -> Rate:
        """Over the videos that have a verdict and, with `given`, that meet that other metric."""
        results = []
        for task in self.tasks.values() if tasks is None else tasks:
            values = self.values(metric, task.id)
            if given:
                values = [v for v, met in zip(values, self.values(given, task.id), strict=True) if met]
            results.append((task.scene, [value for value in values if value is not None]))
        return pooled_rate(results)


def _settled_verdicts(run: Run, task_id: str) -> dict[str, bool | None]:
    results = () if run.tasks[task_id].missing else run.results(task_id).values()
    return {name: value for result in results if not result.error for name, value in result.verdicts.items()}


def pooled_rate(results: Iterable[tuple[str, Sequence[bool]]]) -> Rate:
    """From a scene and the seeds' results for each task."""
    known = [(scene, values) for scene, values in results if values]
    if not known:
        return Rate(None, 0, 0, None)
    passed, videos = sum(sum(values) for _, values in known), sum(len(values) for _, values in known)
    shares = [(scene, sum(values) / len(values)) for scene, values in known]
    # One division where it can be, so that a rate that equals a floor is not rounded below it.
    even = len({len(values) for _, values in known}) == 1
    rate = passed / videos if even else sum(share for _, share in shares) / len(shares)
    return Rate(rate, passed, videos, [round(bound, 6) for bound in rate_interval(shares, videos=videos)])


def shared_pairs(candidate: Seeds, baseline: Seeds, metric: str, tasks: Iterable[TaskEntry]) -> list[Pair]:
    """The tasks that have a verdict in every seed of both."""
    pairs = []
    for task in tasks:
        ours, theirs = candidate.values(metric, task.id), baseline.values(metric, task.id)
        if None not in ours and None not in theirs:
            pairs.append(Pair(task.id, task.scene, list(map(bool, ours)), list(map(bool, theirs))))
    return pairs


def tasks_of(runs: Iterable[Run]) -> dict[str, TaskEntry]:
    return {task.id: task for run in runs for task in run.expected}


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
