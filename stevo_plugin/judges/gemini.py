"""The two Gemini judges: with an API key, which uploads each video once, and on Vertex AI, which cannot."""

import asyncio
import base64
import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stevo_plugin.errors import SetupError
from stevo_plugin.judges import gemini_protocol, responses
from stevo_plugin.judges.batches import BatchService
from stevo_plugin.judges.gemini_batches import GeminiBatches
from stevo_plugin.judges.gemini_protocol import INLINE_BYTES
from stevo_plugin.judges.gemini_uploads import Uploads
from stevo_plugin.judges.interface import (
    RETRY_DOUBTFUL,
    FatalError,
    Image,
    JudgeError,
    JudgeSettings,
    Reply,
    Request,
    Sampling,
    TransientError,
    Video,
)
from stevo_plugin.judges.media_files import StagedVideo, VideoStager, image_to_send
from stevo_plugin.judges.per_loop import PerLoop
from stevo_plugin.judges.sampling import raised_rate, times_at_rate
from stevo_plugin.judges.service import ServiceJudge, variable
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.video.info import VideoInfo

if TYPE_CHECKING:
    import httpx2
    from google.auth.credentials import Credentials
    from google.genai import Client, types
    from google.genai.errors import APIError

    from stevo_plugin.judges.transport import Media

# Naming a model's default level does not change its votes' keys. Adding a model here would: gemini-helium
# thinks at `high`, but stores already hold votes whose keys name that level.
_DEFAULT_THINKING = {
    "gemini-4-hydrogen": "high",
    "gemini-4-neon": "high",
    "gemini-4-carbon": "medium",
    "gemini-3.8-flash": "medium",
    "gemini-3.5-flash-lite": "minimal",
}
# Google publishes no such limits. This one is from the errors that users quote.
_DAILY_CALLS = {"gemini-3.1-pro-preview": 250}
_AUDIO_TOKENS_A_SECOND = 25
_IMAGE_TOKENS = 1120
_REPLY_LIMIT = re.compile(r"max_?output_?tokens", re.IGNORECASE)

_PROJECT = "GOOGLE_CLOUD_PROJECT"
_LOCATIONS = ("STEVO_JUDGE_LOCATION", "GOOGLE_CLOUD_LOCATION")
_SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."


