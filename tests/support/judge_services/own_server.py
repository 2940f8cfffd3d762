"""How a team's own server differs from OpenAI's. Each way is a switch on `JudgeServer.own`."""

import asyncio
import contextlib
import io
import json
from functools import cache

import numpy as np
from PIL import Image

from stevo_plugin.judges.number_cards import with_number
from tests.support.judge_services.calls import reply_text
from tests.support.judge_services.http import HttpResponse

MODEL = "Qwen/Qwen3-VL:8b"
_ABOUT_ITSELF = ("/v1/models", "/model_info", "/get_model_info", "/props", "/api/tags")


class OwnServer:
    def __init__(self):
        self.software = None
        """One of vllm, sglang, ollama and llama-server; None for one that does not name its weights."""
        self.weights = "/models/first"
        self.version = "default"
        """What SGLang says besides the path."""
        self.slots = None
        """How many calls it works on at once. The others wait."""
        self.most_frames = None
        """It silently drops the earliest frames of a prompt that has more."""
        self.reports_tokens = True
        self.blanks_under_schema = False
        """Under `response_format`, it writes whitespace up to the reply limit."""
        self.dead = False
        """It drops every connection, those of the calls in flight included."""
        self._busy = None

    def asked_about_itself(self, request):
        return request.method == "GET" and request.path in _ABOUT_ITSELF

    def description(self, request):
        entry = {"id": MODEL, "object": "model", "created": 0}
        pages = {
            None: {"/v1/models": entry | {"owned_by": "gateway"}},
            "vllm": {"/v1/models": entry | {"owned_by": "vllm", "root": self.weights}},
            "sglang": {
                "/v1/models": entry | {"owned_by": "sglang", "root": MODEL},
                "/get_model_info": {"model_path": self.weights, "weight_version": self.version},
            },
            "ollama": {
                "/v1/models": entry | {"owned_by": "library"},
                "/api/tags": {"models": [{"name": MODEL, "digest": self.weights}]},
            },
            "llama-server": {
                "/v1/models": entry | {"owned_by": "llamacpp", "meta": {"n_params": 8 * 10**9}},
                "/props": {"model_path": self.weights},
            },
        }[self.software]
        if request.path not in pages:
            return HttpResponse(404, {"detail": "Not Found"})
        page = pages[request.path]
        return HttpResponse(body={"object": "list", "data": [page]} if request.path == "/v1/models" else page)

    def slot(self):
        if self.slots is None:
            return contextlib.nullcontext()
        self._busy = self._busy or asyncio.Semaphore(self.slots)
        return self._busy

    def reading(self, call):
        """The reply to a question about made-up frames, from those that it kept; None for any other call."""
        if call.provider != "openai" or list((call.schema or {}).get("properties", ())) != ["numbers"]:
            return None
        kept = call.pictures[-self.most_frames :] if self.most_frames else call.pictures
        numbers = (number_in(Image.open(io.BytesIO(each))) for each in kept)
        return json.dumps({"numbers": ", ".join(map(str, filter(None, numbers)))})

    def changed(self, call, body):
        """A good reply's body, as this server would send it."""
        if call.provider != "openai":
            return body
        if self.blanks_under_schema and "response_format" in call.body:
            start = reply_text(call, True).partition(":")[0]
            body["choices"][0].update(finish_reason="length", message={"content": start + ":" + " \n" * 400})
            body["usage"]["completion_tokens"] = 400
        if not self.reports_tokens:
            del body["usage"]
        return body


def number_in(picture):
    """0 for a picture that shows none."""
    return int(np.square(_cards(picture.size) - _middle(picture)).sum(axis=(1, 2)).argmin())


def _middle(picture):
    x, y, side = picture.width // 2, picture.height // 2, min(picture.size)
    box = (x - side // 3, y - side // 4, x + side // 3, y + side // 4)
    return np.asarray(picture.convert("L").crop(box), np.int32)


@cache
def _cards(size):
    blank = Image.new("L", size, 128)
    return np.stack([_middle(blank), *(_middle(with_number(blank.copy(), str(n))) for n in range(1, 100))])
