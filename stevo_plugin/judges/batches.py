"""What a provider's batch service must do.

A judge that has such a service implements `OffersBatches`. The service makes each request once, and raises a
`JudgeError` if it fails.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges.interface import (
    Judge,
    JudgeError,
    Reply,
    Request,
    TransientError,
    Video,
)
from stevo_plugin.judges.responses import Resend

BatchState = Literal["queued", "running", "succeeded", "failed", "expired", "cancelled", "lost"]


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
    """The job may have been billed, and some or all of its results cannot be had."""


class ResultsMissing(TransientError):
    """The service has not handed over the results of a job that has ended."""


class UploadRefused(Resend):
    """The service could not read a request's upload, as happens once that has expired."""


class FieldRefused(JudgeError):
    """The service will not create a job whose requests have this optional field."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


class BatchInput(ABC):
    """The files of one job. They stay at the service until `BatchService.delete` removes them."""

    @abstractmethod
    async def add_video(self, video: Video) -> None: ...

    @abstractmethod
    async def write(self, requests: Mapping[str, Request], omitted: Collection[str]) -> str:
        """Upload the requests under their keys, once their videos are added. Returns the file's name."""

    @abstractmethod
    async def discard(self) -> None:
        """No job will be created: stop the uploads that are under way."""


class BatchService(ABC):
    job_tokens: int
    """The most input tokens in one job."""
    fallbacks: tuple[str, ...] = ()
    """The optional fields that carry a schema, to leave out one after another if replies are unusable."""

    @abstractmethod
    def account(self, salt: str) -> str:
        """A short mark that tells whether a job was sent with these credentials, and reveals none of them."""

    @abstractmethod
    def new_input(self, uploading: Callable[[str], None]) -> BatchInput:
        """`uploading` is told each file's name before the file can exist."""

    @abstractmethod
    async def create(self, label: str, input_name: str) -> BatchStatus:
        """After a `TransientError` other than `RateLimited`, the job may or may not exist.

        After `FieldRefused` it does not, and may be created without that field.
        """

    @abstractmethod
    async def find(self, label: str) -> BatchStatus | None: ...

    @abstractmethod
    async def status(self, name: str) -> BatchStatus: ...

    @abstractmethod
    async def results(
        self, status: BatchStatus, requests: Mapping[str, Request], omitted: Collection[str]
    ) -> BatchResults:
        """`omitted` are the optional fields that the requests left out. It may raise `ResultsMissing`."""

    @abstractmethod
    async def is_active(self, file_name: str) -> bool:
        """Whether the service holds this upload, ready for use."""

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
    # The servers are another judge's, and an address can hold a password.
    settings = {name: value for name, value in asdict(judge.settings).items() if name != "servers"}
    return {"name": judge.name, "settings": settings | {"timeout": None}}


def is_record_of(record: Mapping[str, Any], judge: Judge) -> bool:
    """Also for a record that has been through JSON, or is older than one of the settings.

    A judge that did not know its own jobs would learn nothing from them, and buy their failures for ever.
    """
    return _digest(record) == _digest(judge_record(judge))


def _digest(record: Mapping[str, Any]) -> str:
    given = {name: value for name, value in record["settings"].items() if value}
    if "fps" in given:
        given["fps"] = float(given["fps"])
    return json_sha256([record["name"], given])
