"""What a reader of a ranking should know about the models in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.cautions import (
    Caution,
    doubtful_verdicts,
    drift,
    imported_verdicts,
    prompt_warnings,
    seed_warnings,
)
from stevo_plugin.scoring.differences import Mismatch, Unpairable, differences, unpairable
from stevo_plugin.scoring.figures import Final, Unfinished
from stevo_plugin.scoring.leaderboard import Leaderboard
from stevo_plugin.scoring.notices import Notice, input_warnings
from stevo_plugin.scoring.seeds import checkpoint_of, shared_videos

_STEP = re.compile(r"(step|ckpt|checkpoint|epoch|iter)s?[-_=]?\d+k?", re.IGNORECASE)


@dataclass(frozen=True)
class ModelUnfinished:
    model: str
    metrics: tuple[str, ...]
    kind: Literal["model_unfinished"] = "model_unfinished"


@dataclass(frozen=True)
class NotComparable:
    models: tuple[str, str]
    mismatches: tuple[Mismatch, ...]
    kind: Literal["not_comparable"] = "not_comparable"


@dataclass(frozen=True)
class NotPaired:
    models: tuple[str, str]
    why: Unpairable
    kind: Literal["not_paired"] = "not_paired"


@dataclass(frozen=True)
class ModelsShareVideos:
    models: tuple[str, str]
    task_ids: tuple[str, ...]
    kind: Literal["models_share_videos"] = "models_share_videos"


@dataclass(frozen=True)
class OwnCriterionDiffers:
    models: tuple[str, str]
    mismatch: Mismatch
    kind: Literal["own_criterion_differs"] = "own_criterion_differs"


@dataclass(frozen=True)
class JudgedOnDifferentTasks:
    models: tuple[str, ...]
    metric: str
    kind: Literal["judged_on_different_tasks"] = "judged_on_different_tasks"


@dataclass(frozen=True)
class LookLikeCheckpoints:
    models: tuple[str, str]
    kind: Literal["look_like_checkpoints"] = "look_like_checkpoints"


@dataclass(frozen=True)
class AboutModels:
    """`models` is empty where the finding names its runs itself."""

    models: tuple[str, ...]
    finding: Caution | Notice
    kind: Literal["about_models"] = "about_models"


RankingFinding = (
    ModelUnfinished
    | NotComparable
    | NotPaired
    | ModelsShareVideos
    | OwnCriterionDiffers
    | JudgedOnDifferentTasks
    | LookLikeCheckpoints
    | AboutModels
)


def ranking_findings(board: Leaderboard) -> list[RankingFinding]:
    found = [*_between_models(board), *_different_tasks(board)]
    for name in board.models:
        found += _within_model(board, name)
    for first, second in combinations(board.models, 2):
        if _are_checkpoints(board.models[first].runs[0], board.models[second].runs[0]):
            found.append(LookLikeCheckpoints((first, second)))
            break
    return [each for index, each in enumerate(found) if each not in found[:index]]


def _between_models(board: Leaderboard) -> Iterator[RankingFinding]:
    group_of = {each.model: each.group for each in board.ranked}
    explained: set[frozenset[int]] = set()
    for (first, second), mismatches in board.mismatches.items():
        groups = frozenset((group_of[first], group_of[second]))
        same_group = len(groups) == 1
        # One pair is enough to explain why two groups are apart.
        if mismatches and (same_group or groups not in explained):
            explained.add(groups)
            yield NotComparable((first, second), tuple(mismatches))
        for caution in prompt_warnings(board.models[first].runs[0], board.models[second].runs[0]):
            yield AboutModels((), caution)
        if same_group:
            yield from _within_group(board, first, second)


def _within_group(board: Leaderboard, first: str, second: str) -> Iterator[RankingFinding]:
    pair = (first, second)
    ours, theirs = board.models[first].runs[0], board.models[second].runs[0]
    if why := unpairable(ours, theirs):
        yield NotPaired(pair, why)
    if shared := shared_videos(ours, board.models[second].runs):
        yield ModelsShareVideos(pair, tuple(shared))
    if not board.mismatches[pair]:
        for mismatch in differences(ours, theirs, ours.extra_criteria, ()):
            yield OwnCriterionDiffers(pair, mismatch)
        for caution in drift(ours, theirs, board.metrics, ours.tasks):
            yield AboutModels(pair, caution)


def _different_tasks(board: Leaderboard) -> Iterator[RankingFinding]:
    for group in board.groups:
        ranked = [name for name in group if isinstance(board.figures[name][board.metric], Final)]
        if len({_judged_tasks(board, name) for name in ranked}) > 1:
            yield JudgedOnDifferentTasks(tuple(ranked), board.metric)


def _judged_tasks(board: Leaderboard, name: str) -> frozenset[str]:
    table = board.models[name]
    return frozenset(
        task.id
        for task in board.tasks_of(name)
        if all(outcome.value is not None for outcome in table.outcomes(board.metric, task.id))
    )


def _within_model(board: Leaderboard, name: str) -> Iterator[RankingFinding]:
    runs = board.models[name].runs
    if unfinished := tuple(m for m, figure in board.figures[name].items() if isinstance(figure, Unfinished)):
        yield ModelUnfinished(name, unfinished)
    yield from (AboutModels((name,), each) for each in seed_warnings(runs))
    for run in runs:
        yield from (AboutModels((), each) for each in imported_verdicts(run, run.metrics, run.tasks))
        yield from (AboutModels((name,), each) for each in input_warnings(run))
        yield from (AboutModels((), each) for each in doubtful_verdicts(run, run.metrics, run.tasks))


def _are_checkpoints(first: Run, second: Run) -> bool:
    ours, theirs = checkpoint_of(first), checkpoint_of(second)
    if ours and theirs and ours != theirs and ours[0] == theirs[0]:
        return True
    return first.name != second.name and _STEP.sub("#", first.name) == _STEP.sub("#", second.name)
