"""Ranking models. Only final figures are ranked, and only beside those judged under the same protocol."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.best import CONTROL_METRICS, Contest, contest_among
from stevo_plugin.scoring.breakdown import HEADLINE
from stevo_plugin.scoring.cautions import imported_verdicts
from stevo_plugin.scoring.coverage import is_complete
from stevo_plugin.scoring.differences import Mismatch, differences, origin_mismatch
from stevo_plugin.scoring.figures import Figures, Unmeasured, final_rate
from stevo_plugin.scoring.paired import Paired, holm, task_pairs
from stevo_plugin.scoring.parts import sample_size, scored_part
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.scoring.unseen_hidings import unseen_hidings_between


@dataclass(frozen=True)
class RankedModel:
    model: str
    group: int
    """Models of one group share a protocol."""
    rank: int | None
    """Within the group. None without a final figure for the ranking metric."""
    runs: list[str]
    complete: bool
    screening: bool
    metrics: Figures
    by_category: dict[str, Figures]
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
    """Of this pair alone, whatever else is compared."""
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
        self.whole_runs = models
        self._together = together
        self.category = category
        self.models = {name: AnswerTable([scored_part(run) for run in runs]) for name, runs in models.items()}
        self.metrics = {name: each for table in self.models.values() for name, each in table.metrics.items()}
        self.figures = {name: self._figures(name, self.tasks_of(name)) for name in models}
        """By model, in the category if there is one."""
        self.metric = metric or max((*HEADLINE, *self.metrics), key=self._models_measured_on)
        self.mismatches = {pair: self._mismatches_between(*pair) for pair in combinations(models, 2)}
        groups = self._partition(lambda mismatches: not mismatches)
        self.groups = [sorted(group, key=self._sort_key) for group in groups]
        self.ranked: list[RankedModel] = []
        self.differences: list[RunDifference] = []
        for number, group in enumerate(self.groups, start=1):
            self.ranked += [self._ranked(name, number, group) for name in group]
            for each in self.metrics:
                self.differences += self._differences(number, group, each)

    @property
    def ranked_by(self) -> str:
        return f"{self.metric}@{self.category}" if self.category else self.metric

    def contest(self, group: int) -> Contest[str] | None:
        """Among the group's models that have a final figure, as on a training curve."""
        finished = [name for name in self.groups[group - 1] if self._rate(name) is not None]
        # Reversed, so that of equal models the one that is ranked first is the best.
        tables = {name: self.models[name] for name in reversed(finished)}
        return contest_among(tables, self.metric, category=self.category, most_paired=len(tables))

    def unranked(self, group: int) -> list[str]:
        return [name for name in self.groups[group - 1] if self._rate(name) is None]

    def control_of(self, models: Sequence[str]) -> str | None:
        """The metric to show beside their ranks. None where control was not judged."""
        for metric in CONTROL_METRICS:
            if metric != self.metric and any(
                not isinstance(self.figures[name].get(metric), Unmeasured | None) for name in models
            ):
                return metric
        return None

    def runs_of(self, models: Iterable[RankedModel]) -> list[Run]:
        """All of their seeds, whole."""
        return [run for each in models for run in self.whole_runs[each.model]]

    def tasks_of(self, name: str) -> list[TaskEntry]:
        """Those that the ranks and pairs cover."""
        return [task for task in self.models[name].tasks.values() if self.category in (None, task.category)]

    def judged_alike(self) -> list[list[RankedModel]]:
        """The groups, with camera and text models joined where nothing else parts them."""

        def alike(mismatches: Sequence[Mismatch]) -> bool:
            return {each.kind for each in mismatches} in (set(), {"camera"}, {"camera", "task_content"})

        return [[each for each in self.ranked if each.model in part] for part in self._partition(alike)]

    def _figures(self, name: str, tasks: Sequence[TaskEntry] | None = None) -> Figures:
        """With those of another model's own criteria, which are unmeasured."""
        return {metric: self.models[name].figure(metric, tasks) for metric in self.metrics}

    def _models_measured_on(self, metric: str) -> int:
        return sum(not isinstance(figures[metric], Unmeasured) for figures in self.figures.values())

    def _rate(self, name: str) -> float | None:
        return final_rate(self.figures[name][self.metric])

    def _sort_key(self, name: str) -> tuple[bool, float]:
        """The best first, and those without a rate last."""
        rate = self._rate(name)
        return rate is None, -(rate or 0)

    def _mismatches_between(self, first: str, second: str) -> list[Mismatch]:
        ours, theirs = self.models[first].runs, self.models[second].runs
        # A user's own criterion parts no models, unless they are ranked by it.
        metrics = [*ours[0].protocol.metrics, self.metric]
        found = []
        for one, other in product(ours, theirs):
            found += differences(one, other, metrics, one.tasks)
            found += unseen_hidings_between(one, other, one.tasks)
        if not found and _has_imported(ours) != _has_imported(theirs):
            return [origin_mismatch(ours_by_reference=_has_imported(ours))]
        return list(dict.fromkeys(found))

    def _partition(self, tolerable: Callable[[Sequence[Mismatch]], bool]) -> list[list[str]]:
        def fits(earlier: str, name: str) -> bool:
            if self.models[earlier].runs[0].twin_kind != self.models[name].runs[0].twin_kind:
                return False
            return self._together or tolerable(self.mismatches[earlier, name])

        parts: list[list[str]] = []
        for name in self.models:
            for part in parts:
                if all(fits(earlier, name) for earlier in part):
                    part.append(name)
                    break
            else:
                parts.append([name])
        return parts

    def _ranked(self, name: str, number: int, group: Sequence[str]) -> RankedModel:
        runs, rate = self.whole_runs[name], self._rate(name)
        rank = None
        if rate is not None:
            rank = 1 + sum(other is not None and other > rate for other in map(self._rate, group))
        return RankedModel(
            model=name,
            group=number,
            rank=rank,
            runs=[run.name for run in runs],
            complete=all(map(is_complete, runs)),
            screening=any(run.screening for run in runs),
            metrics=self._figures(name),
            by_category=self.models[name].by_category(),
            camera=any(run.camera for run in runs),
            sample=sample_size(runs),
            generators=[run.generator for run in runs],
        )

    def _differences(self, number: int, group: Sequence[str], metric: str) -> Iterator[RunDifference]:
        tests = {}
        for first, second in combinations(group, 2):
            ours, theirs = self.models[first], self.models[second]
            own_criterion = metric in ours.runs[0].extra_criteria and not self._together
            if own_criterion and differences(ours.runs[0], theirs.runs[0], [metric], ()):
                continue
            if pairs := task_pairs(ours, theirs, metric, self.tasks_of(first)):
                tests[first, second] = Paired(pairs)
        adjusted = holm([paired.p_two_sided for paired in tests.values()])
        for ((first, second), paired), p_adjusted in zip(tests.items(), adjusted, strict=True):
            yield RunDifference(
                model=first,
                against=second,
                group=number,
                metric=metric,
                difference=paired.difference,
                ci95=[round(bound, 6) for bound in paired.interval],
                p_value=paired.p_two_sided,
                p_adjusted=p_adjusted,
                tasks=paired.tasks,
                category=self.category,
            )


def _has_imported(runs: Sequence[Run]) -> bool:
    return any(imported_verdicts(run, run.metrics, run.tasks) for run in runs)
