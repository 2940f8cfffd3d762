"""The memory curve as a table, sentences, JSON and flat rows."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, assert_never

from stevo_plugin.reporting.figures import figure_cells, figure_with_interval, passed_text
from stevo_plugin.scoring.figures import figure_record
from stevo_plugin.scoring.halving import Halving
from stevo_plugin.scoring.hidden_lengths import NOT_FOUND
from stevo_plugin.scoring.memory_curve import (
    METRIC,
    HidingsNotFound,
    LengthsNotFollowed,
    LengthsNotMade,
    LengthsWithoutVerdict,
    MemoryCurve,
    MemoryFinding,
    MemoryPoint,
    NoProgressToHalve,
    OneLength,
    ScenesUnpaired,
    VerdictsAwaited,
)
from stevo_plugin.tables import Block, Table
from stevo_plugin.text import counted, some

ESTIMATE_NOTICE = "The measured length of a hiding is an estimate from pixels. It changes no verdict."
MEMORY_COLUMNS = ("hidden_for", "hidden_seconds", "seconds_low", "seconds_high")
DESCRIPTIVE_NOTICE = (
    "This curve is descriptive: the model chose how long to hide each subject, and the scenes differ from "
    "one length to the next. `stevo twins --hidden-for 1 2 4 8` makes the experiment."
)


def memory_blocks(curve: MemoryCurve) -> Iterator[Block]:
    if curve.points:
        yield _table(curve)
    if curve.halving:
        yield halving_text(curve.halving, curve)
    yield from memory_findings(curve)
    yield from memory_notes(curve)


def memory_json(curve: MemoryCurve) -> dict[str, Any]:
    return {
        "metric": METRIC,
        "design": "paired" if curve.paired else "descriptive",
        "points": [
            {
                "group": point.name,
                "hidden_for": point.asked,
                "hidden_seconds": point.measured,
                "not_found": point.not_found,
                "scenes": point.scenes,
                **figure_record(point.figure),
            }
            for point in curve.points
        ],
        "halving": asdict(curve.halving) if curve.halving else None,
        "notes": [*memory_findings(curve), *memory_notes(curve)],
        "findings": [asdict(finding) for finding in curve.findings],
    }


def memory_rows(curve: MemoryCurve) -> Iterator[dict[str, object]]:
    about: dict[str, object] = {"grouping": "by_hidden_seconds", "metric": METRIC}
    if curve.paired:
        about |= {"grouping": "memory_curve", "derived": True}
    for point in curve.points:
        lengths = {"group": point.name, "hidden_for": point.asked, "hidden_seconds": point.measured}
        yield about | lengths | figure_cells(point.figure)
    if halving := curve.halving:
        low, high = halving.ci95
        group = "at_least_half" if halving.halved_by else "never_halved"
        yield about | {
            "group": group,
            "hidden_for": halving.seconds,
            "seconds_low": low,
            "seconds_high": high,
        }


def memory_title(curve: MemoryCurve) -> str:
    if curve.paired:
        scenes = counted(curve.points[0].scenes, "scene")
        return f"State progress by the length of the hiding, paired on {scenes}"
    return "State progress by the measured length of the hiding"


def point_title(point: MemoryPoint) -> str:
    return "none found" if point.name == NOT_FOUND else f"{point.name} s"


def measured_text(point: MemoryPoint) -> str:
    return "n/a" if point.measured is None else f"{point.measured:.1f} s"


def halving_text(halving: Halving, curve: MemoryCurve) -> str:
    made = curve.made
    low, high = halving.ci95
    interval = f"95% interval {low:g} s or more" if high is None else f"95% interval {low:g} to {high:g} s"
    [longest] = [point for point in made if point.asked == halving.seconds]
    kept = (
        f"longest hiding that keeps at least half the progress at {point_title(made[0])} is "
        f"{point_title(longest)} (measured {measured_text(longest)})"
    )
    if high is None and low == made[0].asked:
        return f"Too few scenes pass to place where progress halves ({interval}). In these videos the {kept}."
    if halving.halved_by is None:
        return f"The {kept}, the longest that was made ({interval})."
    return f"The {kept}. Progress halves by {halving.halved_by:g} s ({interval})."


def memory_notes(curve: MemoryCurve) -> list[str]:
    if not curve.points:
        return []
    return [ESTIMATE_NOTICE] if curve.paired else [DESCRIPTIVE_NOTICE, ESTIMATE_NOTICE]


def memory_findings(curve: MemoryCurve) -> list[str]:
    return [_finding_text(finding) for finding in curve.findings]


def _finding_text(finding: MemoryFinding) -> str:
    match finding:
        case VerdictsAwaited():
            verdicts = counted(finding.videos, "state verdict")
            return f"The memory curve waits for {verdicts}. Finish judging first."
        case ScenesUnpaired():
            return (
                "Left out of the memory curve for lack of a verdict at every length: "
                f"{counted(len(finding.scenes), 'scene')} ({some(finding.scenes, 3)})."
            )
        case LengthsWithoutVerdict():
            return f"No video has a state verdict at {some([f'{each:g} s' for each in finding.asked])}."
        case NoProgressToHalve():
            return (
                f"No scene progresses at {finding.shortest:g} s, the shortest hiding, so there is nothing to "
                "halve. Try a shorter one, or the visible twins: the process may fail even in full view."
            )
        case OneLength():
            return "One length makes no curve. Give `stevo twins --hidden-for` several."
        case LengthsNotFollowed():
            return (
                f"Warning: asked for {finding.asked[0]:g} and {finding.asked[1]:g} s, the model hid the "
                f"subject for {finding.measured[0]:.1f} and {finding.measured[1]:.1f} s. It did not follow "
                "the lengths asked for, so read the curve by the measured ones."
            )
        case HidingsNotFound():
            return (
                f"In {finding.videos} of {counted(finding.of, 'video')} no hiding or no return was found. "
                "Their verdicts count at the length asked for, and may say nothing about memory."
            )
        case LengthsNotMade():
            unseen = (
                f"Most videos were not seen to hide for {some([f'{each:g} s' for each in finding.asked])}"
            )
            result = (
                "no half-way length is given" if finding.too_few_left else "the half-way length omits them"
            )
            return f"{unseen} and come back, so {result}. Watch a few: they may be too short for the hiding."
        case _:
            assert_never(finding)


def _table(curve: MemoryCurve) -> Table:
    header = ("asked for" if curve.paired else "hidden for", "median measured", "rate (95% interval)")
    rows = [
        [
            point_title(point),
            measured_text(point),
            figure_with_interval(point.figure),
            passed_text(point.figure),
        ]
        for point in curve.points
    ]
    return Table(f"Memory curve. {memory_title(curve)}, in %", (*header, "videos passed"), rows)
