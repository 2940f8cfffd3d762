"""What a hosted video service must do, and what its failures mean for the money."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from stevo_plugin.judges.responses import retry_after, says_no_credit
from stevo_plugin.judges.service import variable
from stevo_plugin.redaction import redact
from stevo_plugin.text import one_line

REQUEST_TIMEOUT = 120.0
_LONGEST_MESSAGE = 700
# A key without billing has an allowance of zero, which only the message states.
_NO_ALLOWANCE = re.compile(r"\blimit: 0(?!\.?\d)", re.IGNORECASE)
_DAILY = re.compile(r"per[ _-]?day|\bdaily\b", re.IGNORECASE)


class JobFailed(Exception):
    """The service finished the job and made no video."""


class CannotPoll(Exception):
    """The service will not tell these credentials about any job, but can answer a create with the video."""


@dataclass
class CallFailed(Exception):
    message: str
    status: int | None = None
    sent: bool = True
    """False where the request cannot have reached the service."""
    fatal: bool = False
    """Every other task would meet the same, as with a bad key or a spent quota."""
    wait: float | None = None
    explained: bool = False
    """The reply is an error in the service's own format, and so not a proxy's."""

    @property
    def refused(self) -> bool:
        """The service certainly started no job."""
        # 408 and 499 say that the request was broken off, not how far it had got.
        return not self.sent or (self.status in range(400, 499) and self.status != 408)

    @property
    def errored(self) -> bool:
        """The service itself says that it failed. A gateway's error leaves open what the service did."""
        return self.explained and self.status in (500, 503)

    @property
    def unreachable(self) -> bool:
        """We could not ask, so nothing was learnt about the job. An expired job can itself be a 403."""
        return not self.sent or (self.fatal and self.status not in (None, 403))

    @property
    def transient(self) -> bool:
        return not self.fatal and (self.status is None or self.status in (408, 429) or self.status >= 499)


class Service(ABC):
    """The SDK's own retries are off: only the runner knows which requests are safe to repeat."""

    not_found: str
    """What a 404 on a new job means, and the fix."""
    daily_limit = "The day's limit is spent."
    may_refuse_polls = False
    """A whole job is then collected before a second is bought. Otherwise one answered poll is enough."""

    def __init__(self, model: ApiModel) -> None:
        self._model = model
        self.background = model.background
        """False asks a service that may refuse polls to answer each create with its video."""

    @staticmethod
    @abstractmethod
    def lacks(model: ApiModel) -> str | None: ...

    @staticmethod
    def may_lack(model: ApiModel) -> str | None:
        """What seems to be missing, where only a request could tell for certain."""
        return None

    @abstractmethod
    def prepare(self, order: Order) -> Callable[[], str | None]:
        """The call that starts a job and gives its id. A kill during it leaves doubt, so it is kept short."""

    @abstractmethod
    def fetch(self, job_id: str) -> bytes | None:
        """The video, or None while the job runs. Raises JobFailed."""

    @abstractmethod
    def close(self) -> None: ...

    def classify(self, error: Exception) -> CallFailed:
        import httpx2

        response = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 300:
            headers: Mapping[str, str] = getattr(response, "headers", {})
            body = getattr(error, "body", None) or getattr(error, "details", None)
            daily = status == 429 and _is_daily_limit(body)
            advice = f"{self.daily_limit} Run the same command again tomorrow. " if daily else ""
            return CallFailed(
                f"{advice}HTTP {status}: {error}",
                status,
                fatal=daily or status in (401, 402, 403) or _is_spent_or_invalid(body),
                wait=retry_after(headers),
                explained="json" in headers.get("content-type", ""),
            )
        unreached = (
            httpx2.ConnectError,
            httpx2.ConnectTimeout,
            httpx2.ProxyError,
            httpx2.UnsupportedProtocol,
        )
        if cause := next((each for each in (error, error.__cause__) if isinstance(each, unreached)), None):
            return CallFailed(f"The service could not be reached ({cause}). Check its address.", sent=False)
        return CallFailed(f"{type(error).__name__}: {error}")

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Whatever an SDK raises, even on a reply that it cannot parse, becomes a CallFailed."""
        try:
            yield
        except (CallFailed, CannotPoll, JobFailed):
            raise
        except Exception as error:
            failure = self.classify(error)
            # A reply can echo the whole request, which would crowd out the advice that follows it.
            failure.message = one_line(redact(failure.message, *self._model.secrets()), _LONGEST_MESSAGE)
            raise failure from error


def _is_spent_or_invalid(body: object) -> bool:
    """These come with a 400 or 429 that would otherwise seem transient."""
    codes = set(_codes(body))
    fatal = {"API_KEY_INVALID", "FAILED_PRECONDITION", "quota_exceeded", "insufficient_quota"}
    return bool(codes & fatal) or _has_no_money(body)


def _is_daily_limit(body: object) -> bool:
    """Its code can be that of the limit for a minute. Waiting a day does not help a key with no allowance."""
    return bool(_DAILY.search(str(body))) and not _has_no_money(body)


def _has_no_money(body: object) -> bool:
    return says_no_credit(str(body)) or bool(_NO_ALLOWANCE.search(str(body)))


def _codes(body: object) -> Iterator[str]:
    if isinstance(body, dict):
        yield from (str(body[key]) for key in ("code", "status", "reason", "quotaId") if key in body)
        body = list(body.values())
    if isinstance(body, list):
        for member in body:
            yield from _codes(member)


def key_lacks(name: str, advice: str) -> str | None:
    """A key that cannot be put in a header would fail like a request that may have been billed."""
    key = variable(name)
    if not (key.isascii() and key.isprintable()):
        return f"{name} holds a character that no key has. Copy the key again."
    return None if key else f"Set {name} to {advice}."


def read_frame(frame: Path) -> tuple[bytes, str]:
    """The bytes and their media type, which an extension can misstate."""
    with Image.open(frame) as image:
        return frame.read_bytes(), "image/jpeg" if image.format == "MPO" else Image.MIME[image.format or ""]
