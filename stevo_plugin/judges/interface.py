"""What a judge is given, what it returns, and how it says that it could not."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.video.info import VideoInfo


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    """None leaves a setting at the provider's default."""

    fps: float | None = None
    resolution: str | None = None
    thinking: str | None = None
    tier: str | None = None
    timeout: float | None = None


@dataclass(frozen=True, kw_only=True)
class Video:
    """A video that has passed a full decode. Send its content, never its path: that names the model."""

    path: Path
    sha256: str
    info: VideoInfo


@dataclass(frozen=True, kw_only=True)
class Image:
    path: Path
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Request:
    question: str
    """The schema's last property: a verdict's name, or `expected_process` for a prediction."""
    prompt: str
    schema: Mapping[str, Any]
    media: Video | Image
    hiding: Hiding = "none"
    """The kind of hiding that the prompt describes, for a judge that does not read text."""


@dataclass(frozen=True, kw_only=True)
class Tokens:
    input: int = 0
    """Includes the cached ones."""
    output: int = 0
    """Includes thinking."""
    cached: int = 0


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    """JSON under the request's schema. The harness validates it."""
    model_version: str | None = None
    tokens: Tokens | None = None


class JudgeError(Exception):
    """This request has no answer, and asking again would not help. The item is an error, never a "no"."""

    def __init__(self, message: str, *, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens


class UnusableReply(JudgeError):
    """The reply is empty, cut short or off the schema. It is asked for again a few times."""


class TransientError(JudgeError):
    """A fault that may pass. The request is sent again after a wait."""

    def __init__(self, message: str, *, retry_after: float | None = None, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


class RateLimited(TransientError):
    """A short-term limit. Every worker backs off."""


class FatalError(JudgeError):
    """No request can succeed until the user acts (key, credit, daily quota, model). The run stops."""


class Abstention(JudgeError):
    """The judge cannot answer this question for this video. The verdict stays null."""


class Judge(ABC):
    """One model behind one provider. A subclass sets `provider` and writes `ask`.

    Making a judge must be free: no key, SDK import or network until `prepare` or `ask`. The coroutines all
    run on one event loop, many at a time, and may be cancelled. The harness does the retrying.
    """

    provider: str
    screening = False
    """True for a free, deterministic estimate: it votes once, alone, and its results are labelled."""
    max_output_tokens = 4096
    """The most that one reply can be billed for, which a budget sets aside for each call."""

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        self.model = model
        self.settings = settings or JudgeSettings()

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    def fingerprint(self) -> dict[str, Any]:
        """Every setting that can change an answer, as JSON values. It is part of each vote's key."""
        return {key: getattr(self.settings, key) for key in ("fps", "resolution", "thinking")}

    def answers(self, question: str) -> bool:
        return True

    def missing_setup(self) -> str | None:
        """What the user must provide before the first call, such as a key; None when ready."""
        return None

    def sample_times(self, info: VideoInfo) -> list[float] | None:
        """The moments of a video that this judge sees; None for all of it, or unknown."""
        return None

    def media_tokens(self, media: Video | Image) -> int | None:
        """About how many input tokens the media is billed as; None when unknown."""
        return None

    def least_media_tokens(self, video: Video) -> int:
        """A bill with fewer media tokens than this shows that the video did not arrive as sent."""
        return 0

    async def prepare(self, video: Video) -> None:  # noqa: B027
        """Upload or sample a video. Awaited before each `ask` about it, outside the limit on calls."""

    @abstractmethod
    async def ask(self, request: Request) -> Reply:
        """Make exactly one model call, or raise a `JudgeError`."""

    async def release(self, video: Video) -> None:  # noqa: B027
        """No more questions about this video are coming: delete its upload, free its frames."""

    async def close(self) -> None:  # noqa: B027
        """The run is over, perhaps early: release every video and close the connections."""
