"""How many seeds a gate needs to catch a drop, worked out before the candidate exists."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from stevo_plugin.criteria.protocols import Protocol
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.noise import Noise, assumed_noise, noise_of_seeds
from stevo_plugin.gate.power import MOST_SEEDS, Outlook, fewest_seeds
from stevo_plugin.gate.rules import GateRules
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, Target
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.paired import ALPHA, scene_numbers
from stevo_plugin.scoring.published import Published
from stevo_plugin.scoring.table import AnswerTable

TEXT_SCENE_SIZES = (3,) * 67 + (2,) * 2 + (1,) * 16
"""The released set: 221 tasks in 85 scenes."""
CAMERA_SCENE_SIZES = (1,) * len(TEXT_SCENE_SIZES)
_STEP = 0.001


@dataclass(frozen=True)
class KnownMetric:
    rate: float
    scene_sizes: Sequence[int]
    """The tasks of each scene that the gate will cover."""
    question_rates: Sequence[float] = ()
    """For a share, the rate of each question that it counts."""
    measured: Noise | None = None
    """From the baseline's seeds, if it has several."""

    def noise(self, drop: float = 0) -> Noise:
        """Between the baseline and a model that is this much worse."""
        if self.question_rates:
            return self.measured or assumed_noise(self.question_rates, self.scene_sizes)
        halfway = self.rate - drop / 2
        if self.measured is None or self.rate in (0, 1):
            return assumed_noise([halfway], self.scene_sizes)
        return self.measured.scaled(halfway * (1 - halfway) / (self.rate * (1 - self.rate)))


@dataclass(frozen=True)
class KnownBaseline:
    name: str
    metrics: Mapping[Target, KnownMetric]
    default_metrics: Sequence[Target]
    """Those that the default gate would watch."""
    scene_sizes: Sequence[int]
    camera: bool
    videos_at_hand: Sequence[int] = field(default_factory=list)
    """For each of its seeds, how many of the planned tasks it has. A published model has none."""

    @property
    def tasks(self) -> int:
        return sum(self.scene_sizes)

    def videos_to_make(self, seeds: int) -> int:
        """For both sides."""
        return 2 * seeds * self.tasks - sum(self.videos_at_hand[:seeds])


class SeedPlanner:
    def __init__(self, baseline: KnownBaseline, gated: Sequence[Target] | None, power: float) -> None:
        """`gated` is None for the default gate. To catch a drop is to fail the gate."""
        self.baseline, self.power = baseline, power
        self.gated = list(baseline.default_metrics if gated is None else gated)
        self._rules = GateRules({}, default_metrics=gated is None)
        for target in self.gated:
            if target not in baseline.metrics:
                raise SetupError(
                    f"{baseline.name} has no rate for {target}, so there is nothing to plan from."
                )

    def seeds_to_catch(self, target: Target, drop: float) -> int | None:
        """For each side. None if no number will do."""
        if drop > self.baseline.metrics[target].rate:
            return None
        return fewest_seeds(lambda seeds: self.chance_to_catch(target, drop, seeds) >= self.power)

    def chance_to_catch(self, target: Target, drop: float, seeds: int) -> float:
        return self._outlook(target, drop).chance_to_catch(drop, seeds)

    def smallest_drop(self, target: Target, seeds: int = MOST_SEEDS) -> float | None:
        """That these seeds catch. None if they would miss even a fall to nothing."""
        possible = math.floor(self.baseline.metrics[target].rate / _STEP)
        drops = (round(steps * _STEP, 3) for steps in range(1, possible + 1))
        return next((drop for drop in drops if self.chance_to_catch(target, drop, seeds) >= self.power), None)

    def chance_to_pass_unchanged(self, seeds: int) -> float:
        """For a model that is as good. It treats the metrics as independent, and so errs low."""
        return math.prod(self._outlook(target).chance_to_pass_unchanged(seeds) for target in self.gated)

    def _outlook(self, target: Target, drop: float = 0) -> Outlook:
        weights = {each: self._rules.weight(each) for each in self.gated}
        if self._rules.default_metrics:  # a metric that never passes gives up its share
            weights = {each: weight for each, weight in weights.items() if self.baseline.metrics[each].rate}
        level = ALPHA * weights[target] / sum(weights.values()) if target in weights else 0
        return Outlook(self.baseline.metrics[target].noise(drop), level, self._rules.margin(target))


