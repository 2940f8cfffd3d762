"""A run in memory: what a run folder's summary holds, in whichever layout it was stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stevo_plugin.benchmark.task import category_of, scene_of
from stevo_plugin.criteria.protocols import PROTOCOLS, Protocol
from stevo_plugin.errors import SetupError
from stevo_plugin.voting.tally import Tally
from stevo_plugin.voting.usage import Usage

SCREENING_NOTICE = "Screening estimate from pixel signals, not a STEVO-Bench score."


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
    annotations: dict[str, dict[str, Any]] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """Keys that another tool wrote, kept as they are."""

    @property
    def scene(self) -> str:
        return scene_of(self.id)

    @property
    def category(self) -> str:
        return category_of(self.level)


@dataclass
class Result:
    """What became of one item. An abstention is a verdict of None; an error leaves the verdict out."""

    verdicts: dict[str, bool | None] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)
    error: str | None = None
    warning: str | None = None
    model_versions: list[str] = field(default_factory=list)
    prediction: str | None = None
    """The key, in `Run.predictions`, of the process that the video was held to."""
    imported: bool = False
    """The reference cast this verdict, under its own rubrics."""


@dataclass
class Judging:
    """One criterion, as one judge or panel saw it."""

    criterion: str
    slug: str
    settings: dict[str, Any] | None = None
    """`judges`, `ensemble_size`, `ensemble_mode`, `rubrics` and `screening`. None for the reference's."""
    results: dict[str, Result] = field(default_factory=dict)
    """By task id. An id that names no task has a result, its error, but no entry."""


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
    predictions: dict[str, dict[str, Any]] = field(default_factory=dict)
    shards: list[str] = field(default_factory=list)
    """The `I/N` parts judged here; empty when the last call was not sharded."""
    usage: Usage = field(default_factory=Usage)
    latest_usage: Usage = field(default_factory=Usage)
    gate: dict[str, Any] | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.protocol_name]

    @property
    def expected(self) -> list[TaskEntry]:
        """Not a task that has left the tasks folder and is kept for its labels or imported verdicts."""
        return [task for task in self.tasks.values() if task.digest] or list(self.tasks.values())

    @property
    def active(self) -> dict[str, Judging]:
        """The judging that the scores use for each criterion: the most recent."""
        return {judging.criterion: judging for judging in self.judgings}

    @property
    def has_rival_judges(self) -> bool:
        """Some criterion has a judging beside the one that the scores use."""
        return len(self.judgings) > len(self.active)

    @property
    def slugs(self) -> list[str]:
        return list(dict.fromkeys(judging.slug for judging in self.judgings))

    @property
    def screening(self) -> bool:
        return any(judging.settings and judging.settings["screening"] for judging in self.active.values())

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

    def answered_by_rule(self, task_id: str, question: str) -> bool:
        """The task requests nothing there, so no vote was needed."""
        tallies = (result.tallies.get(question) for result in self.results(task_id).values())
        return any(tally is not None and tally.planned == 0 for tally in tallies)

    def values(self, metric: str) -> dict[str, bool]:
        """A metric's value for each task that has one."""
        values = {task_id: self.protocol.value(metric, self.verdicts(task_id)) for task_id in self.tasks}
        return {task_id: value for task_id, value in values.items() if value is not None}


def slug_of(judges: Iterable[tuple[str, str]]) -> str:
    """The reference's name for a provider and model, made safe for a file name; a panel's are joined."""
    unsafe = str.maketrans("./\\", "---")
    return "+".join(f"{provider}__{model}".translate(unsafe) for provider, model in judges)
