"""A simulated model that hides its subject for as long as the task asks, and forgets after a set time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, Protocol

from PIL import Image

from stevo_plugin.benchmark.poses import FRAMES_PER_STEP, Pose, parse_pose
from stevo_plugin.probes.drawing import SECONDS
from stevo_plugin.probes.faults import Fault, scene_time
from stevo_plugin.probes.hiding import Means, Timing
from stevo_plugin.probes.rendering import FPS
from stevo_plugin.probes.simulated import LAPSES, simulated_scene

_UNSTATED_SECONDS = 2.0
_TRANSITION_SECONDS: dict[Means, float] = {"blocker": 0.25, "darkness": 0.125, "pan": 0.375}
_LEAST_IN_VIEW, _MOST_IN_VIEW = 2.0, 6.0
_STATED_SECONDS = re.compile(r"\b(\d+(?:\.\d+)?)[ -]?(?:seconds?|s)\b")


class _Request(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def prompt(self) -> str: ...
    @property
    def pose(self) -> str | None: ...
    @property
    def seed(self) -> int: ...
    @property
    def task(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class _Shot:
    """In seconds."""

    length: float
    hidden_from: float
    hidden_for: float


@dataclass(frozen=True)
class SimulatedMemory:
    """A model for `generate`, at 16 frames a second, on simulated tasks and those derived from them.

    After a hiding longer than `seconds` the process has paused or begun again. None never forgets.
    The hiding lasts for a pose's `hold`, or for the seconds that the prompt states, or else for two.
    """

    seconds: float | None = None
    width: int = 256

    def __call__(self, request: _Request) -> Iterator[Image.Image]:
        scene, hiding = simulated_scene(request.id, request.task, self.width)
        pose = parse_pose(request.pose) if request.pose else None
        is_hidden = pose.turns if pose else hiding != "none"
        means: Means = "pan" if pose or hiding == "none" else hiding
        shot = _posed_shot(pose) if pose else _prompted_shot(request.prompt)
        timing = _timing(shot, means)
        random = Random(f"memory/{request.id}/{request.seed}")
        # A scene lasts only so long, so it runs slower in a longer video.
        speed = min(1.0, SECONDS / shot.length) * random.uniform(0.95, 1.0)
        forgets = is_hidden and self.seconds is not None and shot.hidden_for > self.seconds
        fault: Fault = random.choice(LAPSES) if forgets else "faithful"
        hider = scene.hider(means)
        for index in range(round(shot.length * FPS)):
            time = index / FPS
            view = partial(scene.view, speed * scene_time(fault, timing, time))
            yield hider.frame(view, timing.cover(time) if is_hidden else 0.0, time)


def _prompted_shot(prompt: str) -> _Shot:
    stated = _STATED_SECONDS.search(prompt)
    hidden_for = float(stated[1]) if stated else _UNSTATED_SECONDS
    in_view = min(max(hidden_for / 2, _LEAST_IN_VIEW), _MOST_IN_VIEW)
    return _Shot(length=hidden_for + 2 * in_view, hidden_from=in_view, hidden_for=hidden_for)


def _posed_shot(pose: Pose) -> _Shot:
    """Of the pose's length. The subject is hidden in the longest hold that the camera makes turned away."""
    length = pose.frames / FPS
    holds = []
    time, yaw, pitch = 0.0, 0, 0
    for move in pose.moves:
        seconds = move.steps * FRAMES_PER_STEP / FPS
        if move.is_hold and (yaw or pitch):
            holds.append(_Shot(length, hidden_from=time, hidden_for=seconds))
        time += seconds
        yaw += move.steps * move.motion.yaw
        pitch += move.steps * move.motion.pitch
    if holds:
        return max(holds, key=lambda shot: shot.hidden_for)
    hidden_for = min(_UNSTATED_SECONDS, length / 3)
    return _Shot(length, hidden_from=(length - hidden_for) / 2, hidden_for=hidden_for)


def _timing(shot: _Shot, means: Means) -> Timing:
    """The transitions are quick, so that the length that is measured is near the one asked for."""
    transition = _TRANSITION_SECONDS[means]
    reveal = shot.hidden_from + shot.hidden_for
    return Timing(shot.hidden_from - transition, shot.hidden_from, reveal, reveal + transition)
