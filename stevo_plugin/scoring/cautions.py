"""What no setting shows, and can still move a score or a comparison."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary import model_versions
from stevo_plugin.scoring.parts import criteria_of
from stevo_plugin.scoring.seeds import checkpoint_of, shared_videos


@dataclass(frozen=True)
class ImportedVerdicts:
    """The reference records neither rubrics nor task content, so its verdicts are never known to match."""

    run: str
    tasks: int
    kind: Literal["imported_verdicts"] = "imported_verdicts"


@dataclass(frozen=True)
class DoubtfulVerdicts:
    run: str
    task_ids: tuple[str, ...]
    warning: str
    """As it stands on the vote."""
    kind: Literal["doubtful_verdicts"] = "doubtful_verdicts"


@dataclass(frozen=True)
class JudgeVersionChanged:
    ours: tuple[str, ...]
    theirs: tuple[str, ...]
    kind: Literal["judge_version_changed"] = "judge_version_changed"


@dataclass(frozen=True)
class PredictionsDiffer:
    task_ids: tuple[str, ...]
    kind: Literal["predictions_differ"] = "predictions_differ"


@dataclass(frozen=True)
class HidingMayBeUnseen:
    """An earlier release may have shown the judge no hidden frame of these, where the other run's saw one."""

    run: str
    task_ids: tuple[str, ...]
    kind: Literal["hiding_may_be_unseen"] = "hiding_may_be_unseen"


@dataclass(frozen=True)
class PromptsDiffer:
    """Rewriting the prompts alone can move a score by tens of points."""

    rewritten: str
    other: str
    other_is_known: bool
    """The other run records that it used the benchmark's prompts."""
    kind: Literal["prompts_differ"] = "prompts_differ"


@dataclass(frozen=True)
class SeedsAreCheckpoints:
    generators: tuple[tuple[str, dict[str, Any]], ...]
    """Each run's name, and what made its videos."""
    kind: Literal["seeds_are_checkpoints"] = "seeds_are_checkpoints"


@dataclass(frozen=True)
class SeedsShareVideos:
    first: str
    second: str
    videos: int
    kind: Literal["seeds_share_videos"] = "seeds_share_videos"


Caution = (
    ImportedVerdicts
    | DoubtfulVerdicts
    | JudgeVersionChanged
    | PredictionsDiffer
    | HidingMayBeUnseen
    | PromptsDiffer
    | SeedsAreCheckpoints
    | SeedsShareVideos
)


def imported_verdicts(run: Run, metrics: Iterable[str], task_ids: Collection[str]) -> list[Caution]:
    tasks = {task_id for task_id, result in _results(run, metrics, task_ids) if result.imported}
    return [ImportedVerdicts(run.name, len(tasks))] if tasks else []


def doubtful_verdicts(run: Run, metrics: Iterable[str], task_ids: Collection[str]) -> list[Caution]:
    """Those with a warning on a vote, such as a bill too small for the video."""
    tasks: dict[str, list[str]] = {}
    for task_id, result in _results(run, metrics, task_ids):
        if result.warning:
            tasks.setdefault(result.warning, []).append(task_id)
    return [DoubtfulVerdicts(run.name, tuple(dict.fromkeys(ids)), warning) for warning, ids in tasks.items()]


def drift(first: Run, second: Run, metrics: Iterable[str], task_ids: Iterable[str]) -> list[Caution]:
    """Changes on the judge's side that no setting controls."""
    criteria = [c for c in criteria_of(first, metrics) if c in first.active and c in second.active]
    ours, theirs = model_versions(first), model_versions(second)
    found: list[Caution] = []
    for name in criteria:
        if ours[name] and theirs[name] and ours[name] != theirs[name]:
            found.append(JudgeVersionChanged(tuple(ours[name]), tuple(theirs[name])))
    if "state" in criteria:
        given, other = _predictions(first), _predictions(second)
        if changed := tuple(t for t in task_ids if t in given and t in other and given[t] != other[t]):
            found.append(PredictionsDiffer(changed))
    if "control" in criteria:
        found += _unseen_hidings(first, second)
    return list(dict.fromkeys(found))


def prompt_warnings(first: Run, second: Run) -> list[Caution]:
    ours, theirs = (run.made_with("benchmark_prompts") for run in (first, second))
    if ours is False and theirs is not False:
        return [PromptsDiffer(first.name, second.name, other_is_known=theirs is not None)]
    if theirs is False and ours is not False:
        return [PromptsDiffer(second.name, first.name, other_is_known=ours is not None)]
    return []


def seed_warnings(runs: Sequence[Run]) -> list[Caution]:
    """Signs that runs which are averaged as seeds are not separate draws from one model."""
    found: list[Caution] = []
    named = [run for run in runs if checkpoint_of(run)]
    if len({checkpoint_of(run) for run in named}) > 1:
        found.append(SeedsAreCheckpoints(tuple((run.name, run.generator or {}) for run in named)))
    for first, second in combinations(runs, 2):
        found += prompt_warnings(first, second)
        if shared := shared_videos(first, [second]):
            found.append(SeedsShareVideos(first.name, second.name, len(shared)))
    return found


def _unseen_hidings(first: Run, second: Run) -> list[Caution]:
    earlier = [run for run in (first, second) if run.active["control"].usual_frames_only]
    if len(earlier) != 1:
        return []
    results = earlier[0].active["control"].results
    denied = tuple(t for t, result in results.items() if result.verdicts.get("occlusion_done") is False)
    return [HidingMayBeUnseen(earlier[0].name, denied)] if denied else []


def _results(run: Run, metrics: Iterable[str], task_ids: Collection[str]) -> Iterator[tuple[str, Result]]:
    active = run.active
    for name in criteria_of(run, metrics):
        if name in active:
            yield from ((t, result) for t, result in active[name].results.items() if t in task_ids)


def _predictions(run: Run) -> dict[str, object]:
    return {
        task_id: run.predictions[result.prediction].answer
        for task_id, result in run.active["state"].results.items()
        if result.prediction in run.predictions
    }
