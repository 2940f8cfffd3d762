"""What a plan knows of a baseline: its rates, its tasks and its noise, from runs or from a published row."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from stevo_plugin.criteria.protocols import Protocol
from stevo_plugin.errors import SetupError
from stevo_plugin.gate.noise import Noise, assumed_noise, noise_of_seeds
from stevo_plugin.gate.spec import REQUIRED_DEFAULTS, Target, require_category
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.paired import scene_numbers
from stevo_plugin.scoring.published import LATER_PUBLISHED, PUBLISHED, Published
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.text import some

TEXT_SCENE_SIZES = (3,) * 67 + (2,) * 2 + (1,) * 16
"""The released set: 221 tasks in 85 scenes."""
CAMERA_SCENE_SIZES = (1,) * len(TEXT_SCENE_SIZES)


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
        before, halfway = self._assumed(0), self._assumed(drop / 2)
        if self.measured is None or not before.of_one_seed:
            return halfway
        return self.measured.scaled(halfway.of_one_seed / before.of_one_seed)

    def _assumed(self, drop: float) -> Noise:
        """The noise depends on the rate. A share's questions are taken to fall in proportion."""
        kept = 1 - drop / self.rate if drop else 1
        return assumed_noise([kept * rate for rate in self.question_rates or [self.rate]], self.scene_sizes)


@dataclass(frozen=True)
class KnownBaseline:
    name: str
    metrics: Mapping[Target, KnownMetric]
    default_metrics: Sequence[Target]
    """Those that the default gate would watch."""
    scene_sizes: Sequence[int]
    videos_at_hand: Sequence[int] = field(default_factory=list)
    """For each of its seeds, how many of the planned tasks it has. A published model has none."""

    @property
    def tasks(self) -> int:
        return sum(self.scene_sizes)

    @property
    def noise_is_measured(self) -> bool:
        return any(each.measured for each in self.metrics.values())

    def videos_to_make(self, seeds: int) -> int:
        """For both sides."""
        return 2 * seeds * self.tasks - sum(self.videos_at_hand[:seeds])


def published_model(name: str) -> Published:
    """Case, spaces and punctuation do not matter, and the start of a name will do where it fits only one."""
    models = {_plain(each.model): each for each in (*PUBLISHED, *LATER_PUBLISHED)}
    wanted = _plain(name)
    fitting = [key for key in models if key == wanted] or [key for key in models if key.startswith(wanted)]
    if len(fitting) != 1:
        names = "; ".join(each.model for each in models.values())
        raise SetupError(f"--like={name} does not name one published model. Choose from: {names}.")
    return models[fitting[0]]


def like_published(model: Published, protocol: Protocol, sample: int | None = None) -> KnownBaseline:
    sizes = sampled_sizes(CAMERA_SCENE_SIZES if model.camera else TEXT_SCENE_SIZES, sample)
    questions = [name for name in protocol.question_metrics if name in model.rates]
    metrics = {Target(name): KnownMetric(model.rates[name], sizes) for name in ("task_success", *questions)}
    rates = [model.rates[name] for name in questions]
    metrics[Target("mean_pass_rate")] = KnownMetric(round(fmean(rates), 6), sizes, question_rates=rates)
    return KnownBaseline(model.model, metrics, list(metrics), sizes)


def like_runs(runs: Sequence[Run], named: Sequence[Target], sample: int | None = None) -> KnownBaseline:
    """`runs` are a baseline's seeds. With no `sample`, the plan is for the tasks that they cover."""
    table, first = AnswerTable(runs, sample_only=True), runs[0]
    if not table.finished:
        raise SetupError(
            f"The baseline {table.name} is not finished, so it has no rates yet. Judge the rest."
        )
    for target in named:
        require_category(target, first.expected)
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
    # The gate does not test a mean of one question.
    watched = [target for target in watched if len(metrics[target].question_rates) != 1]
    if not watched:
        raise SetupError(f"The baseline {table.name} has no verdicts. Judge it, or plan with --like MODEL.")
    at_hand = [sum(not task.missing for task in seed.tasks.values()) for seed in table.seeds]
    videos = [min(count, sum(sizes)) for count in at_hand]
    return KnownBaseline(some([run.name for run in runs], 3), metrics, watched, sizes, videos)


def sampled_sizes(scene_sizes: Sequence[int], sample: int | None) -> list[int]:
    """A sample takes every scene once before it takes any again."""
    turns = sorted((turn, scene) for scene, size in enumerate(scene_sizes) for turn in range(size))
    return list(Counter(scene for _, scene in turns[:sample]).values())


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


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
