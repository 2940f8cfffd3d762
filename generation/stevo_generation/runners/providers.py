"""The hosted video services: Gemini Omni, Veo on Vertex, and servers with OpenAI's /v1/videos routes."""

import base64
import io
import json
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageOps

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.runners.service import (
    REQUEST_TIMEOUT,
    CallFailed,
    CannotPoll,
    JobFailed,
    Service,
    key_lacks,
    read_frame,
)
from stevo_plugin.errors import SetupError
from stevo_plugin.judges.service import variable

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

_KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
_UNPOLLABLE = "Multiple authentication credentials received"
_RUNNING = (None, "queued", "in_progress")
_VEO_LOCATION = "us-central1"
_CREDENTIALS = "GOOGLE_APPLICATION_CREDENTIALS"
_LOG_IN = f"Run `gcloud auth application-default login`, or set {_CREDENTIALS}."
_CLOSED = (
    "OpenAI closed its own video service on 2026-09-24. Set `base_url` to a server that has /v1/videos, "
    "such as vLLM-Omni or SGLang (http://HOST:PORT/v1), and `model_id` to the model that it serves."
)


def _key_variable(model: ApiModel) -> str:
    """Google's two variables stand in for each other. One of the user's own has no stand-in."""
    named = model.api_key_env or _KEY_VARIABLES[0]
    if named not in _KEY_VARIABLES:
        return named
    return next((name for name in (named, *_KEY_VARIABLES) if variable(name)), named)


