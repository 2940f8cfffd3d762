"""Tasks: their ids, and reading them from a tasks folder.

A task is a folder NAME that holds NAME.yaml.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, StrictStr, ValidationError

from stevo_plugin.benchmark.categories import category_name, category_of
from stevo_plugin.benchmark.released import RELEASED_CATEGORIES, are_released_ids, is_released_file
from stevo_plugin.benchmark.scenes import SceneClues, scenes_of
from stevo_plugin.benchmark.task_keys import (
    is_camera_data,
    is_camera_task,
    refuse_misplaced_keys,
    refuse_misspelt_keys,
    stray_keys,
    unread_keys,
)
from stevo_plugin.digests import Records
from stevo_plugin.errors import SetupError
from stevo_plugin.records import refuse_newer
from stevo_plugin.storage import file_name
from stevo_plugin.user_files import NO_VALUE, entries_of, is_folder, read_yaml, tidy
from stevo_plugin.video.info import MAX_SECONDS

Hiding = Literal["blocker", "darkness", "pan", "none"]

_VARIANT_SUFFIXES = ("_cardboard", "_curtain", "_lightoff")
VISIBLE_SUFFIX = "_00"
DERIVED_KEY = "stevo_derived"
DERIVED_VERSION = 1

_TASK_SUFFIXES = (".yaml", ".yml")
_FRAME_SUFFIXES = (".png", ".jpg", ".jpeg")


def base_id(task_id: str) -> str:
    """The id without its occlusion suffix: what a camera model's video is named after."""
    for suffix in _VARIANT_SUFFIXES:
        if task_id.endswith(suffix):
            return task_id.removesuffix(suffix)
    return task_id


@cache
def scene_by_id(task_id: str) -> str:
    """What an id alone says of its scene. Where the task is known, its `scene` decides."""
    return base_id(task_id).removesuffix(VISIBLE_SUFFIX)


def is_visible(task_id: str) -> bool:
    return task_id.endswith(VISIBLE_SUFFIX)


@dataclass(frozen=True)
class Task:
    id: str
    level: int | None
    file: Path
    frame: Path | None
    video_prompt: str
    camera_prompt: str = ""
    end_state: str = ""
    """`evaluation.init2final_edit_prompt`; empty where the task has none."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Every text under `prompts`, by key, for a generator's `prompt_field`."""
    poses: Mapping[str, str] = field(default_factory=dict)
    """The pose strings under `camera_control` that are present, by key."""
    hiding: Hiding | None = None
    """`evaluation.hiding`; None where the prompt is left to tell. `Case.hiding` is the one in force."""
    expected_process: str = ""
    """`evaluation.expected_process`, which takes the place of the judge's prediction; empty where absent."""
    derived: bool = False
    """Whether `stevo twins` wrote this task, and not the benchmark's authors."""
    hidden_for: float | None = None
    """The seconds of hiding that a timed twin asks for."""
    stray_keys: tuple[str, ...] = ()
    """Keys of `evaluation` that stand elsewhere in the file, and so are ignored."""
    camera_only: bool = False
    """It has no `video_WM`, so only a camera model can be given it, or judged on it."""
    visible_prompt: str = ""
    """`prompts.video_WM_visible`: the prompt of its scene's twin; empty where it is left to be derived."""
    own_scene: str = ""
    """Its `scene` key and, once `load_tasks` has seen the other tasks, the cluster that it falls in."""
    written_category: str = ""
    """Its `category` key, as it was typed."""
    released: bool = False
    """It is one of the benchmark's own tasks."""
    unusable_keys: tuple[str, ...] = ()
    """`scene` or `category`, where it holds a list or a mapping. That may be meant for the model."""
    unread_keys: tuple[tuple[str, str], ...] = ()
    """Keys that are ignored, each with the one that it may stand for."""

    @property
    def scene(self) -> str:
        """The cluster for statistics. A visible task shares it with the hidden ones."""
        return self.own_scene or scene_by_id(self.id)

    @property
    def own_category(self) -> str:
        """Empty where its level decides."""
        return "" if self.written_category in RELEASED_CATEGORIES else category_name(self.written_category)

    @property
    def category(self) -> str:
        return self.own_category or category_of(self.level)