def like_published(model: Published, protocol: Protocol, sample: int | None = None) -> KnownBaseline:
    sizes = sampled_sizes(CAMERA_SCENE_SIZES if model.camera else TEXT_SCENE_SIZES, sample)
    questions = [name for name in protocol.question_metrics if name in model.rates]
    metrics = {Target(name): KnownMetric(model.rates[name], sizes) for name in ("task_success", *questions)}
    rates = [model.rates[name] for name in questions]
    metrics[Target("mean_pass_rate")] = KnownMetric(fmean(rates), sizes, question_rates=rates)
    return KnownBaseline(model.model, metrics, list(metrics), sizes, model.camera)


def like_runs(runs: Sequence[Run], named: Sequence[Target], sample: int | None = None) -> KnownBaseline:
    """`runs` are a baseline's seeds. With no `sample`, the plan is for the tasks that they cover."""
    table, first = AnswerTable(runs, sample_only=True), runs[0]
    if not table.finished:
        raise SetupError(
            f"The baseline {table.name} is not finished, so it has no rates yet. Judge the rest."
        )
    planned = first.expected if sample else list(table.tasks.values())
    shares = [name for name, metric in first.metrics.items() if metric.share]
    defaults = [*REQUIRED_DEFAULTS, *first.protocol.question_metrics, *first.extra_criteria, *shares]
    sizes = sampled_sizes(_scene_sizes(planned), sample)
    metrics = {}
    for target in dict.fromkeys([*map(Target, defaults), *named]):
        covered = _scene_sizes([task for task in planned if target.covers(task)])
        own_sample = math.ceil(sum(covered) * sum(sizes) / len(planned))
        if known := _known_metric(table, target, sampled_sizes(covered, own_sample)):
            metrics[target] = known
    watched = [target for target in map(Target, dict.fromkeys(defaults)) if target in metrics]
    if not watched:
        raise SetupError(f"The baseline {table.name} has no verdicts. Judge it, or plan with --like MODEL.")
    at_hand = [sum(not task.missing for task in seed.tasks.values()) for seed in table.seeds]
    videos = [min(count, sum(sizes)) for count in at_hand]
    return KnownBaseline(table.name, metrics, watched, sizes, bool(first.camera), videos)


def sampled_sizes(scene_sizes: Sequence[int], sample: int | None) -> list[int]:
    """A sample takes every scene once before it takes any again."""
    turns = sorted((turn, scene) for scene, size in enumerate(scene_sizes) for turn in range(size))
    return list(Counter(scene for _, scene in turns[:sample]).values())


def _scene_sizes(tasks: Sequence[TaskEntry]) -> list[int]:
    return list(Counter(task.scene for task in tasks).values())


def _known_metric(table: AnswerTable, target: Target, scene_sizes: Sequence[int]) -> KnownMetric | None:
    tasks = [task for task in table.tasks.values() if target.covers(task)]
    figure = table.figure(target.metric, tasks)
    if not isinstance(figure, Final):
        return None
    question_rates = []
    if table.metrics[target.metric].share:
        figures = [table.figure(name, tasks) for name in table.runs[0].protocol.question_metrics]
        question_rates = [each.rate for each in figures if isinstance(each, Final)]
    values = {task.id: [each.value for each in table.outcomes(target.metric, task.id)] for task in tasks}
    whole = [task for task in tasks if None not in values[task.id]]
    measured = None
    if len(table.seeds) > 1 and whole:
        grid = np.array([values[task.id] for task in whole], dtype=float)
        scenes = scene_numbers([task.scene for task in whole])
        measured = noise_of_seeds(grid, scenes, scene_sizes, answers=len(question_rates) or 1)
    return KnownMetric(figure.rate, scene_sizes, question_rates, measured)
