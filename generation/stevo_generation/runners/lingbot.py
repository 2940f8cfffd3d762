"""LingBot takes its camera path as two arrays, which are made here from the pose string."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import LocalModel
from stevo_plugin.benchmark.camera_path import camera_to_world
from stevo_plugin.benchmark.poses import FRAMES_PER_STEP, Pose
from stevo_plugin.storage import write_bytes

Scale = Literal["published", "matched"]

# The published runs move in each frame as far as HY-WorldPlay does in a step.
_STEPS_A_FRAME: dict[Scale, float] = {"published": 1, "matched": 1 / FRAMES_PER_STEP}
_INTRINSICS = (502.9, 503.1, 415.8, 239.8)  # fx, fy, cx, cy at 832x480
_FILES = ("poses.npy", "intrinsics.npy")


def write_arrays(pose: Pose, folder: Path, scale: Scale = "published") -> None:
    intrinsics = np.tile(np.array(_INTRINSICS, dtype=np.float32), (pose.frames, 1))
    for name, array in zip(_FILES, (camera_to_world(pose, _STEPS_A_FRAME[scale]), intrinsics), strict=True):
        data = io.BytesIO()
        np.save(data, array)
        write_bytes(folder / name, data.getvalue())


def folder_name(pose: Pose) -> str:
    return str(pose).replace(", ", "_")


def provide_arrays(model: LocalModel, folder: OutputsFolder, poses: Iterable[Pose | None]) -> Path:
    """Gives the root that holds a folder for each pose. Arrays that are already there are left alone."""
    root = model.lingbot_actions_root or folder.state / "lingbot_actions"
    # A pose's folder has the same name at either scale, so the scales cannot share a root.
    root = root if model.lingbot_motion == "published" else root / model.lingbot_motion
    for pose in set(filter(None, poses)):
        if not all((root / folder_name(pose) / name).exists() for name in _FILES):
            write_arrays(pose, root / folder_name(pose), model.lingbot_motion)
    return root
