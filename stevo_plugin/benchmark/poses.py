"""Camera paths, written as moves with a count of latent steps: `s-3, right-20, left-20`."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from stevo_plugin.errors import SetupError

FRAMES_PER_STEP = 4
MAX_STEPS = 5_000
BENCHMARK_POSES = "HY-WorldPlay"
"""The key under a task's `camera_control` that holds the benchmark's own pan."""
DEFAULT_POSE = "s-3, right-10, left-20, right-10"

_HOLD = "hold"
_MOVE = re.compile(r"([a-z]+)\s*-\s*([0-9]{1,9})")


class Motion(NamedTuple):
    """The direction of an action on each axis: -1, 0 or 1."""

    forward: int = 0
    rightward: int = 0
    yaw: int = 0
    """Right is positive."""
    pitch: int = 0
    """Up is positive."""


_SINGLE = {
    "w": Motion(forward=1),
    "s": Motion(forward=-1),
    "d": Motion(rightward=1),
    "a": Motion(rightward=-1),
    "right": Motion(yaw=1),
    "left": Motion(yaw=-1),
    "up": Motion(pitch=1),
    "down": Motion(pitch=-1),
}
_PAIRS = (
    (("right", "left", "w", "s"), ("up", "down")),
    (("w", "s"), ("a", "d")),
    (("a", "d"), ("w", "s")),
    (("w", "s", "a", "d"), ("left", "right")),
)
_ACTIONS = _SINGLE | {
    first + second: Motion(*map(sum, zip(_SINGLE[first], _SINGLE[second], strict=True)))
    for firsts, seconds in _PAIRS
    for first in firsts
    for second in seconds
}
_ACTIONS[_HOLD] = Motion()


class PoseMove(NamedTuple):
    action: str
    steps: int

    @property
    def motion(self) -> Motion:
        return _ACTIONS[self.action]

    @property
    def is_hold(self) -> bool:
        return self.action == _HOLD


@dataclass(frozen=True)
class Pose:
    moves: tuple[PoseMove, ...]

    @property
    def frames(self) -> int:
        return FRAMES_PER_STEP * sum(move.steps for move in self.moves) + 1

    @property
    def turns(self) -> bool:
        return any(move.motion.yaw or move.motion.pitch for move in self.moves)

    @property
    def has_hold(self) -> bool:
        return any(move.is_hold for move in self.moves)

    def __str__(self) -> str:
        """The one spelling that models are given."""
        return ", ".join(f"{move.action}-{move.steps}" for move in self.moves)


def parse_pose(text: str) -> Pose:
    """Case, spaces and spare commas are ignored. Raises SetupError, which the caller gives a place."""
    moves = tuple(_move(part.strip()) for part in text.split(",") if part.strip())
    steps = sum(move.steps for move in moves)
    if not 0 < steps <= MAX_STEPS:
        raise SetupError(
            f"The pose has {steps:,} steps. Give from 1 to {MAX_STEPS:,}, as in 's-3, right-20, left-20'."
        )
    return Pose(moves)


def _move(text: str) -> PoseMove:
    match = _MOVE.fullmatch(text.lower())
    if match is None:
        raise SetupError(
            f"{text[:40]!r} is not a move. Write ACTION-STEPS with a whole number, such as right-20, "
            "and put commas between moves."
        )
    if match[1] not in _ACTIONS:
        raise SetupError(
            f"{match[1][:40]!r} is not a camera action. "
            f"Use {', '.join(_SINGLE)}, {_HOLD}, or a pair such as wd or rightup."
        )
    return PoseMove(match[1], int(match[2]))
