"""Derives each scene's timed twins: tasks that differ only in how long the hiding lasts."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.hiding_length import LengthUnclear, hold_steps, timed_pose, timed_prompt
from stevo_plugin.benchmark.poses import BENCHMARK_POSES, FRAMES_PER_STEP, parse_pose
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import DERIVED_KEY, DERIVED_VERSION, Task, is_visible
from stevo_plugin.benchmark.task_keys import own_keys
from stevo_plugin.benchmark.twins_folder import TaskFolder, derived_file
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import file_name
from stevo_plugin.user_files import read_yaml
from stevo_plugin.video.info import MAX_SECONDS

BENCHMARK_PAN = "s-3, right-20, left-20"
_PAN_KEYS = (BENCHMARK_POSES, "lingbot")


@dataclass
class TimedPlan:
    twins: list[TaskFolder] = field(default_factory=list)
    sources: list[Task] = field(default_factory=list)
    """The one task of each scene that its twins come from."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by scene."""


def plan_timed_twins(
    tasks: Mapping[str, Task], lengths: Sequence[float], fps: float, scenes: Container[str] | None = None
) -> TimedPlan:
    """`lengths` are in seconds, and `fps` is the camera model's rate, which makes them into holds."""
    holds = _holds(lengths, fps)
    by_scene: dict[str, list[Task]] = {}
    # In a sample's order, so that the kinds of hiding take turns from scene to scene.
    for task in (tasks[task_id] for task_id in sample_ids(tasks, len(tasks), camera=False)):
        if scenes is None or task.scene in scenes:
            by_scene.setdefault(task.scene, []).append(task)
    plan = TimedPlan()
    for scene, variants in sorted(by_scene.items()):
        reasons = []
        for source in variants:
            try:
                plan.twins += _twins_of(source, holds, taken=[twin.id.lower() for twin in plan.twins])
            except LengthUnclear as reason:
                reasons.append(str(reason))
            else:
                plan.sources.append(source)
                break
        else:
            plan.left_out[scene] = reasons[0]
    return plan


def _holds(lengths: Sequence[float], fps: float) -> dict[float, int]:
    """The steps of each length's hold, shortest first."""
    holds: dict[float, int] = {}
    for seconds in sorted(set(lengths)):
        if seconds >= MAX_SECONDS:
            raise SetupError(
                f"--hidden-for {seconds:g} does not fit in the longest video, of {MAX_SECONDS} s."
            )
        steps = hold_steps(seconds, fps)
        if steps == 0 or steps in holds.values():
            raise SetupError(
                f"--hidden-for {seconds:g} is too close to zero or to another length: at {fps:g} frames a "
                f"second, a camera holds for multiples of {FRAMES_PER_STEP / fps:.3g} s."
            )
        holds[seconds] = steps
    return holds


def _twins_of(source: Task, holds: Mapping[float, int], taken: Container[str]) -> list[TaskFolder]:
    if source.hidden_for is not None:
        raise LengthUnclear("its tasks are timed twins already. Give the tasks that they come from")
    if source.hiding == "none" or is_visible(source.id) or not (source.poses or _hides_by_words(source)):
        raise LengthUnclear("it has no prompt that asks for a hiding, and no pose")
    written = read_yaml(source.file)
    own = own_keys(written if isinstance(written, dict) else {})
    if paths := [key for key in own if str(key).startswith("camera_control.")]:
        raise LengthUnclear(f"its `{paths[0]}` is no pose, so a hold cannot be put in it")
    twins = []
    for seconds, steps in holds.items():
        twin_id = f"{file_name(source.scene)}_hidden_{seconds:g}s".replace(".", "p")
        if file_name(twin_id) != twin_id or twin_id.lower() in taken:
            raise LengthUnclear(f"{twin_id} is too long for an id, or is another scene's. Rename the scene")
        content = {"id": twin_id, **_shared_keys(source, seconds), **_requests(source, seconds, steps), **own}
        twins.append(TaskFolder(twin_id, derived_file(content), source.frame))
    return twins


def _hides_by_words(task: Task) -> bool:
    return not task.camera_only and requested_hiding(task, camera=False) != "none"


def _shared_keys(source: Task, seconds: float) -> dict[str, Any]:
    evaluation = {
        "hiding": requested_hiding(source, camera=False) if _hides_by_words(source) else source.hiding,
        "expected_process": source.expected_process,
        "init2final_edit_prompt": source.end_state,
    }
    keys = {
        "level": source.level,
        "scene": source.scene,
        "category": source.own_category or None,
        DERIVED_KEY: {"schema_version": DERIVED_VERSION, "from": source.id, "hidden_for": seconds},
        "evaluation": {key: text for key, text in evaluation.items() if text},
    }
    return {key: value for key, value in keys.items() if value is not None}


def _requests(source: Task, seconds: float, steps: int) -> dict[str, Any]:
    """A task with no pose gets one. A camera model's default would be the same at every length."""
    prompts = {"camera_WM": source.camera_prompt}
    if _hides_by_words(source):
        prompts["video_WM"] = timed_prompt(source.video_prompt, seconds)
    elif not source.camera_only:
        prompts["video_WM"] = source.video_prompt
    poses = {}
    for key, text in (source.poses or dict.fromkeys(_PAN_KEYS, BENCHMARK_PAN)).items():
        try:
            poses[key] = str(parse_pose(str(timed_pose(parse_pose(text), steps))))
        except SetupError as error:
            raise LengthUnclear(
                f"its `camera_control.{key}` takes no hold. {str(error).rstrip('.')}"
            ) from error
    return {"prompts": prompts, "camera_control": poses}
