"""Ranking models. Only those judged under one protocol are ranked together."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.breakdown import HEADLINE
from stevo_plugin.scoring.comparability import (
    differences,
    doubtful_verdicts,
    drift,
    imported_verdicts,
    input_warnings,
    prompt_warnings,
    seed_warnings,
    unpairable,
)
from stevo_plugin.scoring.coverage import is_complete
from stevo_plugin.scoring.paired import Paired, holm, shared_pairs
from stevo_plugin.scoring.parts import sample_size, scored_part
from stevo_plugin.scoring.rates import Rates, Scores
from stevo_plugin.scoring.seeds import checkpoint_of, shared_videos
from stevo_plugin.text import counted, some

_STEP = re.compile(r"(step|ckpt|checkpoint|epoch|iter)s?[-_=]?\d+k?", re.IGNORECASE)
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
    metrics: Rates
    by_category: dict[str, Rates]
    camera: bool
    sample: int | None
    """The size of the sample that its scores cover."""
    generators: list[dict[str, Any] | None]
    """What made each run's videos."""


@dataclass(frozen=True)
class RunDifference:
    """`model` minus `against`, on the tasks that both have a verdict for."""

    model: str
    against: str
    group: int
    metric: str
    difference: float
    ci95: list[float]
    """It excludes zero exactly when `p_adjusted` is significant."""
    p_value: float
    p_adjusted: float
    """Two-sided, after Holm's correction for the number of pairs in the group."""
    tasks: int
    category: str | None


