"""A training curve: each checkpoint's rates, its gaps, and whether each metric is rising or falling.

The test weighs each task's results by the centred rank of their step (Page's scores) and adds them up by
scene. Between equal checkpoints the reverse order is as likely as the true one, which flips the sign of a
scene's sum. So the test counts all sign flips of whole scenes, and with two checkpoints it is the gate's.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import doubtful_verdicts, drift, input_warnings
from stevo_plugin.scoring.intervals import Rate, scene_sums
from stevo_plugin.scoring.paired import ALPHA, holm, scenes_needed
from stevo_plugin.scoring.rates import Scores
from stevo_plugin.scoring.seeds import video_digests
from stevo_plugin.scoring.sign_flips import sign_flip_p
from stevo_plugin.tables import as_csv
from stevo_plugin.text import counted, some

Direction = Literal["rising", "falling", "unclear"]
GapStatus = Literal["generating", "partial", "waiting", "pending", "failed", "stale"]

_CSV_VERSION = 1
_COLUMNS = (
    *("step", "metric", "rate", "ci95_low", "ci95_high", "passed", "judged", "tasks", "seeds"),
    *("status", "reason", "trend", "trend_p", "screening", "run", "schema_version"),
)
# Scenes' sums are rounded to this many levels. That treats both signs alike, so the test stays exact.
_LEVELS = 840
_LEAST_SCENES = scenes_needed(ALPHA / 2)
_PROMPTS = {True: "the benchmark's own", False: "not the benchmark's", None: "not recorded"}


class Trend(NamedTuple):
    direction: Direction
    p_value: float
    """Two-sided, and corrected for the number of metrics."""
    scenes: int
    """How many lean either way."""


def trends(scenes: Sequence[str], results: Mapping[str, Sequence[Sequence[float]]]) -> dict[str, Trend]:
    """`scenes` has each task's scene. A metric's results have a row a checkpoint, and a column a task."""
    sums = {metric: _scene_slopes(scenes, rows) for metric, rows in results.items()}
    p_values = {metric: _two_sided(each) for metric, each in sums.items()}
    # A metric that moved in too few scenes to reach the level takes no share of it (Tarone).
    testable = [metric for metric, each in sums.items() if len(each) >= _LEAST_SCENES]
    corrected = dict(zip(testable, holm([p_values[metric] for metric in testable]), strict=True))
    found = {}
    for metric, each in sums.items():
        p_value = corrected.get(metric, min(1.0, p_values[metric] * (len(testable) + 1)))
        leaning: Direction = "rising" if sum(each) > 0 else "falling"
        found[metric] = Trend(leaning if p_value <= ALPHA else "unclear", p_value, len(each))
    return found


def _scene_slopes(scenes: Sequence[str], rows: Sequence[Sequence[float]]) -> list[int]:
    """In whole numbers, without the scenes that lean neither way."""
    weights = np.arange(1 - len(rows), len(rows), 2)
    by_task = (weights @ np.asarray(rows, dtype=float)).tolist()
    sums = [round(each, 9) for each in scene_sums(zip(scenes, by_task, strict=True))]
    largest = max(map(abs, sums))
    levels = [round(_LEVELS * each / largest) for each in sums if each]
    unit = math.gcd(*levels)
    return [level // unit for level in levels if level]


def _two_sided(sums: Sequence[int]) -> float:
    """The chance that random signs put as little on one side as the true signs do."""
    leaning_down = sums if sum(sums) <= 0 else [-each for each in sums]
    return min(1.0, 2 * sign_flip_p(leaning_down))


class CurveGap(NamedTuple):
    """Why a checkpoint has no rates."""

    status: GapStatus
    reason: str


@dataclass(frozen=True, eq=False)
class Point:
    """One step. Without a gap, every task of `runs` was judged, though the judge may have abstained."""

    step: int
    folders: Sequence[Path]
    """A run folder for each seed."""
    runs: Sequence[Run] = ()
    gap: CurveGap | None = None

    @property
    def status(self) -> str:
        return self.gap.status if self.gap else "judged"

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.runs)

    @cached_property
    def rates(self) -> dict[str, Rate]:
        return self.scores.of()

    def abstentions(self, metric: str) -> int:
        return len(self.scores.tasks) * len(self.runs) - self.rates[metric].judged

    @cached_property
    def scope(self) -> frozenset[object]:
        """Equal for points that are about the same tasks."""
        return frozenset(
            (run.camera, frozenset((task.id, task.digest) for task in run.tasks.values()))
            for run in self.runs
        )

    @cached_property
    def notices(self) -> list[str]:
        found = [notice for run in self.runs for notice in input_warnings(run)]
        found += [each for run in self.runs for each in doubtful_verdicts(run, run.metrics, run.tasks)]
        return list(dict.fromkeys(found))


class Curve:
    def __init__(
        self,
        name: str,
        points: Sequence[Point],
        metrics: Sequence[Metric],
        *,
        judges: Sequence[str],
        screening: bool,
        protocol: str = "",
        problems: Sequence[str] = (),
    ) -> None:
        """`protocol` is a digest of the settings. `problems` are about folders with no place on the curve."""
        self.name, self.metrics, self.problems = name, metrics, problems
        self.judges, self.screening, self.protocol = judges, screening, protocol
        self.points = _on_the_same_tasks(sorted(points, key=lambda point: point.step))
        self.judged = [point for point in self.points if not point.gap]
        self.gaps = [(point.step, point.gap) for point in self.points if point.gap]
        self.tasks = list(self.judged[0].scores.tasks.values()) if self.judged else []

    @property
    def complete(self) -> bool:
        return bool(self.judged) and not (self.gaps or self.problems)

    @cached_property
    def trends(self) -> dict[str, Trend]:
        """Empty with fewer than two points."""
        if len(self.judged) < 2:
            return {}
        # A mean over more seeds varies less, and then the reverse order would not be as likely.
        seeds = min(len(point.runs) for point in self.judged)
        results = {}
        for metric in self.metrics:
            columns = [
                [p.scores.values(metric.name, task.id)[:seeds] for p in self.judged] for task in self.tasks
            ]
            # A task on which the judge ever abstained leans neither way.
            whole = [all(None not in cell for cell in column) for column in columns]
            sums = [[sum(filter(None, cell)) for cell in column] for column in columns]
            results[metric.name] = (np.array(sums).T * whole).tolist()
        return trends([task.scene for task in self.tasks], results)

    @cached_property
    def notices(self) -> list[str]:
        steps_of: dict[str, list[str]] = {}
        for point in self.judged:
            for notice in point.notices:
                steps_of.setdefault(notice, []).append(str(point.step))
        names = [metric.name for metric in self.metrics]
        for before, point in pairwise(self.judged):
            for notice in drift(before.runs[0], point.runs[0], names, point.scores.tasks):
                steps_of.setdefault(notice, []).append(str(point.step))
        return [
            *self._prompt_notices(),
            *self._shared_video_notices(),
            *self._abstention_notices(),
            *self._test_notices(),
            *(f"Step{'s' * (len(steps) > 1)} {some(steps)}: {notice}" for notice, steps in steps_of.items()),
        ]

    def _prompt_notices(self) -> Iterator[str]:
        steps_of: dict[str, dict[str, None]] = {}
        for point in self.judged:
            for run in point.runs:
                kind = _PROMPTS[(run.generator or {}).get("benchmark_prompts")]
                steps_of.setdefault(kind, {})[str(point.step)] = None
        if len(steps_of) > 1:
            kinds = "; ".join(f"{kind} at step {some(steps)}" for kind, steps in steps_of.items())
            yield f"The prompts differ along the curve: {kinds}. Other prompts alone can move a score."
        elif _PROMPTS[False] in steps_of:
            yield "The videos were made from prompts that are not the benchmark's."

    def _shared_video_notices(self) -> Iterator[str]:
        first: dict[str, str] = {}
        shared = []
        for run in (run for point in self.judged for run in point.runs):
            owners = Counter(first.setdefault(digest, run.name) for digest in video_digests(run).values())
            shared += [f"{run.name} has {n} of {name}'s" for name, n in owners.items() if name != run.name]
        if shared:
            yield (
                f"Checkpoints share videos, the same byte for byte: {some(shared)}. "
                "Check that each one's weights were loaded."
            )

    def _abstention_notices(self) -> Iterator[str]:
        for metric in self.metrics:
            counts = [f"{n} at step {p.step}" for p in self.judged if (n := p.abstentions(metric.name))]
            if counts:
                yield f"{metric.name} leaves out the videos on which the judge abstained: {some(counts)}."

    def _test_notices(self) -> Iterator[str]:
        if not self.trends:
            return
        if len(seeds := {len(point.runs) for point in self.judged}) > 1:
            yield f"The steps differ in their number of seeds. The test for trend uses {min(seeds)} of each."
        if (scenes := len({task.scene for task in self.tasks})) < _LEAST_SCENES:
            yield f"No trend can be shown on {counted(scenes, 'scene')}. Use more tasks."

    def as_csv(self) -> str:
        return as_csv(
            _COLUMNS, (self._row(point, each.name) for point in self.points for each in self.metrics)
        )

    def _row(self, point: Point, metric: str) -> dict[str, object]:
        row: dict[str, object] = {
            "step": point.step,
            "metric": metric,
            "seeds": len(point.folders),
            "status": point.status,
            "screening": self.screening,
            "run": " ".join(folder.name for folder in point.folders),
            "schema_version": _CSV_VERSION,
        }
        if trend := self.trends.get(metric):
            row |= {"trend": trend.direction, "trend_p": float(f"{trend.p_value:.4g}")}
        if point.gap:
            return row | {"reason": point.gap.reason}
        rate = point.rates[metric]
        if abstained := point.abstentions(metric):
            row["reason"] = f"The judge abstained on {counted(abstained, 'video')}."
        row |= dict(zip(("ci95_low", "ci95_high"), rate.ci95 or (), strict=True))
        return row | {
            "rate": rate.rate,
            "passed": rate.passed,
            "judged": rate.judged,
            "tasks": len(self.tasks),
        }


def _on_the_same_tasks(points: Sequence[Point]) -> list[Point]:
    """A point that is about other tasks than most are becomes a gap."""
    scopes = Counter(point.scope for point in points if not point.gap)
    usual = max(scopes, key=scopes.__getitem__, default=None)
    other = CurveGap("stale", "Its tasks or its camera mode differ from those of the other checkpoints.")
    return [
        p if p.gap or (p.scope == usual and len(p.scope) == 1) else Point(p.step, p.folders, gap=other)
        for p in points
    ]
