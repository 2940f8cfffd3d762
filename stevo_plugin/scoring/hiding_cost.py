"""The cost of hiding: state progress in full view against hidden, on the scenes that have both.

Each scene counts once, however many hidden variants and seeds it has.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import SCREENING_NOTICE, Run, TaskEntry
from stevo_plugin.scoring.comparability import doubtful_verdicts, drift, judging_differences
from stevo_plugin.scoring.diagnosis import first_names
from stevo_plugin.scoring.intervals import pooled_rate
from stevo_plugin.scoring.paired import Pair, Paired
from stevo_plugin.scoring.parts import with_judges_of
from stevo_plugin.tables import Block, Table, percent_with_interval, points_with_interval
from stevo_plugin.text import counted, some

METRIC = "state_progress"
GROUP_TITLES = {
    "fails_in_view": "Fails even in view",
    "fails_only_hidden": "Fails only when hidden",
    "passes_both": "Passes both",
    "passes_only_hidden": "Passes only when hidden",
}
# By whether the visible side passes, and whether the hidden side does.
_GROUPS = dict(zip(((False, False), (True, False), (True, True), (False, True)), GROUP_TITLES, strict=True))


@dataclass
class SceneSide:
    """One scene's videos that have a verdict, either the hidden ones or the visible ones."""

    tasks: list[TaskEntry] = field(default_factory=list)
    passes: list[float] = field(default_factory=list)
    predictions: set[str] = field(default_factory=set)

    @property
    def share(self) -> float:
        return sum(self.passes) / len(self.passes)


@dataclass(frozen=True)
class ScenePair:
    name: str
    visible: SceneSide
    hidden: SceneSide

    @property
    def group(self) -> str:
        """A side passes only if all of its videos do."""
        return _GROUPS[all(self.visible.passes), all(self.hidden.passes)]

    @property
    def mixed(self) -> bool:
        """Its hidden videos disagree."""
        return 0 < self.hidden.share < 1


def _is_in_view(task: TaskEntry) -> bool:
    return task.visible and task.occlusion in ("none", "unknown")


def _is_hidden(task: TaskEntry) -> bool:
    return task.occlusion != "none" and not _is_in_view(task)


def is_visible_run(run: Run) -> bool:
    return bool(run.tasks) and all(task.visible for task in run.current)


def judged_only_in_view(run: Run) -> bool:
    return {task.visible for task in run.current if run.verdicts(task.id)} == {True}


def _sides(runs: Iterable[Run], *, visible: bool) -> dict[str, SceneSide]:
    """By scene. One with no verdict is empty."""
    sides: dict[str, SceneSide] = {}
    for run in runs:
        values, sample = run.values(METRIC), set(run.tasks if run.sample is None else run.sample)
        for task in filter(_is_in_view if visible else _is_hidden, run.current):
            if task.id in sample:
                sides.setdefault(task.scene, SceneSide())
            if task.id in values:
                side = sides.setdefault(task.scene, SceneSide())
                side.tasks.append(task)
                side.passes.append(values[task.id])
                if vote := run.predictions.get(run.active["state"].results[task.id].prediction or ""):
                    side.predictions.add(vote.answer["expected_process"])
    return sides


