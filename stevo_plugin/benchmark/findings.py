"""What loading an outputs folder finds out about its map, its manifest and its tasks."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.benchmark.task_findings import TaskFinding


@dataclass(frozen=True)
class GeneratorRunning:
    folder: str
    kind: Literal["generator_running"] = "generator_running"


@dataclass(frozen=True)
class VideosUnmade:
    """The generator ended early. `failed` are the tasks on which it recorded a failure."""

    folder: str
    failed: tuple[str, ...]
    first_reason: str
    kind: Literal["videos_unmade"] = "videos_unmade"


@dataclass(frozen=True)
class UnreadableJson:
    """A file beside the map that cannot be read, and looks like no map."""

    file: str
    map_file: str
    kind: Literal["unreadable_json"] = "unreadable_json"


@dataclass(frozen=True)
class MatchedByName:
    videos: int
    kind: Literal["matched_by_name"] = "matched_by_name"


@dataclass(frozen=True)
class VideosOfNoTask:
    files: tuple[str, ...]
    kind: Literal["videos_of_no_task"] = "videos_of_no_task"


@dataclass(frozen=True)
class MixedIds:
    scene_ids: tuple[str, ...]
    task_ids: tuple[str, ...]
    camera: bool
    kind: Literal["mixed_ids"] = "mixed_ids"


@dataclass(frozen=True)
class CameraNameOverruled:
    """The folder is named after a camera model, and its ids are those of a text model's run."""

    model: str
    kind: Literal["camera_name_overruled"] = "camera_name_overruled"


@dataclass(frozen=True)
class IdsOfOneTask:
    task_ids: tuple[str, ...]
    kind: Literal["ids_of_one_task"] = "ids_of_one_task"


@dataclass(frozen=True)
class IdsOfOneVideo:
    task_ids: tuple[str, ...]
    kind: Literal["ids_of_one_video"] = "ids_of_one_video"


@dataclass(frozen=True)
class TwinsWithoutPose:
    task_ids: tuple[str, ...]
    kind: Literal["twins_without_pose"] = "twins_without_pose"


@dataclass(frozen=True)
class StrayTaskKey:
    """A key of `evaluation` that stands elsewhere in these tasks' files."""

    key: str
    task_ids: tuple[str, ...]
    kind: Literal["stray_task_key"] = "stray_task_key"


@dataclass(frozen=True)
class TasksEdited:
    """These tasks were downloaded, and their files or frames have changed since."""

    task_ids: tuple[str, ...]
    kind: Literal["tasks_edited"] = "tasks_edited"


GenerationFinding = GeneratorRunning | VideosUnmade
MapFinding = UnreadableJson | MatchedByName | VideosOfNoTask
CameraFinding = MixedIds | CameraNameOverruled
SubmissionFinding = (
    GenerationFinding
    | MapFinding
    | CameraFinding
    | IdsOfOneTask
    | IdsOfOneVideo
    | TwinsWithoutPose
    | StrayTaskKey
    | TasksEdited
    | TaskFinding
)
