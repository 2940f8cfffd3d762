"""Pairs the videos of an outputs folder with their tasks."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from stevo_plugin.benchmark.camera import CameraOption, camera_mode
from stevo_plugin.benchmark.case import Case, Submission
from stevo_plugin.benchmark.manifest import read_manifest_header
from stevo_plugin.benchmark.output_map import Entry, read_output_map
from stevo_plugin.benchmark.requests import hiding_of, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.task import Task, base_id
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some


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
    output_map = read_output_map(folder.resolve(), known)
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
        notices=(*output_map.notices, *mode.notices, *_repeat_notices(mapped)),
    )


def with_scene_aliases(tasks: Mapping[str, Task]) -> dict[str, Task]:
    """A base id that is not itself a task stands for its alphabetically first variant."""
    known = dict(tasks)
    for task_id in sorted(tasks):
        known.setdefault(base_id(task_id), tasks[task_id])
    return known


def _case(key: str, task: Task, entry: Entry, *, camera: bool) -> Case:
    occlusion = requested_occlusion(task, camera=camera)
    return Case(
        id=key,
        task=task,
        video=entry.video,
        camera=camera,
        requested_occlusion=occlusion,
        requested_trigger=requested_trigger(task),
        hiding=hiding_of(occlusion),
        problem=entry.problem,
        url=entry.url,
    )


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


def _sharing(pairs: Iterable[tuple[str, Hashable]]) -> list[str]:
    groups: dict[Hashable, list[str]] = {}
    for case_id, value in pairs:
        groups.setdefault(value, []).append(case_id)
    return [case_id for group in groups.values() if len(group) > 1 for case_id in group]
