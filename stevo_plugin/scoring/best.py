"""The best of several models, those that cannot be told from it, and what it would take to tell.

Each is tested against the best with the exact paired test. The best was picked from the same results, so any
pair could have ended up as that test, and p is corrected for all pairs (Holm). Then, 19 times in 20,
the truly best model is the one named or among the ties, and no model is called worse than its equal.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist, fmean
from typing import Generic, NamedTuple, TypeVar

from stevo_plugin.scoring.intervals import scene_sums
from stevo_plugin.scoring.paired import ALPHA, POWER, Pair, Paired, holm, task_pairs
from stevo_plugin.scoring.table import AnswerTable

Name = TypeVar("Name")
TaskMeans = Mapping[str, float | None]
"""One model's mean on each task of its sample. None where it has no verdict."""

CONTROL_METRICS = ("control_success", "observation_control")
"""The first of these that is known stands beside any ranking."""
_MOST_PAIRED = 12
_MOST_FINALISTS = 4
_SMALLEST_GAP_WORTH_FINDING = 0.05
_SAMPLE_STEP = 10
# How alike a difference is among a scene's tasks, and among a task's seeds. Both are rough.
_SCENE_CORRELATION, _SEED_CORRELATION = 0.3, 0.2


@dataclass(frozen=True)
class Rival(Generic[Name]):
    """A model minus the best, on the tasks that both have."""

    name: Name
    difference: float
    ci95: tuple[float, float]
    p_adjusted: float
    tasks: int
    variance: float
    """Of one task's difference."""

    @property
    def below(self) -> bool:
        return self.p_adjusted <= ALPHA and self.difference < 0


@dataclass(frozen=True)
class Contest(Generic[Name]):
    best: Name
    rivals: Mapping[Name, Rival[Name]]
    """The closest first."""
    entrants: int

    @property
    def tied(self) -> list[Name]:
        return [name for name, rival in self.rivals.items() if not rival.below]

    @property
    def level(self) -> bool:
        """All have the same rate, so `best` is no better than any other."""
        return all(rival.difference == 0 for rival in self.rivals.values())


def contest_among(
    tables: Mapping[Name, AnswerTable],
    metric: str,
    *,
    category: str | None = None,
    most_paired: int = _MOST_PAIRED,
) -> Contest[Name] | None:
    """Their figures must be final."""
    values = {name: _task_means(table, metric, category) for name, table in tables.items()}

    def pairs_of(one: Name, other: Name) -> list[Pair]:
        answered = _answered(values[one]) & _answered(values[other])
        tasks = [task for task in tables[one].tasks.values() if task.id in answered]
        return task_pairs(tables[one], tables[other], metric, tasks)

    return hold_contest(values, pairs_of, most_paired=most_paired)


def hold_contest(
    values: Mapping[Name, TaskMeans],
    pairs_of: Callable[[Name, Name], Sequence[Pair]],
    *,
    most_paired: int = _MOST_PAIRED,
) -> Contest[Name] | None:
    """Of equal models, the last counts as the best. None with fewer than two, or with no task in common.

    The pairs that do not have the best are tested only among the `most_paired` leaders, since their number
    grows with the square. The rest count as p = 1, which errs towards a tie.
    """
    if len(values) < 2 or (best := _leader(values)) is None:
        return None
    pairs = {name: pairs_of(name, best) for name in reversed(list(values)) if name != best}
    if not all(pairs.values()):
        return None
    tests = {name: Paired(each) for name, each in pairs.items()}
    closest = sorted(tests, key=lambda name: -tests[name].difference)
    p_values = [tests[name].p_two_sided for name in closest]
    for one, other in combinations(closest[: most_paired - 1], 2):
        if between := pairs_of(one, other):
            p_values.append(Paired(between).p_two_sided)
    untested = math.comb(len(values), 2) - len(p_values)
    adjusted = holm(p_values + [1.0] * untested)
    rivals = {}
    for name, p_adjusted in zip(closest, adjusted, strict=False):
        test = tests[name]
        rivals[name] = Rival(
            name, test.difference, test.interval, p_adjusted, test.tasks, _variance(pairs[name])
        )
    return Contest(best, rivals, len(values))


def _task_means(table: AnswerTable, metric: str, category: str | None) -> TaskMeans:
    means: dict[str, float | None] = {}
    for task in table.tasks.values():
        if category in (None, task.category):
            outcomes = table.outcomes(metric, task.id)
            values = [each.value for each in outcomes if each.value is not None]
            means[task.id] = fmean(values) if len(values) == len(outcomes) else None
    return means