class GeminiBase(ServiceJudge["Client"]):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    thinking_levels = ("minimal", "low", "medium", "high", "xhigh")
    optional_settings = ("reply_limit",)
    reference_settings: Mapping[str, object] = {"fps": gemini_protocol.DEFAULT_FPS}
    api_version: str
    most_image_bytes = INLINE_BYTES

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model.removeprefix("models/"), settings)
        if not re.fullmatch(r"\w[\w.@:/-]*", self.model, re.ASCII) or ".." in self.model:
            raise SetupError(f"--stevo-judge: {model!r} is not a model id, such as gemini-3.1-pro-preview.")
        self.fps = float(self.settings.fps or gemini_protocol.DEFAULT_FPS)
        self.asks_static = True
        """Whether requests name static processing. Most models default to it, and some refuse the field."""
        self._frame_tokens = 280 if self.settings.resolution == "high" else 70

    def default_reply_limit(self) -> int:
        # Thoughts count against this limit, and a reply that reaches it has no verdict.
        return 16384

    def fingerprint(self) -> dict[str, Any]:
        thinking = self.settings.thinking
        usual = thinking == _DEFAULT_THINKING.get(self.model)
        return super().fingerprint() | {"fps": self.fps, "thinking": None if usual else thinking}

    def sample_times(self, info: VideoInfo) -> list[float]:
        return times_at_rate(info, self.fps)

    def sampling_for_hiding(self, video: Video) -> Sampling | None:
        return None if self.settings.fps else raised_rate(video, self.sample_times(video.info))

    def media_tokens(self, media: Video | Image) -> int:
        if isinstance(media, Image):
            return _IMAGE_TOKENS
        audio = math.ceil(media.info.duration * _AUDIO_TOKENS_A_SECOND) if media.info.has_audio else 0
        frames = len(times_at_rate(media.info, gemini_protocol.fps_for(media, self)))
        return frames * self._frame_tokens + audio

    def least_media_tokens(self, video: Video) -> int:
        # Rounding and older models' rates stay above this. A dropped video or an ignored fps does not.
        fps = gemini_protocol.fps_for(video, self)
        frames = max(1, min(int(video.info.duration * fps), video.info.frames))
        return frames * self._frame_tokens * 2 // 3

    def is_too_short(self, video: Video) -> bool:
        return video.info.duration * gemini_protocol.fps_for(video, self) < 1

    def billing_warning(self, request: Request, reply: Reply) -> str | None:
        media, billed = request.media, reply.media_tokens
        if billed is None:
            return super().billing_warning(request, reply)
        if billed >= (self.least_media_tokens(media) if isinstance(media, Video) else 1):
            return None
        if isinstance(media, Video) and media.info.duration * min(self.fps, 1) < 1:
            return (
                f"{self.name} billed {billed} tokens for a video of {media.info.duration:.2g} s, which is "
                "too short for it to sample. Raise --stevo-fps, or make the video at least 1 s long."
            )
        if isinstance(media, Video) and media.sampling and billed:
            return (
                f"{self.name} billed too few input tokens for the video at the raised rate that shows its "
                "brief hiding. If that happens again, the service ignores the rate: use another, or give "
                f"--stevo-fps={self.fps:g} to judge without the extra frames."
            )
        what = "video" if isinstance(media, Video) else "image"
        return (
            f"{self.name} billed too few input tokens for the {what} ({billed:,} of about "
            f"{self.media_tokens(media):,}), so the {what} may not have arrived. "
            f"Check any proxy in between, then {RETRY_DOUBTFUL}."
        )

    def http_options(self, http: "httpx2.AsyncClient") -> "types.HttpOptions":
        from google.genai import types

        return types.HttpOptions(
            base_url=self.base_url,
            api_version=self.api_version,
            timeout=math.ceil(self.timeout * 1000),
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_async_client=http,
        )

    def classify(self, error: Exception) -> JudgeError | None:
        from google.genai.errors import APIError

        if not isinstance(error, APIError):
            return None
        return gemini_protocol.api_failure(error, self.name, self.key_variable, self.route)

    def config(self, request: Request) -> "types.GenerateContentConfig":
        """For an interactive call."""
        from google.genai import types

        config = gemini_protocol.build_config(self)
        if request.schema:
            config.response_mime_type = "application/json"
            config.response_json_schema = dict(request.schema)
        # Either of these would let the SDK make further billed calls.
        config.automatic_continuation = False
        config.automatic_function_calling = types.AutomaticFunctionCallingConfig(disable=True)
        config.should_return_http_response = True
        return config

    async def ask_about_image(self, request: Request, image: Image) -> Reply:
        data, mime_type = await asyncio.to_thread(image_to_send, image, self.most_image_bytes)
        return await self.ask_inline(request, data, mime_type)

    async def ask_inline(self, request: Request, media: "Media", mime_type: str) -> Reply:
        await self.client()
        from stevo_plugin.judges.transport import attached

        with attached([media]) as (placeholder,):
            async with self.exchange():
                data = base64.b64decode(placeholder)
                return await self.generate(request, {"inline_data": {"data": data, "mime_type": mime_type}})

    async def generate(self, request: Request, media: "types.PartDict") -> Reply:
        client = await self.client()
        from google.genai.errors import ClientError

        if isinstance(request.media, Video) and not request.as_reference:
            fps = gemini_protocol.fps_for(request.media, self)
            media = media | gemini_protocol.video_options(fps, static=self.asks_static)
        limit = self.max_output_tokens
        try:
            response = await client.aio.models.generate_content(
                model=self.model,
                contents=gemini_protocol.build_content(request, media),
                config=self.config(request),
            )
        except ClientError as error:
            if refusal := self._refused_parameter(error, "media_processing" in media, limit):
                raise refusal from None
            raise
        body = responses.parse(response.sdk_http_response.body or "") if response.sdk_http_response else None
        if body is None:
            raise responses.not_the_api(self.name, self.route)
        if problem := body.get("error"):
            said = responses.text_at(problem, "message") or responses.text_at(problem)
            raise responses.status_failure(self.name, 200, said, self.route)
        return gemini_protocol.read_reply(body, self.name)

    def _refused_parameter(self, error: "APIError", named_static: bool, limit: int) -> JudgeError | None:
        if error.code != 400:
            return None
        said = gemini_protocol.complaint(error)
        quoted = responses.quote(error.code, said)
        if _REPLY_LIMIT.search(said):
            return self.lower_reply_limit(limit, said, quoted)
        if not named_static:
            return None
        names_static = gemini_protocol.refused_field(said) == gemini_protocol.STATIC
        if not gemini_protocol.is_static_by_default(self.model):
            return gemini_protocol.needs_static(self.name, quoted) if names_static else None
        if names_static or (gemini_protocol.is_unexplained(said) and not self.has_judged_video):
            self.asks_static = False
            return responses.Resend(f"{self.name} does not take {gemini_protocol.STATIC}. {quoted}")
        return None


