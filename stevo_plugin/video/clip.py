"""Frames in memory with their rate, which give what decoding a file would."""

import hashlib
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import av
from PIL import Image

from stevo_plugin.video.frames import Timed, upright
from stevo_plugin.video.in_memory import MemoryFrames
from stevo_plugin.video.info import VideoInfo

_EARLY = 0.25
"""Of a frame. A time that was rounded may fall just before its frame."""


@dataclass(frozen=True, eq=False)
class MemoryClip:
    frames: MemoryFrames
    fps: float

    @property
    def info(self) -> VideoInfo:
        count, (width, height) = len(self.frames), self.frames.size
        return VideoInfo(
            container="memory",
            codec="rawvideo",
            pixel_format="rgb24",
            width=width,
            height=height,
            rotation=0,
            frames=count,
            duration=count / self.fps,
            last_time=(count - 1) / self.fps,
            has_audio=False,
            size=count * width * height * 3,
        )

    def sha256(self) -> str:
        """The same for the same pixels in any layout."""
        digest = hashlib.sha256(f"frames {self.frames.size} {float(self.fps)}".encode())
        for pixels in self.frames:
            digest.update(pixels.data)
        return digest.hexdigest()

    def timed_frames(self) -> Generator[Timed, None, None]:
        for number in range(len(self.frames)):
            yield number / self.fps, (number + 1) / self.fps, self._frame(number)

    def pictures_at(
        self, times: Iterable[float], *, longest_side: int
    ) -> Iterator[tuple[float, Image.Image]]:
        """Each frame that is on screen at any of the times, once, with its own time."""
        last = len(self.frames) - 1
        for number in sorted({min(int(time * self.fps + _EARLY), last) for time in times}):
            if max(self.frames.size) <= longest_side:
                picture = Image.fromarray(self.frames[number])
            else:
                picture = upright(self._frame(number), longest_side=longest_side)
            yield number / self.fps, picture

    def _frame(self, number: int) -> av.VideoFrame:
        return av.VideoFrame.from_ndarray(self.frames[number], format="rgb24")
