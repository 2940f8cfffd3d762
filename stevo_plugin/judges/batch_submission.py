"""Sending one job to a batch service: its uploads, its file of requests and the call that creates it."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Protocol, TypeVar

import tenacity

from stevo_plugin.clock import Clock
from stevo_plugin.errors import VideoError
from stevo_plugin.judges.batches import BatchService, BatchStatus, FieldRefused
from stevo_plugin.judges.interface import Image, JudgeError, RateLimited, Request, TransientError, Video
from stevo_plugin.retries import last_error

_Result = TypeVar("_Result")
CheckMedia = Callable[[Video | Image], None]
"""Raises for media that are not what their hash says."""

_UPLOADS_AT_ONCE = 32
_OFFERS = 8
_SHORT_PAUSE = 2.0


class SubmissionRecord(Protocol):
    """Where a job is written down, each step before it is taken."""

    label: str

    @property
    def omitted_fields(self) -> Collection[str]: ...

    def field_refused(self, field: str) -> None: ...

    def uploading(self, file_name: str) -> None: ...

    def creating(self, input_name: str | None, keys: Collection[str]) -> bool:
        """False if another process has given the job up, so that it must not be created."""

    def leave(self, *, in_doubt: bool, fault: str) -> None: ...


class JobSubmission:
    """`upload`, then `create`. After `RateLimited` both can be called again, and the uploads are kept."""

    def __init__(
        self,
        service: BatchService,
        requests: Mapping[str, Request],
        record: SubmissionRecord,
        clock: Clock,
        attempts: int,
        check: CheckMedia,
    ) -> None:
        self._service, self._clock, self._attempts, self._check = service, clock, attempts, check
        self.requests, self.record = dict(requests), record
        self.in_doubt = False
        """A request to create the job has gone out and got no clear answer."""
        self.shrunk = False
        self._input = service.new_input(record.uploading)
        self._input_name: str | None = None
        self._uploaded = False

    async def upload(self) -> dict[str, Exception]:
        """Returns the requests that are left out for a fault of their own media, by key."""
        if self._uploaded:
            return {}
        turns = asyncio.Semaphore(_UPLOADS_AT_ONCE)
        media = {request.media.sha256: request.media for request in self.requests.values()}
        tasks = [asyncio.create_task(self._add(each, turns)) for each in media.values()]
        try:
            faults = dict(zip(media, await asyncio.gather(*tasks), strict=True))
        finally:
            for task in tasks:
                task.cancel()
        self._uploaded = True
        left_out = {}
        for key, request in list(self.requests.items()):
            if fault := faults[request.media.sha256]:
                left_out[key] = fault
                del self.requests[key]
        return left_out

    async def create(self, *, shrink: bool, seconds: float) -> BatchStatus | None:
        """None if there is nothing to send. `seconds` is how long the caller is willing to wait.

        With `shrink`, none of the caller's jobs is in the queue, so a job that is refused again and again may
        be too large for it, and is halved.
        """
        if not self.requests:
            return None
        if found := await self._retrying(lambda: self._service.find(self.record.label)):
            return found if self.record.creating(None, self.requests) else None
        while True:
            try:
                return await self._offer_until_taken(shrink=shrink, seconds=seconds)
            except FieldRefused as refusal:
                if refusal.field in self.record.omitted_fields:
                    raise
                # Only the file of requests is written again. The videos stay.
                self.record.field_refused(refusal.field)
                self._input_name = None

    async def discard(self) -> None:
        await self._input.discard()

    async def _offer_until_taken(self, *, shrink: bool, seconds: float) -> BatchStatus | None:
        def pause(state: tenacity.RetryCallState) -> float:
            error = last_error(state)
            suggested = error.retry_after if isinstance(error, RateLimited) else None
            return min(suggested or state.attempt_number / 2, max(seconds, _SHORT_PAUSE))

        async for offer in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(RateLimited),
            stop=tenacity.stop_after_attempt(_OFFERS if shrink else 1),
            wait=pause,
            sleep=self._clock.asleep,
            reraise=True,
        ):
            if offer.retry_state.attempt_number > 2:
                self._halve()
            await self._write_input()
            with offer:
                status = await self._offer()
        return status

    async def _add(self, media: Video | Image, turns: asyncio.Semaphore) -> Exception | None:
        """Returns what is wrong with this file. A fault of the service is raised."""
        try:
            async with turns:
                if isinstance(media, Video):
                    await self._retrying(lambda: self._input.add_video(media))
                await asyncio.to_thread(self._check, media)
        except (JudgeError, VideoError) as error:
            if type(error) not in (JudgeError, VideoError):
                raise
            return error
        return None

    async def _offer(self) -> BatchStatus | None:
        if self._input_name is None or not self.record.creating(self._input_name, self.requests):
            return None
        self.in_doubt = True
        try:
            return await self._service.create(self.record.label, self._input_name)
        except JudgeError as error:
            self.in_doubt = isinstance(error, TransientError) and not isinstance(error, RateLimited)
            raise

    def _halve(self) -> None:
        if len(self.requests) > 1:
            self.requests = dict(itertools.islice(self.requests.items(), len(self.requests) // 2))
            self._input_name, self.shrunk = None, True

    async def _write_input(self) -> None:
        if self._input_name is not None:
            return
        name = await self._retrying(lambda: self._input.write(self.requests, self.record.omitted_fields))
        # An image travels inside the file, so it was read only now.
        images = {request.media for request in self.requests.values() if isinstance(request.media, Image)}
        try:
            for image in images:
                await asyncio.to_thread(self._check, image)
        except VideoError as error:
            raise JudgeError(str(error)) from None
        self._input_name = name

    async def _retrying(self, step: Callable[[], Awaitable[_Result]]) -> _Result:
        async for attempt in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._attempts),
            wait=tenacity.wait_random_exponential(multiplier=0.25, max=30),
            sleep=self._clock.asleep,
            reraise=True,
        ):
            with attempt:
                result = await step()
        return result
