"""Pairs the videos of an outputs folder with their tasks.

A case is one task with one model's video. A submission is all the cases of an outputs folder.
"""

import filecmp
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, NamedTuple

from stevo_plugin.benchmark.hiding import requested_hiding, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.manifest import generation_notice, manifest_camera_mode, read_manifest_header
from stevo_plugin.benchmark.output_map import ANIMATION_SUFFIXES, Entry, read_output_map
from stevo_plugin.benchmark.task import Hiding, Task, base_id
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some

CameraOption = Literal["auto", "on", "off"]

_CAMERA_MODELS = ("worldplay", "genie", "lingbot", "gen3c")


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
    tasks: Mapping[str, Task] = field(default_factory=dict, repr=False)
    """The whole tasks folder, from which a sample is drawn."""


def load_submission(folder: Path, tasks: Mapping[str, Task], *, camera: CameraOption = "auto") -> Submission:
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise SetupError(f"The outputs folder {folder} {fault}. Name the folder of the videos and their map.")
    if old := (read_manifest_header(folder) or {}).get("not_yet_replaced"):
        raise SetupError(
            f"{folder} mixes new videos with old ones ({some(old, 3)}), because an overwrite did not finish. "
            "Run the same generate command again. To accept the mix, delete .generation/overwrite.json there "
            "and run it without --overwrite."
        )
    known = with_scene_aliases(tasks)
    unmade = generation_notice(folder)
    try:
        output_map = read_output_map(folder.resolve(), known)
    except SetupError as error:
        raise SetupError(f"{unmade} Meanwhile: {error}") if unmade else error from None
    named = {key: known[key] for key in output_map.entries if key in known}
    mode = camera_mode(camera, folder, named)
    mapped = [
        _case(key, known[key], entry, camera=mode.on)
        if key in known
        else _unknown(key, known, camera=mode.on)
        for key, entry in output_map.entries.items()
    ]
    missing = [
        _case(key, known[key], Entry(), camera=mode.on) for key in _lacking(tasks, named, camera=mode.on)
    ]
    return Submission(
        folder=folder.resolve(),
        name=output_map.name,
        cases=(*mapped, *missing),
        camera=mode.on,
        camera_reason=mode.reason,
        notices=(
            *filter(None, [unmade]),
            *output_map.notices,
            *mode.notices,
            *_repeat_notices(mapped),
            *_pose_notices(mapped),
            *_stray_key_notices(mapped),
        ),
        tasks=tasks,
    )


def with_scene_aliases(tasks: Mapping[str, Task]) -> dict[str, Task]:
    """A base id that is not itself a task stands for its alphabetically first variant."""
    known = dict(tasks)
    for task_id in sorted(tasks):
        known.setdefault(base_id(task_id), tasks[task_id])
    return known


def _case(key: str, task: Task, entry: Entry, *, camera: bool) -> Case:
    if entry.video and task.frame and _is_copy(entry.video, task.frame):
        entry = Entry(
            problem=f"{entry.video} is the task's initial frame, not a video. Name the video itself."
        )
    return Case(
        id=key,
        task=task,
        video=entry.video,
        camera=camera,
        requested_occlusion=requested_occlusion(task, camera=camera),
        requested_trigger=requested_trigger(task),
        hiding=requested_hiding(task, camera=camera),
        problem=entry.problem,
        url=entry.url,
    )


def _stray_key_notices(cases: Sequence[Case]) -> Iterator[str]:
    ids_of: dict[str, list[str]] = {}
    for case in cases:
        for key in case.task.stray_keys if case.task else ():
            ids_of.setdefault(key, []).append(case.id)
    for key, ids in ids_of.items():
        yield (
            f"`{key}` is ignored in the task files of {some(ids, 3)}. To use it, indent `{key}:` under a "
            "line `evaluation:`."
        )


def _is_copy(video: Path, frame: Path) -> bool:
    """Only a picture is compared, so that a folder of videos costs no look at the disk."""
    with suppress(OSError):
        return video.suffix.lower() in ANIMATION_SUFFIXES and filecmp.cmp(video, frame, shallow=False)
    return False


def _unknown(key: str, known: Iterable[str], *, camera: bool) -> Case:
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(key[:200].lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    problem = (
        f"Unknown task id {key!r}.{hint} Correct the map, or name the tasks folder that it was made from."
    )
    return Case(id=key, task=None, video=None, camera=camera, problem=problem)


def _lacking(tasks: Mapping[str, Task], named: Mapping[str, Task], *, camera: bool) -> list[str]:
    unit = base_id if camera else str
    covered = {unit(task.id) for task in named.values()}
    return [key for key in dict.fromkeys(map(unit, tasks)) if key not in covered]


def _repeat_notices(cases: Sequence[Case]) -> Iterator[str]:
    if ids := _sharing((case.id, case.task.id) for case in cases if case.task):
        yield f"Some ids of the map stand for the same task, which then counts twice: {some(ids, 3)}."
    if ids := _sharing((case.id, case.video) for case in cases if case.video):
        yield f"Some ids of the map name the same video: {some(ids, 3)}."


def _pose_notices(cases: Sequence[Case]) -> Iterator[str]:
    if ids := [
        case.id for case in cases if case.camera and case.task and case.task.derived and not case.task.poses
    ]:
        yield (
            f"Visible twins have no pose of their own ({some(ids, 3)}), and are judged as fully visible. "
            "If the model's default pose turned the camera away, these scores do not show it in full view."
        )


def _sharing(pairs: Iterable[tuple[str, Hashable]]) -> list[str]:
    groups: dict[Hashable, list[str]] = {}
    for case_id, value in pairs:
        groups.setdefault(value, []).append(case_id)
    return [case_id for group in groups.values() if len(group) > 1 for case_id in group]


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