class Omni(Service):
    not_found = "The Gemini API has no such model. Set `model_id` to a current Omni model."
    VIDEOS_A_DAY = 40
    daily_limit = f"Omni allows {VIDEOS_A_DAY} videos a day on Tier 1, 200 on Tier 2 and 2,000 on Tier 3."
    may_refuse_polls = True

    def __init__(self, model: ApiModel) -> None:
        from google import genai
        from google.genai import types

        super().__init__(model)
        options = types.HttpOptions(
            base_url=model.base_url,
            api_version="v1beta",
            timeout=int(REQUEST_TIMEOUT * 1000),
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        self._client = genai.Client(
            vertexai=False, api_key=variable(_key_variable(model)), http_options=options
        )
        self._interactions: Any = self._client.interactions
        self._answered_at_once: dict[str, Any] = {}

    @staticmethod
    def lacks(model: ApiModel) -> str | None:
        return key_lacks(_key_variable(model), "a Gemini API key")

    def prepare(self, order: Order) -> Callable[[], str | None]:
        content = [{"type": "text", "text": order.recipe.full_prompt}]
        config: dict[str, object] = {} if order.recipe.seed is None else {"seed": order.recipe.seed}
        if order.task.frame:
            data, media_type = read_frame(order.task.frame)
            content.insert(
                0, {"type": "image", "data": base64.b64encode(data).decode(), "mime_type": media_type}
            )
            # Otherwise the model may take the frame as a mere reference.
            config["video_config"] = {"task": "image_to_video"}
        create = partial(
            self._interactions.create,
            model=self._model.model_id,
            input=content,
            background=self.background,
            generation_config=config,
            response_format={
                "type": "video",
                "aspect_ratio": "16:9",
                "duration": f"{self._model.seconds}s",
                "resolution": self._model.resolution,
                "delivery": "uri",
            },
            # Without `background`, or where it is ignored, the answer comes only when the video is made.
            timeout=max(self._model.timeout, REQUEST_TIMEOUT),
        )
        return lambda: self._id_of(create())

    def _id_of(self, interaction: Any) -> str | None:
        if interaction.output_video or interaction.status not in _RUNNING:
            job_id = str(interaction.id or f"unnamed-{os.urandom(4).hex()}")
            self._answered_at_once[job_id] = interaction
            return job_id
        return str(interaction.id) if interaction.id else None

    def _poll(self, job_id: str) -> Any:
        try:
            return self._interactions.get(job_id, timeout=REQUEST_TIMEOUT)
        except Exception as error:
            # No code tells this refusal from that of a bad key.
            if _UNPOLLABLE.lower() in str(error).lower():
                raise CannotPoll(_UNPOLLABLE) from error
            raise

    def fetch(self, job_id: str) -> bytes | None:
        interaction = self._answered_at_once.get(job_id) or self._poll(job_id)
        video = interaction.output_video
        if interaction.status in _RUNNING and job_id not in self._answered_at_once:
            return None
        if video and video.data:
            self._answered_at_once.pop(job_id, None)
            return base64.b64decode(video.data)
        if video and video.uri:
            return self._download(video.uri)
        reasons = [f"{error.code}: {error.message}" for error in interaction.errors or ()]
        said = "; ".join(reasons) or interaction.output_text or "no reason given"
        raise JobFailed(f"Omni made no video (status {interaction.status}): {said}")

    def _download(self, uri: str) -> bytes | None:
        # By name, so that the key goes to the service and never to an address that a reply chose.
        match = re.search(r"files/[a-z0-9-]+", uri)
        if match is None:
            raise CallFailed(f"Omni stored the video at {uri}. Copy it into the folder.", fatal=True)
        file = self._client.files.get(name=match[0])
        if file.state == "FAILED":
            raise JobFailed(
                f"Omni could not store the video: {file.error.message if file.error else match[0]}"
            )
        return self._client.files.download(file=match[0]) if file.state == "ACTIVE" else None

    def close(self) -> None:
        self._client.close()


def _project(model: ApiModel) -> str:
    return model.project or variable("GOOGLE_CLOUD_PROJECT")


def _has_logged_in() -> bool:
    """Looks where google-auth does before it asks the network for a cloud machine's own account."""
    own = Path(variable("APPDATA")) if os.name == "nt" else Path(os.path.expanduser("~/.config"))  # noqa: PTH111
    folder = Path(variable("CLOUDSDK_CONFIG") or own / "gcloud")
    return os.access(folder / "application_default_credentials.json", os.R_OK)


def _credentials(model: ApiModel) -> "Credentials":
    import google.auth
    from google.auth.exceptions import GoogleAuthError
    from google.oauth2.credentials import Credentials as Token

    if model.access_token_env:
        return Token(variable(model.access_token_env))  # type: ignore[no-untyped-call]
    try:
        return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    except GoogleAuthError as error:
        raise SetupError(f"Model {model.name!r} found no Google Cloud credentials. {_LOG_IN}") from error


class Veo(Service):
    def __init__(self, model: ApiModel) -> None:
        from google import genai
        from google.genai import types

        super().__init__(model)
        # The judge may need GOOGLE_CLOUD_LOCATION to be `global`, where Veo is not served.
        own = model.location or variable("STEVO_VEO_LOCATION")
        location = own or variable("GOOGLE_CLOUD_LOCATION") or _VEO_LOCATION
        move = f"Veo is served from {_VEO_LOCATION}: set STEVO_VEO_LOCATION, or `location` in models.yaml. "
        self.not_found = (
            f"Vertex has no such model for this project in the location {location}. "
            f"{'' if location == _VEO_LOCATION else move}The `-preview` ids have been shut down: set "
            "`model_id` to a current one, such as veo-3.1-fast-generate-001, or use the model `omni`."
        )
        self._client = genai.Client(
            vertexai=True,
            project=_project(model),
            location=location,
            credentials=_credentials(model),
            http_options=types.HttpOptions(base_url=model.base_url, timeout=int(REQUEST_TIMEOUT * 1000)),
        )

    @staticmethod
    def lacks(model: ApiModel) -> str | None:
        if not _project(model):
            return (
                "Veo needs Vertex, and an API key does not reach it. Set GOOGLE_CLOUD_PROJECT and "
                "log in with gcloud. With only an API key, use Gemini Omni: the model `omni`."
            )
        if model.access_token_env:
            return key_lacks(model.access_token_env, "an access token")
        # Its value is not shown: it may be the credentials themselves.
        if variable(_CREDENTIALS) and not os.access(variable(_CREDENTIALS), os.R_OK):
            return f"{_CREDENTIALS} is not the path of a readable file. Correct or unset it."
        return None

    @staticmethod
    def may_lack(model: ApiModel) -> str | None:
        if model.access_token_env or variable(_CREDENTIALS) or _has_logged_in():
            return None
        return (
            f"No Google Cloud credentials were seen. {_LOG_IN} A Google Cloud machine may have its own, "
            "which are looked for only when --models names this model."
        )

    def prepare(self, order: Order) -> Callable[[], str | None]:
        from google.genai import types

        source = types.GenerateVideosSource(prompt=order.recipe.full_prompt)
        if order.task.frame:
            data, media_type = read_frame(order.task.frame)
            source.image = types.Image(image_bytes=data, mime_type=media_type)
        config = types.GenerateVideosConfig(
            number_of_videos=1,
            duration_seconds=self._model.seconds,
            aspect_ratio="16:9",
            resolution=self._model.resolution,
            seed=order.recipe.seed,
        )
        generate = self._client.models.generate_videos
        return lambda: generate(model=self._model.model_id, source=source, config=config).name

    def fetch(self, job_id: str) -> bytes | None:
        from google.genai import types

        operation = self._client.operations.get(
            types.GenerateVideosOperation.model_validate({"name": job_id})
        )
        if not operation.done:
            return None
        if operation.error:
            raise JobFailed(f"Veo failed: {operation.error.get('message') or operation.error}")
        response = operation.response or types.GenerateVideosResponse()
        for video in filter(None, (each.video for each in response.generated_videos or ())):
            if video.video_bytes:
                return video.video_bytes
            if video.uri:
                raise CallFailed(f"Veo stored the video at {video.uri}. Copy it into the folder.", fatal=True)
        if response.rai_media_filtered_count or response.rai_media_filtered_reasons:
            reasons = " ".join(response.rai_media_filtered_reasons or ["no reason given"])
            raise JobFailed(f"Veo's filter removed the video: {reasons}")
        raise JobFailed("Veo finished with no video and no reason.")

    def classify(self, error: Exception) -> CallFailed:
        from google.auth.exceptions import GoogleAuthError

        if isinstance(error, GoogleAuthError):
            fatal = not getattr(error, "retryable", False)
            return CallFailed(
                f"Logging in to Google Cloud failed ({error}). {_LOG_IN}", sent=False, fatal=fatal
            )
        return super().classify(error)

    def close(self) -> None:
        self._client.close()


def _base_url(model: ApiModel) -> str:
    return model.base_url or variable("OPENAI_BASE_URL")


def fitted_png(frame: Path, size: str) -> bytes:
    """Scaled in proportion and padded with black: a crop could cut off the object that the task is about."""
    width, height = map(int, size.split("x"))
    with Image.open(frame) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    png = io.BytesIO()
    ImageOps.pad(upright, (width, height), Image.Resampling.LANCZOS).save(png, "PNG", compress_level=1)
    return png.getvalue()


class Sora(Service):
    not_found = f"The server has no /v1/videos route or no such model. {_CLOSED}"

    def __init__(self, model: ApiModel) -> None:
        import openai

        # The routes live on in other servers. A filter is used because catch_warnings is not thread-safe.
        warnings.filterwarnings("ignore", "The Sora API", DeprecationWarning)
        super().__init__(model)
        # The SDK would otherwise send the judge's OPENAI_API_KEY to this server.
        key = variable(model.api_key_env) if model.api_key_env else "none"
        self._client = openai.OpenAI(
            api_key=key, base_url=_base_url(model), max_retries=0, timeout=REQUEST_TIMEOUT
        )
        self._videos: Any = self._client.videos

    @staticmethod
    def lacks(model: ApiModel) -> str | None:
        if not _base_url(model):
            return _CLOSED
        if model.api_key_env:
            return key_lacks(model.api_key_env, "the server's key, or remove `api_key_env` if it needs none")
        return None

    def prepare(self, order: Order) -> Callable[[], str | None]:
        # These become form fields, and servers read a nested value as JSON text.
        extra = {
            name: json.dumps(value) if isinstance(value, dict | list) else value
            for name, value in (self._model.extra_body or {}).items()
        }
        if order.recipe.seed is not None:
            extra["seed"] = order.recipe.seed
        image = {}
        if frame := order.task.frame:
            image["input_reference"] = ("frame.png", fitted_png(frame, self._model.size), "image/png")
        create = partial(
            self._videos.create,
            model=self._model.model_id,
            prompt=order.recipe.full_prompt,
            seconds=str(self._model.seconds),
            size=self._model.size,
            extra_body=extra,
            **image,
        )
        return lambda: create().id

    def fetch(self, job_id: str) -> bytes | None:
        video = self._retrieve(job_id)
        if video.status in ("failed", "cancelled"):
            said = getattr(video.error, "message", video.error) or "no reason given"
            raise JobFailed(f"The server made no video (status {video.status}): {said}")
        return bytes(self._videos.download_content(job_id).content) if video.status == "completed" else None

    def _retrieve(self, job_id: str) -> Any:
        import openai

        try:
            return self._videos.retrieve(job_id)
        except openai.APIStatusError as error:
            # vLLM-Omni sends a failed job's own record under the status of its error.
            with suppress(ValueError, AttributeError):
                if (job := error.response.json()).get("status") == "failed":
                    return openai.types.Video.construct(**job)
            raise

    def close(self) -> None:
        self._client.close()
