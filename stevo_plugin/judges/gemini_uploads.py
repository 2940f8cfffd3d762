"""Videos in Gemini's file store: sent once, waited for, and deleted afterwards."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import tenacity

from stevo_plugin.judges.interface import FatalError, JudgeError, TransientError, Video
from stevo_plugin.judges.media_files import MediaFile, VideoStager, unreadable
from stevo_plugin.judges.responses import not_the_api
from stevo_plugin.judges.service import ServiceJudge
from stevo_plugin.judges.shared_work import SharedWork

if TYPE_CHECKING:
    from google.genai import Client, types

_MOST_BYTES = 2_000_000_000
# Each transfer holds a few copies of an 8 MiB chunk.
_TRANSFERS = 4
_FIRST_POLL, _SLOWEST_POLL = 0.02, 3.0
_DELETE_ATTEMPTS = 3
_PROCESSING_ATTEMPTS = 2
_DELETE_SECONDS = 5


@dataclass
class Upload:
    name: str
    uri: str
    mime_type: str


class Uploads:
    def __init__(
        self, judge: "ServiceJudge[Client]", uploading: Callable[[str], None] = lambda name: None
    ) -> None:
        """`uploading` is told each file's name before the file can exist."""
        self._judge, self._uploading = judge, uploading
        self._uploads: SharedWork[Upload] = SharedWork()
        self._stager = VideoStager(_MOST_BYTES)
        self._transfers = asyncio.Semaphore(_TRANSFERS)
        self._deletions: dict[asyncio.Task[None], str] = {}
        self._sent_again: set[str] = set()

    async def get(self, video: Video) -> Upload:
        return await self._uploads.get(video.sha256, lambda: self._upload(video))

    def worked(self, video: Video, upload: Upload) -> None:
        if self._uploads.peek(video.sha256) is upload:
            self._sent_again.discard(video.sha256)

    async def refused(self, video: Video, upload: Upload) -> JudgeError:
        """The service denies knowing an upload. The first time it has probably expired; twice, it has not."""
        if self._uploads.peek(video.sha256) is upload:
            if video.sha256 in self._sent_again:
                return FatalError(
                    f"{self._judge.name} denies access to a video that was just uploaded again (HTTP 403). "
                    "This usually means an unpaid bill: check the project's billing."
                )
            self._sent_again.add(video.sha256)
            await self._uploads.drop(video.sha256)
            self._start_deleting(video.sha256, upload.name)
        return TransientError("The uploaded video has expired and is being sent again.", retry_after=0)

    async def release(self, video: Video) -> None:
        self._sent_again.discard(video.sha256)
        if upload := await self._uploads.drop(video.sha256):
            self._start_deleting(video.sha256, upload.name)
        if deletions := [task for task, sha256 in self._deletions.items() if sha256 == video.sha256]:
            await asyncio.wait(deletions)

    async def close(self) -> None:
        uploads = await self._uploads.drop_all()
        await asyncio.gather(*(self._delete(upload.name) for upload in uploads), *self._deletions)

    async def _upload(self, video: Video) -> Upload:
        staged = await self._stager.stage(video)
        until_processed = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda upload: upload is None),
            stop=tenacity.stop_after_attempt(_PROCESSING_ATTEMPTS),
        )
        try:
            upload: Upload = await until_processed(self.send, video.sha256, staged.file)
        except tenacity.RetryError:
            raise JudgeError(
                f"{self._judge.name} could not process the video, twice. Encode it again as H.264 in an MP4."
            ) from None
        finally:
            staged.discard()
        return upload

    async def send(self, sha256: str, source: MediaFile) -> Upload | None:
        """None if the service could not process the file."""
        client = await self._judge.client()
        # Choosing the name lets us delete a file whose last reply never reached us.
        name, upload = None, None
        try:
            async with self._transfers:
                name = f"files/{uuid.uuid4().hex}"
                self._uploading(name)
                with unreadable():
                    async with self._file_call():
                        file = await client.aio.files.upload(
                            file=source.path, config={"name": name, "mime_type": source.mime_type}
                        )
            if file.name and file.name != name:
                self._uploading(name := file.name)
            file = await self._processed(name, file)
            if file.state == "ACTIVE" and file.uri:
                upload = Upload(name, file.uri, source.mime_type)
            return upload
        finally:
            if name and upload is None:
                self._start_deleting(sha256, name)

    async def _processed(self, name: str, file: "types.File") -> "types.File":
        client = await self._judge.client()
        deadline, wait = time.monotonic() + self._judge.timeout, _FIRST_POLL
        while file.state not in ("ACTIVE", "FAILED"):
            if time.monotonic() > deadline:
                raise JudgeError(
                    f"{self._judge.name} was still processing the video after {self._judge.timeout:g} s. "
                    "Try again later, or raise --stevo-timeout."
                )
            await asyncio.sleep(wait)
            wait = min(2 * wait, _SLOWEST_POLL)
            # A poll that fails is no reason to send the video again.
            with suppress(TransientError):
                async with self._file_call():
                    file = await client.aio.files.get(name=name)
        return file

    def _start_deleting(self, sha256: str, name: str) -> None:
        """In a task of its own, which outlives a caller that is cancelled."""
        task = asyncio.create_task(self._delete(name))
        self._deletions[task] = sha256
        task.add_done_callback(self._deletions.pop)

    async def _delete(self, name: str) -> None:
        """A file that cannot be deleted is left to expire: that must not fail a run."""
        client = await self._judge.client()
        with suppress(JudgeError):
            async for attempt in tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception_type(TransientError),
                stop=tenacity.stop_after_attempt(_DELETE_ATTEMPTS),
                wait=tenacity.wait_exponential(multiplier=0.1, exp_base=5),
                reraise=True,
            ):
                with attempt:
                    async with self._file_call(_DELETE_SECONDS):
                        await client.aio.files.delete(name=name)

    @asynccontextmanager
    async def _file_call(self, timeout: float | None = None) -> AsyncIterator[None]:
        try:
            async with self._judge.exchange(timeout):
                yield
        except TransientError as error:
            error.maybe_billed = False
            raise
        except json.JSONDecodeError:
            raise not_the_api(self._judge.name, self._judge.route) from None
        except (KeyError, ValueError):
            # The SDK's way to say that a reply lacked the upload's address or status.
            raise TransientError(f"{self._judge.name} did not confirm the upload.") from None
