"""Turns tasks into orders, one for each video."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from generation.stevo_generation.models import CHECKPOINT, FunctionModel, LocalModel, Model
from generation.stevo_generation.records import Recipe
from stevo_plugin.benchmark.camera_path import camera_to_world
from stevo_plugin.benchmark.poses import Pose, parse_pose
from stevo_plugin.benchmark.selection import sample_ids
from stevo_plugin.benchmark.task import Task, base_id
from stevo_plugin.benchmark.task_keys import own_keys
from stevo_plugin.digests import file_sha256, json_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some
from stevo_plugin.user_files import read_yaml


@dataclass(frozen=True)
class Order:
    id: str
    """The map's key: the task's id, or for a camera model the scene's."""
    task: Task
    pose: Pose | None
    recipe: Recipe
    benchmark_prompt: bool | None = None
    """Whether the model sees the benchmark's own prompt, and no other words."""

    def cameras(self) -> NDArray[np.float32] | None:
        return camera_to_world(self.pose) if self.pose else None

    def path_and_task(self) -> dict[str, object]:
        """As JSON values, for a model in another process."""
        cameras = self.cameras()
        return {
            "cameras": None if cameras is None else cameras.astype(float).round(7).tolist(),
            "task": _as_json(task_content(self.task)),
        }


def task_content(task: Task) -> dict[str, Any]:
    content = read_yaml(task.file)
    return {str(key).strip(): value for key, value in content.items()} if isinstance(content, dict) else {}


def _as_json(content: object) -> object:
    """YAML has dates, sets and infinities, and JSON has none."""
    return to_jsonable_python(content, bytes_mode="base64", inf_nan_mode="strings")


def select_tasks(
    tasks: Mapping[str, Task], pattern: str | None, sample: int | None = None, *, camera: bool = False
) -> list[Task]:
    """The sample is drawn from all the tasks, as judging draws it, and the pattern then narrows it."""
    selected = list(tasks.values())
    if sample is not None:
        ids = set(sample_ids(tasks, sample, camera=camera))
        selected = [task for task in selected if (base_id(task.id) if camera else task.id) in ids]
    if pattern is not None:
        selected = [task for task in selected if task.id == pattern or fnmatchcase(task.id, pattern)]
    if not selected:
        among = "" if sample is None else f" in the sample of {sample}"
        raise SetupError(
            f"No task's id{among} matches the pattern {pattern!r}. Try a wider one, such as 'ice_*'."
        )
    return selected


def _by_order_id(model: Model, tasks: Sequence[Task]) -> dict[str, Task]:
    by_id: dict[str, Task] = {}
    for task in tasks:
        by_id.setdefault(base_id(task.id) if model.camera else task.id, task)
    return by_id


def orders_for(
    model: Model, tasks: Sequence[Task], seed: int | None = None, *, only: Container[str] | None = None
) -> list[Order]:
    settings = model.stored_settings()
    orders = []
    for order_id, task in _by_order_id(model, tasks).items():
        if only is not None and order_id not in only:
            continue
        prompt, pose = _prompt(model, task), _pose(model, task)
        recipe = Recipe(
            settings=settings,
            seed=seed,
            prompt=prompt,
            added_words=model.added_words(prompt),
            pose=str(pose) if pose else None,
            frame_sha256=_frame_sha256(task),
            own_keys_sha256=_own_keys_sha256(model, task),
        )
        benchmark_text = task.camera_prompt if model.camera else task.video_prompt
        is_benchmark_prompt = model.benchmark_prompts and recipe.full_prompt == benchmark_text
        orders.append(Order(order_id, task, pose, recipe, is_benchmark_prompt))
    return orders


def order_notices(model: Model, orders: Sequence[Order]) -> list[str]:
    """What is allowed, but seldom meant."""
    notices = []
    if isinstance(model, LocalModel) and model.checkpoint and not model.takes_checkpoint:
        notices.append(
            f"`checkpoint` is only recorded. To pass it on, put {CHECKPOINT} in the script's arguments."
        )
    if frameless := [order.id for order in orders if order.task.frame is None]:
        notices.append(f"No initial frame, which judging needs, for: {some(frameless, 3)}.")
    field = model.camera_control_field
    if field and (unposed := [order.id for order in orders if field not in order.task.poses]):
        instead = "camera_control_default is used" if model.camera_control_default else "no pose is sent"
        notices.append(f"No `camera_control.{field}`, so {instead}, for: {some(unposed, 3)}.")
    return notices


def _prompt(model: Model, task: Task) -> str:
    # The trigger is absent or blank where the first frame already implies the process.
    if model.prompt_field == "camera_WM":
        return task.camera_prompt
    if task.camera_only and model.prompt_field == "video_WM":
        if model.camera:
            return task.camera_prompt
        raise SetupError(
            f"{task.file} has no `prompts.video_WM`, which model {model.name!r} needs. Add it or, for a "
            "camera model, set `camera_control_field` (in Python, camera=True)."
        )
    if model.prompt_field not in task.prompts:
        raise SetupError(
            f"Model {model.name!r}, field 'prompt_field': {task.file} has no `prompts.{model.prompt_field}`. "
            f"Choose from: {', '.join(task.prompts)}."
        )
    return task.prompts[model.prompt_field]


def _pose(model: Model, task: Task) -> Pose | None:
    field = model.camera_control_field
    text = task.poses.get(field, model.camera_control_default) if field else None
    try:
        pose = parse_pose(text) if text else None
    except SetupError as error:
        raise SetupError(f"{task.file}, `camera_control.{field}`: {error}") from error
    is_default = field not in task.poses
    if pose and pose.turns and is_default and task.derived:
        raise SetupError(
            f"{task.id} is a visible twin, and the default pose ({pose}) turns the camera away from it. "
            "Give one that keeps the subject in view, such as --set camera_control_default=s-3 or, in "
            "Python, default_pose."
        )
    return pose


def _own_keys_sha256(model: Model, task: Task) -> str | None:
    if not (model.camera or isinstance(model, FunctionModel)):
        return None
    return json_sha256(_as_json(own_keys(task_content(task))))


def hold_lacks(model: Model, tasks: Sequence[Task]) -> str | None:
    if not model.camera or model.can_hold:
        return None
    held = []
    for order_id, task in _by_order_id(model, tasks).items():
        with suppress(SetupError):  # a faulty pose is reported when its order is made
            if (pose := _pose(model, task)) and pose.has_hold:
                held.append(order_id)
    if not held:
        return None
    return (
        f"Its own parser of poses may not know `hold`, which these tasks use: {some(held, 3)}. If it does, "
        "or its daemon reads `cameras`, add `supports_hold: true` to its entry."
    )


def _frame_sha256(task: Task) -> str | None:
    try:
        return file_sha256(task.frame) if task.frame else None
    except OSError as error:
        raise SetupError(
            f"Cannot read {task.frame} ({error.strerror}). Restore that initial frame."
        ) from error
