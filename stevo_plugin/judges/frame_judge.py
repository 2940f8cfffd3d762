"""For models that take no video: timestamped JPEG frames, from the first to the last, before the question.

The reference's own requests have other frames, and no word but the prompt.
"""

import asyncio
import math
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges.interface import (
    FatalError,
    Image,
    JudgeError,
    JudgeSettings,
    Reply,
    Request,
    Sampling,
    Video,
)
from stevo_plugin.judges.media_files import image_as_jpeg, unreadable
from stevo_plugin.judges.per_loop import PerLoop
from stevo_plugin.judges.responses import numbers_in
from stevo_plugin.judges.sampling import even_times, moved_frames
from stevo_plugin.judges.service import Client, ServiceJudge
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.video.info import VideoInfo

if TYPE_CHECKING:
    from stevo_plugin.video.clip import MemoryClip

_DEFAULT_FRAMES = 32
# Where --stevo-fps stops unless --stevo-frames is given: Anthropic takes no more on some models.
_MOST_FRAMES = 100
_DEFAULT_RESOLUTION = "medium"
_LONGEST_SIDES = {"low": 512, "medium": 1024, "high": 1536}
_DECODERS = 2
_IMAGE_LIMIT = re.compile(
    r"(at most|up to|maximum of|more than|only) \d+ image|too (many images|much media)|"
    r"number of (input )?images|image count|images? per (prompt|request|message)",
    re.IGNORECASE,
)
_NO_IMAGES = re.compile(
    r"not a multimodal|(not|n't) support (image|vision|multimodal)|support image input|"
    r"image( input|_url)s? (is|are) (not|only) supported|missing data required for image",
    re.IGNORECASE,
)
LARGER_CONTEXT = (
    "Give the server a larger context (Ollama: OLLAMA_CONTEXT_LENGTH; llama-server: --ctx-size; "
    "vLLM: --max-model-len; SGLang: --context-length)"
)
SEND_LESS = "send less with --stevo-frames or --stevo-resolution=low"


@dataclass(frozen=True)
class Picture:
    base64: str
    """A placeholder, which the transport replaces."""
    ends_video: bool = False
    """All up to here is the same in every call about this video, so it is worth caching."""


Content = Sequence[str | Picture]


@dataclass(frozen=True)
class _Frame:
    time: float
    jpeg: bytes


def _frames_key(video: Video) -> str:
    return f"{video.sha256} {video.sampling} {video.as_reference}"


