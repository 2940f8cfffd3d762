"""What the judges behind a web service share: settings, keys, one client, and failures of the network."""

import asyncio
import math
import os
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import urlsplit

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.failures import network_failure, without_secrets
from stevo_plugin.judges.interface import FatalError, Judge, JudgeError, JudgeSettings
from stevo_plugin.judges.shared_work import SharedWork

if TYPE_CHECKING:
    import httpx2

Client = TypeVar("Client")

_MOST_FPS = 24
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
    thinking_levels: tuple[str, ...]
    tiers: tuple[str, ...] = ("standard", "flex")

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._check_settings()
        self.flex = self.settings.tier == "flex"
        self.timeout = self.settings.timeout or (_FLEX_TIMEOUT if self.flex else _TIMEOUT)
        self._connection: SharedWork[tuple[Client, httpx2.AsyncClient]] = SharedWork()

    def _check_settings(self) -> None:
        fps, timeout = self.settings.fps, self.settings.timeout
        if fps is not None and not (isinstance(fps, int | float) and 0 < fps <= _MOST_FPS):
            raise SetupError(f"--stevo-fps must be above 0 and at most {_MOST_FPS}, not {fps!r}.")
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise SetupError(f"--stevo-timeout must be a number of seconds above 0, not {timeout!r}.")
        choices = {"resolution": _RESOLUTIONS, "thinking": self.thinking_levels, "tier": self.tiers}
        for option, allowed in choices.items():
            value = getattr(self.settings, option)
            if value is not None and value not in allowed:
                raise SetupError(
                    f"{self.name} cannot take --stevo-{option}={value!r}. Use one of: {', '.join(allowed)}."
                )

    @property
    def key_variable(self) -> str:
        return next(filter(variable, self.key_variables), self.key_variables[0])

    @property
    def key(self) -> str:
        return variable(self.key_variable)

    @property
    def base_url(self) -> str | None:
        return variable(self.url_variable) or None

    def missing_credentials(self) -> str | None:
        return None if self.key else f"needs a key. Set {' or '.join(self.key_variables)}"

    def missing_setup(self) -> str | None:
        if missing := self.missing_credentials():
            others = "; ".join(choice for provider, choice in _CHOICES.items() if provider != self.provider)
            return f"The judge {self.name} {missing}, or choose another with --stevo-judge: {others}."
        if not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds a character that no key has. Copy the key again."
        if self.base_url and not _is_web_address(self.base_url):
            return f"{self.url_variable} must be a full address that starts with http:// or https://."
        return None

    @abstractmethod
    def connect(self, http: "httpx2.AsyncClient") -> Client:
        """Import the SDK and make its client, with retries off. This runs in a thread."""

    def classify(self, error: Exception) -> JudgeError | None:
        """The meaning of an exception of the SDK's own; None for any other."""
        return None

    async def client(self) -> Client:
        client, _ = await self._connection.get("client", lambda: asyncio.to_thread(self._open))
        return client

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

    @contextmanager
    def classified(self) -> Iterator[None]:
        """Turn whatever a call raises into a `JudgeError` that holds no key."""
        try:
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
        return self.classify(error) or network_failure(error, self.name, self.url_variable)

    def _without_secrets(self, message: str) -> str:
        return without_secrets(message, map(variable, self.key_variables))

    async def close(self) -> None:
        if connection := await self._connection.drop("client"):
            await connection[1].aclose()

    def fingerprint(self) -> dict[str, Any]:
        fps = self.settings.fps
        return super().fingerprint() | {"fps": None if fps is None else float(fps)}


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
