"""Decides whether a run's model was steered by camera poses, which changes what its judges are asked."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from stevo_plugin.benchmark.manifest import manifest_camera_mode
from stevo_plugin.benchmark.task import Task, base_id
from stevo_plugin.text import some

CameraOption = Literal["auto", "on", "off"]

_CAMERA_MODELS = ("worldplay", "genie", "lingbot", "gen3c")


class CameraMode(NamedTuple):
    on: bool
    reason: str
    notices: tuple[str, ...] = ()


def camera_mode(option: CameraOption, folder: Path, named: Mapping[str, Task]) -> CameraMode:
    """`named` has the task that each known key of the map stands for."""
    if option != "auto":
        return CameraMode(option == "on", f"set by --stevo-camera={option}")
    if (recorded := manifest_camera_mode(folder)) is not None:
        return CameraMode(recorded, "from the generator's manifest")
    # An id without a suffix that is itself a task occurs in both kinds of run, so it is no evidence.
    scenes = [key for key, task in named.items() if key != task.id]
    variants = [key for key, task in named.items() if key == task.id != base_id(key)]
    if len(scenes) > len(variants):
        mode = CameraMode(True, "the map's ids name scenes, not tasks")
    else:
        mode = _by_folder_name(folder)
    if scenes and variants:
        return mode._replace(notices=(_mixture_notice(scenes, variants, on=mode.on),))
    return mode


def _by_folder_name(folder: Path) -> CameraMode:
    names = f"{folder.name}/{folder.resolve().name}".lower()
    if model := next((model for model in _CAMERA_MODELS if model in names), None):
        return CameraMode(True, f"the folder's name contains '{model}'")
    return CameraMode(False, "neither the map's ids nor the folder's name point to a camera model")


def _mixture_notice(scenes: Collection[str], variants: Collection[str], *, on: bool) -> str:
    return (
        f"The map mixes scene ids ({some(scenes, 3)}) with task ids ({some(variants, 3)}). "
        f"Camera mode is {'on' if on else 'off'}; if wrong, add --stevo-camera={'off' if on else 'on'}."
    )
