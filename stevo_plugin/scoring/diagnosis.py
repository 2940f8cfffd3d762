"""A model's failure modes, and which of them grew since a baseline."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from stevo_plugin.runs.failure_modes import MODE_TITLES, UNCLEAR
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary_format import ModeRanking
from stevo_plugin.scoring.coverage import sampled_tasks
from stevo_plugin.scoring.differences import Mismatch, Unpairable, judging_differences, unpairable
from stevo_plugin.scoring.failure_modes import criterion_rows, failed_videos, failure_modes, ranking
from stevo_plugin.scoring.parts import with_judges_of

UNNAMED = "unnamed"
UNNAMED_TITLE = "No mode named"


@dataclass(frozen=True)
class ModesNotCompared:
    why: Unpairable | Literal["unfinished", "no_shared_task", "none_in_baseline", "none_in_candidate"]
    kind: Literal["modes_not_compared"] = "modes_not_compared"


@dataclass(frozen=True)
class ModesJudgedDifferently:
    mismatch: Mismatch
    kind: Literal["modes_judged_differently"] = "modes_judged_differently"


@dataclass(frozen=True)
class UnnamedInBaseline:
    failures: int
    kind: Literal["unnamed_in_baseline"] = "unnamed_in_baseline"


ModeFinding = ModesNotCompared | ModesJudgedDifferently | UnnamedInBaseline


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
    findings: list[ModeFinding] = field(default_factory=list)


class Diagnosis:
    """`runs` are seeds of one model, and so are `baselines`."""

    def __init__(self, runs: Sequence[Run], baselines: Sequence[Run] = ()) -> None:
        self.modes = failure_modes(runs)
        self.against = {name: compare_modes(runs, baselines, name) for name in self.modes if baselines}
        self.seeds = max(len(runs), len(baselines))


def compare_modes(runs: Sequence[Run], baselines: Sequence[Run], criterion: str) -> ModeComparison:
    baselines = [with_judges_of(baseline, runs[0]) for baseline in baselines]
    if why := unpairable(runs[0], baselines[0]):
        return ModeComparison(0, findings=[ModesNotCompared(why)])
    wanted = {task.id for task in sampled_tasks(runs[0])}
    rows = [row for row in criterion_rows([*runs, *baselines], criterion) if row.task.id in wanted]
    if any(row.awaited for row in rows):
        return ModeComparison(0, findings=[ModesNotCompared("unfinished")])
    verdicts = Counter(row.task.id for row in rows if row.from_judge)
    shared = {task_id for task_id, count in verdicts.items() if count == len(runs) + len(baselines)}
    if not shared:
        return ModeComparison(0, findings=[ModesNotCompared("no_shared_task")])

    now, before = _ranking_on(shared, runs, criterion), _ranking_on(shared, baselines, criterion)
    if before["failed"] and not before["modes"]:
        return ModeComparison(len(shared), findings=[ModesNotCompared("none_in_baseline")])
    if now["failed"] and not now["modes"]:
        return ModeComparison(len(shared), findings=[ModesNotCompared("none_in_candidate")])

    mismatches = judging_differences(runs[0].active[criterion], baselines[0].active[criterion])
    findings: list[ModeFinding] = [ModesJudgedDifferently(each) for each in mismatches]
    if before["unnamed"]:
        findings.append(UnnamedInBaseline(before["unnamed"]))
    changes = _changes(criterion, _per_seed(now, len(runs)), _per_seed(before, len(baselines)))
    return ModeComparison(len(shared), changes, findings)


def mode_rows(found: ModeRanking) -> list[tuple[str, str, int, list[str]]]:
    """The mode, title, count and tasks of each mode, and last those of the videos that have none."""
    entries = [(each["mode"], each["title"], each["count"], each["tasks"]) for each in found["modes"]]
    if found["unnamed"]:
        entries.append((UNNAMED, UNNAMED_TITLE, found["unnamed"], found["unnamed_tasks"]))
    return entries


def _ranking_on(task_ids: set[str], runs: Sequence[Run], criterion: str) -> ModeRanking:
    return ranking(criterion, [each for each in failed_videos(runs, criterion) if each.task.id in task_ids])


def _per_seed(found: ModeRanking, seeds: int) -> dict[str, float]:
    return {mode: count / seeds for mode, _, count, _ in mode_rows(found)}


def _changes(criterion: str, now: Mapping[str, float], before: Mapping[str, float]) -> list[ModeChange]:
    changes = []
    for mode, title in (MODE_TITLES[criterion] | {UNNAMED: UNNAMED_TITLE}).items():
        if mode in now or mode in before:
            old, new = before.get(mode, 0), now.get(mode, 0)
            least_rise = round(new - old - before.get(UNNAMED, 0), 9)
            changes.append(ModeChange(mode, title, old, new, grew=_is_named(mode) and least_rise > 0))
    return sorted(changes, key=lambda each: (not _is_named(each.mode), each.baseline - each.candidate))


def _is_named(mode: str) -> bool:
    return mode not in (UNCLEAR, UNNAMED)
