"""What a judge is given, what it returns, and how it says that it could not."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stevo_plugin.benchmark.task import Hiding
from stevo_plugin.errors import SetupError
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.video.measurement import Measurement

if TYPE_CHECKING:
    import PIL.Image

    from stevo_plugin.video.clip import MemoryClip

IN_MEMORY = Path("<memory>")
"""The path of what is in no file. Only a judge that `reads_memory` is given such media."""
RETRY_DOUBTFUL = "run the same command again, which asks again for the doubtful votes"
# In seconds. A service has been seen to ask for a wait of 2**63.
LONGEST_SUGGESTED_WAIT = 120.0
_OPTIONAL_SETTINGS = {
    "frames": "--stevo-frames. Leave it out, and set how often the video is sampled with --stevo-fps",
    "reply_limit": "--stevo-reply-limit. Leave it out",
}


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    """None leaves a setting at the provider's default."""

    fps: float | None = None
    resolution: str | None = None
    thinking: str | None = None
    tier: str | None = None
    timeout: float | None = None
    frames: int | None = None
    """How many frames of a video are sent; with `fps`, the most."""
    reply_limit: int | None = None
    """The most tokens in a reply, thinking included. It is no part of a vote's key."""
    servers: tuple[str, ...] = ()
    """The base URLs of an `openai:` judge's servers, in place of OPENAI_BASE_URL."""


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How one video is shown to a judge whose usual frames would all miss its hiding."""

    fps: float | None = None
    """The rate, for a service that samples the video itself."""
    times: tuple[float, ...] = ()
    """The moments, for a judge that is sent frames."""


@dataclass(frozen=True, kw_only=True)
class Video:
    """A video that has passed a full decode. Send its content, never its path: that names the model."""

    path: Path
    sha256: str
    info: VideoInfo
    measurement: Measurement = field(default_factory=Measurement)
    sampling: Sampling | None = None
    """None for the judge's usual frames. It is part of the key of each vote on the video."""
    as_reference: bool = False
    """It is to be shown as the reference shows it. See `Request.as_reference`."""
    clip: "MemoryClip | None" = field(default=None, repr=False)
    """Its frames, if it is in no file."""

    @property
    def source(self) -> "Path | MemoryClip":
        return self.clip or self.path


@dataclass(frozen=True, kw_only=True)
class Image:
    path: Path
    sha256: str
    as_reference: bool = False
    picture: "PIL.Image.Image | None" = field(default=None, repr=False, compare=False)
    """Its pixels in RGB, if it was given as such."""

    @property
    def source(self) -> "Path | PIL.Image.Image":
        return self.path if self.picture is None else self.picture


@dataclass(frozen=True, kw_only=True)
class Request:
    question: str
    """The schema's last property: a verdict's name, or `expected_process` for a prediction."""
    prompt: str
    schema: Mapping[str, Any]
    """Empty where the prompt alone says how to reply."""
    media: Video | Image
    hiding: Hiding = "none"
    """The kind of hiding that the prompt describes, for a judge that does not read text."""
    server: int = 0
    """Which of the judge's servers is to take the call."""

    @property
    def as_reference(self) -> bool:
        """It must be the reference's own request: its frames and order of parts, with nothing added."""
        return self.media.as_reference


@dataclass(frozen=True, kw_only=True)
class Tokens:
    input: int = 0
    """Includes those read from a cache and those written to one."""
    output: int = 0
    """Includes thinking."""
    cached: int = 0
    cache_writes: int = 0
    """The input tokens that were written to a cache, which costs extra."""
    tier: str | None = None
    """The tier that the service says it billed; None if it does not say."""
    extra_calls: int = 0
    """Further calls that the judge made to check this one, whose tokens are included."""

    def with_extra_call(self, extra: "Tokens") -> "Tokens":
        return replace(
            self,
            input=self.input + extra.input,
            output=self.output + extra.output,
            cached=self.cached + extra.cached,
            cache_writes=self.cache_writes + extra.cache_writes,
            extra_calls=self.extra_calls + 1,
        )


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    """JSON under the request's schema, if it has one. The engine validates it."""
    model_version: str | None = None
    tokens: Tokens | None = None
    media_tokens: int | None = None
    """The input tokens that were the pictures', where the service counts them apart."""
    warning: str | None = None
    """A reason to doubt that the model saw all of the media, with the fix."""
    weights: str | None = None
    """What the server says that it holds under the model's name."""
    proof_calls: int = 0
    """Further calls of this size that checked a server which reports no tokens."""