def _answered(means: TaskMeans) -> set[str]:
    return {task for task, mean in means.items() if mean is not None}


def _leader(values: Mapping[Name, TaskMeans]) -> Name | None:
    """The highest on the tasks that all share. If its sample is larger, it meets the others whose are."""
    left = list(values)
    while True:
        shared = set.intersection(*(_answered(values[name]) for name in left))
        if not shared:
            return None
        totals = {name: round(math.fsum(values[name][task] or 0 for task in shared), 9) for name in left}
        leader = max(reversed(left), key=lambda name: (totals[name], len(values[name])))
        smallest_sample = min(len(values[name]) for name in left)
        if len(values[leader]) == smallest_sample:
            return leader
        left = [name for name in left if len(values[name]) > smallest_sample]


def _variance(pairs: Sequence[Pair]) -> float:
    """With one flip added each way, so that two models that have not yet differed are not taken to agree."""
    differences = [fmean(pair.candidate) - fmean(pair.baseline) for pair in pairs]
    by_scene = scene_sums(zip((pair.scene for pair in pairs), differences, strict=True))
    return (sum(each**2 for each in by_scene) + 2) / (len(pairs) + 2)


class Evidence(NamedTuple):
    """How much one model is judged on."""

    tasks: int
    scenes: int
    seeds: int

    @property
    def videos(self) -> int:
        return self.tasks * self.seeds

    @property
    def worth(self) -> float:
        """As a number of independent videos."""
        within_scenes = 1 + (self.tasks / self.scenes - 1) * _SCENE_CORRELATION
        within_tasks = 1 + (self.seeds - 1) * _SEED_CORRELATION
        return self.videos / (within_scenes * within_tasks)


@dataclass(frozen=True)
class NextRound(Generic[Name]):
    finalists: Sequence[Name]
    target: Evidence
    all_tasks: bool
    videos: int
    """Still to judge, for all finalists together."""
    visible_gap: float
    """The smallest true gap that the round shows 80% of the time."""
    gap: float
    """Between the best and its closest rival, as it now stands."""


def plan_next_round(
    contest: Contest[Name], judged: Mapping[Name, Evidence], *, tasks: int, scenes: int
) -> NextRound[Name] | None:
    """The least that would show the present gap to the closest rival. There are `tasks` in `scenes` in all.

    More tasks come before more seeds, since they are worth more. Where neither would do, it is all the tasks,
    or once they are used, twice the seeds. None if nothing is tied with the best.
    """
    if not contest.tied:
        return None
    rivals = contest.tied[: _MOST_FINALISTS - 1]
    finalists = [contest.best, *rivals]
    have = max((judged[name] for name in finalists), key=lambda each: each.worth)
    # The variance as it would be for one video of a scene.
    variance = fmean(_plain_variance(contest.rivals[name], judged[name]) for name in rivals)
    gap = abs(contest.rivals[rivals[0]].difference)
    choices = _larger_than(have, tasks, scenes)
    if len({judged[name] for name in finalists}) > 1:
        choices.insert(0, have)  # first bring the others level

    def visible_gap(evidence: Evidence) -> float:
        return _visible_gap(variance, evidence.worth, tests=math.comb(contest.entrants, 2))

    enough = (each for each in choices if visible_gap(each) <= max(gap, _SMALLEST_GAP_WORTH_FINDING))
    target = next(enough, choices[-1])
    videos = sum(max(0, target.videos - judged[name].videos) for name in finalists)
    return NextRound(finalists, target, target.tasks >= tasks, videos, visible_gap(target), gap)


def _plain_variance(rival: Rival[Name], judged: Evidence) -> float:
    return rival.variance * judged.worth / judged.tasks


def _larger_than(have: Evidence, tasks: int, scenes: int) -> list[Evidence]:
    if have.tasks >= tasks:
        return [have._replace(seeds=seeds) for seeds in range(have.seeds + 1, 2 * have.seeds + 1)]
    first = (have.tasks // _SAMPLE_STEP + 1) * _SAMPLE_STEP
    # A sample takes every scene once before it takes any again.
    return [
        Evidence(size, min(size, scenes), have.seeds) for size in (*range(first, tasks, _SAMPLE_STEP), tasks)
    ]


def _visible_gap(variance: float, size: float, *, tests: int) -> float:
    """By the normal approximation, with a correction for continuity."""
    quantile = NormalDist().inv_cdf
    z = quantile(1 - ALPHA / 2 / tests) + quantile(POWER)
    # A gap of d needs a share d of the tasks to differ, which is variance of its own.
    return min(1.0, max(z * math.sqrt(variance / size), z**2 / size) + 1 / size)
