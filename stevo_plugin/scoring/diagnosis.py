"""A model's failure modes as tables, and which of them grew since a baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from stevo_plugin.runs.failure_modes import (
    MODE_TITLES,
    UNCLEAR,
    failed_videos,
    failure_modes,
    judged_tasks,
    ranking,
)
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary_format import CriterionModes, ModeRanking
from stevo_plugin.scoring.comparability import judging_differences, unpairable
from stevo_plugin.scoring.coverage import sampled_tasks
from stevo_plugin.scoring.parts import with_judges_of
from stevo_plugin.tables import Block, Table
from stevo_plugin.text import counted, some

UNNAMED = "unnamed"
UNNAMED_TITLE = "No mode named"
_GROUPINGS = {"by_category": "by category", "by_occlusion": "by kind of hiding"}
_LEADING_MODES = 3
_MOST_NAMES, _NAMES_WIDTH = 5, 58


@dataclass(frozen=True)
class ModeChange:
    """Videos on the shared tasks. With seeds, a count is the mean for one seed."""

    mode: str
    title: str
    baseline: float
    candidate: float
    grew: bool
    """Even if all of the baseline's failures that have no mode were of this one."""


@dataclass(frozen=True)
class ModeComparison:
    """One criterion, on the tasks that have a verdict in every run of both sides."""

    tasks: int
    changes: list[ModeChange] = field(default_factory=list)
    """The largest rise first. Empty where the two cannot be compared."""
    notes: list[str] = field(default_factory=list)


def compare_modes(runs: Sequence[Run], baselines: Sequence[Run], criterion: str) -> ModeComparison:
    baselines = [with_judges_of(baseline, runs[0]) for baseline in baselines]
    if why := unpairable(runs[0], baselines[0]):
        return ModeComparison(0, notes=[f"The {criterion} failure modes are not compared, because {why}."])
    shared = {task.id for task in sampled_tasks(runs[0])}
    shared = shared.intersection(*(judged_tasks(run, criterion) for run in (*runs, *baselines)))
    if not shared:
        return ModeComparison(0, notes=[f"No task has a {criterion} verdict in the baseline too."])
    now, before = (
        ranking(criterion, [video for video in failed_videos(side, criterion) if video.task.id in shared])
        for side in (runs, baselines)
    )
    for side, found in (("The baseline", before), ("This run", now)):
        if found["failed"] and not found["modes"]:
            fix = " Judge it again with --stevo-diagnose." * (criterion == "state")
            note = f"{side} names no mode for its {criterion} failures, so the modes are not compared.{fix}"
            return ModeComparison(len(shared), notes=[note])
    notes = [
        f"The two were judged differently, which can move the counts. They differ in {difference}."
        for difference in judging_differences(runs[0].active[criterion], baselines[0].active[criterion])
    ]
    if before["unnamed"]:
        notes.append(
            f"The baseline has {counted(before['unnamed'], 'failure')} with no mode, which could be of any. "
            "A rise that these could explain is not marked."
        )
    changes = _changes(criterion, _per_seed(now, len(runs)), _per_seed(before, len(baselines)))
    return ModeComparison(len(shared), changes, notes)


def _per_seed(found: ModeRanking, seeds: int) -> dict[str, float]:
    return {mode: count / seeds for mode, _, count, _ in mode_rows(found)}


def _changes(criterion: str, now: Mapping[str, float], before: Mapping[str, float]) -> list[ModeChange]:
    changes = [
        ModeChange(
            mode,
            title,
            before.get(mode, 0),
            now.get(mode, 0),
            mode not in (UNCLEAR, UNNAMED)
            and round(now.get(mode, 0) - before.get(mode, 0) - before.get(UNNAMED, 0), 9) > 0,
        )
        for mode, title in (MODE_TITLES[criterion] | {UNNAMED: UNNAMED_TITLE}).items()
        if mode in now or mode in before
    ]
    return sorted(changes, key=lambda each: (each.mode in (UNCLEAR, UNNAMED), each.baseline - each.candidate))


