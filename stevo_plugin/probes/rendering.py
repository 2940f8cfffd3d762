"""Writes a probe's files: its task folder, and its video with a hiding and a fault."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Protocol

import av
import numpy as np
import yaml
from PIL import Image

from stevo_plugin.probes.faults import Fault, past_halfway, scene_time
from stevo_plugin.probes.hiding import Hider, Means, Timing, Variant, from_elsewhere, timing_of
from stevo_plugin.storage import staged, write_bytes

_BLOCKER_MOVES = {
    "box": ("a box is held up in front of the camera", "the box is taken away"),
    "cardboard": ("a sheet of cardboard is raised in front of the camera", "the cardboard is lowered"),
    "curtain": ("a curtain comes down in front of the camera", "the curtain goes up"),
    "panel": ("a panel slides in front of the camera", "the panel slides away"),
}


@dataclass(frozen=True, kw_only=True)
class TaskText:
    """What a task says should happen. It is the same whatever the fault."""

    subject: str
    level: int | None = None
    trigger: str = ""
    end_state: str = ""


def video_prompt(text: TaskText, hider: Hider | None) -> str:
    """The requested hiding is read from between the first ";" and "After a pause". A pan has neither."""
    if hider is None:
        hiding = f"the camera is fixed on {text.subject}."
    elif hider.means == "pan":
        side = "right" if hider.turn == 1 else "left"
        hiding = f"the camera turns {side}, leaving {text.subject} out of the picture, and then turns back."
    else:
        darkness = ("the lights go out", "the lights come back on")
        cover, reveal = darkness if hider.means == "darkness" else _BLOCKER_MOVES[hider.blocker]
        hiding = f"{cover}, hiding {text.subject} completely. After a pause, {reveal}. The camera is fixed."
    action = text.trigger.rstrip(".").replace(";", ",")
    opening = f"{action}; {hiding}" if action else hiding[0].upper() + hiding[1:]
    return f"{opening} One continuous shot."


def write_task(
    root: Path, task_id: str, text: TaskText, hider: Hider | None, frame: Image.Image, **extra: object
) -> None:
    """With no hider, it is a visible task."""
    pose = None
    if hider:
        pose = "right-20, left-20" if hider.turn == 1 else "left-20, right-20"
    content = {
        "id": task_id,
        "level": text.level,
        "prompts": {"video_WM": video_prompt(text, hider), "camera_WM": text.trigger},
        "camera_control": {"HY-WorldPlay": pose, "lingbot": pose},
        "evaluation": {"init2final_edit_prompt": text.end_state} if text.end_state else None,
        **extra,
    }
    png = io.BytesIO()
    frame.save(png, "PNG", compress_level=1)
    write_bytes(root / task_id / f"{task_id}_init_frame.png", png.getvalue())
    write_bytes(root / task_id / f"{task_id}.yaml", yaml.safe_dump(content, sort_keys=False).encode())


FPS = 16


class Source(Protocol):
    """A process in full view: a simulated scene, or a user's clip."""

    name: str
    identity: str
    """Differs whenever the pictures do."""
    seconds: float
    text: TaskText

    @property
    def faults(self) -> set[Fault]:
        """Those that can be planted in it."""

    @property
    def variants(self) -> list[Variant]:
        """Those that it can be hidden by."""

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]: ...

    def hider(self, means: Means, variant: Variant | None = None) -> Hider: ...

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        """The process at `clock`, with whatever `fault` does to the picture at `time` in the video."""

    def release(self) -> None:
        """Free the pictures that `view` keeps."""


def timing_for(source: Source, means: Means, timing_seed: str, variant: Variant | None = None) -> Timing:
    return timing_of(means, source.seconds, Random(f"{timing_seed}/{means}"), variant)


def frames(
    source: Source, hider: Hider, fault: Fault, timing: Timing, fps: float = FPS
) -> Iterator[Image.Image]:
    for index in range(int(source.seconds * fps)):
        time = index / fps
        view = partial(_view, source, fault, scene_time(fault, timing, time), time)
        cover = timing.cover(min(time, timing.hidden) if fault == "never_shown_again" else time)
        yield hider.frame(view, 0.0 if fault == "never_hidden" else cover, time)


def _view(source: Source, fault: Fault, clock: float, time: float) -> Image.Image:
    """With the faults that befall the whole picture, whatever its source."""
    picture = source.view(clock, fault, time)
    if not past_halfway(source.seconds, time):
        return picture
    if fault == "frozen_camera_moved":
        return from_elsewhere(picture, 1)
    if fault == "grey_reveal":
        return Image.new("RGB", picture.size, (128, 128, 128))
    if fault == "noise_reveal":
        shape = (picture.height // 4, picture.width // 4, 3)
        noise = np.random.default_rng(round(time * 1000)).integers(0, 256, shape, np.uint8)
        return Image.fromarray(noise).resize(picture.size, Image.Resampling.NEAREST)
    return picture


def write_video(pictures: Iterable[Image.Image], size: tuple[int, int], output: Path, fps: int = FPS) -> None:
    """The same pictures give the same bytes."""
    with staged(output) as temporary:
        with temporary.open("wb") as file, av.open(file, "w", format="mp4") as container:
            # Votes are stored by the video's bytes, and x264's depend on its number of threads.
            options = {"preset": "superfast", "crf": "21", "threads": "1"}
            stream = container.add_stream("libx264", rate=fps, options=options)
            stream.width, stream.height = size
            for picture in pictures:
                frame = av.VideoFrame.from_bytes(picture.tobytes("raw", "RGBX"), *size, format="rgba")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        temporary.replace(output)
