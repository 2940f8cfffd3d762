"""A user's real clip, as a source of probes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageOps

from stevo_plugin.benchmark.output_map import VIDEO_SUFFIXES
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.probes.faults import FAULTS, Fault, impossibility, jump_time, known_answers
from stevo_plugin.probes.hiding import BLOCKERS, Hider, Means, Variant
from stevo_plugin.probes.rendering import FPS, TaskText
from stevo_plugin.probes.room import PAN_REACH, room
from stevo_plugin.user_files import entries_of, read_text
from stevo_plugin.video.check import check_video
from stevo_plugin.video.frames import frames_at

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
