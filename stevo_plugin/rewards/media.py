"""Puts a rollout before the judges for as long as it is judged: from memory, or as a temporary file."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from stevo_plugin.errors import StorageError
from stevo_plugin.judges.interface import IN_MEMORY, Image, Judge, Video
from stevo_plugin.video.clip import MemoryClip
from stevo_plugin.video.convert import encode_frames
from stevo_plugin.video.in_memory import MemoryFrames, ReturnedVideo
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.measure import measure, measure_first_frame
from stevo_plugin.voting.media_cache import MediaCache

Media = TypeVar("Media", Video, Image)

_PREPARING_THREADS = 4
_WIDEST_STEP = 0.25
"""Seconds. A judge whose frames lie this close misses no hiding worth the cost of a search."""


@dataclass
class _Shown(Generic[Media]):
    media: Media
    files: ExitStack = field(default_factory=ExitStack)
    viewers: int = 0


class RolloutMedia:
    """Rollouts with the same content share one copy, since they share calls. The last to leave frees it."""

    def __init__(self, cache: MediaCache, judges: Sequence[Judge], *, keeps_votes: bool) -> None:
        self._cache, self._judges, self._keeps_votes = cache, judges, keeps_votes
        self._needs_files = not all(judge.reads_memory for judge in judges)
        self._threads = asyncio.Semaphore(_PREPARING_THREADS)
        self._videos: dict[str, _Shown[Video]] = {}
        self._images: dict[str, _Shown[Image]] = {}
        self._releases: dict[asyncio.Task[None], str] = {}

    @asynccontextmanager
    async def video(self, rollout: ReturnedVideo, fps: float) -> AsyncIterator[Video]:
        """Raises VideoError for one that is damaged."""
        shown = await self._join(self._videos, partial(self._prepared_video, rollout, fps))
        try:
            # An earlier copy's release would take this one's upload with it.
            if earlier := [task for task, key in self._releases.items() if key == shown.media.sha256]:
                await asyncio.wait(earlier)
            yield shown.media
        finally:
            if self._leave(self._videos, shown):
                releasing = asyncio.create_task(self._release(shown))
                self._releases[releasing] = shown.media.sha256
                releasing.add_done_callback(self._releases.pop)
                await asyncio.shield(releasing)

    @asynccontextmanager
    async def image(self, image: Image | None) -> AsyncIterator[Image | None]:
        if image is None or not self._needs_files:
            yield image
            return
        shown = await self._join(self._images, partial(_saved_image, image))
        try:
            yield shown.media
        finally:
            if self._leave(self._images, shown):
                shown.files.close()

    async def released(self) -> None:
        """Wait for the uploads and files of cancelled rollouts to be deleted."""
        await asyncio.gather(*self._releases)

    async def _join(
        self, in_view: dict[str, _Shown[Media]], prepare: Callable[[ExitStack], Media]
    ) -> _Shown[Media]:
        with ExitStack() as files:
            async with self._threads:
                media = await _to_its_end(partial(prepare, files))
            if media.sha256 not in in_view:
                in_view[media.sha256] = _Shown(media, files.pop_all())
        shown = in_view[media.sha256]
        shown.viewers += 1
        return shown

    def _leave(self, in_view: dict[str, _Shown[Media]], shown: _Shown[Media]) -> bool:
        """Whether it was the last viewer."""
        shown.viewers -= 1
        if not shown.viewers:
            del in_view[shown.media.sha256]
        return not shown.viewers

    async def _release(self, shown: _Shown[Video]) -> None:
        async def release(judge: Judge) -> None:
            await judge.release(shown.media)

        with shown.files:
            # A clean-up that fails costs no reward.
            await asyncio.gather(*map(release, self._judges), return_exceptions=True)

    def _prepared_video(self, rollout: ReturnedVideo, fps: float, files: ExitStack) -> Video:
        if isinstance(rollout, MemoryFrames):
            files.callback(rollout.release)
        if isinstance(rollout, MemoryFrames) and not self._needs_files:
            video = self._memory_video(MemoryClip(rollout, fps))
        else:
            video = self._cache.video(_as_file(rollout, fps, files))
        files.callback(self._cache.forget, video)
        return video

    def _memory_video(self, clip: MemoryClip) -> Video:
        info = clip.info
        if any(_may_miss_hiding(judge, info) for judge in self._judges):
            measurement = measure(clip.timed_frames())
        else:
            measurement = measure_first_frame(clip.timed_frames())
        # Hashing the pixels is slow, and serves only to find stored votes again.
        key = clip.sha256() if self._keeps_votes else os.urandom(32).hex()
        return Video(path=IN_MEMORY, sha256=key, info=info, measurement=measurement, clip=clip)


def _as_file(rollout: ReturnedVideo, fps: float, files: ExitStack) -> Path:
    if isinstance(rollout, MemoryFrames):
        return _temporary("video.mp4", partial(encode_frames, rollout, fps=fps), files)
    if isinstance(rollout, bytes):
        return _temporary("video.mp4", lambda target: target.write_bytes(rollout), files)
    return rollout


async def _to_its_end(work: Callable[[], Media]) -> Media:
    """In a thread, which a cancelled caller waits for, or it would write a file after the clean-up."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


def _temporary(name: str, write: Callable[[Path], object], files: ExitStack) -> Path:
    try:
        folder = Path(tempfile.mkdtemp(prefix="stevo-"))
        files.callback(shutil.rmtree, folder, ignore_errors=True)
        write(folder / name)
    except OSError as error:
        raise StorageError(
            f"The judge needs a file, and no temporary one can be written ({error.strerror}). "
            "Make room, or set TMPDIR."
        ) from error
    return folder / name


def _saved_image(image: Image, files: ExitStack) -> Image:
    assert image.picture is not None
    return replace(image, path=_temporary("image.png", partial(image.picture.save, compress_level=1), files))


def _may_miss_hiding(judge: Judge, info: VideoInfo) -> bool:
    times = judge.sample_times(info)
    if times is None or len(times) == info.frames:
        return False
    return info.last_time > _WIDEST_STEP * (len(times) - 1)
