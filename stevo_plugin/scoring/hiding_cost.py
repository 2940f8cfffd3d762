"""The cost of hiding: state progress in full view against hidden, on the scenes that have both.

Each scene counts once, however many hidden variants and seeds it has.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from stevo_plugin.benchmark.task import scene_by_id
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import Run, TaskEntry, joint_name
from stevo_plugin.scoring.answers import Outcome
from stevo_plugin.scoring.cautions import Caution, doubtful_verdicts, drift
from stevo_plugin.scoring.differences import Mismatch, judging_differences
from stevo_plugin.scoring.figures import figure_of
from stevo_plugin.scoring.paired import Pair, Paired
from stevo_plugin.scoring.parts import with_judges_of
from stevo_plugin.scoring.seeds import CHECKPOINT_KEYS
from stevo_plugin.scoring.table import AnswerTable

METRIC = "state_progress"
# By whether the visible side passes, and whether the hidden side does.
_GROUPS = {
    (False, False): "fails_in_view",
    (True, False): "fails_only_hidden",
    (True, True): "passes_both",
    (False, True): "passes_only_hidden",
}


@dataclass(frozen=True)
class SidesJudgedDifferently:
    mismatch: Mismatch
    kind: Literal["sides_judged_differently"] = "sides_judged_differently"


@dataclass(frozen=True)
class VisibleSideScreened:
    run: str
    kind: Literal["visible_side_screened"] = "visible_side_screened"


@dataclass(frozen=True)
class SidesMadeDifferently:
    setting: str
    hidden: str
    visible: str
    kind: Literal["sides_made_differently"] = "sides_made_differently"


@dataclass(frozen=True)
class TwinsHaveNoPose:
    kind: Literal["twins_have_no_pose"] = "twins_have_no_pose"


@dataclass(frozen=True)
class SidesPredictedDifferently:
    scenes: tuple[str, ...]
    kind: Literal["sides_predicted_differently"] = "sides_predicted_differently"


HidingFinding = (
    SidesJudgedDifferently
    | VisibleSideScreened
    | SidesMadeDifferently
    | TwinsHaveNoPose
    | SidesPredictedDifferently
)


@dataclass
class SceneSide:
    """One scene's videos that have a verdict, either the hidden ones or the visible ones."""

    tasks: list[TaskEntry] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    predictions: set[str] = field(default_factory=set)
    awaited: int = 0
    """Its videos whose verdict is still to come."""

    @property
    def passes(self) -> list[float]:
        return [each.value for each in self.outcomes if each.value is not None]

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


class HidingCost:
    """Each side is the seeds of one model. The same runs may stand on both.

    No scene is paired while a verdict is awaited on either side.
    """

    def __init__(self, hidden: Sequence[Run], visible: Sequence[Run]) -> None:
        self._hidden_table = AnswerTable(hidden)
        self.visible_runs = visible
        self.visible_name = joint_name(visible)
        scene_of = _scene_among(self._hidden_table)
        unseen = _sides(self._hidden_table, _is_hidden, scene_of)
        seen = _sides(AnswerTable(visible), _is_in_view, scene_of)
        both = [ScenePair(name, seen[name], unseen[name]) for name in sorted(unseen.keys() & seen.keys())]
        self.awaited = sum(each.visible.awaited + each.hidden.awaited for each in both)
        judged = [each for each in both if each.visible.outcomes and each.hidden.outcomes]
        self.scenes = [] if self.awaited else judged
        self.without_visible_task = sorted(unseen.keys() - seen.keys())
        self.without_verdict = sorted({each.name for each in both} - {each.name for each in judged})
        self.groups = {
            name: [each for each in self.scenes if each.group == name] for name in _GROUPS.values()
        }
        self.visible = figure_of([(each.name, each.visible.outcomes) for each in self.scenes])
        self.hidden = figure_of([(each.name, each.hidden.outcomes) for each in self.scenes])
        pairs = [Pair(s.name, s.name, [s.hidden.share], [s.visible.share]) for s in self.scenes]
        self.paired = Paired(pairs) if pairs else None
        """Hidden less visible."""
        self.derived = sum(any(task.derived for task in each.visible.tasks) for each in self.scenes)

    @property
    def never_hidden(self) -> int:
        """The videos on the hidden side that failed without ever hiding the subject."""
        paired = {task.id for each in self.scenes for task in each.hidden.tasks}
        count = 0
        for seed in self._hidden_table.seeds:
            hiding, progress = seed.rows("occlusion_done"), seed.rows("state_evol")
            count += sum(
                hiding[t].passed is False and progress[t].passed is False for t in paired & hiding.keys()
            )
        return count

    @property
    def findings(self) -> list[HidingFinding | Caution]:
        """What, besides the hiding, may be behind the difference."""
        if not self.scenes:
            return []
        pairs = product(self._hidden_table.runs, self.visible_runs)
        found = [finding for hidden, visible in pairs for finding in _between(hidden, visible)]
        if scenes := tuple(each.name for each in self.scenes if _predictions_differ(each)):
            found.append(SidesPredictedDifferently(scenes))
        used = {task.id for each in self.scenes for task in each.visible.tasks}
        for run in self.visible_runs:
            found += doubtful_verdicts(run, [METRIC], used)
        return list(dict.fromkeys(found))


