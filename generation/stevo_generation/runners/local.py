"""What wrappers and daemons share: the repository, the GPUs and the seed."""

import os
import shutil
import sys
from pathlib import Path

from generation.stevo_generation.models import LocalModel
from generation.stevo_generation.orders import Order


def repository_lacks(model: LocalModel) -> str | None:
    if not os.path.isdir(model.repo_path):  # noqa: PTH112 - Path.is_dir raises on a closed folder
        return f"Set `repo_path` to the model's checkout ({model.repo_path} is not a folder)."
    field, script = (
        ("daemon_script", model.daemon_script) if model.daemon_script else ("script", model.script)
    )
    if not os.access(model.repo_path / script, os.R_OK):
        return f"Add {model.repo_path / script}, or correct `{field}`. examples/generation has one to copy."
    if model.daemon_script and find_torchrun(model) is None:
        return f"{model.torchrun_path} was not found. Set `torchrun_path` to the model's own torchrun."
    return None


def find_torchrun(model: LocalModel) -> str | None:
    name = os.path.expanduser(model.torchrun_path)  # noqa: PTH111 - never raises
    # A relative path starts from the repository, where the daemon runs.
    candidates = (
        [model.repo_path / name, name] if os.sep in name else [name, Path(sys.executable).parent / name]
    )
    found = next(filter(None, map(shutil.which, map(str, candidates))), None)
    return str(Path(found).absolute()) if found else None


def visible_gpus() -> list[str] | None:
    """The caller's own list, of indices or UUIDs. None where the caller has set no limit."""
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (
        None if value is None else [gpu for gpu in map(str.strip, value.split(",")) if gpu not in ("", "-1")]
    )


def gpu_lacks(model: LocalModel) -> str | None:
    gpus = visible_gpus()
    if model.n_gpu is None or gpus is None or len(gpus) >= model.n_gpu:
        return None
    return f"`n_gpu` is {model.n_gpu}, but CUDA_VISIBLE_DEVICES has {len(gpus)}. Add some, or lower --n_gpu."


def seed_arguments(model: LocalModel, order: Order) -> list[str]:
    return [] if order.recipe.seed is None else [model.seed_flag, str(order.recipe.seed)]
