"""A Gemini call, however the video gets there."""

import asyncio
import base64
import math
import re
from typing import TYPE_CHECKING, Any

from stevo_plugin.errors import SetupError
from stevo_plugin.judges.failures import not_the_api
from stevo_plugin.judges.gemini.formats import image_to_send
from stevo_plugin.judges.gemini.replies import api_failure, read_reply
from stevo_plugin.judges.interface import Image, JudgeError, JudgeSettings, Reply, Request, Video
from stevo_plugin.judges.payload import parse
from stevo_plugin.judges.service import ServiceJudge
from stevo_plugin.video.info import VideoInfo

if TYPE_CHECKING:
    import httpx2
    from google.genai import Client, types  # noqa: F401 (named in the base class)

    from stevo_plugin.judges.transport import Media

_DEFAULT_FPS = 1.0
_DEFAULT_THINKING = {
    "gemini-4-hydrogen": "high",
    "gemini-4-neon": "high",
    "gemini-4-carbon": "medium",
    "gemini-3.8-flash": "medium",
    "gemini-3.5-flash-lite": "minimal",
}
_AUDIO_TOKENS_A_SECOND = 25
_IMAGE_TOKENS = 1120


class GeminiBase(ServiceJudge["Client"]):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    thinking_levels = ("minimal", "low", "medium", "high", "xhigh")
    # Thoughts count against this limit, and a reply that reaches it has no verdict.
    max_output_tokens = 16384
    api_version: str

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model.removeprefix("models/"), settings)
        if not re.fullmatch(r"\w[\w.@:/-]*", self.model, re.ASCII) or ".." in self.model:
            raise SetupError(f"--stevo-judge: {model!r} is not a model id, such as gemini-3.1-pro-preview.")
        self.fps = float(self.settings.fps or _DEFAULT_FPS)
        self._frame_tokens = 280 if self.settings.resolution == "high" else 70

    def fingerprint(self) -> dict[str, Any]:
        thinking = self.settings.thinking
        usual = thinking == _DEFAULT_THINKING.get(self.model)
        return super().fingerprint() | {"fps": self.fps, "thinking": None if usual else thinking}

    def sample_times(self, info: VideoInfo) -> list[float]:
        count = max(1, math.ceil(round(info.duration * self.fps, 3)))
        return [index / self.fps for index in range(count)]

    def media_tokens(self, media: Video | Image) -> int:
        if isinstance(media, Image):
            return _IMAGE_TOKENS
        audio = math.ceil(media.info.duration * _AUDIO_TOKENS_A_SECOND) if media.info.has_audio else 0
        return len(self.sample_times(media.info)) * self._frame_tokens + audio

    def least_media_tokens(self, video: Video) -> int:
        # Rounding and older models' rates stay above this. A dropped video or an ignored fps does not.
        frames = min(int(video.info.duration * self.fps), video.info.frames)
        return frames * self._frame_tokens * 2 // 3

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

        return api_failure(error, self.name, self.key_variable) if isinstance(error, APIError) else None

    def video_options(self) -> "types.PartDict":
        from google.genai import types

        options: types.PartDict = {"media_processing": types.MediaProcessing.STATIC}
        if self.fps != _DEFAULT_FPS:
            options["video_metadata"] = {"fps": self.fps}
        return options

    async def ask_about_image(self, request: Request, image: Image) -> Reply:
        data, mime_type = await asyncio.to_thread(image_to_send, image)
        return await self.ask_inline(request, data, mime_type)

    async def ask_inline(self, request: Request, media: "Media", mime_type: str) -> Reply:
        await self.client()
        from stevo_plugin.judges.transport import attached

        part = self.video_options() if isinstance(request.media, Video) else {}
        with attached([media]) as (placeholder,), self.classified():
            part["inline_data"] = {"data": base64.b64decode(placeholder), "mime_type": mime_type}
            return await self.generate(request, part)

    async def generate(self, request: Request, media: "types.PartDict") -> Reply:
        client = await self.client()
        from google.genai import types

        parts = [types.Part.model_validate(media), types.Part(text=request.prompt)]
        content = types.Content(role="user", parts=parts)
        response = await client.aio.models.generate_content(
            model=self.model, contents=content, config=self._config(request)
        )
        body = parse(response.sdk_http_response.body or "") if response.sdk_http_response else None
        if body is None:
            raise not_the_api(self.name, self.url_variable)
        return read_reply(body, self.name)

    def _config(self, request: Request) -> "types.GenerateContentConfig":
        from google.genai import types

        config = types.GenerateContentConfig(
            response_mime_type="application/json",
            response_json_schema=dict(request.schema),
            max_output_tokens=self.max_output_tokens,
            # Either of these would let the SDK make further billed calls.
            automatic_continuation=False,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            should_return_http_response=True,
        )
        if resolution := self.settings.resolution:
            config.media_resolution = types.MediaResolution(f"MEDIA_RESOLUTION_{resolution.upper()}")
        if thinking := self.settings.thinking:
            config.thinking_config = types.ThinkingConfig(
                thinking_level=types.ThinkingLevel(thinking.upper())
            )
        if self.flex:
            config.service_tier = types.ServiceTier.FLEX
        return config