def cost_of_hiding(hidden: Sequence[Run], visible: Sequence[Run] = ()) -> HidingCost | None:
    """With no `visible`, the runs' own visible tasks are used, and it is None if none of them pairs."""
    if not visible:
        if not any(map(_is_in_view, hidden[0].tasks.values())):
            return None
        cost = HidingCost(hidden, hidden)
        return cost if cost.scenes else None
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


def is_visible_run(run: Run) -> bool:
    return bool(run.tasks) and all(task.visible for task in run.current)


def judged_only_in_view(run: Run) -> bool:
    judged = [task for task in run.current if run.verdicts(task.id)]
    return bool(judged) and all(task.visible for task in judged)


def _is_in_view(task: TaskEntry) -> bool:
    return task.visible and task.occlusion in ("none", "unknown")


def _is_hidden(task: TaskEntry) -> bool:
    return task.occlusion != "none" and not _is_in_view(task)


def _scene_among(hidden: AnswerTable) -> Callable[[TaskEntry], str]:
    """A twin in a folder of its own may be named after one hidden task, and not after their scene."""
    names = {scene_by_id(task.id): task.scene for task in hidden.tasks.values()}
    names |= {task.scene: task.scene for task in hidden.tasks.values()}

    def scene_of(task: TaskEntry) -> str:
        if task.id in hidden.tasks:
            return hidden.tasks[task.id].scene
        return names.get(task.scene) or names.get(scene_by_id(task.id), task.scene)

    return scene_of


def _sides(
    table: AnswerTable, belongs: Callable[[TaskEntry], bool], scene_of: Callable[[TaskEntry], str]
) -> dict[str, SceneSide]:
    """By scene. One with no verdict is empty."""
    sides: dict[str, SceneSide] = {}
    for seed in table.seeds:
        for task in filter(belongs, seed.run.current):
            if task.hidden_for is not None and task.id not in seed.tasks:
                continue  # a timed twin beside the task that it comes from
            outcome = seed.outcomes(METRIC)[task.id]
            [row] = outcome.rows
            if outcome.value is None and not row.sampled:
                continue
            side = sides.setdefault(scene_of(task), SceneSide())
            if outcome.awaited:
                side.awaited += 1
            if outcome.value is None or row.result is None:
                continue
            side.tasks.append(task)
            side.outcomes.append(outcome)
            if vote := seed.run.predictions.get(row.result.prediction or ""):
                side.predictions.add(vote.answer["expected_process"])
    return sides


def _predictions_differ(scene: ScenePair) -> bool:
    hidden, visible = scene.hidden.predictions, scene.visible.predictions
    return bool(hidden) and bool(visible) and hidden != visible


def _between(hidden: Run, visible: Run) -> Iterator[HidingFinding | Caution]:
    if "state" not in hidden.active or "state" not in visible.active:
        return
    yield from map(
        SidesJudgedDifferently, judging_differences(hidden.active["state"], visible.active["state"])
    )
    if visible.screening and not hidden.screening:
        yield VisibleSideScreened(visible.name)
    yield from drift(hidden, visible, [METRIC], ())
    for key in CHECKPOINT_KEYS:
        ours, theirs = hidden.made_with(key), visible.made_with(key)
        if ours is not None and theirs is not None and ours != theirs:
            yield SidesMadeDifferently(key, str(ours), str(theirs))
    if visible.camera and visible.of_twins:
        yield TwinsHaveNoPose()