class FrameJudge(ServiceJudge[Client]):
    optional_settings = ("frames", "reply_limit")
    reference_settings: Mapping[str, object] = {"frames": _DEFAULT_FRAMES, "resolution": _DEFAULT_RESOLUTION}
    reference_asks_first = False
    """Whether the reference puts its prompt before a video's frames."""
    reads_memory = True
    caches_frames = False
    """Whether calls ask the service to cache the frames, for which it charges extra."""

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self.resolution = self.settings.resolution or _DEFAULT_RESOLUTION
        self._longest_side = _LONGEST_SIDES[self.resolution]
        self._frames: SharedWork[list[_Frame]] = SharedWork()
        self._frames_sent: dict[str, int] = {}
        self._decoders = PerLoop(lambda: asyncio.Semaphore(_DECODERS))
        self._first_calls: PerLoop[dict[str, dict[str, asyncio.Event]]] = PerLoop(dict)

    def default_reply_limit(self) -> int:
        # Thinking counts against the limit. Without it, a lower one fits more servers' context.
        return 16384 if self.settings.thinking else 8192

    @abstractmethod
    def picture_tokens(self, width: int, height: int) -> int:
        """About what one picture of this size is billed as."""

    @abstractmethod
    async def send(self, client: Client, request: Request, content: Content) -> Reply:
        """Make the call, with `content` as the user's message."""

    def fingerprint(self) -> dict[str, Any]:
        fingerprint = super().fingerprint() | {"resolution": self.resolution}
        if self.settings.frames == (_MOST_FRAMES if self.settings.fps else _DEFAULT_FRAMES):
            del fingerprint["frames"]
        return fingerprint

    def sample_times(self, info: VideoInfo) -> list[float]:
        fps, frames = self.settings.fps, self.settings.frames
        wanted = frames or _DEFAULT_FRAMES
        if fps:
            wanted = math.ceil(round(info.last_time * fps, 3)) + 1
        return even_times(info, min(max(wanted, 2), frames or _MOST_FRAMES, info.frames))

    def sampling_for_hiding(self, video: Video) -> Sampling | None:
        return None if self.settings.fps else moved_frames(video, self.sample_times(video.info))

    def _times_of(self, video: Video) -> Sequence[float]:
        return video.sampling.times if video.sampling else self.sample_times(video.info)

    def media_tokens(self, media: Video | Image) -> int:
        if isinstance(media, Image):
            return self.picture_tokens(self._longest_side, self._longest_side)
        label_tokens = 0 if media.as_reference else 10
        return len(self._times_of(media)) * (self.picture_tokens(*self.frame_size(media.info)) + label_tokens)

    def least_media_tokens(self, video: Video) -> int:
        # Half of what the thriftiest open models use: 64 tokens a picture, or one for 48 x 48 pixels.
        frames = self._frames_sent.get(_frames_key(video)) or len(self._times_of(video))
        return frames * min(32, math.prod(self.frame_size(video.info)) // (2 * 48 * 48))

    def frame_size(self, info: VideoInfo) -> tuple[int, int]:
        scale = min(1, self._longest_side / max(info.width, info.height))
        return round(info.width * scale), round(info.height * scale)

    async def prepare(self, video: Video) -> None:
        await asyncio.gather(self.client(), self._frames_of(video))

    async def _frames_of(self, video: Video) -> list[_Frame]:
        async def sample() -> list[_Frame]:
            async with self._decoders.get():
                return await asyncio.to_thread(self._sample, video)

        frames = await self._frames.get(_frames_key(video), sample)
        self._frames_sent[_frames_key(video)] = len(frames)
        return frames

    def _sample(self, video: Video) -> list[_Frame]:
        """Each picture is encoded at once: holding all of them raw would take up to 500 MB."""
        from stevo_plugin.video.frames import jpeg_bytes, showings, upright

        if video.as_reference:
            return self._sample_as_reference(video, video.info.frames)
        if video.clip:
            return self._sample_clip(video.clip, self._times_of(video))
        # Aim a little after each frame's start, which some containers round to the millisecond.
        margin = video.info.last_time / video.info.frames / 4
        first, *later = self._times_of(video)
        times = [first, *(time + margin for time in later)]
        with unreadable():
            return [
                _Frame(start, jpeg_bytes(upright(frame, longest_side=self._longest_side)))
                for start, end, frame in showings(video.path)
                if any(start <= time < end for time in times)
            ]

    def _sample_clip(self, clip: "MemoryClip", times: Iterable[float]) -> list[_Frame]:
        from stevo_plugin.video.frames import jpeg_bytes

        pictures = clip.pictures_at(times, longest_side=self._longest_side)
        return [_Frame(time, jpeg_bytes(picture)) for time, picture in pictures]

    def _sample_as_reference(self, video: Video, total: int) -> list[_Frame]:
        """Evenly by their place among the file's `total` frames, where a held frame counts once."""
        from stevo_plugin.video.frames import jpeg_bytes, showings, upright

        count = min(_DEFAULT_FRAMES, total)
        wanted = {index * total // count for index in range(count)}
        if video.clip:
            return self._sample_clip(video.clip, [number / video.clip.fps for number in wanted])
        frames, found = [], 0
        with unreadable():
            for frame, repeats in groupby(showings(video.path), key=itemgetter(2)):
                if found in wanted:
                    start, _, _ = next(repeats)
                    frames.append(_Frame(start, jpeg_bytes(upright(frame, longest_side=self._longest_side))))
                found += 1
        return frames if found == total else self._sample_as_reference(video, found)

    async def call(self, request: Request) -> Reply:
        client = await self.client()
        labels, jpegs = await self.pictures(request.media)
        async with self._first_call_ahead(request), self.message(request, labels, jpegs) as content:
            return await self.send(client, request, content)

    @asynccontextmanager
    async def message(
        self, request: Request, labels: Sequence[str], jpegs: Sequence[bytes]
    ) -> AsyncIterator[Content]:
        """The user's message, for one exchange."""
        from stevo_plugin.judges.transport import attached

        with attached(jpegs) as placeholders:
            async with self.exchange():
                yield self._content(request, labels, placeholders)

    def _content(self, request: Request, labels: Sequence[str], placeholders: Sequence[str]) -> Content:
        """Each picture after its label, and then the question, unless it is the reference's request."""
        is_video = isinstance(request.media, Video)
        if request.as_reference:
            pictures = list(map(Picture, placeholders))
            asks_first = is_video and self.reference_asks_first
            return [request.prompt, *pictures] if asks_first else [*pictures, request.prompt]
        last = len(labels) - 1 if is_video else None
        content: list[str | Picture] = []
        for index, label in enumerate(labels):
            content.append(label)
            if index < len(placeholders):  # the check for a cut prompt leaves the last picture out
                content.append(Picture(placeholders[index], ends_video=index == last))
        return [*content, request.prompt]

    @asynccontextmanager
    async def _first_call_ahead(self, request: Request) -> AsyncIterator[None]:
        """Votes sent together would each pay to write the cache. Another schema does not share it."""
        if not self.caches_frames or isinstance(request.media, Image) or request.as_reference:
            yield
            return
        first_calls = self._first_calls.get().setdefault(request.media.sha256, {})
        schema = repr(request.schema)
        if schema in first_calls:
            await first_calls[schema].wait()
        ended = first_calls.setdefault(schema, asyncio.Event())
        try:
            yield
        finally:
            ended.set()

    def image_refusal(self, said: str, quoted: str, content: Content) -> FatalError | None:
        """The error for a service that takes fewer images than `content` has, or none."""
        if _NO_IMAGES.search(said):
            return FatalError(
                f"{self.name} takes no images. Name a vision model with --stevo-judge; "
                f"llama-server also needs --mmproj. {quoted}"
            )
        if not _IMAGE_LIMIT.search(said):
            return None
        sent = sum(isinstance(each, Picture) for each in content)
        limit = max((number for number in numbers_in(said) if number < sent), default=None)
        fix = "Raise the server's limit (vLLM: --limit-mm-per-prompt)"
        if limit is None or limit >= 2:
            flag = f"--stevo-frames={limit}" if limit else "--stevo-frames"
            fix += f", or send fewer with {flag}"
        return FatalError(f"{self.name} does not take {sent} images in a call. {fix}. {quoted}")

    def too_large(self, quoted: str, fix: str = "Raise the limit") -> JudgeError:
        """Videos are sent as much the same frames, so unless one has fitted, none will."""
        kind = JudgeError if self.has_judged_video else FatalError
        return kind(f"The request is too large for {self.name}. {fix}, or {SEND_LESS}. {quoted}")

    async def pictures(self, media: Video | Image) -> tuple[list[str], list[bytes]]:
        if isinstance(media, Image):
            return ["The image:"], [await asyncio.to_thread(image_as_jpeg, media, self._longest_side)]
        frames = await self._frames_of(media)
        labels = [f"Frame at {frame.time:.2f} s:" for frame in frames]
        labels[0] = f"The video is given as {len(frames)} frames, from its first to its last.\n{labels[0]}"
        return labels, [frame.jpeg for frame in frames]

    async def release(self, video: Video) -> None:
        self._first_calls.get().pop(video.sha256, None)
        resampled = replace(video, sampling=self.sampling_for_hiding(video))
        for key in map(_frames_key, (video, resampled, replace(video, as_reference=True))):
            self._frames_sent.pop(key, None)
            await self._frames.drop(key)

    async def close(self) -> None:
        self._first_calls.get().clear()
        await self._frames.drop_all()
        await super().close()
