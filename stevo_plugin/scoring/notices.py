"""What a reader of a run's scores should know about its inputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from stevo_plugin.benchmark.findings import MatchedByName
from stevo_plugin.benchmark.task import is_visible
from stevo_plugin.runs.input_findings import InputFinding
from stevo_plugin.runs.prompts_used import asked_beside_the_authors
from stevo_plugin.runs.run import Run, TwinKind


@dataclass(frozen=True)
class PlainNotice:
    """From a summary that stored the sentence alone."""

    text: str
    kind: Literal["plain"] = "plain"


@dataclass(frozen=True)
class TwinsLeftOut:
    twins: int
    kind: Literal["twins_left_out"] = "twins_left_out"


@dataclass(frozen=True)
class ScoresOfTwins:
    twins: TwinKind = "visible"
    kind: Literal["scores_of_twins"] = "scores_of_twins"


@dataclass(frozen=True)
class TasksShareVideos:
    task_ids: tuple[str, ...]
    videos: int
    kind: Literal["tasks_share_videos"] = "tasks_share_videos"


@dataclass(frozen=True)
class NoHidingAsked:
    """These pass observation control by rule, although their ids do not mark them as visible."""

    task_ids: tuple[str, ...]
    kind: Literal["no_hiding_asked"] = "no_hiding_asked"


@dataclass(frozen=True)
class ReferenceFindsNoHiding:
    """The same under the authors' prompts, whose rule knows only the benchmark's own form of task."""

    task_ids: tuple[str, ...]
    kind: Literal["reference_finds_no_hiding"] = "reference_finds_no_hiding"


@dataclass(frozen=True)
class NotTheAuthorsPrompts:
    """In a run under the authors' prompts: the user's own criteria, and `diagnosis`."""

    asked: tuple[str, ...]
    kind: Literal["not_the_authors_prompts"] = "not_the_authors_prompts"


@dataclass(frozen=True)
class HidingShown:
    """The judge's usual frames would all have missed the hiding in these videos, so it was shown others."""

    task_ids: tuple[str, ...]
    kind: Literal["hiding_shown"] = "hiding_shown"


Notice = (
    PlainNotice
    | InputFinding
    | TwinsLeftOut
    | ScoresOfTwins
    | TasksShareVideos
    | NoHidingAsked
    | ReferenceFindsNoHiding
    | NotTheAuthorsPrompts
    | HidingShown
)


def notices_of(run: Run) -> list[Notice]:
    tasks = [task for task in run.expected if task.listed]
    control = run.active["control"].results if "control" in run.active else {}
    by_rule = [t.id for t in tasks if t.id in control and control[t.id].by_rule("occlusion_done")]
    beside_the_authors = tuple(asked_beside_the_authors(run))
    return [
        *map(PlainNotice, run.input_notices),
        *run.input_findings,
        *twin_notices(run),
        *same_video_notices({task.id: task.video_sha256 for task in tasks if task.video_sha256}),
        *by_rule_notices(by_rule, by_authors=run.by_authors),
        *([NotTheAuthorsPrompts(beside_the_authors)] if beside_the_authors else []),
        *sampling_notices(run),
    ]


def input_warnings(run: Run) -> list[Notice]:
    """The notices that bear on its scores."""
    harmless = MatchedByName | NotTheAuthorsPrompts | HidingShown
    return [notice for notice in notices_of(run) if not isinstance(notice, harmless)]


def sampling_notices(run: Run) -> list[Notice]:
    results = (each for judging in run.active.values() for each in judging.results.items())
    resampled = sorted({task_id for task_id, result in results if result.sampling})
    return [HidingShown(tuple(resampled))] if resampled else []


def twin_notices(run: Run) -> list[Notice]:
    if unscored := run.unscored_twins:
        return [TwinsLeftOut(len(unscored))]
    return [ScoresOfTwins(run.twin_kind)] if run.twin_kind else []


def same_video_notices(digests: Mapping[str, str]) -> list[Notice]:
    """`digests` holds the hash of each task's video."""
    groups: dict[str, list[str]] = {}
    for task_id, digest in digests.items():
        groups.setdefault(digest, []).append(task_id)
    shared = [group for group in groups.values() if len(group) > 1]
    if not shared:
        return []
    return [TasksShareVideos(tuple(task_id for group in shared for task_id in group), len(shared))]


def by_rule_notices(task_ids: Iterable[str], *, by_authors: bool = False) -> list[Notice]:
    """`task_ids` are the tasks that ask for no hiding."""
    unmarked = tuple(task_id for task_id in task_ids if not is_visible(task_id))
    if not unmarked:
        return []
    return [ReferenceFindsNoHiding(unmarked) if by_authors else NoHidingAsked(unmarked)]
