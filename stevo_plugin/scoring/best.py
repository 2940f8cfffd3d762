"""The best of several models, those that cannot be told from it, and what it would take to tell.

Each is tested against the best with the exact paired test. The best was picked from the same results, so any
pair could have ended up as that test, and p is corrected for all pairs (Bonferroni). Then, 19 times in 20,
the truly best model is the one named or among the ties, and no model is called worse than its equal.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Generic, NamedTuple, TypeVar

from stevo_plugin.scoring.intervals import scene_sums
from stevo_plugin.scoring.paired import ALPHA, Pair, Paired

Name = TypeVar("Name")

CONTROL_METRICS = ("control_success", "observation_control")
"""The first of these that is known stands beside any ranking."""
_POWER = 0.8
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


def hold_contest(
    values: Mapping[Name, Mapping[str, float]], pairs_of: Callable[[Name, Name], Sequence[Pair]]
) -> Contest[Name] | None:
    """`values` has each model's mean on each task. Of equal models, the last counts as the best.

    None with fewer than two models, or where some have no task in common.
    """
    if len(values) < 2 or (best := _leader(values)) is None:
        return None
    tests = math.comb(len(values), 2)
    rivals = []
    for name in reversed(list(values)):
        if name == best:
            continue
        if not (pairs := pairs_of(name, best)):
            return None
        paired = Paired(pairs)
        p_adjusted = min(1.0, tests * paired.p_two_sided)
        rivals.append(
            Rival(name, paired.difference, paired.interval, p_adjusted, len(pairs), _variance(pairs))
        )
    rivals.sort(key=lambda rival: -rival.difference)
    return Contest(best, {rival.name: rival for rival in rivals}, len(values))


def _leader(values: Mapping[Name, Mapping[str, float]]) -> Name | None:
    """The highest on the tasks that all share. If it was judged on more, it meets the others that were."""
    left = list(values)
    while True:
        shared = set(values[left[0]]).intersection(*(values[name] for name in left))
        if not shared:
            return None
        means = {name: round(fmean(values[name][task] for task in shared), 9) for name in left}
        leader = max(reversed(left), key=lambda name: (means[name], len(values[name])))
        fewest = min(len(values[name]) for name in left)
        # Only a larger sample makes another round, and not a few more or fewer abstentions.
        if len(values[leader]) == fewest or fewest > len(shared):
            return leader
        left = [name for name in left if len(values[name]) > fewest]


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
    z = quantile(1 - ALPHA / 2 / tests) + quantile(_POWER)
    # A gap of d needs a share d of the tasks to differ, which is variance of its own.
    return min(1.0, max(z * math.sqrt(variance / size), z**2 / size) + 1 / size)
