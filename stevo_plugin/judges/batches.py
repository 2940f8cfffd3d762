"""What a provider's batch service must do, and how one job is sent to it.

A judge that has such a service implements `OffersBatches`. The service makes each request once, and raises a
`JudgeError` if it fails.
"""

import asyncio
import itertools
import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import tenacity

from stevo_plugin.clock import Clock
from stevo_plugin.errors import VideoError, failure_text
from stevo_plugin.judges.interface import (
    Image,
    Judge,
    JudgeError,
    RateLimited,
    Reply,
    Request,
    TransientError,
    Video,
)
from stevo_plugin.liveness import own_start_time, process_lives
from stevo_plugin.text import counted

BatchState = Literal["queued", "running", "succeeded", "failed", "expired", "cancelled", "lost"]
_Result = TypeVar("_Result")

_UPLOADS_AT_ONCE = 32
_DELETIONS_AT_ONCE = 16
_UPLOAD_SECONDS = 48 * 3600
_RESULTS_SECONDS = 6 * 7 * 24 * 3600
_SILENT_SECONDS = 900
_OFFERS = 8
_SHORT_PAUSE = 2.0


@dataclass(frozen=True)
class BatchStatus:
    name: str
    """The service's own name for the job."""
    state: BatchState
    results: str | None = None
    """Where the service keeps them."""

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass
class BatchResults:
    outcomes: dict[str, Reply | JudgeError] = field(default_factory=dict)
    """By key. A `Resend` marks a failure that says nothing about the set-up, such as an expired upload."""
    refused: set[str] = field(default_factory=set)
    """Optional parameters that the model did not take, for later jobs to leave out."""
    reason: str = ""
    """Why the job failed as a whole, or why its results are lost."""
    lost: bool = False
    """The job may have been billed, and its results cannot be had."""


class ResultsMissing(TransientError):
    """The service has not handed over the results of a job that has ended."""


class BatchInput(ABC):
    """The files of one job. They stay at the service until `BatchService.delete` removes them."""

    @abstractmethod
    async def add_video(self, video: Video) -> None: ...

    @abstractmethod
    async def write(self, requests: Mapping[str, Request], refused: Collection[str]) -> str:
        """Upload the requests under their keys, once their videos are added. Returns the file's name."""

    @abstractmethod
    async def discard(self) -> None:
        """No job will be created: stop the uploads that are under way."""


class BatchService(ABC):
    job_tokens: int
    """The most input tokens in one job."""

    @abstractmethod
    def account(self, salt: str) -> str:
        """A short mark that tells whether a job was sent with these credentials, and reveals none of them."""

    @abstractmethod
    def new_input(self, uploading: Callable[[str], None]) -> BatchInput:
        """`uploading` is told each file's name before the file can exist."""

    @abstractmethod
    async def create(self, label: str, input_name: str) -> BatchStatus:
        """After a `TransientError` other than `RateLimited`, the job may or may not exist."""

    @abstractmethod
    async def find(self, label: str) -> BatchStatus | None: ...

    @abstractmethod
    async def status(self, name: str) -> BatchStatus: ...

    @abstractmethod
    async def results(self, status: BatchStatus, refused: Collection[str]) -> BatchResults:
        """`refused` is what the job's requests were written with. It may raise `ResultsMissing`."""

    @abstractmethod
    async def cancel(self, name: str) -> None: ...

    @abstractmethod
    async def delete(self, file_name: str) -> None:
        """A file that does not exist is no error."""


@runtime_checkable
class OffersBatches(Protocol):
    def batch_service(self) -> BatchService: ...


def is_batched(judge: Judge) -> bool:
    return judge.settings.tier == "batch" and not judge.screening


def judge_record(judge: Judge) -> dict[str, Any]:
    """Enough to make the judge again."""
    return {"name": judge.name, "settings": asdict(judge.settings) | {"timeout": None}}


async def fetch_results(
    service: BatchService, status: BatchStatus, refused: Collection[str], age: float, *, wanted: bool
) -> BatchResults:
    """Missing results are waited for while they are wanted and the service should still have them."""
    try:
        return await service.results(status, refused)
    except ResultsMissing as error:
        if not wanted or age > _RESULTS_SECONDS:
            return BatchResults(reason=failure_text(error), lost=True)
        raise ResultsMissing(
            f"{failure_text(error)} The job is paid for, so it stays pending. To give it up and buy its "
            "votes again, run `stevo jobs --cancel`."
        ) from None


