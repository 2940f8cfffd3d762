"""What a rollout is judged against: a `Task` made in Python, or the id of one in the tasks folder."""

import hashlib
import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import get_args

from PIL.Image import Image as Picture

from stevo_plugin.benchmark.dataset import ensure_tasks
from stevo_plugin.benchmark.hiding import requested_hiding, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.submission import Case, with_scene_aliases
from stevo_plugin.benchmark.task import Hiding, load_tasks
from stevo_plugin.benchmark.task import Task as TaskFile
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.judges.interface import IN_MEMORY, Image
from stevo_plugin.video.check import check_frame
from stevo_plugin.video.in_memory import read_picture

_ID = "task"
_TEXTS = ("prompt", "trigger", "expected_process", "end_state")


@dataclass(frozen=True, eq=False)
class Task:
    """A task that needs no folder. Its fields mean what the keys of a task file do."""

    prompt: str
    """What the model was asked for."""
    image: object = field(default=None, repr=False)
    """The initial frame, from which the judge predicts the process: a path, a PIL image or an array."""
    hiding: Hiding | None = None
    """None leaves it to the prompt's words."""
    trigger: str = ""
    """The action that starts the process, if the model was asked for one."""
    expected_process: str = ""
    """In place of the judge's prediction."""
    end_state: str = ""
    _frame: Path | Image | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in _TEXTS:
            if not isinstance(text := getattr(self, name), str):
                raise SetupError(f"A Task's {name} must be text, not a {type(text).__name__}.")
        if not self.prompt.strip():
            raise SetupError("A Task needs the prompt that the model was given.")
        if self.hiding not in (None, *get_args(Hiding)):
            means = ", ".join(get_args(Hiding))
            raise SetupError(f"A Task's hiding is one of {means}, not {self.hiding!r}.")
        object.__setattr__(self, "_frame", _initial_frame(self.image))


def _initial_frame(image: object) -> Path | Image | None:
    """Pixels are copied, since a trainer may reuse its buffer."""
    if image is None:
        return None
    try:
        if isinstance(image, str | os.PathLike):
            check_frame(Path(image))
            return Path(image).absolute()
        picture = read_picture(image)
    except VideoError as error:
        raise SetupError(f"The Task's image cannot be used. {error}") from None
    digest = hashlib.sha256(f"picture {picture.size}".encode() + picture.tobytes())
    return Image(path=IN_MEMORY, sha256=digest.hexdigest(), picture=picture)


@dataclass(frozen=True)
class Brief:
    """A task as the engine takes it."""

    case: Case
    picture: Image | None = None
    """The initial frame, where it is no file."""

    @property
    def initial_frame(self) -> Path | Picture | None:
        if self.picture:
            return self.picture.picture
        return self.case.task.frame if self.case.task else None


class TaskFinder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def briefs(self, tasks: object, videos: int) -> list[Brief]:
        """One for each video."""
        if isinstance(tasks, str | Task):
            return [self._brief(tasks)] * videos
        if not isinstance(tasks, list | tuple):
            raise _not_a_task(tasks)
        if len(tasks) != videos:
            raise SetupError(
                f"The list of tasks has {len(tasks)} and that of videos {videos}. "
                "Give one task for all of them, or one for each."
            )
        return [self._brief(task) for task in tasks]

    def _brief(self, task: object) -> Brief:
        if isinstance(task, str):
            return self._by_id(task)
        if not isinstance(task, Task):
            raise _not_a_task(task)
        frame = task._frame
        as_if_read = TaskFile(
            id=_ID,
            level=None,
            file=IN_MEMORY,
            frame=frame if isinstance(frame, Path) else None,
            video_prompt=task.prompt.strip(),
            camera_prompt=task.trigger.strip(),
            end_state=task.end_state.strip(),
            hiding=task.hiding,
            expected_process=task.expected_process.strip(),
        )
        case = _case_of(_ID, as_if_read, camera=self._settings.camera == "on")
        return Brief(case, frame if isinstance(frame, Image) else None)

    def _by_id(self, task_id: str) -> Brief:
        if task_id not in self._in_folder:
            nearest = get_close_matches(task_id[:200], self._in_folder, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise SetupError(
                f"{self._settings.tasks} has no task {task_id[:200]!r}.{hint} "
                "For a prompt of your own, give Task(prompt=...)."
            )
        task, option = self._in_folder[task_id], self._settings.camera
        if task.camera_only and option == "off":
            raise SetupError(f"{task.file} has no `prompts.video_WM`, so it needs --stevo-camera=on.")
        # A camera model's videos are named after scenes.
        is_camera_models = task.camera_only or task_id != task.id
        camera = is_camera_models if option == "auto" else option == "on"
        return Brief(_case_of(task_id, task, camera=camera))

    @cached_property
    def _in_folder(self) -> dict[str, TaskFile]:
        try:
            ensure_tasks(self._settings.tasks, download=False)
        except SetupError as error:
            raise SetupError(f"{error} For a prompt of your own, give Task(prompt=...).") from None
        return with_scene_aliases(load_tasks(self._settings.tasks))


def _case_of(task_id: str, task: TaskFile, *, camera: bool) -> Case:
    occlusion, hiding = requested_occlusion(task, camera=camera), requested_hiding(task, camera=camera)
    return Case(task_id, task, None, camera, occlusion, requested_trigger(task), hiding)


def _not_a_task(given: object) -> SetupError:
    return SetupError(
        f"A task is a Task or a task's id, not a {type(given).__name__}. Call score(task, videos)."
    )
