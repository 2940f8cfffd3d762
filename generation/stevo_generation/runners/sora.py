"""Any server with OpenAI's /v1/videos routes, such as vLLM-Omni or SGLang."""

import io
import json
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from generation.stevo_generation.models import ApiModel
from generation.stevo_generation.orders import Order
from generation.stevo_generation.runners.service import REQUEST_TIMEOUT, JobFailed, Service, key_lacks
from stevo_plugin.judges.service import variable

_CLOSED = (
    "OpenAI closed its own video service on 2026-09-24. Set `base_url` to a server that has /v1/videos, "
    "such as vLLM-Omni or SGLang (http://HOST:PORT/v1), and `model_id` to the model that it serves."
)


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
        frame = order.task.frame
        image = (
            {"input_reference": ("frame.png", fitted_png(frame, self._model.size), "image/png")}
            if frame
            else {}
        )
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
        video = self._videos.retrieve(job_id)
        if video.status in ("failed", "cancelled"):
            said = getattr(video.error, "message", video.error) or "no reason given"
            raise JobFailed(f"The server made no video (status {video.status}): {said}")
        return bytes(self._videos.download_content(job_id).content) if video.status == "completed" else None

    def close(self) -> None:
        self._client.close()
