"""A pose as matrices, in OpenCV's axes: x to the right, y down and z forward."""

import numpy as np
from numpy.typing import NDArray

from stevo_plugin.benchmark.poses import FRAMES_PER_STEP, Motion, Pose

_DEGREES_A_STEP = 3.0
_DISTANCE_A_STEP = 0.08


def camera_to_world(pose: Pose, steps_a_frame: float = 1 / FRAMES_PER_STEP) -> NDArray[np.float32]:
    """Frames x 4 x 4. The first is the identity."""
    matrices = [np.eye(4)]
    for move in pose.moves:
        turn, tilt, shift = _one_frame(move.motion, steps_a_frame)
        for _ in range(move.steps * FRAMES_PER_STEP):
            matrices.append(matrices[-1] @ turn @ tilt @ shift)
    return np.array(matrices, dtype=np.float32)


def _one_frame(motion: Motion, steps: float) -> tuple[NDArray[np.float64], ...]:
    yaw, pitch = np.radians(_DEGREES_A_STEP * steps * np.array([motion.yaw, motion.pitch]))
    turn, tilt, shift = np.eye(4), np.eye(4), np.eye(4)
    turn[np.ix_((0, 2), (0, 2))] = [[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]
    tilt[1:3, 1:3] = [[np.cos(pitch), -np.sin(pitch)], [np.sin(pitch), np.cos(pitch)]]
    shift[:3, 3] = _DISTANCE_A_STEP * steps * np.array([motion.rightward, 0, motion.forward])
    return turn, tilt, shift