class JudgeError(Exception):
    """This request has no answer, and asking again would not help. The item is an error, never a "no"."""

    proof_calls = 0
    """See `Reply.proof_calls`. If there are any, the request itself was answered."""

    def __init__(self, message: str, *, tokens: Tokens | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens


class UnusableReply(JudgeError):
    """The reply is empty, cut short or off the schema. It is asked for again a few times."""


class TransientError(JudgeError):
    """A fault that a later attempt may not meet. The request is sent again after a wait."""

    def __init__(self, message: str, *, retry_after: float | None = None, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


class RateLimited(TransientError):
    """A short-term limit. Every worker backs off."""

    may_last = 0.0
    """Seconds for which every call may be refused, where that is longer than a run would wait by itself."""


class FatalError(JudgeError):
    """No request can succeed until the user acts (key, credit, daily quota, model). The run stops."""


class DailyQuota(FatalError):
    """The day's quota is spent. `daily_calls` is its size, if the service said."""

    def __init__(self, message: str, *, daily_calls: int | None = None) -> None:
        super().__init__(message)
        self.daily_calls = daily_calls


class Abstention(JudgeError):
    """The judge cannot answer this question for this video. The verdict stays null."""


class Judge(ABC):
    """One model behind one provider. A subclass sets `provider` and writes `ask`.

    Making a judge must be free: no key, SDK import or network until `prepare` or `ask`. Each run has an event
    loop of its own, on which the coroutines run many at a time and may be cancelled. The engine retries.
    """

    provider: str
    screening = False
    """True for a free, deterministic estimate: it votes once, alone, and its results are labelled."""
    max_output_tokens = 4096
    """The most that one reply can be billed for, which a budget sets aside for each call."""
    daily_calls: int | None = None
    """The calls a day that a first-tier key is reported to allow; None where unknown."""
    media_tokens_vary = False
    """Whether `media_tokens` is only a first guess, which the bills are to correct."""
    server_count = 1
    """How many servers the engine spreads the calls over."""
    reads_memory = False
    """Whether it reads the media's `source`, which need not be a file. Any other judge is given a file."""
    optional_settings: tuple[str, ...] = ()
    """Which of `frames` and `reply_limit` this judge honours. It refuses the others."""
    reference_settings: Mapping[str, object] = {}
    """The values of `fps`, `frames` and `resolution` that the reference's requests amount to."""

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        self.model = model
        self.settings = settings or JudgeSettings()
        for setting, advice in _OPTIONAL_SETTINGS.items():
            honoured = setting in self.optional_settings or self.screening
            if getattr(self.settings, setting) is not None and not honoured:
                raise SetupError(f"{self.provider}:{model} cannot take {advice}.")

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    def fingerprint(self) -> dict[str, Any]:
        """Every setting that can change an answer, as JSON values. It is part of each vote's key."""
        frames = {} if self.settings.frames is None else {"frames": self.settings.frames}
        return {key: getattr(self.settings, key) for key in ("fps", "resolution", "thinking")} | frames

    def settings_unlike_the_reference(self) -> list[str]:
        given = {name: getattr(self.settings, name) for name in ("fps", "frames", "resolution", "thinking")}
        return [
            name for name, value in given.items() if value not in (None, self.reference_settings.get(name))
        ]

    def answers(self, question: str) -> bool:
        return True

    def missing_setup(self) -> str | None:
        """What the user must provide before the first call, such as a key; None when ready."""
        return None

    def sample_times(self, info: VideoInfo) -> list[float] | None:
        """The moments of a video that this judge sees; None for all of it, or unknown."""
        return None

    def sampling_for_hiding(self, video: Video) -> Sampling | None:
        """Other frames than the usual ones, if those would all miss the video's hiding."""
        return None

    def sampling_note(self) -> str | None:
        """A sentence for the estimate, if the model sees less than the settings suggest."""
        return None

    def media_tokens(self, media: Video | Image) -> int | None:
        """About how many input tokens the media is billed as; None when unknown."""
        return None

    def least_media_tokens(self, video: Video) -> int:
        """A bill with fewer media tokens than this shows that the video did not arrive as sent."""
        return 0

    def is_too_short(self, video: Video) -> bool:
        """Whether the service may sample no frame of it. A bill that shows this would be the same again."""
        return False

    def billing_warning(self, request: Request, reply: Reply) -> str | None:
        """Why the bill suggests that the model did not see the whole video, and the fix; None if it does not.

        A vote with a warning is stored, and counts in no score.
        """
        if reply.warning:
            return reply.warning
        least = self.least_media_tokens(request.media) if isinstance(request.media, Video) else 0
        if not least or reply.tokens is None or not reply.tokens.input:
            return None
        fewest_text_tokens = len(request.prompt) // 5
        if reply.tokens.input - fewest_text_tokens >= least:
            return None
        return (
            f"{self.name} billed too few input tokens for the video, so the video may not have arrived. "
            f"Check any proxy in between, then {RETRY_DOUBTFUL}."
        )

    def has_own_server(self) -> bool:
        """Whether a server's owner chose the model's name, and may give it to other weights."""
        return False

    async def served_weights(self) -> dict[str, str]:
        """By server, what it holds under the model's name. One that is down, or does not say, is left out."""
        return {}

    async def prepare(self, video: Video) -> None:  # noqa: B027
        """Upload or sample a video. Awaited before each `ask` about it, outside the limit on calls."""

    @abstractmethod
    async def ask(self, request: Request) -> Reply:
        """Make exactly one model call, or raise a `JudgeError`."""

    async def release(self, video: Video) -> None:  # noqa: B027
        """No more questions about this video are coming: delete its upload, free its frames."""

    async def close(self) -> None:  # noqa: B027
        """The run is over, perhaps early: release every video and close the connections."""
