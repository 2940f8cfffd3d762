"""What the judges behind a web service share: settings, keys, one client, and the time limit."""

import asyncio
import math
import os
import re
import threading
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import urlsplit

import tenacity

from stevo_plugin.errors import SetupError
from stevo_plugin.judges import responses
from stevo_plugin.judges.interface import (
    FatalError,
    Judge,
    JudgeError,
    JudgeSettings,
    Reply,
    Request,
    Tokens,
    Video,
)
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.redaction import redact

if TYPE_CHECKING:
    import httpx2

Client = TypeVar("Client")

_MOST_FPS = 24
_COUNTS = {"frames": (2, 600), "reply_limit": (16, 1_000_000)}
_RESENDS = 5
_RESOLUTIONS = ("low", "medium", "high")
_TIMEOUT = 600.0
_FLEX_TIMEOUT = 1200.0
# The SDKs share dependencies, and threads that import them at once can see half-made modules.
_IMPORTING = threading.Lock()
_CHOICES = {
    "gemini": "gemini:MODEL (GOOGLE_API_KEY)",
    "vertex": "vertex:MODEL (GOOGLE_CLOUD_PROJECT)",
    "openai": "openai:MODEL (OPENAI_API_KEY, or your own server at OPENAI_BASE_URL)",
    "anthropic": "anthropic:MODEL (ANTHROPIC_API_KEY)",
    "screen": "screen (a free, rough estimate with no key)",
}


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


