"""Decides whether an outputs folder holds a camera model's videos."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from stevo_plugin.benchmark.findings import CameraFinding, CameraNameOverruled, MixedIds
from stevo_plugin.benchmark.manifest import manifest_camera_mode
from stevo_plugin.benchmark.task import Task, base_id

CameraOption = Literal["auto", "on", "off"]

# A whole word, which a version may follow: genie3, but not eugenie.
_CAMERA_MODEL = re.compile(r"(?<![^\W\d_])(worldplay|genie|lingbot|gen3c)(?![^\W\d_])")


class CameraMode(NamedTuple):
    on: bool
    reason: str
    findings: tuple[CameraFinding, ...] = ()


def camera_mode(option: CameraOption, folder: Path, named: Mapping[str, Task]) -> CameraMode:
    """`named` has the task that each known key of the map stands for."""
    if option != "auto":
        return CameraMode(option == "on", f"set by --stevo-camera={option}")
    recorded = manifest_camera_mode(folder)
    if recorded is not None:
        return CameraMode(recorded, "from the generator's manifest")
    if named and all(task.camera_only and task.poses for task in named.values()):
        return CameraMode(True, "the tasks have poses, and no prompt for a text model")
    # An id without a suffix that is itself a task occurs in both kinds of run, so it is no evidence.
    scene_ids = tuple(key for key, task in named.items() if key != task.id)
    task_ids = tuple(key for key, task in named.items() if key == task.id and key != base_id(key))
    model = _camera_model_in_name(folder)
    if len(scene_ids) > len(task_ids):
        on, reason = True, "the map's ids name scenes, not tasks"
    elif len(task_ids) > len(scene_ids):
        on, reason = False, "the map's ids name tasks, not scenes"
    elif model:
        on, reason = True, f"the folder's name has the word '{model}'"
    else:
        on, reason = False, "neither the map's ids nor the folder's name point to a camera model"
    if scene_ids and task_ids:
        return CameraMode(on, reason, (MixedIds(scene_ids, task_ids, camera=on),))
    if model and not on:
        return CameraMode(on, reason, (CameraNameOverruled(model),))
    return CameraMode(on, reason)


def _camera_model_in_name(folder: Path) -> str | None:
    match = _CAMERA_MODEL.search(f"{folder.name}/{folder.resolve().name}".lower())
    return match[1] if match else None
