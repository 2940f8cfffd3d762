"""Veo, which Google now serves only on Vertex."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.runners.service import (
    REQUEST_TIMEOUT,
    CallFailed,
    JobFailed,
    Service,
    key_lacks,
    read_frame,
)
from stevo_plugin.errors import SetupError
from stevo_plugin.judges.service import variable

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

_CREDENTIALS = "GOOGLE_APPLICATION_CREDENTIALS"
_LOG_IN = f"Run `gcloud auth application-default login`, or set {_CREDENTIALS}."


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
    not_found = (
        "Vertex has no such model for this project and location. The `-preview` ids have been shut down: set "
        "`model_id` to a current one, such as veo-3.1-fast-generate-001, or use the model `omni`."
    )

    def __init__(self, model: ApiModel) -> None:
        from google import genai
        from google.genai import types

        super().__init__(model)
        self._client = genai.Client(
            vertexai=True,
            project=_project(model),
            location=model.location or variable("GOOGLE_CLOUD_LOCATION") or "us-central1",
            credentials=_credentials(model),
            http_options=types.HttpOptions(base_url=model.base_url, timeout=int(REQUEST_TIMEOUT * 1000)),
        )

    @staticmethod
    def lacks(model: ApiModel) -> str | None:
        if not _project(model):
            return (
                "Veo now needs Vertex, and an API key no longer reaches it. Set GOOGLE_CLOUD_PROJECT and "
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
                raise CallFailed(
                    f"Veo stored the video at {video.uri}. Copy it into the folder.", hopeless=True
                )
        if response.rai_media_filtered_count or response.rai_media_filtered_reasons:
            reasons = " ".join(response.rai_media_filtered_reasons or ["no reason given"])
            raise JobFailed(f"Veo's filter removed the video: {reasons}")
        raise JobFailed("Veo finished with no video and no reason.")

    def classify(self, error: Exception) -> CallFailed:
        from google.auth.exceptions import GoogleAuthError

        if isinstance(error, GoogleAuthError):
            hopeless = not getattr(error, "retryable", False)
            return CallFailed(
                f"Logging in to Google Cloud failed ({error}). {_LOG_IN}", sent=False, hopeless=hopeless
            )
        return super().classify(error)

    def close(self) -> None:
        self._client.close()