class GeminiJudge(GeminiBase):
    """With an API key. Each video is uploaded once, and every call refers to the upload."""

    provider = "gemini"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    api_version = "v1beta"
    tiers = ("standard", "flex", "batch")

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self.daily_calls = _DAILY_CALLS.get(self.model)
        self._uploads_by_loop = PerLoop(lambda: Uploads(self))

    @property
    def _uploads(self) -> Uploads:
        return self._uploads_by_loop.get()

    def connect(self, http: "httpx2.AsyncClient") -> "Client":
        from google import genai

        return genai.Client(api_key=self.key, vertexai=False, http_options=self.http_options(http))

    def config(self, request: Request) -> "types.GenerateContentConfig":
        from google.genai import types

        config = super().config(request)
        if self.flex:
            config.service_tier = types.ServiceTier.FLEX
        return config

    def batch_service(self) -> BatchService:
        return GeminiBatches(self)

    async def prepare(self, video: Video) -> None:
        await self._uploads.get(video)

    async def call(self, request: Request) -> Reply:
        video = request.media
        if isinstance(video, Image):
            return await self.ask_about_image(request, video)
        upload = await self._uploads.get(video)
        from google.genai.errors import ClientError

        async with self.exchange():
            try:
                reply = await self.generate(
                    request, {"file_data": {"file_uri": upload.uri, "mime_type": upload.mime_type}}
                )
            except ClientError as error:
                if gemini_protocol.may_be_lost_file(error):
                    raise await self._uploads.refused(video, upload) from None
                # Only the file's id in the message tells this from the same status for billing.
                if error.status == "FAILED_PRECONDITION" and upload.name.removeprefix("files/") in str(error):
                    raise TransientError(f"The uploaded video is not ready for {self.name} yet.") from None
                raise
        self._uploads.worked(video, upload)
        return reply

    async def release(self, video: Video) -> None:
        await self._uploads.release(video)

    async def close(self) -> None:
        try:
            await self._uploads.close()
        finally:
            await super().close()


class VertexJudge(GeminiBase):
    """On Vertex AI, which has no file store: the video travels inside each call.

    With a project it signs in with `credentials` or the default ones. Without, it uses an API key.
    """

    provider = "vertex"
    url_variable = "GOOGLE_VERTEX_BASE_URL"
    api_version = "v1beta1"
    most_image_bytes = 7_000_000

    def __init__(
        self, model: str, settings: JudgeSettings | None = None, *, credentials: "Credentials | None" = None
    ) -> None:
        super().__init__(model, settings)
        self._credentials = credentials
        self._stager = VideoStager(INLINE_BYTES)
        self._videos: SharedWork[StagedVideo] = SharedWork()

    @property
    def location(self) -> str:
        return next(filter(None, map(variable, _LOCATIONS)), "global")

    @property
    def route(self) -> str:
        if not variable(_PROJECT):
            return super().route
        source = next((f"from {name}" for name in _LOCATIONS if variable(name)), "the default")
        advice = f"The location is {self.location} ({source})"
        if self.location != "global":
            advice += f"; many models are only in `global`, so set {_LOCATIONS[0]}=global"
        return f"{advice}. {super().route}"

    def missing_credentials(self) -> str | None:
        if variable(_PROJECT) or (self.key and not self._credentials):
            return None
        return f"needs a project. Set {_PROJECT} (or GOOGLE_API_KEY, for Vertex's express mode)"

    def connect(self, http: "httpx2.AsyncClient") -> "Client":
        from google import genai

        options = self.http_options(http)
        if self.flex:
            # Vertex refuses the `serviceTier` field that the other service takes.
            options.headers = {"X-Vertex-AI-LLM-Shared-Request-Type": "flex"}
        if not variable(_PROJECT):
            return genai.Client(vertexai=True, api_key=self.key, http_options=options)
        return genai.Client(
            vertexai=True,
            project=variable(_PROJECT),
            location=self.location,
            credentials=self._credentials,
            http_options=options,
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

    async def call(self, request: Request) -> Reply:
        if isinstance(request.media, Image):
            return await self.ask_about_image(request, request.media)
        staged = await self._staged(request.media)
        try:
            return await self.ask_inline(request, staged.file, staged.file.mime_type)
        finally:
            del staged  # or a failure's traceback would keep its folder

    async def release(self, video: Video) -> None:
        # Its folder goes with the last reference, so a call that is still being sent keeps its file.
        await self._videos.drop(video.sha256)

    async def close(self) -> None:
        for staged in await self._videos.drop_all():
            staged.discard()
        await super().close()
