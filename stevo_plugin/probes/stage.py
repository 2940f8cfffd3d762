"""A simulated scene set up in a room, as a seed decides."""

from functools import cached_property
from random import Random

from PIL import Image

from stevo_plugin.probes.faults import FAULTS, Fault, known_answers, strike_time, unreality
from stevo_plugin.probes.hiding import BLOCKERS, Hider, Means
from stevo_plugin.probes.paint import OVERSAMPLING, Painter
from stevo_plugin.probes.room import HEIGHT, WALLS, WIDTH, room
from stevo_plugin.probes.scenes import behavior, causal, continuous, kinematics, relational, transformation
from stevo_plugin.probes.scenes.scene import SECONDS, Scene
from stevo_plugin.probes.task_files import Script

SCENES = {
    scene.name: scene
    for scene in (
        continuous.DISPENSER,
        continuous.HOURGLASS,
        kinematics.TRAIN,
        kinematics.BALL,
        relational.BALANCE,
        transformation.ICE,
        transformation.BALLOON,
        causal.DOMINOES,
        causal.CRANE,
        behavior.CATERPILLAR,
    )
}

_COLOURS = ((212, 48, 44), (232, 112, 20), (36, 104, 204), (142, 58, 176), (210, 46, 118), (0, 132, 140))
_JUMP, _HOVER = 130, 70


class Stage:
    seconds = SECONDS

    def __init__(self, scene: Scene, seed: int) -> None:
        self.scene, self.name = scene, scene.name
        self.script = Script(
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

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]:
        return known_answers(fault, means, has_trigger=bool(self.scene.trigger))

    def hider(self, means: Means) -> Hider:
        surroundings = room(self.identity, self._wall, self.turn)
        return Hider(means, (WIDTH, HEIGHT), self.blocker, self.turn, surroundings, self.identity)

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        struck = time >= strike_time(SECONDS)
        canvas = (self._other_backdrop if fault == "cut" and struck else self._backdrop).copy()
        x, y = self._origin
        if fault == "teleport" and struck:
            x -= self._facing * _JUMP
        lift = _HOVER * unreality(SECONDS, time) if fault == "impossible_physics" else 0.0
        self.scene.draw(Painter(canvas, (x, y), self._scale, self._facing, lift), clock, self._colour)
        return canvas.reduce(OVERSAMPLING)

    def release(self) -> None:
        for kept in ("_backdrop", "_other_backdrop"):
            vars(self).pop(kept, None)

    @cached_property
    def _backdrop(self) -> Image.Image:
        return _end_of(room(self.identity, self._wall, self.turn), left=self.turn == 1)

    @cached_property
    def _other_backdrop(self) -> Image.Image:
        """The furnished end of a room of another colour."""
        return _end_of(room(f"{self.identity}/other", self._wall + 1, 1), left=False)


def _end_of(whole: Image.Image, *, left: bool) -> Image.Image:
    x = 0 if left else whole.width - WIDTH
    size = (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING)
    return whole.crop((x, 0, x + WIDTH, HEIGHT)).resize(size, Image.Resampling.NEAREST)
