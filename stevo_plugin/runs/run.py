"""A run in memory: what a run folder's summary holds, in whichever layout it was stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from stevo_plugin.benchmark.categories import CATEGORY_TITLES, UNCATEGORIZED, category_of
from stevo_plugin.benchmark.task import is_visible, scene_by_id
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.criterion import Criterion, Metric, Question
from stevo_plugin.criteria.extra import ExtraCriterion, as_criterion
from stevo_plugin.criteria.protocols import PROTOCOLS, Protocol, metrics_of
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.input_findings import InputFinding
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.summary_format import EnsembleRecord
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

CATEGORY_ORDER = (*CATEGORY_TITLES, UNCATEGORIZED)
OCCLUSION_ORDER = ("blocker", "darkness", "pan", "none", "unknown")
TwinKind = Literal["visible", "timed"]


@dataclass
class TaskEntry:
    id: str
    level: int | None = None
    occlusion: str = "unknown"
    """blocker, darkness, pan or none; unknown only in a folder that the reference wrote."""
    digest: str | None = None
    """Of all that judges are told about the task. None in a folder that the reference wrote."""
    missing: bool = False
    """The map has no video for it."""
    listed: bool = False
    """It stands in the summary's `tasks`, because it has been judged, tried or opened for labelling."""
    video: Path | None = None
    video_sha256: str | None = None
    frame: Path | None = None
    prompt: str = ""
    derived: bool = False
    """A twin that `stevo twins` made, and none of the benchmark's own tasks."""
    released: bool = False
    """One of the benchmark's own tasks. An earlier release did not record this."""
    hidden_for: float | None = None
    """The seconds of hiding that a timed twin asks for. Any other twin is visible."""
    hidden_seconds: float | None = None
    """The video's longest hiding, as estimated from pixels. None where no hiding or no return was found."""
    annotations: dict[str, dict[str, Any]] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """Keys that another tool wrote, kept as they are."""
    own_scene: str = ""
    """Empty where its id says its scene."""
    own_category: str = ""
    """Empty where its level decides."""

    @property
    def scene(self) -> str:
        return self.own_scene or scene_by_id(self.id)

    @property
    def visible(self) -> bool:
        return self.hidden_for is None and (self.derived or is_visible(self.id))

    @property
    def category(self) -> str:
        return self.own_category or category_of(self.level)


@dataclass
class Judging:
    """One criterion, as one judge or panel saw it."""

    criterion: str
    slug: str
    settings: EnsembleRecord | None = None
    """None for the reference's."""
    results: dict[str, Result] = field(default_factory=dict)
    """By task id. An id that names no task has a result, its error, but no entry."""
    unfinished: dict[str, Literal["cut_off", "stale"]] = field(default_factory=dict)
    """By task id, the items that were selected and have no verdict yet, or whose votes were discarded."""
    commit: str | None = None
    """Of the checkout that gave the authors' prompts, if it had one."""
    weights: dict[str, str] = field(default_factory=dict)
    """By judge, what its server said that it held."""
    usual_frames_only: bool = False
    """The judge may not have been shown a brief hiding: an earlier release judged, or `fps` was set to 1."""

    @property
    def by_authors(self) -> bool:
        """This program asked, with the authors' prompts."""
        return self.settings is not None and self.settings.get("prompts") == "authors"

    @property
    def screening(self) -> bool:
        return self.settings is not None and self.settings["screening"]