def mode_rows(found: ModeRanking) -> list[tuple[str, str, int, list[str]]]:
    """The mode, title, count and tasks of each mode, and last those of the videos that have none."""
    entries = [(each["mode"], each["title"], each["count"], each["tasks"]) for each in found["modes"]]
    if found["unnamed"]:
        entries.append((UNNAMED, UNNAMED_TITLE, found["unnamed"], found["unnamed_tasks"]))
    return entries


class Diagnosis:
    """`runs` are seeds of one model, and so are `baselines`."""

    def __init__(self, runs: Sequence[Run], baselines: Sequence[Run] = ()) -> None:
        self.modes = failure_modes(runs)
        self.against = {name: compare_modes(runs, baselines, name) for name in self.modes if baselines}
        self._seeds = max(len(runs), len(baselines))

    def to_json(self) -> dict[str, Any]:
        against = {name: asdict(comparison) for name, comparison in self.against.items()}
        return {"failure_modes": self.modes, "failure_mode_changes": against or None}

    def rows(self) -> Iterator[dict[str, object]]:
        for name, found in self.modes.items():
            groups = [("failure_modes", "all", found)] + [
                (f"failure_modes_{grouping}", group, each)
                for grouping, rankings in _groups(found).items()
                for group, each in rankings.items()
            ]
            for grouping, group, each in groups:
                for mode, _, count, tasks in mode_rows(each):
                    place = {"grouping": grouping, "group": group, "metric": f"{name}.{mode}"}
                    yield place | {"count": count, "failed": each["failed"], "tasks": " ".join(tasks)}
        for name, comparison in self.against.items():
            for change in comparison.changes:
                place = {
                    "grouping": "failure_mode_changes",
                    "group": "shared",
                    "metric": f"{name}.{change.mode}",
                }
                yield place | {"count": change.candidate, "baseline_count": change.baseline}

    def blocks(self) -> Iterator[Block]:
        for name, found in self.modes.items():
            yield from _ranked(name, found)
            if (comparison := self.against.get(name)) and (found["modes"] or comparison.changes):
                yield from self._compared(name, comparison)

    def _compared(self, criterion: str, comparison: ModeComparison) -> Iterator[Block]:
        rows = [
            [
                each.title,
                *map(count_text, (each.baseline, each.candidate)),
                f"grew by {count_text(each.candidate - each.baseline)}" * each.grew,
            ]
            for each in comparison.changes
        ]
        if rows:
            shared = counted(comparison.tasks, "shared task") + ", for one seed" * (self._seeds > 1)
            title = f"{criterion.capitalize()} failures against the baseline, on {shared}"
            yield Table(title, ("mode", "baseline", "now", "change"), rows)
        yield from comparison.notes


def first_names(names: Sequence[str]) -> str:
    """As many as leave a table within a terminal's width."""
    fitting = [text for most in range(1, _MOST_NAMES + 1) if len(text := some(names, most)) <= _NAMES_WIDTH]
    return fitting[-1] if fitting else some(names, 1)


def count_text(count: float) -> str:
    return f"{round(count, 1):g}"


def _groups(found: CriterionModes) -> dict[str, dict[str, ModeRanking]]:
    return {"by_category": found["by_category"], "by_occlusion": found["by_occlusion"]}


def _ranked(criterion: str, found: CriterionModes) -> Iterator[Block]:
    failed = counted(found["failed"], "video")
    if found["modes"]:
        rows = [[title, str(count), first_names(tasks)] for _, title, count, tasks in mode_rows(found)]
        yield Table(f"Why {criterion} failed, in {failed}", ("mode", "videos", "tasks"), rows)
        for grouping, rankings in _groups(found).items():
            rows = [[group, str(each["failed"]), _leading(each)] for group, each in rankings.items()]
            title = f"{criterion.capitalize()} failures {_GROUPINGS[grouping]}"
            yield Table(title, ("group", "failed", "most common modes"), rows)
    if criterion == "state" and found["unnamed"]:
        yield (
            f"State failed in {counted(found['unnamed'], 'video')} with no diagnosis. To get one, "
            "judge again with --stevo-diagnose: one more call for each."
        )
    elif found["failed"] and not found["modes"]:
        yield f"{criterion.capitalize()} failed in {failed}, for which no stored vote names a mode."


def _leading(found: ModeRanking) -> str:
    return some([f"{count} {mode}" for mode, _, count, _ in mode_rows(found)], _LEADING_MODES)