def load_tasks(root: Path, scene_records: Records | None = None) -> dict[str, Task]:
    """Every task under `root` by id, in sorted path order. `scene_records` only save time."""
    tasks: dict[str, Task] = {}
    for folder, names in _walk(root.resolve(), set(), ()):
        task = _task_in(folder, names)
        if task is None:
            continue
        if task.id in tasks:
            raise SetupError(
                f"Duplicate task id {task.id!r}: both {tasks[task.id].file} and {task.file} have it. "
                "Remove one, or give it another id."
            )
        tasks[task.id] = task
    if not tasks:
        raise SetupError(
            f"No tasks in {root}. A task is a folder NAME that holds NAME.yaml. "
            "Name another tasks folder, or download the benchmark with `stevo fetch`."
        )
    if are_released_ids(tasks):
        tasks = {task_id: replace(task, released=True) for task_id, task in tasks.items()}
    return _in_their_scenes(tasks, scene_records)


def _in_their_scenes(tasks: Mapping[str, Task], records: Records | None) -> dict[str, Task]:
    """The benchmark keeps its scenes, and a derived task the one that it was made for."""
    clues = {
        task.id: SceneClues(
            by_id=scene_by_id(task.id),
            stated=task.own_scene,
            frame=task.frame,
            settled=task.derived or (task.released and not task.own_scene),
        )
        for task in tasks.values()
    }
    scenes = scenes_of(clues, records)
    return {
        task.id: task if task.scene == scenes[task.id] else replace(task, own_scene=scenes[task.id])
        for task in tasks.values()
    }


