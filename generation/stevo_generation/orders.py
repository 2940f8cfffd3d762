"""Turns tasks into orders: one for each video that a model is to make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from generation.stevo_generation.models import Model
from generation.stevo_generation.records import Recipe
from generation.stevo_generation.redaction import Redactor
from stevo_plugin.benchmark.poses import Pose, parse_pose
from stevo_plugin.benchmark.task import Task, base_id
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError
from stevo_plugin.text import some


@dataclass(frozen=True)
class Order:
    id: str
    """The map's key: the task's id, or for a camera model the scene's."""
    task: Task
    pose: Pose | None
    recipe: Recipe


def select_tasks(tasks: Iterable[Task], pattern: str | None) -> list[Task]:
    selected = [
        task for task in tasks if pattern is None or task.id == pattern or fnmatchcase(task.id, pattern)
    ]
    if not selected:
        raise SetupError(f"No task's id matches --pattern {pattern!r}. Try a wider one, such as 'ice_*'.")
    return selected


def orders_for(model: Model, tasks: Sequence[Task], seed: int | None = None) -> list[Order]:
    by_id: dict[str, Task] = {}
    for task in tasks:
        by_id.setdefault(base_id(task.id) if model.camera else task.id, task)
    settings = Redactor(model).value(model.settings())
    orders = []
    for order_id, task in by_id.items():
        prompt, pose = _prompt(model, task), _pose(model, task)
        recipe = Recipe(
            settings=settings,
            seed=seed,
            prompt=prompt,
            added_words=model.added_words(prompt),
            pose=str(pose) if pose else None,
            frame_sha256=_frame_sha256(task),
        )
        orders.append(Order(order_id, task, pose, recipe))
    return orders


def order_notices(model: Model, orders: Sequence[Order]) -> list[str]:
    """What is allowed, but seldom meant."""
    notices = []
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
        return parse_pose(text) if text else None
    except SetupError as error:
        raise SetupError(f"{task.file}, `camera_control.{field}`: {error}") from error


def _frame_sha256(task: Task) -> str | None:
    try:
        return file_sha256(task.frame) if task.frame else None
    except OSError as error:
        raise SetupError(
            f"Cannot read {task.frame} ({error.strerror}). Restore that initial frame."
        ) from error
