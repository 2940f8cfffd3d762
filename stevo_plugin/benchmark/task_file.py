"""Reads one task file. The checks are written out because importing pydantic would double the load time."""

import re
from collections.abc import Callable
from pathlib import Path

from stevo_plugin.benchmark.folders import tidy
from stevo_plugin.benchmark.task import Task
from stevo_plugin.documents import read_yaml
from stevo_plugin.errors import SetupError
from stevo_plugin.names import file_name

_NO_POSE = ("", "null", "none")


def read_task(file: Path, frame_of: Callable[[str], Path | None]) -> Task:
    """`frame_of` finds the initial frame, given the task's id."""
    content = _mapping(file, "the file", read_yaml(file))
    prompts = _mapping(file, "`prompts`", content.get("prompts"))
    evaluation = _mapping(file, "`evaluation`", content.get("evaluation"))
    # Without its prompt a task would seem to ask for no hiding, and every video would pass that check.
    if prompts.get("video_WM") is None:
        raise SetupError(f"{file} has no `prompts.video_WM`. Add the task's prompt under that key.")
    task_id = _task_id(file, content.get("id"))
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


def _poses(file: Path, value: object) -> dict[str, str]:
    control = _mapping(file, "`camera_control`", value)
    poses = {key: _text(file, f"camera_control.{key}", pose) for key, pose in control.items()}
    return {key: pose for key, pose in poses.items() if pose.lower() not in _NO_POSE}
