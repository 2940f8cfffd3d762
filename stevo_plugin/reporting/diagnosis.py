"""Failure modes as tables, JSON and flat rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, assert_never

from stevo_plugin.reporting.differences import UNPAIRABLE_BECAUSE, mismatch_text
from stevo_plugin.runs.summary_format import CriterionModes, ModeRanking
from stevo_plugin.scoring.diagnosis import (
    Diagnosis,
    ModeChange,
    ModeComparison,
    ModeFinding,
    ModesJudgedDifferently,
    ModesNotCompared,
    UnnamedInBaseline,
    mode_rows,
)
from stevo_plugin.tables import Block, Table
from stevo_plugin.text import counted, some

_GROUPINGS = {"by_category": "by category", "by_occlusion": "by kind of hiding"}
_LEADING_MODES = 3
_MOST_NAMES, _NAMES_WIDTH = 5, 58


def diagnosis_blocks(diagnosis: Diagnosis) -> Iterator[Block]:
    for criterion, found in diagnosis.modes.items():
        yield from _ranked(criterion, found)
        comparison = diagnosis.against.get(criterion)
        if comparison and comparison.changes:
            yield _changes_table(criterion, comparison, diagnosis.seeds)
        if comparison and (found["modes"] or comparison.changes):
            yield from mode_notes(criterion, comparison)


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, Any]:
    against = {
        criterion: asdict(comparison) | {"notes": mode_notes(criterion, comparison)}
        for criterion, comparison in diagnosis.against.items()
    }
    return {"failure_modes": diagnosis.modes, "failure_mode_changes": against or None}


def diagnosis_rows(diagnosis: Diagnosis) -> Iterator[dict[str, object]]:
    for criterion, found in diagnosis.modes.items():
        yield from _ranking_rows("failure_modes", "all", criterion, found)
        for grouping, rankings in _groups(found).items():
            for group, each in rankings.items():
                yield from _ranking_rows(f"failure_modes_{grouping}", group, criterion, each)
    for criterion, comparison in diagnosis.against.items():
        for change in comparison.changes:
            yield {
                "grouping": "failure_mode_changes",
                "group": "shared",
                "metric": f"{criterion}.{change.mode}",
                "count": change.candidate,
                "baseline_count": change.baseline,
            }


def mode_notes(criterion: str, comparison: ModeComparison) -> list[str]:
    return [_finding_text(criterion, finding) for finding in comparison.findings]


def first_names(names: Sequence[str]) -> str:
    """As many as leave a table within a terminal's width."""
    for most in range(_MOST_NAMES, 1, -1):
        if len(text := some(names, most)) <= _NAMES_WIDTH:
            return text
    return some(names, 1)


def count_text(count: float) -> str:
    return f"{round(count, 1):g}"


def _finding_text(criterion: str, finding: ModeFinding) -> str:
    match finding:
        case ModesNotCompared():
            return _not_compared_text(criterion, finding)
        case ModesJudgedDifferently():
            return (
                "The two were judged differently, which can move the counts. "
                f"They differ in {mismatch_text(finding.mismatch)}."
            )
        case UnnamedInBaseline():
            return (
                f"The baseline has {counted(finding.failures, 'failure')} with no mode, which could be of "
                "any. A rise that these could explain is not marked."
            )
        case _:
            assert_never(finding)


def _not_compared_text(criterion: str, finding: ModesNotCompared) -> str:
    match finding.why:
        case "twins" | "camera":
            return (
                f"The {criterion} failure modes are not compared, because {UNPAIRABLE_BECAUSE[finding.why]}."
            )
        case "unfinished":
            return f"The {criterion} failure modes are not compared until both runs are finished."
        case "no_shared_task":
            return f"No task has a {criterion} verdict in the baseline too."
        case "none_in_baseline" | "none_in_candidate":
            side = "The baseline" if finding.why == "none_in_baseline" else "This run"
            text = f"{side} names no mode for its {criterion} failures, so the modes are not compared."
            return f"{text} Judge it again with --stevo-diagnose." if criterion == "state" else text
        case _:
            assert_never(finding.why)


def _groups(found: CriterionModes) -> dict[str, dict[str, ModeRanking]]:
    return {"by_category": found["by_category"], "by_occlusion": found["by_occlusion"]}


def _ranking_rows(
    grouping: str, group: str, criterion: str, found: ModeRanking
) -> Iterator[dict[str, object]]:
    for mode, _, count, tasks in mode_rows(found):
        yield {
            "grouping": grouping,
            "group": group,
            "metric": f"{criterion}.{mode}",
            "count": count,
            "failed": found["failed"],
            "tasks": " ".join(tasks),
        }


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


def _changes_table(criterion: str, comparison: ModeComparison, seeds: int) -> Table:
    shared = counted(comparison.tasks, "shared task")
    title = f"{criterion.capitalize()} failures against the baseline, on {shared}"
    if seeds > 1:
        title += ", for one seed"
    return Table(title, ("mode", "baseline", "now", "change"), [_change_row(c) for c in comparison.changes])


def _change_row(change: ModeChange) -> list[str]:
    growth = f"grew by {count_text(change.candidate - change.baseline)}" if change.grew else ""
    return [change.title, count_text(change.baseline), count_text(change.candidate), growth]
