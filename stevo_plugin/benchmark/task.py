"""Tasks: their ids, scenes and categories, and reading them from a tasks folder.

A task is a folder NAME that holds NAME.yaml. The file's checks are written out, because importing pydantic
would double the load time.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from stevo_plugin.errors import SetupError
from stevo_plugin.storage import file_name
from stevo_plugin.user_files import NO_VALUE, entries_of, is_folder, read_yaml, tidy

Hiding = Literal["blocker", "darkness", "pan", "none"]

_VARIANT_SUFFIXES = ("_cardboard", "_curtain", "_lightoff")
VISIBLE_SUFFIX = "_00"
DERIVED_KEY = "stevo_derived"
DERIVED_VERSION = 1

CATEGORY_TITLES = {
    "continuous": "Continuous evolution",
    "kinematics": "Kinematics",
    "relational": "Relational change",
    "transformation": "State transformation",
    "causal": "Causal change",
    "behavior": "Human and animal behavior",
}
UNCATEGORIZED = "other"

# A task file's own `category` strings are inconsistent, so its level decides.
_BY_LEVEL: dict[int | None, str] = {**dict(enumerate(CATEGORY_TITLES, start=1)), 7: "behavior"}

_TASK_SUFFIXES = (".yaml", ".yml")
_FRAME_SUFFIXES = (".png", ".jpg", ".jpeg")

_SCORING_KEYS = ("hiding", "expected_process")


def base_id(task_id: str) -> str:
    """The id without its occlusion suffix: what a camera model's video is named after."""
    suffix = next((suffix for suffix in _VARIANT_SUFFIXES if task_id.endswith(suffix)), "")
    return task_id.removesuffix(suffix)


@cache
def scene_of(task_id: str) -> str:
    """The cluster for statistics. A visible task shares its frame and process with the hidden ones."""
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
    stray_keys: tuple[str, ...] = ()
    """Keys of `evaluation` that stand elsewhere in the file, and so are ignored."""

    @property
    def category(self) -> str:
        return category_of(self.level)


def category_of(level: int | None) -> str:
    return _BY_LEVEL.get(level, UNCATEGORIZED)


def load_tasks(root: Path) -> dict[str, Task]:
    """Every task under `root` by id, in sorted path order."""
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
    return tasks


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
        if not (entry.is_symlink() and any(up.resolve().is_relative_to(child.resolve()) for up in trail)):
            yield from _walk(child, seen, trail)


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
    found = {name: wanted.index(key) for name in names if (key := tidy(name).lower()) in wanted}
    return sorted(found, key=found.__getitem__)


def read_task(file: Path, frame_of: Callable[[str], Path | None]) -> Task:
    """`frame_of` finds the initial frame, given the task's id."""
    content = _mapping(file, "the file", read_yaml(file))
    prompts = _mapping(file, "`prompts`", content.get("prompts"))
    evaluation = _mapping(file, "`evaluation`", content.get("evaluation"))
    _refuse_misspelt_keys(file, evaluation)
    _refuse_misplaced_keys(file, content)
    # Without its prompt a task would seem to ask for no hiding, and every video would pass that check.
    if prompts.get("video_WM") is None:
        raise SetupError(f"{file} has no `prompts.video_WM`. Add the task's prompt under that key.")
    task_id = _task_id(file, content.get("id"))
    expected_process = _text(file, "evaluation.expected_process", evaluation.get("expected_process"))
    return Task(
        id=task_id,
        level=_level(file, content.get("level")),
        file=file,
        frame=frame_of(task_id),
        video_prompt=_text(file, "prompts.video_WM", prompts["video_WM"]),
        camera_prompt=_text(file, "prompts.camera_WM", prompts.get("camera_WM")),
        end_state=_text(file, "evaluation.init2final_edit_prompt", evaluation.get("init2final_edit_prompt")),
        prompts={key: text.strip() for key, text in prompts.items() if isinstance(text, str)},
        poses=_poses(file, content.get("camera_control")),
        hiding=_hiding(file, evaluation.get("hiding")),
        expected_process="" if expected_process.lower() in NO_VALUE else expected_process,
        derived=_is_derived(file, content.get(DERIVED_KEY)),
        stray_keys=_stray_keys(content, evaluation),
    )