def _walk(
    folder: Path, seen: set[tuple[int, int, str]], above: tuple[Path, ...]
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files. Links are followed, but never upwards or twice."""
    entries = entries_of(folder)
    status = folder.stat()
    identity = (status.st_dev, status.st_ino, folder.name)
    if identity in seen:
        return
    seen.add(identity)
    yield folder, [entry.name for entry in entries if not is_folder(entry)]
    trail = (*above, folder)
    for entry in filter(is_folder, entries):
        child = folder / entry.name
        if entry.is_symlink() and _leads_upwards(child, trail):
            continue
        yield from _walk(child, seen, trail)


def _leads_upwards(link: Path, trail: Sequence[Path]) -> bool:
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in trail)


def _task_in(folder: Path, names: Sequence[str]) -> Task | None:
    files = _named(names, [folder.name], _TASK_SUFFIXES)
    if not files:
        return None
    if len(files) > 1:
        raise SetupError(f"{folder} holds both {files[0]} and {files[1]}. Keep one of them.")

    def frame_of(task_id: str) -> Path | None:
        frames = _named(names, [f"{folder.name}_init_frame", f"{task_id}_init_frame"], _FRAME_SUFFIXES)
        return folder / frames[0] if frames else None

    return read_task(folder / files[0], frame_of)


def _named(names: Sequence[str], stems: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    """The names with one of these stems and suffixes in any case, the preferred ones first."""
    wanted = [tidy(stem + suffix).lower() for stem in stems for suffix in suffixes]
    found = [name for name in names if tidy(name).lower() in wanted]
    return sorted(found, key=lambda name: wanted.index(tidy(name).lower()))


def _as_section(value: object) -> object:
    """A heading with nothing under it is an empty section, and a key may have stray spaces."""
    if value in (None, "", []):
        return {}
    if isinstance(value, dict):
        return {str(key).strip(): member for key, member in value.items()}
    return value


def _as_poses(value: object) -> object:
    section = _as_section(value)
    if not isinstance(section, dict):
        return section
    return {key: member for key, member in section.items() if not is_camera_data(member)}


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else value


def _as_word(value: object) -> str | None:
    """As it was typed, whatever YAML took it for."""
    if value is None:
        return None
    return str(value).strip().lower() or None


def _as_label(value: object) -> str | None:
    """A name on one line, whatever YAML took it for. None for a list or a mapping."""
    if isinstance(value, list | dict):
        return None
    label = tidy(" ".join(str(value).split()))
    return "" if label.lower() in NO_VALUE else label


_LABEL = BeforeValidator(_as_label)
_SECTION = BeforeValidator(_as_section)
_WORD = BeforeValidator(_as_word)
_Text = Annotated[StrictStr, BeforeValidator(_as_text)]


class _Prompts(BaseModel):
    video_WM: _Text = ""
    camera_WM: _Text = ""
    video_WM_visible: _Text = ""


class _Evaluation(BaseModel):
    hiding: Annotated[Hiding | None, _WORD] = None
    expected_process: _Text = ""
    init2final_edit_prompt: _Text = ""


class _TaskFile(BaseModel):
    """The keys that are read. Any other is ignored."""

    id: _Text = ""
    level: Annotated[Annotated[int, Field(ge=0, lt=10**9)] | None, _WORD] = None
    scene: Annotated[str | None, _LABEL] = ""
    category: Annotated[str | None, _LABEL] = ""
    prompts: Annotated[_Prompts, _SECTION] = _Prompts()
    evaluation: Annotated[_Evaluation, _SECTION] = _Evaluation()
    camera_control: Annotated[dict[str, _Text], BeforeValidator(_as_poses)] = {}
    derived: Annotated[dict[str, object], _SECTION, Field(alias=DERIVED_KEY)] = {}


def read_task(file: Path, frame_of: Callable[[str], Path | None]) -> Task:
    """`frame_of` finds the initial frame, given the task's id."""
    content = _as_section(read_yaml(file))
    if not isinstance(content, dict):
        raise SetupError(f"{file}: the file must be a mapping. Write it as `key: value` lines.")
    written = _checked(file, content)
    refuse_newer(file, written.derived, DERIVED_VERSION)
    prompts, evaluation = _members(content, "prompts"), _members(content, "evaluation")
    refuse_misspelt_keys(file, evaluation)
    refuse_misplaced_keys(file, content)
    camera_only = prompts.get("video_WM") is None
    if camera_only and not is_camera_task(content, prompts):
        raise SetupError(f"{file} has no `prompts.video_WM`. Add the task's prompt under that key.")
    task_id = _task_id(file, written.id)
    expected_process = written.evaluation.expected_process
    return Task(
        id=task_id,
        level=written.level,
        file=file,
        frame=frame_of(task_id),
        video_prompt=written.prompts.video_WM,
        camera_prompt=written.prompts.camera_WM,
        end_state=written.evaluation.init2final_edit_prompt,
        prompts={key: text.strip() for key, text in prompts.items() if isinstance(text, str)},
        poses={key: pose for key, pose in written.camera_control.items() if pose.lower() not in NO_VALUE},
        hiding=written.evaluation.hiding,
        expected_process="" if expected_process.lower() in NO_VALUE else expected_process,
        derived=bool(written.derived),
        hidden_for=_hidden_for(file, written.derived.get("hidden_for")),
        stray_keys=stray_keys(content, evaluation),
        unread_keys=unread_keys(content),
        camera_only=camera_only,
        visible_prompt=written.prompts.video_WM_visible,
        own_scene=written.scene or "",
        written_category=written.category or "",
        released=is_released_file(file, written.category or ""),
        unusable_keys=tuple(key for key in ("scene", "category") if getattr(written, key) is None),
    )


def _hidden_for(file: Path, written: object) -> float | None:
    if written is None:
        return None
    if isinstance(written, bool) or not isinstance(written, int | float) or not 0 < written < MAX_SECONDS:
        raise SetupError(f"{file}: `{DERIVED_KEY}.hidden_for` must be a number of seconds, such as 4.")
    return float(written)


def _members(content: Mapping[str, object], heading: str) -> dict[str, object]:
    section = _as_section(content.get(heading))
    return section if isinstance(section, dict) else {}


def _checked(file: Path, content: dict[str, object]) -> _TaskFile:
    # YAML reads an unquoted 12 as a number, but also 014 and 1_2: only the folder's name tells which it was.
    if type(content.get("id")) is int and str(content["id"]) == tidy(file.parent.name):
        content = content | {"id": None}
    try:
        return _TaskFile.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "string_type":
        raise SetupError(f"{file}: `{key}` must be text. Put its value in quotes.")
    if problem["type"] in ("model_type", "dict_type"):
        raise SetupError(f"{file}: `{key}` must be a mapping. Write it as `key: value` lines.")
    wanted = "a whole number, such as 1" if key == "level" else f"one of: {', '.join(get_args(Hiding))}"
    raise SetupError(f"{file}: `{key}` is {str(problem['input'])[:40]!r}. Write {wanted}.")


def _task_id(file: Path, written: str) -> str:
    task_id = tidy(written) or tidy(file.parent.name)
    if file_name(task_id) != task_id:
        raise SetupError(
            f"{file}: the id {task_id[:200]!r} cannot be a file name. Choose one of at most 150 bytes, "
            'with no leading dot and none of / \\ : * ? " < > |'
        )
    return task_id
