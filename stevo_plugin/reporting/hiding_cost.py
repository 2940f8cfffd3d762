"""The cost of hiding as tables, JSON and flat rows."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, assert_never

from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.diagnosis import first_names
from stevo_plugin.reporting.differences import mismatch_text
from stevo_plugin.reporting.figures import figure_cells, figure_with_interval, passed_text
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.scoring.cautions import Caution
from stevo_plugin.scoring.figures import figure_record
from stevo_plugin.scoring.hiding_cost import (
    METRIC,
    HidingCost,
    HidingFinding,
    SidesJudgedDifferently,
    SidesMadeDifferently,
    SidesPredictedDifferently,
    TwinsHaveNoPose,
    VisibleSideScreened,
)
from stevo_plugin.scoring.paired import Paired
from stevo_plugin.tables import Block, Table, points_with_interval
from stevo_plugin.text import counted, some

GROUP_TITLES = {
    "fails_in_view": "Fails even in view",
    "fails_only_hidden": "Fails only when hidden",
    "passes_both": "Passes both",
    "passes_only_hidden": "Passes only when hidden",
}


def hiding_blocks(cost: HidingCost) -> Iterator[Block]:
    if cost.paired:
        yield _rates_table(cost, cost.paired)
        yield _scenes_table(cost)
    elif not cost.awaited:
        yield f"No scene has a state verdict both when hidden and in {cost.visible_name}."
    yield from hiding_notes(cost)
    yield from (f"Warning: {warning}" for warning in hiding_warnings(cost))


def hiding_json(cost: HidingCost) -> dict[str, Any]:
    return {
        "metric": METRIC,
        "visible_runs": [run.name for run in cost.visible_runs],
        "scenes": len(cost.scenes),
        "awaited": cost.awaited,
        "derived": cost.derived,
        "visible": figure_record(cost.visible),
        "hidden": figure_record(cost.hidden),
        "difference": cost.paired.difference if cost.paired else None,
        "ci95": list(cost.paired.interval) if cost.paired else None,
        "groups": {name: [each.name for each in scenes] for name, scenes in cost.groups.items()},
        "mixed": [each.name for each in cost.scenes if each.mixed],
        "without_verdict": cost.without_verdict,
        "without_visible_task": cost.without_visible_task,
        "notes": hiding_notes(cost),
        "warnings": hiding_warnings(cost),
        "findings": [asdict(finding) for finding in cost.findings],
    }


def hiding_rows(cost: HidingCost) -> Iterator[dict[str, object]]:
    if cost.paired is None:
        return
    about = {"grouping": "cost_of_hiding", "metric": METRIC, "derived": cost.derived > 0}
    yield about | {"group": "visible"} | figure_cells(cost.visible)
    yield about | {"group": "hidden"} | figure_cells(cost.hidden)
    low, high = cost.paired.interval
    yield about | {"group": "difference", "rate": cost.paired.difference, "ci95_low": low, "ci95_high": high}
    for name, scenes in cost.groups.items():
        yield about | {"group": name, "count": len(scenes), "tasks": " ".join(each.name for each in scenes)}


def hiding_notes(cost: HidingCost) -> list[str]:
    if cost.awaited:
        return [
            f"The cost of hiding waits for {counted(cost.awaited, 'state verdict')}. Finish judging first."
        ]
    notes = []
    if cost.derived:
        notes.append(
            f"The visible tasks of {counted(cost.derived, 'scene')} are twins derived by pytest-stevo. "
            "The benchmark's authors did not write them."
        )
    if mixed := sum(scene.mixed for scene in cost.scenes):
        notes.append(
            f"In {counted(mixed, 'scene')}, some hidden videos pass and some fail. Such a scene is "
            "sorted as failing when hidden, and its share of passes enters the rate."
        )
    if cost.never_hidden:
        notes.append(
            f"{counted(cost.never_hidden, 'video')} on the hidden side failed without ever hiding the "
            "subject, which says nothing of what the model does out of sight."
        )
    left_out = {"a verdict on one side": cost.without_verdict, "a visible task": cost.without_visible_task}
    for reason, scenes in left_out.items():
        if scenes:
            notes.append(
                f"Left out for lack of {reason}: {counted(len(scenes), 'scene')} ({some(scenes, 3)})."
            )
    return notes


def hiding_warnings(cost: HidingCost) -> list[str]:
    return [caution_text(f) if isinstance(f, Caution) else _finding_text(f) for f in cost.findings]


def _finding_text(finding: HidingFinding) -> str:
    match finding:
        case SidesJudgedDifferently():
            difference = mismatch_text(finding.mismatch)
            return f"The hidden and the visible run were judged differently. They differ in {difference}."
        case VisibleSideScreened():
            return f"{finding.run}: {SCREENING_NOTICE}"
        case SidesMadeDifferently():
            return (
                f"The hidden videos were made with {finding.setting} {finding.hidden}, and the visible ones "
                f"with {finding.visible}."
            )
        case TwinsHaveNoPose():
            return "Twins have no camera pose. Check that the model's default pose kept the subject in view."
        case SidesPredictedDifferently():
            return (
                f"The two sides were held to different predictions in {counted(len(finding.scenes), 'scene')}"
                f": {some(finding.scenes)}. Judge the visible run with --stevo-predictions=HIDDEN_RUN."
            )
        case _:
            assert_never(finding)


def _rates_table(cost: HidingCost, paired: Paired) -> Table:
    sides = {f"in view ({cost.visible_name})": cost.visible, "hidden": cost.hidden}
    rows = [[name, figure_with_interval(figure), passed_text(figure)] for name, figure in sides.items()]
    rows.append(["difference", points_with_interval(paired.difference, paired.interval), ""])
    scenes = counted(len(cost.scenes), "paired scene")
    title = f"The cost of hiding: state progress on {scenes}, each counted once, in %"
    return Table(title, ("side", "rate (95% interval)", "videos passed"), rows)


def _scenes_table(cost: HidingCost) -> Table:
    rows = [
        [GROUP_TITLES[name], str(len(scenes)), first_names([each.name for each in scenes])]
        for name, scenes in cost.groups.items()
        if scenes or name != "passes_only_hidden"
    ]
    return Table("Scenes by outcome", ("outcome", "scenes", "names"), rows)
