"""Gemini Omni, through the Interactions API and an API key."""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import Any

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
from stevo_plugin.judges.service import variable

_KEY_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
_RUNNING = (None, "queued", "in_progress")


def _key_variable(model: ApiModel) -> str:
    named = model.api_key_env or _KEY_VARIABLES[0]
    return next(filter(variable, (named, *_KEY_VARIABLES)), named) if named in _KEY_VARIABLES else named


class Omni(Service):
    not_found = "The Gemini API has no such model. Set `model_id` to a current Omni model."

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
            background=True,
            generation_config=config,
            response_format={
                "type": "video",
                "aspect_ratio": "16:9",
                "duration": f"{self._model.seconds}s",
                "resolution": self._model.resolution,
                "delivery": "uri",
            },
            # A service that ignores `background` answers only when the video is made.
            timeout=max(self._model.timeout, REQUEST_TIMEOUT),
        )
        return lambda: self._id_of(create())

    def _id_of(self, interaction: Any) -> str | None:
        if interaction.output_video:
            self._answered_at_once[interaction.id] = interaction
        return str(interaction.id) if interaction.id else None

    def fetch(self, job_id: str) -> bytes | None:
        interaction = self._answered_at_once.pop(job_id, None) or self._interactions.get(
            job_id, timeout=REQUEST_TIMEOUT
        )
        if interaction.status in _RUNNING:
            return None
        video = interaction.output_video
        if video and video.data:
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
            raise CallFailed(f"Omni stored the video at {uri}. Copy it into the folder.", hopeless=True)
        file = self._client.files.get(name=match[0])
        if file.state == "FAILED":
            raise JobFailed(
                f"Omni could not store the video: {file.error.message if file.error else match[0]}"
            )
        return self._client.files.download(file=match[0]) if file.state == "ACTIVE" else None

    def close(self) -> None:
        self._client.close()