async def delete_uploads(service: BatchService, files: list[str], age: float) -> None:
    """Raises if any is left, unless they are so old that the service has deleted them itself."""
    left, errors = len(files), list[BaseException]()
    for start in range(0, len(files), _DELETIONS_AT_ONCE):
        group = files[start : start + _DELETIONS_AT_ONCE]
        failed = list(filter(None, await asyncio.gather(*map(service.delete, group), return_exceptions=True)))
        errors += failed
        left -= len(group) - len(failed)
        if len(failed) == len(group):
            break
    if errors and age < _UPLOAD_SECONDS:
        raise JudgeError(
            f"{counted(left, 'upload')} of a batch job could not be deleted: {failure_text(errors[0])} "
            "The next run tries again, and so does `stevo jobs`."
        )


@dataclass
class Sender:
    """The process that sends a job, and how far it has come."""

    host: str
    pid: int
    started: float
    seen: float
    reserved: float = 0.0
    """The dollars that a budget sets aside for the job."""
    files: list[str] = field(default_factory=list)
    input: str | None = None
    omitted: list[str] = field(default_factory=list)
    """The keys that were claimed and then left out."""
    left: bool = False
    uncreated: bool = False
    """It left knowing that the service has no such job."""
    fault: str = ""
    """The service's answer when it did not accept the job."""

    @classmethod
    def here(cls, now: float, reserved: float) -> "Sender":
        return cls(socket.gethostname(), os.getpid(), own_start_time(), now, reserved)

    def is_gone(self, now: float) -> bool:
        """A wrong yes costs some uploads and no vote, since the job's `decision` lets only one go on."""
        if self.left or now - self.seen > _SILENT_SECONDS:
            return True
        if self.host != socket.gethostname():
            return False
        return not process_lives(self.pid, started=self.started)


def without_result(
    status: BatchStatus, results: BatchResults, sender: Sender, *, accepted: bool
) -> tuple[str, bool]:
    """Why a request of a job has no result, and whether it may have been billed all the same."""
    if status.state == "lost" and not accepted:
        return f"The batch job was not accepted. {sender.fault}".strip(), False
    endings = {"succeeded": "gave no result", "lost": "is gone from the service"}
    ending = f"The batch job {endings.get(status.state, f'ended as {status.state}')}. {results.reason}"
    return ending.strip(), results.lost or status.state in endings


class SubmissionRecord(Protocol):
    """Where a job is written down, each step before it is taken."""

    label: str
    refused: Collection[str]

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
    ) -> None:
        self._service, self._clock, self._attempts = service, clock, attempts
        self.requests, self.record = dict(requests), record
        self.in_doubt = False
        """A request to create the job has gone out and got no clear answer."""
        self.shrunk = False
        self._input = service.new_input(record.uploading)
        self._input_name: str | None = None
        self._check: Callable[[Video | Image], None] | None = None

    async def upload(self, check: Callable[[Video | Image], None]) -> dict[str, Exception]:
        """`check` raises for media that are not what their hash says. Returns the requests left out."""
        if self._check:
            return {}
        self._check, turns = check, asyncio.Semaphore(_UPLOADS_AT_ONCE)
        faults: dict[str, Exception] = {}

        async def add(media: Video | Image) -> None:
            try:
                async with turns:
                    if isinstance(media, Video):
                        await self._retrying(lambda: self._input.add_video(media))
                    await asyncio.to_thread(check, media)
            except (JudgeError, VideoError) as error:
                if type(error) not in (JudgeError, VideoError):  # the service's fault, and not this file's
                    raise
                faults[media.sha256] = error

        distinct = {request.media.sha256: request.media for request in self.requests.values()}
        tasks = [asyncio.create_task(add(media)) for media in distinct.values()]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        left_out = {
            key: faults[r.media.sha256] for key, r in self.requests.items() if r.media.sha256 in faults
        }
        self.requests = {key: request for key, request in self.requests.items() if key not in left_out}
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
        for offer in itertools.count(1):
            if self._input_name is None:
                self._input_name = await self._retrying(self._write)
            if not self.record.creating(self._input_name, self.requests):
                break
            try:
                self.in_doubt = True
                return await self._service.create(self.record.label, self._input_name)
            except RateLimited as error:
                self.in_doubt = False
                if not shrink or offer == _OFFERS:
                    raise
                await self._clock.asleep(min(error.retry_after or offer / 2, max(seconds, _SHORT_PAUSE)))
            except JudgeError as error:
                self.in_doubt = isinstance(error, TransientError)
                raise
            if offer > 1 and len(self.requests) > 1:
                self.requests = dict(itertools.islice(self.requests.items(), len(self.requests) // 2))
                self._input_name, self.shrunk = None, True
        return None

    async def discard(self) -> None:
        await self._input.discard()

    async def _write(self) -> str:
        name = await self._input.write(self.requests, self.record.refused)
        # An image travels inside the file, so it was read only now.
        for image in {
            request.media for request in self.requests.values() if isinstance(request.media, Image)
        }:
            try:
                if self._check:
                    await asyncio.to_thread(self._check, image)
            except VideoError as error:
                raise JudgeError(str(error)) from None
        return name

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