@dataclass
class Run:
    folder: Path
    """Where the summary lies; a committed baseline may have nothing else there."""
    name: str
    protocol_name: str = "paper"
    by_judge: bool = False
    """The reference's version B layout, which keeps judges side by side."""
    camera: bool | None = None
    outputs: Path | None = None
    dataset_revision: str | None = None
    tasks: dict[str, TaskEntry] = field(default_factory=dict)
    """Every expected task, judged or not."""
    judgings: list[Judging] = field(default_factory=list)
    """The most recently used comes last."""
    predictions: dict[str, Vote] = field(default_factory=dict)
    shards: list[str] = field(default_factory=list)
    """The `I/N` parts judged here; empty when the last command was not sharded."""
    shard_videos: dict[str, str] = field(default_factory=dict)
    """In a shard, the hash of every video in the outputs folder, for a merge to tell two models apart."""
    sample: list[str] | None = None
    """The ids that --stevo-sample chose, if the last command had it."""
    extra_criteria: dict[str, ExtraCriterion] = field(default_factory=dict)
    generator: dict[str, Any] | None = None
    """What made the videos, as the outputs folder's manifest says."""
    store: Path | None = None
    """The vote store that the last command used, unless it lies beside the run folder."""
    input_findings: list[InputFinding] = field(default_factory=list)
    input_notices: list[str] = field(default_factory=list)
    """What the last command noticed about its inputs. `notices` adds what the results show."""
    usage: Usage = field(default_factory=Usage)
    latest_usage: Usage = field(default_factory=Usage)
    gate: dict[str, Any] | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.protocol_name]

    @property
    def criteria(self) -> dict[str, Criterion]:
        """The built-in ones and the user's own, judged or not."""
        return CRITERIA | {name: as_criterion(name, each) for name, each in self.extra_criteria.items()}

    @property
    def questions(self) -> dict[str, Question]:
        return {each.name: each for criterion in self.criteria.values() for each in criterion.questions}

    @property
    def metrics(self) -> dict[str, Metric]:
        return self.protocol.metrics | metrics_of(self.criteria[name] for name in self.extra_criteria)

    def criterion_of(self, question: str) -> str:
        return next(name for name, each in self.criteria.items() if question in each.verdict_names)

    @property
    def current(self) -> list[TaskEntry]:
        """Not a task that has left the tasks folder and is kept for its labels or imported verdicts."""
        return [task for task in self.tasks.values() if task.digest] or list(self.tasks.values())

    @property
    def scenes(self) -> dict[str, str]:
        """By task id."""
        return {task.id: task.scene for task in self.tasks.values()}

    @property
    def unscored_twins(self) -> set[str]:
        """The ids of derived twins that stand beside hidden tasks, whose scores they must not enter."""
        twins = {task.id for task in self.tasks.values() if task.derived}
        hidden = [task for task in self.current if not task.visible] if twins else []
        if not hidden:
            return set()
        if all(task.derived for task in hidden):  # timed twins, which are then the run's own tasks
            return {task_id for task_id in twins if self.tasks[task_id].visible}
        return twins

    @property
    def expected(self) -> list[TaskEntry]:
        """The tasks that the scores cover."""
        unscored = self.unscored_twins
        return [task for task in self.current if task.id not in unscored]

    @property
    def of_twins(self) -> bool:
        """Its scores are those of twins. The authors' own visible tasks may be among them."""
        return self.twin_kind is not None

    @property
    def twin_kind(self) -> TwinKind | None:
        """Runs that differ in this have no task in common, whatever their ids."""
        twins = [task for task in self.expected if task.derived]
        if not twins:
            return None
        return "visible" if all(task.visible for task in twins) else "timed"

    @property
    def active(self) -> dict[str, Judging]:
        """The judging that the scores use for each criterion: the most recent."""
        return {judging.criterion: judging for judging in self.judgings}

    @property
    def active_in_order(self) -> dict[str, Judging]:
        """The same, in the order of the criteria."""
        active = self.active
        return {name: active[name] for name in self.criteria if name in active}

    @property
    def has_rival_judges(self) -> bool:
        """Some criterion has a judging beside the one that the scores use."""
        return len(self.judgings) > len(self.active)

    @property
    def slugs(self) -> list[str]:
        return list(dict.fromkeys(judging.slug for judging in self.judgings))

    @property
    def screening(self) -> bool:
        return any(judging.screening for judging in self.active.values())

    @property
    def by_authors(self) -> bool:
        """Its built-in criteria have the authors' prompts. A folder holds only one set."""
        return any(judging.by_authors for judging in self.active.values())

    def made_with(self, key: str) -> Any:
        """What the manifest says of the videos, such as their `seed`. None where it does not say."""
        return self.generator.get(key) if self.generator else None

    def judging(self, criterion: str, slug: str | None) -> Judging | None:
        """With no slug, whichever judge has the criterion."""
        return next((j for j in self.judgings if j.criterion == criterion and slug in (None, j.slug)), None)

    def judged_by(self, slug: str) -> "Run":
        if slug not in self.slugs:
            raise SetupError(f"{self.name} has no judge {slug!r}. It has: {', '.join(self.slugs) or 'none'}.")
        return replace(self, judgings=[judging for judging in self.judgings if judging.slug == slug])

    def results(self, task_id: str) -> dict[str, Result]:
        """By criterion."""
        return {
            name: judging.results[task_id]
            for name, judging in self.active.items()
            if task_id in judging.results
        }

    def verdicts(self, task_id: str) -> dict[str, bool | None]:
        return {
            name: value
            for result in self.results(task_id).values()
            for name, value in result.verdicts.items()
        }


def joint_name(runs: Iterable[Run]) -> str:
    """Of the seeds of one model."""
    return " + ".join(run.name for run in runs)
