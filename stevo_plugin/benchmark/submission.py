"""Pairs the videos of an outputs folder with their tasks.

A case is one task with one model's video. A submission is all the cases of an outputs folder.
"""

import filecmp
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from stevo_plugin.benchmark.camera_mode import CameraOption, camera_mode
from stevo_plugin.benchmark.findings import (
    GenerationFinding,
    GeneratorRunning,
    IdsOfOneTask,
    IdsOfOneVideo,
    StrayTaskKey,
    SubmissionFinding,
    TwinsWithoutPose,
)
from stevo_plugin.benchmark.hiding import requested_hiding, requested_occlusion, requested_trigger
from stevo_plugin.benchmark.manifest import generation_finding, read_manifest_header
from stevo_plugin.benchmark.output_map import ANIMATION_SUFFIXES, Entry, read_output_map
from stevo_plugin.benchmark.task import Hiding, Task, base_id, scene_by_id
from stevo_plugin.benchmark.task_check import slips_in_scores
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some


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

    @property
    def scene(self) -> str:
        return self.task.scene if self.task else scene_by_id(self.id)


@dataclass(frozen=True)
class Submission:
    folder: Path
    name: str
    """The map's stem, or with no map the folder's name."""
    cases: tuple[Case, ...]
    """The map's entries in its order, then the tasks (in a camera run, the scenes) that it lacks."""
    camera: bool
    camera_reason: str
    findings: tuple[SubmissionFinding, ...] = ()
    tasks: Mapping[str, Task] = field(default_factory=dict, repr=False)
    """The whole tasks folder, from which a sample is drawn."""


def load_submission(folder: Path, tasks: Mapping[str, Task], *, camera: CameraOption = "auto") -> Submission:
    _check_folder(folder)
    known = with_scene_aliases(tasks)
    unfinished = generation_finding(folder)
    try:
        output_map = read_output_map(folder.resolve(), known)
    except SetupError as error:
        if unfinished:
            raise _blaming_the_generator(unfinished, error) from None
        raise
    named = {key: known[key] for key in output_map.entries if key in known}
    mode = camera_mode(camera, folder, named)
    mapped = []
    for key, entry in output_map.entries.items():
        if key in known:
            mapped.append(_case(key, known[key], entry, camera=mode.on))
        else:
            mapped.append(_unknown(key, known, camera=mode.on))
    lacking = _lacking(tasks, named, camera=mode.on)
    missing = [_case(key, known[key], Entry(), camera=mode.on) for key in lacking]
    findings = (*output_map.findings, *mode.findings, *_findings_about(mapped))
    return Submission(
        folder=folder.resolve(),
        name=output_map.name,
        cases=(*mapped, *missing),
        camera=mode.on,
        camera_reason=mode.reason,
        findings=(unfinished, *findings) if unfinished else findings,
        tasks=tasks,
    )


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise SetupError(f"The outputs folder {folder} {fault}. Name the folder of the videos and their map.")
    header = read_manifest_header(folder) or {}
    if old := header.get("not_yet_replaced"):
        raise SetupError(
            f"{folder} mixes new videos with old ones ({some(old, 3)}), because an overwrite did not finish. "
            "Run the same generate command again. To accept the mix, delete .generation/overwrite.json there "
            "and run it without --overwrite."
        )


def _blaming_the_generator(unfinished: GenerationFinding, error: SetupError) -> SetupError:
    """A folder with no usable map is most likely the work of a generator that has not finished."""
    if isinstance(unfinished, GeneratorRunning):
        cause = "is still writing. Wait for it to finish."
    elif unfinished.failed:
        cause = f"failed on {some(unfinished.failed, 3)}: {unfinished.first_reason} Run it again."
    else:
        cause = "left videos unmade. Run it again."
    return SetupError(f"The generator of {unfinished.folder} {cause} Meanwhile: {error}")


def with_scene_aliases(tasks: Mapping[str, Task]) -> dict[str, Task]:
    """A base id that is not itself a task stands for its alphabetically first variant."""
    known = dict(tasks)
    for task_id in sorted(tasks):
        known.setdefault(base_id(task_id), tasks[task_id])
    return known


def case_without_video(task: Task, *, camera: bool) -> Case:
    return _case(task.id, task, Entry(), camera=camera)


def with_missing_scenes_named(submission: Submission, ids: Iterable[str]) -> Submission:
    """In a camera run, a scene with no video takes the task id among `ids` under which it had one."""
    by_scene = {base_id(task_id): task_id for task_id in ids if task_id in submission.tasks}

    def named(case: Case) -> Case:
        if not case.missing or case.id not in by_scene:
            return case
        return case_without_video(submission.tasks[by_scene[case.id]], camera=True)

    return replace(submission, cases=tuple(map(named, submission.cases)))


def _case(key: str, task: Task, entry: Entry, *, camera: bool) -> Case:
    if entry.video and task.frame and _is_copy(entry.video, task.frame):
        entry = Entry(
            problem=f"{entry.video} is the task's initial frame, not a video. Name the video itself."
        )
    if entry.video and task.camera_only and not camera:
        # With no prompt it would seem to ask for no hiding, and every video would pass that check.
        entry = Entry(
            problem=f"{task.file} has no `prompts.video_WM`. Add the task's prompt under that key or, "
            "for a camera model's videos, add --stevo-camera=on."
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
    present = {task.id for task in named.values()}
    if not camera:
        return [task_id for task_id in tasks if task_id not in present]
    present_scenes = {base_id(task_id) for task_id in present}
    scenes = dict.fromkeys(base_id(task_id) for task_id in tasks)
    return [scene for scene in scenes if scene not in present_scenes]


def _findings_about(cases: Sequence[Case]) -> Iterator[SubmissionFinding]:
    tasks = {case.id: case.task for case in cases if case.task}
    if ids := _ids_that_share({case_id: task.id for case_id, task in tasks.items()}):
        yield IdsOfOneTask(ids)
    if ids := _ids_that_share({case.id: case.video for case in cases if case.video}):
        yield IdsOfOneVideo(ids)
    if any(case.camera for case in cases):
        without_pose = tuple(case_id for case_id, task in tasks.items() if task.derived and not task.poses)
        if without_pose:
            yield TwinsWithoutPose(without_pose)
    for key in dict.fromkeys(key for task in tasks.values() for key in task.stray_keys):
        yield StrayTaskKey(key, tuple(case_id for case_id, task in tasks.items() if key in task.stray_keys))
    yield from slips_in_scores(tasks.values(), camera=any(case.camera for case in cases))


def _ids_that_share(values: Mapping[str, Hashable]) -> tuple[str, ...]:
    groups: dict[Hashable, list[str]] = {}
    for case_id, value in values.items():
        groups.setdefault(value, []).append(case_id)
    return tuple(case_id for group in groups.values() if len(group) > 1 for case_id in group)
