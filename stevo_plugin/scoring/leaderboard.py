"""Ranking models. Only those judged under one protocol are ranked together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.runs.rates import Scores, is_complete
from stevo_plugin.runs.summary_format import Rate
from stevo_plugin.scoring.comparability import differences, doubtful_verdicts, drift, imported_verdicts
from stevo_plugin.scoring.paired import Paired, holm, shared_pairs

SOURCE = (
    "Published by the STEVO-Bench authors (arXiv 2603.13215; github.com/glab-caltech/STEVOBench), with "
    "task_success from third parties' notes on the paper. Their rubrics differ from these, so the figures "
    "are context and not comparable."
)
_METRICS = (
    *("task_success", "state_progress", "physical_plausibility", "coherence"),
    *("observation_control", "action_control"),
)


@dataclass(frozen=True)
class Published:
    model: str
    camera: bool
    rates: dict[str, float]


PUBLISHED = tuple(
    Published(model, camera, {m: round(share / 100, 3) for m, share in zip(_METRICS, shares, strict=True)})
    for model, camera, shares in (
        ("Veo 3", False, (8.7, 17.4, 82.6, 66.5, 81.6, 88.0)),
        ("Sora 2 Pro", False, (8.1, 13.1, 85.5, 69.7, 69.4, 80.4)),
        ("WAN 2.2", False, (0.9, 7.7, 52.0, 58.4, 46.2, 76.5)),
        ("HunyuanVideo 1.5", False, (0.9, 4.1, 42.1, 59.1, 31.2, 81.0)),
        ("CogVideoX 1.5", False, (0.5, 1.4, 68.5, 67.1, 22.2, 75.5)),
        ("Genie 3", True, (0.0, 2.9, 15.2, 27.3, 84.7, 78.6)),
        ("HY-WorldPlay", True, (0.0, 0.0, 72.2, 88.2, 55.4, 64.9)),
        ("LingBot", True, (0.0, 3.4, 40.7, 76.3, 35.6, 67.8)),
        ("GEN3C", True, (0.0, 0.0, 30.6, 82.4, 90.6, 57.6)),
    )
)


@dataclass(frozen=True)
class Standing:
    model: str
    group: int
    """Models of one group share a protocol."""
    rank: int | None
    """Within the group. None without a verdict on the ranking metric."""
    runs: list[str]
    complete: bool
    screening: bool
    metrics: dict[str, Rate]


@dataclass(frozen=True)
class Difference:
    """`model` minus `against`, on the tasks that both have a verdict for."""

    model: str
    against: str
    group: int
    metric: str
    difference: float
    ci95: list[float]
    p_value: float
    p_adjusted: float
    """Two-sided, after Holm's correction for the number of pairs in the group."""
    tasks: int


class Leaderboard:
    def __init__(self, models: Mapping[str, Scores], metric: str | None, *, together: bool = False) -> None:
        """`together` ranks all the models in one group, whatever their protocols."""
        self._models = models
        self.metrics = {name: each for seeds in models.values() for name, each in seeds.metrics.items()}
        self._rates = {name: {m: seeds.rate(m) for m in self.metrics} for name, seeds in models.items()}
        self.metric = metric or self._best_known_metric()
        self._obstacles = {pair: self._obstacles_between(*pair) for pair in combinations(models, 2)}
        groups = [list(models)] if together else self._comparable_groups()
        self.groups = [sorted(group, key=self._score, reverse=True) for group in groups]
        numbered = list(enumerate(self.groups, start=1))
        self.standings = [self._standing(name, n, group) for n, group in numbered for name in group]
        self.differences = [
            difference for n, group in numbered for m in METRICS for difference in self._paired(n, group, m)
        ]
        self.warnings = list(dict.fromkeys(self._warnings(groups)))

    def _best_known_metric(self) -> str:
        preferred = ("task_success", "state_progress", *METRICS)
        return max(preferred, key=lambda m: sum(bool(rates[m].judged) for rates in self._rates.values()))

    def _score(self, name: str) -> float:
        rate = self._rates[name][self.metric].rate
        return -1.0 if rate is None else rate

    def _obstacles_between(self, first: str, second: str) -> list[str]:
        ours, theirs = self._models[first], self._models[second]
        found = [text for a in ours.runs for b in theirs.runs for text in differences(a, b, METRICS, a.tasks)]
        if not found and bool(_imported(ours)) != bool(_imported(theirs)):
            found = ["rubrics: only one holds verdicts that the reference cast"]
        return list(dict.fromkeys(found))

    def _comparable_groups(self) -> list[list[str]]:
        groups: list[list[str]] = []
        for name in self._models:
            fitting = [group for group in groups if not any(self._obstacles[other, name] for other in group)]
            if fitting:
                fitting[0].append(name)
            else:
                groups.append([name])
        return groups

    def _standing(self, name: str, number: int, group: Sequence[str]) -> Standing:
        runs, score = self._models[name].runs, self._score(name)
        return Standing(
            model=name,
            group=number,
            rank=1 + sum(self._score(other) > score for other in group) if score >= 0 else None,
            runs=[run.name for run in runs],
            complete=all(map(is_complete, runs)),
            screening=any(run.screening for run in runs),
            metrics=self._rates[name],
        )

    def _paired(self, number: int, group: Sequence[str], metric: str) -> Iterator[Difference]:
        tests = {}
        for first, second in combinations(group, 2):
            ours, theirs = self._models[first], self._models[second]
            if pairs := shared_pairs(ours, theirs, metric, ours.tasks.values()):
                tests[first, second] = Paired(pairs)
        p_values = [paired.p_two_sided for paired in tests.values()]
        for (names, paired), p_value, adjusted in zip(tests.items(), p_values, holm(p_values), strict=True):
            interval = [round(bound, 6) for bound in paired.interval]
            yield Difference(
                *names, number, metric, paired.difference, interval, p_value, adjusted, paired.tasks
            )

    def _warnings(self, groups: Sequence[Sequence[str]]) -> Iterator[str]:
        group_of = {name: number for number, group in enumerate(groups) for name in group}
        explained = set()
        for (first, second), obstacles in self._obstacles.items():
            between = frozenset((group_of[first], group_of[second]))
            if obstacles and between not in explained:
                yield f"{first} and {second} are not comparable. They differ in {'; '.join(obstacles)}."
                if len(between) > 1:
                    explained.add(between)
            elif not obstacles and len(between) == 1:
                ours, theirs = self._models[first].runs[0], self._models[second].runs[0]
                yield from (
                    f"{first} and {second}: {text}" for text in drift(ours, theirs, METRICS, ours.tasks)
                )
        for group in groups:
            if len({self._judged_tasks(name) for name in group}) > 1:
                yield (
                    f"{', '.join(group)} have {self.metric} verdicts on different tasks. Go by the paired "
                    "differences, which use the tasks that both have, more than by the ranks."
                )
        for run in (run for seeds in self._models.values() for run in seeds.runs):
            yield from (f"There are {text}." for text in imported_verdicts(run, METRICS, run.tasks))
            yield from doubtful_verdicts(run, METRICS, run.tasks)

    def _judged_tasks(self, name: str) -> frozenset[str]:
        seeds = self._models[name]
        return frozenset(task_id for task_id in seeds.tasks if None not in seeds.values(self.metric, task_id))


def _imported(seeds: Scores) -> list[str]:
    return [text for run in seeds.runs for text in imported_verdicts(run, METRICS, run.tasks)]
