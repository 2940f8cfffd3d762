"""checkpoint.json, which says what a run folder's verdicts are about.

A point stands only while its record matches, so a change or a kill leaves a gap and never an old score.
"""

import json
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from stevo_plugin.digests import json_sha256
from stevo_plugin.records import DamagedRecord, read_stored, refuse_newer
from stevo_plugin.runs.layout import CHECKPOINT_RECORD
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.curve_findings import PointFinding, RunNotice, VideosDifferFromManifest
from stevo_plugin.scoring.curve_gaps import CurveGapCause, GapInWords
from stevo_plugin.scoring.notices import PlainNotice
from stevo_plugin.storage import write_json
from stevo_plugin.tracking.checkpoints import Checkpoint

_VERSION = 2
OverwriteStage = Literal["due", "begun", "done"]


@dataclass(frozen=True)
class CheckpointRecord:
    step: int
    seed: int | None
    outputs: str
    """Relative to the run folder, so that a project can move as a whole."""
    protocol: str
    """A digest of the settings and the tasks."""
    sample: int | None = None
    videos: str | None = None
    """A stamp of the videos that were last judged."""
    tasks: list[str] = field(default_factory=list)
    verdicts: str | None = None
    """A digest of the verdicts, once every task has them."""
    gap: Annotated[CurveGapCause, Field(discriminator="kind")] | None = None
    unlike_manifest: list[str] = field(default_factory=list)
    """The tasks whose judged video is not the one that the manifest lists."""
    notices: list[str] = field(default_factory=list)
    """From version 1."""
    overwrite: OverwriteStage | None = None
    """How far it is in the curve's latest overwrite."""
    schema_version: Literal[2] = 2

    @classmethod
    def of(
        cls, checkpoint: Checkpoint, run_folder: Path, protocol: str, sample: int | None
    ) -> "CheckpointRecord":
        outputs = os.path.relpath(checkpoint.folder, run_folder.resolve())
        return cls(checkpoint.step, checkpoint.seed, outputs, protocol, sample)

    def checkpoint(self, run_folder: Path) -> Checkpoint:
        return Checkpoint((run_folder / self.outputs).resolve(), self.step, self.seed)

    @property
    def findings(self) -> list[PointFinding]:
        found: list[PointFinding] = [RunNotice(PlainNotice(text)) for text in self.notices]
        if self.unlike_manifest:
            found.append(VideosDifferFromManifest(tuple(self.unlike_manifest)))
        return found

    def part_on_curve(self, run: Run, criteria: Collection[str]) -> Run:
        """A run folder also keeps the verdicts of a larger sample, and of criteria that were dropped."""
        tasks = {task_id: run.tasks[task_id] for task_id in sorted(self.tasks) if task_id in run.tasks}
        judgings = [
            replace(judging, results={key: each for key, each in judging.results.items() if key in tasks})
            for name, judging in run.active.items()
            if name in criteria
        ]
        return replace(run, tasks=tasks, judgings=judgings)


_FORMAT = TypeAdapter(CheckpointRecord)


def read_records(curve_folder: Path) -> dict[str, CheckpointRecord]:
    """By the name of the run folder."""
    return {path.parent.name: _read(path) for path in curve_folder.glob(f"*/{CHECKPOINT_RECORD}")}


def write_record(run_folder: Path, record: CheckpointRecord) -> None:
    write_json(run_folder / CHECKPOINT_RECORD, asdict(record))


def verdicts_digest(run: Run) -> str:
    tasks = {task.id: [task.digest, task.video_sha256, run.verdicts(task.id)] for task in run.tasks.values()}
    return json_sha256([run.protocol_name, {name: each.settings for name, each in run.active.items()}, tasks])


def _read(path: Path) -> CheckpointRecord:
    try:
        content = json.loads(read_stored(path))
        refuse_newer(path, content, _VERSION)
        if content["schema_version"] == 1:
            content = _from_version_1(content)
        return _FORMAT.validate_python(content)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise DamagedRecord(
            f"{path} is damaged. Delete it and name that checkpoint again: no vote is paid for twice."
        ) from error


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    gap = asdict(GapInWords(*content["gap"])) if content.get("gap") else None
    return content | {"gap": gap, "schema_version": _VERSION}
