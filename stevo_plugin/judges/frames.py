"""For models that take no video: timestamped JPEG frames, from the first to the last, before the question."""

import asyncio
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stevo_plugin.judges.interface import Image, JudgeSettings, Reply, Request, Video
from stevo_plugin.judges.media import image_as_jpeg, unreadable
from stevo_plugin.judges.service import Client, ServiceJudge
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.video.info import VideoInfo

_DEFAULT_FRAMES = 32
# The lowest limit on images in a request among the hosted services.
_MOST_FRAMES = 100
_DEFAULT_RESOLUTION = "medium"
_LONGEST_SIDES = {"low": 512, "medium": 1024, "high": 1536}
_DECODERS = 2


@dataclass(frozen=True)
class Picture:
    base64: str


@dataclass(frozen=True)
class _Frame:
    time: float
    jpeg: bytes


class FrameJudge(ServiceJudge[Client]):
    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self.resolution = self.settings.resolution or _DEFAULT_RESOLUTION
        # Thinking counts against the limit. Without it, a lower one fits more servers' context.
        self.max_output_tokens = 16384 if self.settings.thinking else 8192
        self._longest_side = _LONGEST_SIDES[self.resolution]
        self._frames: SharedWork[list[_Frame]] = SharedWork()
        self._decoders = asyncio.Semaphore(_DECODERS)

    @abstractmethod
    def picture_tokens(self, width: int, height: int) -> int:
        """About what one picture of this size is billed as."""

    @abstractmethod
    async def send(self, client: Client, request: Request, content: Sequence[str | Picture]) -> Reply:
        """Make the call, with `content` as the user's message."""

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"resolution": self.resolution}

    def sample_times(self, info: VideoInfo) -> list[float]:
        fps = self.settings.fps
        wanted = math.ceil(round(info.last_time * fps, 3)) + 1 if fps else _DEFAULT_FRAMES
        count = min(max(wanted, 2), _MOST_FRAMES, info.frames)
        if count == 1:
            return [0.0]
        numbers = (round(index * (info.frames - 1) / (count - 1)) for index in range(count))
        return [info.last_time * (number / (info.frames - 1)) for number in numbers]

    def media_tokens(self, media: Video | Image) -> int:
        if isinstance(media, Image):
            return self.picture_tokens(self._longest_side, self._longest_side)
        label_tokens = 10
        return len(self.sample_times(media.info)) * (
            self.picture_tokens(*self._size(media.info)) + label_tokens
        )

    def least_media_tokens(self, video: Video) -> int:
        # Half of what the thriftiest open models use: 64 tokens a picture, or one for 48 x 48 pixels.
        frames = self._frames.peek(video.sha256) or self.sample_times(video.info)
        return len(frames) * min(32, math.prod(self._size(video.info)) // (2 * 48 * 48))

    def _size(self, info: VideoInfo) -> tuple[int, int]:
        scale = min(1, self._longest_side / max(info.width, info.height))
        return round(info.width * scale), round(info.height * scale)

    async def prepare(self, video: Video) -> None:
        await asyncio.gather(self.client(), self._frames_of(video))

    async def _frames_of(self, video: Video) -> list[_Frame]:
        async def sample() -> list[_Frame]:
            async with self._decoders:
                return await asyncio.to_thread(self._sample, video)

        return await self._frames.get(video.sha256, sample)

    def _sample(self, video: Video) -> list[_Frame]:
        """Each picture is encoded at once: holding all of them raw would take up to 500 MB."""
        from stevo_plugin.video.frames import jpeg_bytes, showings, upright

        # Aim a little after each frame's start, which some containers round to the millisecond.
        margin = video.info.last_time / video.info.frames / 4
        first, *later = self.sample_times(video.info)
        times = [first, *(time + margin for time in later)]
        with unreadable():
            return [
                _Frame(start, jpeg_bytes(upright(frame, longest_side=self._longest_side)))
                for start, end, frame in showings(video.path)
                if any(start <= time < end for time in times)
            ]

    async def ask(self, request: Request) -> Reply:
        client = await self.client()
        from stevo_plugin.judges.transport import attached

        labels, jpegs = await self._pictures(request.media)
        with attached(jpegs) as placeholders, self.classified():
            content: list[str | Picture] = []
            for label, placeholder in zip(labels, placeholders, strict=True):
                content += [label, Picture(placeholder)]
            return await self.send(client, request, [*content, request.prompt])

    async def _pictures(self, media: Video | Image) -> tuple[list[str], list[bytes]]:
        if isinstance(media, Image):
            return ["The image:"], [await asyncio.to_thread(image_as_jpeg, media, self._longest_side)]
        frames = await self._frames_of(media)
        labels = [f"Frame at {frame.time:.2f} s:" for frame in frames]
        labels[0] = f"The video is given as {len(frames)} frames, from its first to its last.\n{labels[0]}"
        return labels, [frame.jpeg for frame in frames]

    async def release(self, video: Video) -> None:
        await self._frames.drop(video.sha256)

    async def close(self) -> None:
        await self._frames.drop_all()
        await super().close()