class HidingCost:
    """Each side is the seeds of one model. The same runs may stand on both."""

    def __init__(self, hidden: Sequence[Run], visible: Sequence[Run]) -> None:
        self._runs = hidden, visible
        unseen, seen = _sides(hidden, visible=False), _sides(visible, visible=True)
        self.scenes = [
            ScenePair(name, seen[name], side)
            for name, side in sorted(unseen.items())
            if side.passes and name in seen and seen[name].passes
        ]
        self.without_visible_task = sorted(unseen.keys() - seen.keys())
        self.without_verdict = sorted((unseen.keys() & seen.keys()) - {scene.name for scene in self.scenes})
        self.groups = {name: [each for each in self.scenes if each.group == name] for name in GROUP_TITLES}
        self.visible = pooled_rate((each.name, each.visible.passes) for each in self.scenes)
        self.hidden = pooled_rate((each.name, each.hidden.passes) for each in self.scenes)
        pairs = [
            Pair(each.name, each.name, [each.hidden.share], [each.visible.share]) for each in self.scenes
        ]
        self.paired = Paired(pairs) if pairs else None
        """Hidden less visible."""
        self.derived = sum(any(task.derived for task in each.visible.tasks) for each in self.scenes)
        self.visible_name = " + ".join(run.name for run in visible)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.derived:
            notes.append(
                f"The visible tasks of {counted(self.derived, 'scene')} are twins derived by pytest-stevo. "
                "The benchmark's authors did not write them."
            )
        if mixed := sum(scene.mixed for scene in self.scenes):
            notes.append(
                f"In {counted(mixed, 'scene')}, some hidden videos pass and some fail. Such a scene is "
                "sorted as failing when hidden, and its share of passes enters the rate."
            )
        if unhidden := self._never_hidden():
            notes.append(
                f"{counted(unhidden, 'video')} on the hidden side failed without ever hiding the subject, "
                "which says nothing of what the model does out of sight."
            )
        for reason, scenes in (
            ("a verdict on one side", self.without_verdict),
            ("a visible task", self.without_visible_task),
        ):
            if scenes:
                notes.append(
                    f"Left out for lack of {reason}: {counted(len(scenes), 'scene')} ({some(scenes, 3)})."
                )
        return notes

    def _never_hidden(self) -> int:
        ids = {task.id for each in self.scenes for task in each.hidden.tasks}
        verdicts = (run.verdicts(task_id) for run in self._runs[0] for task_id in ids)
        return sum(each.get("occlusion_done") is each.get("state_evol") is False for each in verdicts)

    @property
    def warnings(self) -> list[str]:
        """What, besides the hiding, may be behind the difference."""
        found = [text for pair in product(*self._runs) for text in _mismatches(*pair)] if self.scenes else []
        if other := [
            each.name
            for each in self.scenes
            if each.hidden.predictions
            and each.visible.predictions
            and each.hidden.predictions != each.visible.predictions
        ]:
            found.append(
                f"The two sides were held to different predictions in {counted(len(other), 'scene')}: "
                f"{some(other)}. Judge the visible run with --stevo-predictions=HIDDEN_RUN."
            )
        used = {task.id for each in self.scenes for task in each.visible.tasks}
        found += [text for run in self._runs[1] for text in doubtful_verdicts(run, [METRIC], used)]
        return list(dict.fromkeys(found))

    def to_json(self) -> dict[str, Any]:
        return {
            "metric": METRIC,
            "visible_runs": [run.name for run in self._runs[1]],
            "scenes": len(self.scenes),
            "derived": self.derived,
            "visible": asdict(self.visible),
            "hidden": asdict(self.hidden),
            "difference": self.paired and self.paired.difference,
            "ci95": self.paired and list(self.paired.interval),
            "groups": {name: [each.name for each in scenes] for name, scenes in self.groups.items()},
            "mixed": [each.name for each in self.scenes if each.mixed],
            "without_verdict": self.without_verdict,
            "without_visible_task": self.without_visible_task,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def rows(self) -> Iterator[dict[str, object]]:
        if self.paired is None:
            return
        about = {"grouping": "cost_of_hiding", "metric": METRIC, "derived": bool(self.derived)}
        for name, side in (("visible", self.visible), ("hidden", self.hidden)):
            yield (
                about
                | {"group": name, "passed": side.passed, "judged": side.judged}
                | _figures(side.rate, side.ci95)
            )
        yield about | {"group": "difference"} | _figures(self.paired.difference, self.paired.interval)
        for name, scenes in self.groups.items():
            yield about | {
                "group": name,
                "count": len(scenes),
                "tasks": " ".join(each.name for each in scenes),
            }

    def blocks(self) -> Iterator[Block]:
        if self.paired is None:
            yield f"No scene has a state verdict both when hidden and in {self.visible_name}."
        else:
            rates = [
                [title, percent_with_interval(side.rate, side.ci95), f"{side.passed} of {side.judged}"]
                for title, side in ((f"in view ({self.visible_name})", self.visible), ("hidden", self.hidden))
            ]
            rates.append(
                ["difference", points_with_interval(self.paired.difference, self.paired.interval), ""]
            )
            paired = counted(len(self.scenes), "paired scene")
            title = f"The cost of hiding: state progress on {paired}, each counted once, in %"
            yield Table(title, ("side", "rate (95% interval)", "videos passed"), rates)
            groups = [
                [GROUP_TITLES[name], str(len(scenes)), first_names([each.name for each in scenes])]
                for name, scenes in self.groups.items()
                if scenes or name != "passes_only_hidden"
            ]
            yield Table("Scenes by outcome", ("outcome", "scenes", "names"), groups)
        yield from self.notes
        yield from (f"Warning: {warning}" for warning in self.warnings)


def _figures(rate: float | None, interval: Sequence[float] | None) -> dict[str, object]:
    return dict(zip(("rate", "ci95_low", "ci95_high"), (rate, *(interval or (None, None))), strict=True))


def _mismatches(hidden: Run, visible: Run) -> Iterator[str]:
    if "state" not in hidden.active or "state" not in visible.active:
        return
    for difference in judging_differences(hidden.active["state"], visible.active["state"]):
        yield f"The hidden and the visible run were judged differently. They differ in {difference}."
    if visible.screening and not hidden.screening:
        yield f"{visible.name}: {SCREENING_NOTICE}"
    yield from drift(hidden, visible, [METRIC], ())
    for key in ("model", "checkpoint", "step"):
        ours, theirs = ((run.generator or {}).get(key) for run in (hidden, visible))
        if None not in (ours, theirs) and ours != theirs:
            yield f"The hidden videos were made with {key} {ours}, and the visible ones with {theirs}."
    if visible.camera and visible.of_twins:
        yield "Twins have no camera pose. Check that the model's default pose kept the subject in view."


def cost_of_hiding(hidden: Sequence[Run], visible: Sequence[Run] = ()) -> HidingCost | None:
    """With no `visible`, the runs' own visible tasks are used, and it is None if none of them pairs."""
    if not visible:
        cost = HidingCost(hidden, hidden) if any(map(_is_in_view, hidden[0].tasks.values())) else None
        return cost if cost and cost.scenes else None
    for run in hidden:
        if not any(map(_is_hidden, run.current)):
            raise SetupError(
                f"{run.name} has no hidden task. Give the hidden run first: HIDDEN --visible RUN."
            )
    for run in visible:
        if not any(map(_is_in_view, run.current)):
            raise SetupError(
                f"--visible: {run.name} has no visible task, whose id would end in _00. Make some with "
                "`stevo twins`, then generate and judge them."
            )
    return HidingCost(hidden, [with_judges_of(run, hidden[0]) for run in visible])
