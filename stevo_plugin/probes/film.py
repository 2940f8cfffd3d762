"""Filming a source through a hiding, with a fault, into a video whose bytes are the same every time."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Protocol

import av
from PIL import Image

from stevo_plugin.probes.faults import Fault, scene_time
from stevo_plugin.probes.hiding import Hider, Means, Timing, timing_of
from stevo_plugin.probes.task_files import Script
from stevo_plugin.storage import staged

FPS = 16


class Source(Protocol):
    """A process in full view: a simulated scene, or a user's clip."""

    name: str
    identity: str
    """Differs whenever the pictures do."""
    seconds: float
    script: Script

    @property
    def faults(self) -> set[Fault]:
        """Those that can be planted in it."""

    def answers(self, fault: Fault, means: Means) -> dict[str, bool]: ...

    def hider(self, means: Means) -> Hider: ...

    def view(self, clock: float, fault: Fault = "faithful", time: float = 0.0) -> Image.Image:
        """The process at `clock`, with whatever `fault` does to the picture at `time` in the video."""

    def release(self) -> None:
        """Free the pictures that `view` keeps."""


def timing_for(source: Source, means: Means, take: str) -> Timing:
    return timing_of(means, source.seconds, Random(f"{take}/{means}"))


def film(source: Source, output: Path, *, means: Means, fault: Fault, take: str) -> None:
    """`take` seeds the timing."""
    timing = timing_for(source, means, take)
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
