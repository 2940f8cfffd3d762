"""`generate`, which `stevo_plugin.api` offers: fills an outputs folder from a Python function."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.lengths import short_videos
from generation.stevo_generation.models import FunctionModel, complaints_of
from generation.stevo_generation.orders import orders_for, select_tasks
from generation.stevo_generation.pipeline import carry_out, record_overwrites
from generation.stevo_generation.plan import GenerationOptions, GenerationPlan, make_plans, mixing_error
from generation.stevo_generation.progress import ProgressLines
from generation.stevo_generation.request import ModelFunction, VideoRequest
from generation.stevo_generation.runners.in_process import (
    FunctionRunner,
    why_not_a_model,
)
from generation.stevo_generation.seeds import link_seeds_beside
from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, ensure_tasks
from stevo_plugin.benchmark.manifest import read_manifest_header
from stevo_plugin.benchmark.poses import BENCHMARK_POSES, DEFAULT_POSE
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.clock import Clock
from stevo_plugin.errors import SetupError
from stevo_plugin.storage import file_name
from stevo_plugin.text import some
from stevo_plugin.user_files import local_path

__all__ = ["GenerationResult", "VideoRequest", "generate"]

_KEYWORDS = {"camera_control_field": "camera", "camera_control_default": "default_pose"}


@dataclass(frozen=True)
class GenerationResult:
    """Each id that was asked for is in one of `made`, `kept` and `failed`."""

    outputs: Path
    made: tuple[str, ...]
    kept: tuple[str, ...]
    """Their videos were already in the folder."""
    failed: Mapping[str, str]
    """The reason for each id that has no new video."""
    notices: tuple[str, ...]

    @property
    def complete(self) -> bool:
        return not self.failed


def generate(
    model: ModelFunction,
    outputs: str | os.PathLike[str],
    *,
    tasks: str | os.PathLike[str] | None = None,
    sample: int | None = None,
    pattern: str | None = None,
    fps: float = 16,
    num_frames: int | None = None,
    seed: int = 0,
    name: str | None = None,
    step: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    benchmark_prompts: bool = True,
    camera: bool | str = False,
    default_pose: str | None = DEFAULT_POSE,
    overwrite: bool = False,
    keep_existing: bool = False,
    verbose: bool = False,
) -> GenerationResult:
    """Call `model(request)`, in this thread, for each task that has no video in `outputs` yet.

    The request has `id`, `prompt`, `image` (a path), `pose`, `cameras`, `num_frames`, `seed`, `checkpoint`,
    `settings` and `task`. The model returns a video's path, or its frames, which are saved at `fps`.

    `name`, `step`, `checkpoint` and `settings` are recorded, and a folder that was made with others is
    refused. A model that rewrites its prompts says so with `benchmark_prompts=False`. `camera` asks for one
    video a scene, with a pose: True, or the key under the tasks' `camera_control`.

    A model's failure is in the result. Wrong use raises SetupError before the model is called, and a folder
    that cannot be written raises StorageError. A video that equals another seed's, in a folder beside
    `outputs`, raises SetupError too, since every further one would be a copy.
    """
    if problem := why_not_a_model(model):
        raise SetupError(f"The model {problem}")
    if sample is not None and (isinstance(sample, bool) or not isinstance(sample, Integral)):
        raise SetupError(f"generate, argument 'sample': give a whole number, not {sample!r}.")
    path = _outputs_path(outputs)
    earlier = read_manifest_header(path) or {}
    default_name = getattr(model, "__name__", type(model).__name__).strip("<>")
    if earlier.get("model") and not overwrite:
        default_name = earlier["model"]
    fields = {
        "name": name or default_name,
        "fps": fps,
        "num_frames": num_frames,
        "seed": seed,
        "step": step,
        "checkpoint": checkpoint,
        "settings": _as_json(settings or {}),
        "benchmark_prompts": benchmark_prompts,
    }
    if camera:
        fields["camera_control_field"] = BENCHMARK_POSES if camera is True else camera
        fields |= {"prompt_field": "camera_WM", "camera_control_default": default_pose}
    entry = _entry(fields)
    root = DEFAULT_TASKS if tasks is None else local_path(tasks, "tasks")
    ensure_tasks(root, download=root == DEFAULT_TASKS)
    size = None if sample is None else int(sample)
    orders = orders_for(entry, select_tasks(load_tasks(root), pattern, size, camera=entry.camera), entry.seed)
    options = GenerationOptions(
        overwrite=overwrite, keep_existing=keep_existing, sample=size, tasks_root=root, from_python=True
    )
    [plan] = make_plans([(_folder(path, entry), orders)], options)
    _refuse_another_name(plan, earlier.get("model"))
    link_seeds_beside(plan)

    progress = ProgressLines(sys.stdout if verbose else None)
    for notice in plan.notices:
        progress.say(f"Note: {notice}")
    record_overwrites([plan])
    collector = carry_out(plan, FunctionRunner(entry, lambda: model, Clock()), progress)
    ids = [order.id for order in orders if order.id not in collector.failures]
    if short := short_videos(plan):
        plan.notices.append(f"Short, and may end before the reveal: {some(short)}.")
    return GenerationResult(
        outputs=path,
        made=tuple(each for each in ids if each in collector.made),
        kept=tuple(each for each in ids if each not in collector.made),
        failed=collector.failures,
        notices=tuple(plan.notices),
    )


def _outputs_path(outputs: str | os.PathLike[str]) -> Path:
    path = local_path(outputs, "outputs").resolve()
    nearest = next(each for each in (path, *path.parents) if os.access(each, os.F_OK))
    if not nearest.is_dir():
        raise SetupError(f"{nearest} is a file. Name a folder for the videos.")
    return path


def _as_json(settings: object) -> object:
    """Paths and NumPy's numbers are common in a trainer's configuration."""

    def plain(value: Any) -> object:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return json.loads(json.dumps(settings, default=plain, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise SetupError(
            f"generate, argument 'settings': it cannot be recorded ({error}). Give texts, numbers and lists."
        ) from error


def _entry(fields: Mapping[str, object]) -> FunctionModel:
    try:
        return FunctionModel.model_validate(fields)
    except ValidationError as error:
        lines = [f"argument {_KEYWORDS.get(key, key)!r}: {fix}" for key, fix in complaints_of(error)]
        raise SetupError(f"generate, {'; '.join(lines)}.") from error


def _folder(path: Path, model: FunctionModel) -> OutputsFolder:
    folder = OutputsFolder(path, model, path.name, model.seed)
    # Judging names a run after its map, and takes only one, so a renamed folder keeps the map that it has.
    maps = sorted(path.glob("[!.]*output_map*.json"))
    folder.map_path = maps[0] if maps else path / f"{file_name(folder.map_path.stem)}.json"
    return folder


def _refuse_another_name(plan: GenerationPlan, earlier: object) -> None:
    if earlier in (None, plan.folder.model.name) or plan.options.keep_existing:
        return
    replaced = {order.id for order in plan.orders} if plan.options.overwrite else set()
    if ids := [each.id for each in plan.folder.records() if each.video and each.id not in replaced]:
        raise mixing_error(plan, ["name"], ids)
