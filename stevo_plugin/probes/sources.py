"""The simulated scenes, each in a room, as sources of probes."""

import math
from dataclasses import replace
from functools import cached_property
from random import Random

from PIL import Image

from stevo_plugin.probes import material_scenes, motion_scenes
from stevo_plugin.probes.drawing import INK, OVERSAMPLING, SECONDS, Painter, Scene, mixed
from stevo_plugin.probes.faults import FAULTS, Fault, impossibility, jump_time, known_answers, past_halfway
from stevo_plugin.probes.hiding import BLOCKERS, Hider, Means, Variant
from stevo_plugin.probes.rendering import TaskText
from stevo_plugin.probes.room import HEIGHT, WALLS, WIDTH, room

SCENES = {
    scene.name: scene
    for scene in (
        material_scenes.DISPENSER,
        material_scenes.HOURGLASS,
        motion_scenes.TRAIN,
        motion_scenes.BALL,
        material_scenes.BALANCE,
        material_scenes.ICE,
        material_scenes.BALLOON,
        motion_scenes.DOMINOES,
        motion_scenes.CRANE,
        motion_scenes.CATERPILLAR,
    )
}

GROWING_SCENES = {
    scene.name: scene
    for scene in (material_scenes.FOAM, material_scenes.BATTER, material_scenes.DYE, material_scenes.PILE)
}
"""In the extended set only. What grows or spreads is easily taken for a blocker."""

_COLOURS = ((212, 48, 44), (232, 112, 20), (36, 104, 204), (142, 58, 176), (210, 46, 118), (0, 132, 140))
_JUMP, _HOVER, _PARALLAX = 130, 70, 7


class SimulatedScene:
    """A scene in a room, laid out as the seed decides."""

    seconds = SECONDS

    def __init__(self, scene: Scene, seed: int, width: int = WIDTH) -> None:
        self.scene, self.name = scene, scene.name
        self._zoom = width / WIDTH
        self._size = (width, round(HEIGHT * self._zoom))
        self.text = TaskText(
            subject=scene.subject, level=scene.level, trigger=scene.trigger, end_state=scene.end_state
        )
        self.identity = f"{scene.name}/{seed}"
        random = Random(self.identity)
        self.blocker = random.choice(BLOCKERS)
        self.turn = random.choice((1, -1))
        self._facing = random.choice((1, -1))
        self._colour = random.choice(_COLOURS)
        self._wall = random.randrange(len(WALLS))
        self._origin = (WIDTH / 2 + random.uniform(-20, 20), random.uniform(244, 256))
        self._scale = random.uniform(0.98, 1.1)

    @property
    def faults(self) -> set[Fault]:
        return {fault for fault in FAULTS if self.scene.trigger or fault != "trigger_missing"}

    @property
    def variants(self) -> list[Variant]:
        return ["box", "handheld"] if self.scene.extent else ["handheld"]

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]:
        return known_answers(fault, means, has_trigger=bool(self.scene.trigger))

    def hider(self, means: Means, variant: Variant | None = None) -> Hider:
        whole = room(self.identity, self._wall, self.turn)
        surroundings = whole.resize((math.ceil(whole.width * self._zoom), self._size[1]))
        hider = Hider(means, self._size, self.blocker, self.turn, surroundings, self.identity)
        if variant == "box" and self.scene.extent:
            x, y = self._origin
            reach, height = (each * self._scale + 4 for each in self.scene.extent)
            edges = (x - reach, y - height, x + reach, y + 8)
            left, top, right, bottom = (round(edge * self._zoom) for edge in edges)
            return replace(hider, blocker="box", box=(left, top, right, bottom))
        return replace(hider, handheld=variant == "handheld")

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        jumped = time >= jump_time(SECONDS)
        later = past_halfway(SECONDS, time)
        canvas = (self._other_backdrop if fault == "cut" and jumped else self._backdrop).copy()
        x, y = self._origin
        scale, colour = self._scale, self._colour
        if fault == "teleport" and jumped:
            x -= self._facing * _JUMP
        if fault == "frozen_camera_moved" and later:
            x -= _PARALLAX
        if fault == "different_process" and later:
            scale, colour = 0.7 * scale, mixed(colour, INK, 0.8)  # it shrivels and chars
        lift = _HOVER * impossibility(SECONDS, time) if fault == "impossible_physics" else 0.0
        if not (fault == "subject_lost" and later):
            zoom = self._zoom
            painter = Painter(canvas, (x * zoom, y * zoom), scale * zoom, self._facing, lift * zoom)
            self.scene.draw(painter, clock, colour)
        return canvas.reduce(OVERSAMPLING)

    def release(self) -> None:
        for kept in ("_backdrop", "_other_backdrop"):
            vars(self).pop(kept, None)

    @cached_property
    def _backdrop(self) -> Image.Image:
        return self._end_of(room(self.identity, self._wall, self.turn), left=self.turn == 1)

    @cached_property
    def _other_backdrop(self) -> Image.Image:
        """The furnished end of a room of another colour."""
        return self._end_of(room(f"{self.identity}/other", self._wall + 1, 1), left=False)

    def _end_of(self, whole: Image.Image, *, left: bool) -> Image.Image:
        x = 0 if left else whole.width - WIDTH
        width, height = self._size
        end = whole.crop((x, 0, x + WIDTH, HEIGHT)).resize(self._size)
        return end.resize((width * OVERSAMPLING, height * OVERSAMPLING), Image.Resampling.NEAREST)
