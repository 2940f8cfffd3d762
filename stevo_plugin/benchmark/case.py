"""A case is one task paired with one model's video. A submission is all the cases of an outputs folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from stevo_plugin.benchmark.task import Task

Hiding = Literal["blocker", "darkness", "pan", "none"]


@dataclass(frozen=True)
class Case:
    id: str
    """The map's key, or for a task that the map lacks, the key that it would have."""
    task: Task | None
    """None for an id that names no task."""
    video: Path | None
    """None where the map has no usable entry. The file itself may be absent or damaged."""
    camera: bool = False
    requested_occlusion: str = "none"
    requested_trigger: str = "none"
    hiding: Hiding = "none"
    problem: str | None = None
    """Why this entry of the map cannot be judged, with the fix."""
    url: str | None = field(default=None, repr=False)
    """The entry, where it is a URL. It may be signed, so it is never shown or stored."""

    @property
    def missing(self) -> bool:
        return self.video is None and self.problem is None


@dataclass(frozen=True)
class Submission:
    folder: Path
    name: str
    """The map's stem, or with no map the folder's name."""
    cases: tuple[Case, ...]
    """The map's entries in its order, then the tasks (in a camera run, the scenes) that it lacks."""
    camera: bool
    camera_reason: str
    notices: tuple[str, ...] = ()
