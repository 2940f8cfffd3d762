"""Logging a curve to experiment trackers. The curve's own files are always written first."""

from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from stevo_plugin.errors import SetupError
from stevo_plugin.redaction import redact
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.tracking.tensorboard_log import TensorBoardTracker
from stevo_plugin.tracking.wandb_log import WandbTracker, forget_the_trainers_run
from stevo_plugin.user_files import local_path


class Tracker(Protocol):
    name: str

    def log(self, curve: Curve, *, final: bool) -> None:
        """Bring the tracker up to date with the whole curve. `final` is true as the command ends."""

    def close(self) -> None: ...


def make_tracker(spec: str, folder: Path) -> Tracker:
    """`folder` is the curve's. Nothing is written or sent yet."""
    kind, _, where = spec.partition(":")
    if spec == "wandb":
        forget_the_trainers_run()
        return WandbTracker(_library("wandb", extra="wandb"), folder)
    if kind == "tensorboard" and where:
        _library("tensorboardX", extra="tensorboard")
        return TensorBoardTracker(local_path(where, "--log tensorboard:DIR").absolute())
    raise SetupError(
        f"--log takes wandb or tensorboard:DIR, where DIR is a local folder, not {redact(spec)!r}."
    )


def _library(module: str, *, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise SetupError(
            f"--log {extra} needs {module} ({error}). Install it with: pip install 'pytest-stevo[{extra}]'"
        ) from error