def _mapping(file: Path, what: str, value: object) -> dict[str, object]:
    if value is None or value in ("", []):
        return {}
    if not isinstance(value, dict):
        raise SetupError(f"{file}: {what} must be a mapping. Write it as `key: value` lines.")
    return {str(key).strip(): member for key, member in value.items()}


def _text(file: Path, key: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise SetupError(f"{file}: `{key}` must be text. Put its value in quotes.")
    return value.strip()


def _task_id(file: Path, value: object) -> str:
    folder_name = tidy(file.parent.name)
    # YAML reads an unquoted 12 as a number, but also 014 and 1_2: only the folder's name tells which it was.
    unquoted = type(value) is int and str(value) == folder_name
    task_id = folder_name if unquoted else tidy(_text(file, "id", value)) or folder_name
    if file_name(task_id) != task_id:
        raise SetupError(
            f"{file}: the id {task_id[:200]!r} cannot be a file name. Choose one of at most 150 bytes, "
            'with no leading dot and none of / \\ : * ? " < > |'
        )
    return task_id


def _level(file: Path, value: object) -> int | None:
    text = "" if value is None else str(value).strip()
    if not text:
        return None
    if match := re.fullmatch(r"(\d{1,9})(\.0*)?", text):
        return int(match[1])
    raise SetupError(f"{file}: `level` is {text[:40]!r}. Write a whole number, such as 1.")


def _refuse_misspelt_keys(file: Path, evaluation: Mapping[str, object]) -> None:
    """Unknown keys are ignored, but a slip in one of these would change the scores in silence."""
    for key in evaluation:
        if (meant := _key_meant_by(key)) and meant not in evaluation:
            raise SetupError(f"{file}: `evaluation.{key}` is not a key. Write `{meant}`.")


def _refuse_misplaced_keys(file: Path, content: Mapping[str, object]) -> None:
    """Written with its dot, as messages name it, or not indented under an `evaluation:` that stays empty."""
    left_empty = "evaluation" in content and content["evaluation"] is None
    for key in _SCORING_KEYS:
        if f"evaluation.{key}" in content or (left_empty and key in content):
            raise SetupError(f"{file}: `{key}` would be ignored. Indent `{key}:` under a line `evaluation:`.")


def _stray_keys(content: Mapping[str, object], evaluation: Mapping[str, object]) -> tuple[str, ...]:
    """Not indented, or under the wrong or a misspelt heading. They may be the user's own, so they stay."""
    written = list(content)
    for heading, members in content.items():
        if isinstance(members, dict) and heading != "evaluation" and _is_our_heading(heading):
            written += map(str, members)
    return tuple(key for key in dict.fromkeys(map(_key_meant_by, written)) if key and key not in evaluation)


def _is_our_heading(heading: str) -> bool:
    """What stands under a heading of the user's own is theirs."""
    return heading in ("prompts", "camera_control") or heading.lower().startswith("eval")


@cache
def _key_meant_by(key: str) -> str | None:
    return next(iter(get_close_matches(key.lower(), _SCORING_KEYS, cutoff=0.8)), None)


def _hiding(file: Path, value: object) -> Hiding | None:
    text = "" if value is None else str(value).strip()
    kinds: tuple[Hiding, ...] = get_args(Hiding)
    kind = next((kind for kind in kinds if kind == text.lower()), None)
    if text and kind is None:
        raise SetupError(f"{file}: `evaluation.hiding` is {text[:40]!r}. Write one of: {', '.join(kinds)}.")
    return kind


def _is_derived(file: Path, value: object) -> bool:
    version = _mapping(file, f"`{DERIVED_KEY}`", value).get("schema_version")
    if isinstance(version, int) and version > DERIVED_VERSION:
        raise SetupError(f"{file} was written by a newer version of pytest-stevo. Upgrade it.")
    return bool(value)


def _poses(file: Path, value: object) -> dict[str, str]:
    control = _mapping(file, "`camera_control`", value)
    poses = {key: _text(file, f"camera_control.{key}", pose) for key, pose in control.items()}
    return {key: pose for key, pose in poses.items() if pose.lower() not in NO_VALUE}
