"""The memory curve: state progress against the seconds for which the subject was hidden.

Timed twins make it an experiment, paired by scene. On other tasks the model chose the lengths, and the curve
only describes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.figures import Final
from stevo_plugin.scoring.halving import Halving, find_halving
from stevo_plugin.scoring.hidden_lengths import (
    SeedVideo,
    by_measured_length,
    figure_of_videos,
    measured_lengths,
)
from stevo_plugin.scoring.table import AnswerTable

METRIC = "state_progress"
_LEAST_GROWTH = 0.5
"""Of the step from one length asked for to the next. A model whose hiding grows less has not followed."""


@dataclass(frozen=True)
class VerdictsAwaited:
    videos: int
    kind: Literal["verdicts_awaited"] = "verdicts_awaited"


@dataclass(frozen=True)
class ScenesUnpaired:
    """They lack a verdict at some length, and are left out at all of them."""

    scenes: tuple[str, ...]
    kind: Literal["scenes_unpaired"] = "scenes_unpaired"


@dataclass(frozen=True)
class LengthsWithoutVerdict:
    asked: tuple[float, ...]
    kind: Literal["lengths_without_verdict"] = "lengths_without_verdict"


@dataclass(frozen=True)
class NoProgressToHalve:
    shortest: float
    kind: Literal["no_progress_to_halve"] = "no_progress_to_halve"


@dataclass(frozen=True)
class OneLength:
    kind: Literal["one_length"] = "one_length"


@dataclass(frozen=True)
class LengthsNotFollowed:
    """From one length asked for to a longer one, the measured length hardly grew."""

    asked: tuple[float, float]
    measured: tuple[float, float]
    kind: Literal["lengths_not_followed"] = "lengths_not_followed"


@dataclass(frozen=True)
class HidingsNotFound:
    videos: int
    of: int
    kind: Literal["hidings_not_found"] = "hidings_not_found"


@dataclass(frozen=True)
class LengthsNotMade:
    """The videos were not seen to hide for this long, so the half-way length leaves them out."""

    asked: tuple[float, ...]
    too_few_left: bool
    kind: Literal["lengths_not_made"] = "lengths_not_made"


MemoryFinding = (
    VerdictsAwaited
    | ScenesUnpaired
    | LengthsWithoutVerdict
    | NoProgressToHalve
    | OneLength
    | LengthsNotFollowed
    | HidingsNotFound
    | LengthsNotMade
)


@dataclass(frozen=True)
class MemoryPoint:
    name: str
    """The seconds asked for or, on a curve that only describes, a range of measured ones."""
    asked: float | None
    videos: Sequence[SeedVideo]
    """Those with a verdict."""
    figure: Final

    @property
    def measured(self) -> float | None:
        """The median, where a hiding and a return were found."""
        lengths = measured_lengths(self.videos)
        return round(median(lengths), 2) if lengths else None

    @property
    def not_found(self) -> int:
        return len(self.videos) - len(measured_lengths(self.videos))

    @property
    def scenes(self) -> int:
        return len({video.task.scene for video in self.videos})


@dataclass(frozen=True)
class MemoryCurve:
    """It has no points while a verdict is awaited."""

    paired: bool
    points: Sequence[MemoryPoint] = ()
    halving: Halving | None = None
    findings: Sequence[MemoryFinding] = ()

    @property
    def made(self) -> list[MemoryPoint]:
        """The points that the half-way length rests on."""
        return _lengths_made(self.points)[0]


def memory_curve(runs: Sequence[Run]) -> MemoryCurve | None:
    """`runs` are the seeds of one model. None where nothing bears on it."""
    table = AnswerTable(runs, sample_only=True)
    timed = _by_length_asked(table)
    groups = timed.values() if timed else by_measured_length(table).values()
    videos = [video for group in groups for video in group]
    if awaited := sum(video.outcome(METRIC).awaited for video in videos):
        return MemoryCurve(bool(timed), findings=[VerdictsAwaited(awaited)])
    if not _judged(videos):
        return None
    return _paired_curve(table, timed) if timed else _descriptive_curve(table)


def _by_length_asked(table: AnswerTable) -> dict[float, list[SeedVideo]]:
    """Also the timed twins that are in no score, because they stand beside the tasks that they come from."""
    groups: dict[float, list[SeedVideo]] = {}
    for seed in table.seeds:
        for task in seed.run.current:
            if task.hidden_for is not None and seed.rows("state_evol")[task.id].sampled:
                groups.setdefault(task.hidden_for, []).append(SeedVideo(seed, task))
    is_experiment = any(
        video.task.id in table.tasks or video.task.listed or video.outcome(METRIC).awaited
        for group in groups.values()
        for video in group
    )
    return dict(sorted(groups.items())) if is_experiment else {}


def _descriptive_curve(table: AnswerTable) -> MemoryCurve:
    points = [_point(table, name, None, videos) for name, videos in by_measured_length(table).items()]
    return MemoryCurve(paired=False, points=[point for point in points if point])


def _paired_curve(table: AnswerTable, timed: Mapping[float, Sequence[SeedVideo]]) -> MemoryCurve:
    # A length that the model could not make at all, or that was not selected, takes no scene with it.
    shares = {asked: by_scene for asked, videos in timed.items() if (by_scene := _shares_by_scene(videos))}
    scenes = sorted({video.task.scene for videos in timed.values() for video in videos})
    paired = {scene for scene in scenes if all(scene in by_scene for by_scene in shares.values())}
    found = [
        _point(table, f"{asked:g}", asked, [video for video in timed[asked] if video.task.scene in paired])
        for asked in shares
    ]
    points = [point for point in found if point]
    made, findings = _lengths_made(points)
    if not_found := sum(point.not_found for point in points):
        findings.append(HidingsNotFound(not_found, sum(len(point.videos) for point in points)))
    if unpaired := tuple(scene for scene in scenes if scene not in paired):
        findings.append(ScenesUnpaired(unpaired))
    if unjudged := tuple(asked for asked in timed if asked not in shares):
        findings.append(LengthsWithoutVerdict(unjudged))
    halving = None
    if len(points) == 1:
        findings.insert(0, OneLength())
    elif points:
        lengths = [point.asked for point in made if point.asked]
        if not_made := tuple(asked for asked in shares if asked not in lengths):
            findings.append(LengthsNotMade(not_made, too_few_left=len(lengths) < 2))
        if len(lengths) > 1:
            by_scene_and_length = [[shares[asked][scene] for asked in lengths] for scene in sorted(paired)]
            halving = find_halving(lengths, by_scene_and_length)
            if halving is None:
                findings.insert(0, NoProgressToHalve(lengths[0]))
    return MemoryCurve(True, points, halving, findings)


def _judged(videos: Sequence[SeedVideo]) -> list[SeedVideo]:
    return [video for video in videos if video.outcome(METRIC).value is not None]


def _point(
    table: AnswerTable, name: str, asked: float | None, videos: Sequence[SeedVideo]
) -> MemoryPoint | None:
    figure = figure_of_videos(table, METRIC, videos)
    return MemoryPoint(name, asked, _judged(videos), figure) if isinstance(figure, Final) else None


def _shares_by_scene(videos: Sequence[SeedVideo]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for video in videos:
        if (value := video.outcome(METRIC).value) is not None:
            values.setdefault(video.task.scene, []).append(value)
    return {scene: fmean(each) for scene, each in values.items()}


def _lengths_made(points: Sequence[MemoryPoint]) -> tuple[list[MemoryPoint], list[MemoryFinding]]:
    """The points whose videos did hide for longer than the one before, and the first that did not follow.

    A video that hides too briefly passes with no memory, and one that ends while hidden fails with any.
    """
    made: list[MemoryPoint] = []
    not_followed: list[MemoryFinding] = []
    last_asked = last_measured = 0.0
    for point in points:
        asked, measured = point.asked, point.measured
        if asked is None or measured is None or point.not_found > len(point.videos) / 2:
            continue
        if made and measured - last_measured < _LEAST_GROWTH * (asked - last_asked):
            not_followed.append(LengthsNotFollowed((last_asked, asked), (last_measured, measured)))
        else:
            made.append(point)
            last_asked, last_measured = asked, measured
    return made, not_followed[:1]
