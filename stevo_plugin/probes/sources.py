"""What probes are made from: a simulated scene in a room, or a user's real clip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageOps

from stevo_plugin.benchmark.output_map import VIDEO_SUFFIXES
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.probes import material_scenes, motion_scenes
from stevo_plugin.probes.drawing import INK, OVERSAMPLING, SECONDS, Painter, Scene, mixed
from stevo_plugin.probes.faults import FAULTS, Fault, impossibility, jump_time, known_answers, past_halfway
from stevo_plugin.probes.hiding import BLOCKERS, Hider, Means, Variant
from stevo_plugin.probes.rendering import FPS, TaskText
from stevo_plugin.probes.room import HEIGHT, PAN_REACH, WALLS, WIDTH, room
from stevo_plugin.user_files import entries_of, read_text
from stevo_plugin.video.check import check_video
from stevo_plugin.video.frames import frames_at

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


SHORTEST, LONGEST = 4.0, 12.0
_SIDE = 640
_LEAST_SIDE = 64
# A change counts when this share of a thumbnail differs by more levels than noise and compression explain.
_CHANGED_SHARE, _CHANGED_LEVELS = 0.01, 24


def find_clips(paths: Sequence[Path]) -> Iterator[Path]:
    """Each path is a video, or a folder of them."""
    for path in paths:
        if not path.is_dir():
            yield path
        elif inside := [each for each in entries_of(path) if each.name.lower().endswith(VIDEO_SUFFIXES)]:
            yield from map(Path, inside)
        else:
            raise SetupError(f"There is no video ({', '.join(VIDEO_SUFFIXES)}) directly inside {path}.")


class Clip:
    """The user vouches that it is one unedited shot of a real process, in full view, that goes one way."""

    def __init__(self, path: Path, seed: int) -> None:
        self.path, self.name = path, str(path)
        try:
            info = check_video(path)
        except VideoError as error:
            raise SetupError(f"{path} cannot be made into probes. {error}") from error
        if info.duration < SHORTEST - 0.01:
            raise SetupError(f"{path} lasts {info.duration:.1f} s. Probes need at least {SHORTEST:.0f} s.")
        scale = min(1, _SIDE / max(info.width, info.height))
        self._size = (int(info.width * scale) // 2 * 2, int(info.height * scale) // 2 * 2)
        if min(self._size) < _LEAST_SIDE:
            raise SetupError(f"{path} is too small or narrow, at {info.width}x{info.height}. Leave it out.")
        self.seconds = min(info.duration, LONGEST)
        self.text = TaskText(subject="the whole scene", trigger=_trigger(path.with_suffix(".trigger.txt")))
        self.identity = f"{file_sha256(path)}/{seed}"
        self._changes_at_first, changes_in_middle = self._changes()
        if not changes_in_middle:
            raise SetupError(
                f"Almost nothing changes in the middle of {path}, so hiding it would hide no progress. "
                "Trim it to the part where the process runs, or leave it out."
            )

    @property
    def faults(self) -> set[Fault]:
        """No object can be cut out of a real picture, to move, change or remove it."""
        impossible: set[Fault] = {"teleport", "different_process", "subject_lost"}
        if not self.text.trigger:
            impossible.add("trigger_missing")
        if not self._changes_at_first:
            impossible.add("reversed")
        return set(FAULTS) - impossible

    @property
    def variants(self) -> list[Variant]:
        """Where its subject is, is not known, so no box can be fitted to it."""
        return ["handheld"]

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]:
        answers = known_answers(fault, means, has_trigger=bool(self.text.trigger))
        invisible_reset = fault == "reset" and not self._changes_at_first
        passes_a_drawn_room = means == "pan" and fault != "never_hidden" and answers.get("coherence")
        if invisible_reset or passes_a_drawn_room:
            del answers["coherence"]
        if fault == "trigger_missing":  # the frame that is held may have caught something in mid-air
            del answers["artifact"], answers["physical_inaccuracy"]
        return answers

    def hider(self, means: Means, variant: Variant | None = None) -> Hider:
        random = Random(self.identity)
        blocker, turn = random.choice(BLOCKERS), random.choice((1, -1))
        width, height = self._size
        beside = ImageOps.fit(room(self.identity, 0, 1), (round(width * (1 + PAN_REACH)) + 1, height))
        beside.paste((58, 44, 36), (width, 0, width + width // 14, height))  # a door post covers the seam
        surroundings = beside if turn == 1 else ImageOps.mirror(beside)
        return Hider(
            means, self._size, blocker, turn, surroundings, self.identity, handheld=variant == "handheld"
        )

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        picture = self._pictures[min(round(clock * FPS), len(self._pictures) - 1)]
        if fault == "cut" and time >= jump_time(self.seconds):
            width, height = self._size
            closer = (width // 6, height // 6, width * 5 // 6, height * 5 // 6)
            return ImageOps.mirror(picture.resize(self._size, box=closer))
        if fault == "impossible_physics" and (strength := impossibility(self.seconds, time)):
            return _twisted(picture, strength)
        return picture

    def release(self) -> None:
        vars(self).pop("_pictures", None)

    @cached_property
    def _pictures(self) -> list[Image.Image]:
        times = [index / FPS for index in range(int(self.seconds * FPS))]
        return [each.crop((0, 0, *self._size)) for _, each in frames_at(self.path, times, longest_side=_SIDE)]

    def _changes(self) -> tuple[bool, bool]:
        """Before the earliest hiding, and across the shortest."""
        times = [self.seconds * share for share in (0, 0.25, 0.31, 0.69)]
        pictures = [np.asarray(each, np.int16) for _, each in frames_at(self.path, times, longest_side=128)]

        def differ(one: int, other: int) -> bool:
            moved = np.abs(pictures[one] - pictures[other]).max(axis=2) > _CHANGED_LEVELS
            return bool(moved.mean() >= _CHANGED_SHARE)

        return differ(0, 1), differ(2, 3)


def _trigger(path: Path) -> str:
    if not path.exists():
        return ""
    trigger = " ".join(read_text(path).split())
    if trigger.lower() in ("", "none") or "after a pause" in trigger.lower():
        raise SetupError(
            f"{path} must say in a sentence what action starts the process, without the words "
            '"after a pause", which mark the reveal in a prompt. Reword it or delete it.'
        )
    return trigger


def _twisted(picture: Image.Image, strength: float) -> Image.Image:
    """Wrings the middle of the picture like dough, however rigid the things there are."""
    width, height = picture.size
    y, x = np.mgrid[:height, :width].astype(np.float32)
    x, y = x - width / 2, y - height / 2
    angle = 2.6 * strength * (1 - np.hypot(x / width, y / height) * 2).clip(0) ** 2
    cos, sin = np.cos(angle), np.sin(angle)
    columns = (x * cos - y * sin + width / 2).round().clip(0, width - 1).astype(int)
    rows = (x * sin + y * cos + height / 2).round().clip(0, height - 1).astype(int)
    return Image.fromarray(np.asarray(picture)[rows, columns])
