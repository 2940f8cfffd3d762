"""LingBot takes its camera path as two arrays, which are made here from the pose string."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.models import LocalModel
from stevo_plugin.benchmark.poses import FRAMES_PER_STEP, Pose
from stevo_plugin.storage import write_bytes

Scale = Literal["published", "matched"]

_DEGREES = 3.0
_DISTANCE = 0.08
_INTRINSICS = (502.9, 503.1, 415.8, 239.8)  # fx, fy, cx, cy at 832x480
_FILES = ("poses.npy", "intrinsics.npy")


def camera_to_world(pose: Pose, scale: Scale = "published") -> NDArray[np.float32]:
    """One 4x4 matrix a frame. The published runs move in each frame as far as HY-WorldPlay does in a step."""
    share = 1 if scale == "published" else 1 / FRAMES_PER_STEP
    matrices = [np.eye(4)]
    for move in pose.moves:
        motion = move.motion
        yaw, pitch = np.radians(_DEGREES * share * np.array([motion.yaw, motion.pitch]))
        turn, tilt, shift = np.eye(4), np.eye(4), np.eye(4)
        turn[np.ix_((0, 2), (0, 2))] = [[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]
        tilt[1:3, 1:3] = [[np.cos(pitch), -np.sin(pitch)], [np.sin(pitch), np.cos(pitch)]]
        shift[:3, 3] = _DISTANCE * share * np.array([motion.rightward, 0, motion.forward])
        for _ in range(move.steps * FRAMES_PER_STEP):
            matrices.append(matrices[-1] @ turn @ tilt @ shift)
    return np.array(matrices, dtype=np.float32)


def write_arrays(pose: Pose, folder: Path, scale: Scale = "published") -> None:
    intrinsics = np.tile(np.array(_INTRINSICS, dtype=np.float32), (pose.frames, 1))
    for name, array in zip(_FILES, (camera_to_world(pose, scale), intrinsics), strict=True):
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
