"""Gemini on Vertex AI, which has no file store: the video travels inside each call."""

from typing import TYPE_CHECKING

from stevo_plugin.judges.gemini.base import GeminiBase
from stevo_plugin.judges.gemini.formats import INLINE_BYTES, StagedVideo, Stager
from stevo_plugin.judges.interface import (
    FatalError,
    Image,
    JudgeError,
    JudgeSettings,
    Reply,
    Request,
    TransientError,
    Video,
)
from stevo_plugin.judges.service import variable
from stevo_plugin.judges.shared_work import SharedWork

if TYPE_CHECKING:
    import httpx2
    from google import genai
    from google.auth.credentials import Credentials

_PROJECT = "GOOGLE_CLOUD_PROJECT"
_SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."


class VertexJudge(GeminiBase):
    """With a project it signs in with `credentials` or the default ones. Without, it uses an API key."""

    provider = "vertex"
    url_variable = "GOOGLE_VERTEX_BASE_URL"
    api_version = "v1beta1"

    def __init__(
        self, model: str, settings: JudgeSettings | None = None, *, credentials: "Credentials | None" = None
    ) -> None:
        super().__init__(model, settings)
        self._credentials = credentials
        self._stager = Stager(INLINE_BYTES)
        self._videos: SharedWork[StagedVideo] = SharedWork()

    def missing_credentials(self) -> str | None:
        if variable(_PROJECT) or (self.key and not self._credentials):
            return None
        return f"needs a project. Set {_PROJECT} (or GOOGLE_API_KEY, for Vertex's express mode)"

    def connect(self, http: "httpx2.AsyncClient") -> "genai.Client":
        from google import genai

        if not variable(_PROJECT):
            return genai.Client(vertexai=True, api_key=self.key, http_options=self.http_options(http))
        return genai.Client(
            vertexai=True,
            project=variable(_PROJECT),
            location=variable("GOOGLE_CLOUD_LOCATION") or "global",
            credentials=self._credentials,
            http_options=self.http_options(http),
        )

    def classify(self, error: Exception) -> JudgeError | None:
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.genai.errors import APIError

        if isinstance(error, GoogleAuthError):
            cause = type(error).__name__
            if isinstance(error, TransportError) or error.retryable:
                return TransientError(f"Signing in for {self.name} failed for now ({cause}).")
            return FatalError(f"{self.name} has no working Google credentials ({cause}). {_SIGN_IN}")
        if isinstance(error, APIError) and error.code == 401:
            fix = _SIGN_IN if variable(_PROJECT) else f"Set {_PROJECT}, or use an express mode API key."
            return FatalError(f"{self.name} did not accept the credentials. {fix}")
        return super().classify(error)

    async def prepare(self, video: Video) -> None:
        await self._staged(video)

    async def _staged(self, video: Video) -> StagedVideo:
        return await self._videos.get(video.sha256, lambda: self._stager.stage(video))

    async def ask(self, request: Request) -> Reply:
        if isinstance(request.media, Image):
            return await self.ask_about_image(request, request.media)
        staged = await self._staged(request.media)
        return await self.ask_inline(request, staged.file, staged.file.mime_type)

    async def release(self, video: Video) -> None:
        # Its folder goes with the last reference, so a call that is still being sent keeps its file.
        await self._videos.drop(video.sha256)

    async def close(self) -> None:
        for staged in await self._videos.drop_all():
            staged.discard()
        await super().close()
