"""Writes a probe's files: its task folder, and its video with a hiding and a fault."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Protocol

import av
import yaml
from PIL import Image

from stevo_plugin.probes.faults import Fault, scene_time
from stevo_plugin.probes.hiding import Hider, Means, Timing, timing_of
from stevo_plugin.storage import staged, write_bytes

_BLOCKER_MOVES = {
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


def video_prompt(text: TaskText, hider: Hider) -> str:
    """The requested hiding is read from between the first ";" and "After a pause". A pan has neither."""
    if hider.means == "pan":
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
    root: Path, task_id: str, text: TaskText, hider: Hider, frame: Image.Image, **extra: object
) -> None:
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

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]: ...

    def hider(self, means: Means) -> Hider: ...

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        """The process at `clock`, with whatever `fault` does to the picture at `time` in the video."""

    def release(self) -> None:
        """Free the pictures that `view` keeps."""


def timing_for(source: Source, means: Means, timing_seed: str) -> Timing:
    return timing_of(means, source.seconds, Random(f"{timing_seed}/{means}"))


def render_video(source: Source, output: Path, *, means: Means, fault: Fault, timing_seed: str) -> None:
    """The same arguments give the same bytes."""
    timing = timing_for(source, means, timing_seed)
    hider = source.hider(means)
    _encode(frames(source, hider, fault, timing), hider.size, output)


def frames(source: Source, hider: Hider, fault: Fault, timing: Timing) -> Iterator[Image.Image]:
    for index in range(int(source.seconds * FPS)):
        time = index / FPS
        view = partial(source.view, scene_time(fault, timing, time), fault, time)
        yield hider.frame(view, 0.0 if fault == "never_hidden" else timing.cover(time), time)


def _encode(pictures: Iterable[Image.Image], size: tuple[int, int], output: Path) -> None:
    with staged(output) as temporary:
        with temporary.open("wb") as file, av.open(file, "w", format="mp4") as container:
            # Votes are stored by the video's bytes, and x264's depend on its number of threads.
            options = {"preset": "superfast", "crf": "21", "threads": "1"}
            stream = container.add_stream("libx264", rate=FPS, options=options)
            stream.width, stream.height = size
            for picture in pictures:
                frame = av.VideoFrame.from_bytes(picture.tobytes("raw", "RGBX"), *size, format="rgba")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        temporary.replace(output)