class ServiceJudge(Judge, Generic[Client]):
    """A judge that calls a vendor's SDK, which is imported off the event loop at the first call."""

    key_variables: tuple[str, ...]
    """In order of precedence."""
    url_variable: str
    url_has_version = False
    """Whether the base URL ends in the API's version, which other SDKs add themselves."""
    thinking_levels: tuple[str, ...]
    tiers: tuple[str, ...] = ("standard", "flex")

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._check_settings()
        self.flex = self.settings.tier == "flex"
        self.timeout = self.settings.timeout or (_FLEX_TIMEOUT if self.flex else _TIMEOUT)
        self.max_output_tokens = self.settings.reply_limit or self.default_reply_limit()
        self.has_judged_video = False
        """Once it is true, a refusal is about one item and not about the set-up."""
        self._connections: SharedWork[tuple[Client, httpx2.AsyncClient]] = SharedWork()

    def _check_settings(self) -> None:
        fps, timeout = self.settings.fps, self.settings.timeout
        if fps is not None and not (isinstance(fps, int | float) and 0 < fps <= _MOST_FPS):
            raise SetupError(f"--stevo-fps must be above 0 and at most {_MOST_FPS}, not {fps!r}.")
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise SetupError(f"--stevo-timeout must be a number of seconds above 0, not {timeout!r}.")
        for setting, (least, most) in _COUNTS.items():
            count = getattr(self.settings, setting)
            if count is not None and not (type(count) is int and least <= count <= most):
                raise SetupError(
                    f"--stevo-{setting.replace('_', '-')} must be a whole number from {least} to {most:,}, "
                    f"not {count!r}."
                )
        choices = {"resolution": _RESOLUTIONS, "thinking": self.thinking_levels, "tier": self.tiers}
        for option, allowed in choices.items():
            value = getattr(self.settings, option)
            if value is not None and value not in allowed:
                advice = f"Use one of: {', '.join(allowed)}."
                if value == "batch":
                    advice += " Only gemini: judges have the batch tier."
                raise SetupError(f"{self.name} cannot take --stevo-{option}={value!r}. {advice}")

    @property
    def key_variable(self) -> str:
        return next(filter(variable, self.key_variables), self.key_variables[0])

    @property
    def key(self) -> str:
        return variable(self.key_variable)

    @property
    def base_url(self) -> str | None:
        return variable(self.url_variable) or None

    @property
    def misses_version(self) -> bool:
        """Whether the base URL should have an API version in its path, and has none."""
        return self.url_has_version and not re.search(r"/v\d", urlsplit(self.base_url or "/v1").path)

    @property
    def route(self) -> str:
        """Advice that names what lies on the way to the model: the base URL and any proxy."""
        from urllib.request import getproxies_environment, proxy_bypass

        parts = urlsplit(self.base_url or "https://")
        host, path = parts.netloc.rpartition("@")[2], parts.path.rstrip("/")
        advice = f"Check the network ({self.url_variable} is not set)"
        if self.base_url:
            advice = f"Check {self.url_variable} ({shown_address(self.base_url)})"
        if self.misses_version:
            advice += ", which usually ends in /v1"
        elif not self.url_has_version and (version := re.search(r"/v\d\w*$", path)):
            advice += f", which should not end in {version[0]}"
        proxies = [each for each in (parts.scheme, "all") if each in getproxies_environment()]
        if proxies and not proxy_bypass(host):
            advice += f", and the proxy in {proxies[0].upper()}_PROXY (NO_PROXY exempts a host)"
        return f"{advice}."

    def missing_credentials(self) -> str | None:
        return None if self.key else f"needs a key. Set {' or '.join(self.key_variables)}"

    def missing_setup(self) -> str | None:
        if missing := self.missing_credentials():
            others = "; ".join(choice for provider, choice in _CHOICES.items() if provider != self.provider)
            return f"The judge {self.name} {missing}, or choose another with --stevo-judge: {others}."
        if not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Copy the key again."
        if self.base_url and not is_web_address(self.base_url):
            return f"{self.url_variable} must be a full address that starts with http:// or https://."
        return None

    @abstractmethod
    def connect(self, http: "httpx2.AsyncClient") -> Client:
        """Import the SDK and make its client, with retries off. This runs in a thread."""

    @abstractmethod
    def default_reply_limit(self) -> int: ...

    @abstractmethod
    async def call(self, request: Request) -> Reply:
        """Send the request once."""

    async def ask(self, request: Request) -> Reply:
        wasted: list[Tokens] = []

        async def call() -> Reply:
            try:
                return await self.call(request)
            except responses.Resend as resend:
                if resend.tokens:
                    wasted.append(resend.tokens)
                raise

        resending = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(responses.Resend),
            stop=tenacity.stop_after_attempt(1 + _RESENDS),
            reraise=True,
        )
        reply: Reply = await resending(call)
        if wasted and reply.tokens:
            # The warning is taken first, since it reads the bill of one call.
            tokens = reduce(Tokens.with_extra_call, wasted, reply.tokens)
            reply = replace(reply, tokens=tokens, warning=self.billing_warning(request, reply))
        if isinstance(request.media, Video):
            self.has_judged_video = True
        return reply

    def lower_reply_limit(self, asked: int, said: str, quoted: str) -> JudgeError:
        """The service refused a limit of `asked` tokens. Take the one it names, unless the user chose."""
        limit = responses.named_reply_limit(said, asked)
        if limit is None or self.settings.reply_limit:
            flag = f"--stevo-reply-limit={limit}" if limit else "--stevo-reply-limit"
            return FatalError(
                f"{self.name} does not take a reply limit of {asked:,} tokens. Lower it with {flag}. {quoted}"
            )
        self.max_output_tokens = min(self.max_output_tokens, limit)
        return responses.Resend(f"{self.name} needs a lower --stevo-reply-limit. {quoted}")

    def classify(self, error: Exception) -> JudgeError | None:
        """The meaning of an exception of the SDK's own; None for any other."""
        return None

    async def client(self) -> Client:
        client, _ = await self.connection()
        return client

    async def connection(self) -> "tuple[Client, httpx2.AsyncClient]":
        return await self._connections.get(self.base_url or "", lambda: asyncio.to_thread(self._open))

    def _open(self) -> "tuple[Client, httpx2.AsyncClient]":
        if problem := self.missing_setup():
            raise FatalError(problem)
        try:
            with _IMPORTING:
                from stevo_plugin.judges.transport import http_client

                http = http_client()
                return self.connect(http), http
        except (ImportError, OSError, ValueError) as error:
            message = f"The client for {self.name} could not be set up: {type(error).__name__}: {error}"
            raise FatalError(self._without_secrets(message)) from None

    @asynccontextmanager
    async def exchange(self, timeout: float | None = None) -> AsyncIterator[None]:
        """Bound a whole exchange in time, and turn whatever it raises into a `JudgeError` that holds no key.

        An SDK's own time-out is for each read, so a server that trickles bytes never reaches it.
        """
        try:
            async with asyncio.timeout(timeout or self.timeout):
                yield
        except Exception as error:
            failure = error if isinstance(error, JudgeError) else self._meaning(error)
            if failure is None:
                raise
            failure.args = (self._without_secrets(str(failure)),)
            raise failure from None

    def _meaning(self, error: Exception) -> JudgeError | None:
        if isinstance(error.__cause__, JudgeError):  # Raised while the SDK was sending the media.
            return error.__cause__
        if isinstance(error, TimeoutError):
            return responses.timed_out(self.name, self.timeout)
        return self.classify(error) or responses.network_failure(error, self.name, self.route, self.timeout)

    def _without_secrets(self, message: str) -> str:
        return responses.shortened(redact(message, *map(variable, self.key_variables)))

    async def close(self) -> None:
        for _, http in await self._connections.drop_all():
            await http.aclose()

    def fingerprint(self) -> dict[str, Any]:
        fps = self.settings.fps
        return super().fingerprint() | {"fps": None if fps is None else float(fps)}


def shown_address(url: str) -> str:
    """A password can be in the address or its query, so neither is shown."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