class Leaderboard:
    def __init__(
        self,
        models: Mapping[str, Sequence[Run]],
        metric: str | None,
        category: str | None = None,
        *,
        together: bool = False,
    ) -> None:
        """Each model has its seeds. `together` ranks them all in one group, whatever their protocols."""
        self._whole, self.category, self._together = models, category, together
        self.models = {name: Scores([scored_part(run) for run in runs]) for name, runs in models.items()}
        self.metrics = {name: each for seeds in self.models.values() for name, each in seeds.metrics.items()}
        self._tasks = {
            name: [task for task in seeds.tasks.values() if category in (None, task.category)]
            for name, seeds in self.models.items()
        }
        self.rates = {
            name: {m: seeds.rate(m, self._tasks[name]) for m in self.metrics}
            for name, seeds in self.models.items()
        }
        """By model, in the category if there is one."""
        self.metric = metric or self._best_known_metric()
        self._obstacles = {pair: self._obstacles_between(*pair) for pair in combinations(models, 2)}
        groups = self._partition(lambda a, b: not self._obstacles[a, b])
        self.groups = [sorted(group, key=self._score, reverse=True) for group in groups]
        numbered = list(enumerate(self.groups, start=1))
        self.standings = [self._standing(name, n, group) for n, group in numbered for name in group]
        self.differences = [
            each for n, group in numbered for m in self.metrics for each in self._paired(n, group, m)
        ]
        self.warnings = list(dict.fromkeys([*self._between_models(groups), *self._within_models()]))

    @property
    def ranked_by(self) -> str:
        return f"{self.metric}@{self.category}" if self.category else self.metric

    def judged_alike(self) -> list[list[Standing]]:
        """The groups, with camera and text models joined where nothing else parts them."""

        def alike(first: str, second: str) -> bool:
            found = self._obstacles[first, second]
            kinds = any(text.startswith("camera mode") for text in found)
            return not found or (
                kinds and all(text.startswith(("camera mode", "task content")) for text in found)
            )

        return [[each for each in self.standings if each.model in part] for part in self._partition(alike)]

    def _best_known_metric(self) -> str:
        preferred = (*HEADLINE, *self.metrics)
        return max(preferred, key=lambda m: sum(bool(rates[m].judged) for rates in self.rates.values()))

    def _score(self, name: str) -> float:
        rate = self.rates[name][self.metric].rate
        return -1.0 if rate is None else rate

    def _obstacles_between(self, first: str, second: str) -> list[str]:
        ours, theirs = self.models[first], self.models[second]
        # A user's own criterion parts no models, unless they are ranked by it.
        metrics = [*ours.runs[0].protocol.metrics, self.metric]
        found = [text for a in ours.runs for b in theirs.runs for text in differences(a, b, metrics, a.tasks)]
        if not found and bool(_imported(ours)) != bool(_imported(theirs)):
            found = ["rubrics: only one holds verdicts that the reference cast"]
        return list(dict.fromkeys(found))

    def _partition(self, fits: Callable[[str, str], bool]) -> list[list[str]]:
        twins = {name: seeds.runs[0].of_twins for name, seeds in self.models.items()}
        parts: list[list[str]] = []
        for name in self.models:
            for part in parts:
                if all(
                    twins[other] == twins[name] and (self._together or fits(other, name)) for other in part
                ):
                    part.append(name)
                    break
            else:
                parts.append([name])
        return parts

    def _standing(self, name: str, number: int, group: Sequence[str]) -> Standing:
        runs, seeds, score = self._whole[name], self.models[name], self._score(name)
        return Standing(
            model=name,
            group=number,
            rank=1 + sum(self._score(other) > score for other in group) if score >= 0 else None,
            runs=[run.name for run in runs],
            complete=all(map(is_complete, runs)),
            screening=any(run.screening for run in runs),
            metrics={metric: seeds.rate(metric) for metric in self.metrics},
            by_category=seeds.by_category(),
            camera=any(run.camera for run in runs),
            sample=sample_size(runs),
            generators=[run.generator for run in runs],
        )

    def _paired(self, number: int, group: Sequence[str], metric: str) -> Iterator[RunDifference]:
        tests = {}
        for first, second in combinations(group, 2):
            ours, theirs = self.models[first], self.models[second]
            own = metric in ours.runs[0].extra_criteria and not self._together
            if own and differences(ours.runs[0], theirs.runs[0], [metric], ()):
                continue
            if pairs := shared_pairs(ours, theirs, metric, self._tasks[first]):
                tests[first, second] = Paired(pairs)
        p_values = [paired.p_two_sided for paired in tests.values()]
        for (names, paired), p_value, adjusted in zip(tests.items(), p_values, holm(p_values), strict=True):
            interval = [round(bound, 6) for bound in paired.interval_for(adjusted)]
            yield RunDifference(
                *names,
                number,
                metric,
                paired.difference,
                interval,
                p_value,
                adjusted,
                paired.tasks,
                self.category,
            )

    def _between_models(self, groups: Sequence[Sequence[str]]) -> Iterator[str]:
        group_of = {name: number for number, group in enumerate(groups) for name in group}
        explained = set()
        for (first, second), obstacles in self._obstacles.items():
            ours, theirs = self.models[first].runs[0], self.models[second].runs[0]
            between = frozenset((group_of[first], group_of[second]))
            if obstacles and between not in explained:
                yield f"{first} and {second} are not comparable. They differ in {'; '.join(obstacles)}."
                if len(between) > 1:
                    explained.add(between)
            yield from prompt_warnings(ours, theirs)
            if len(between) > 1:
                continue
            if why := unpairable(ours, theirs):
                yield f"{first} and {second} are not paired, because {why}."
            if shared := shared_videos(ours, self.models[second].runs):
                yield f"{first} and {second} share {counted(len(shared), 'video')}: {some(shared)}."
            if not obstacles:
                own = differences(ours, theirs, ours.extra_criteria, ())
                yield from (f"{first} and {second} differ in {text}." for text in own)
                yield from (
                    f"{first} and {second}: {t}" for t in drift(ours, theirs, self.metrics, ours.tasks)
                )
        for group in groups:
            if len({self._judged_tasks(name) for name in group}) > 1:
                yield (
                    f"{', '.join(group)} have {self.metric} verdicts on different tasks. Go by the paired "
                    "differences, which use the tasks that both have, more than by the ranks."
                )

    def _within_models(self) -> Iterator[str]:
        for name, seeds in self.models.items():
            yield from (f"There are {text}." for text in _imported(seeds))
            yield from (f"{name}: {text}" for text in seed_warnings(seeds.runs))
            for run in seeds.runs:
                yield from (f"{name}: {text}" for text in input_warnings(run))
                yield from doubtful_verdicts(run, run.metrics, run.tasks)
        for first, second in combinations(self.models, 2):
            if _are_checkpoints(self.models[first].runs[0], self.models[second].runs[0]):
                yield (
                    f"{first} and {second} look like checkpoints of one model. `stevo track` puts them in "
                    "order and tests for a trend, which pairs of checkpoints can miss."
                )
                return

    def _judged_tasks(self, name: str) -> frozenset[str]:
        seeds = self.models[name]
        return frozenset(
            task.id for task in self._tasks[name] if None not in seeds.values(self.metric, task.id)
        )


def _imported(seeds: Scores) -> list[str]:
    return [text for run in seeds.runs for text in imported_verdicts(run, run.metrics, run.tasks)]


def _are_checkpoints(first: Run, second: Run) -> bool:
    ours, theirs = checkpoint_of(first), checkpoint_of(second)
    if ours and theirs and ours != theirs and ours[0] == theirs[0]:
        return True
    return first.name != second.name and _STEP.sub("#", first.name) == _STEP.sub("#", second.name)
