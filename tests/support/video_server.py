"""A stand-in for the three video services on one loopback port. Every job that it starts counts as paid."""

import base64
import json
import re
import time
from dataclasses import dataclass
from email.parser import BytesParser
from email.policy import HTTP

from tests.support.judge_services import schemas
from tests.support.judge_services.calls import Rejected, require
from tests.support.judge_services.http import HttpResponse, LoopbackServer

KEY = "video-key-0123456789"
PROVIDERS = ("google_veo", "google_omni", "openai_sora")
DROP = "drop"
"""Hang up. On a create, the job is started first, so only the reply is lost."""

_VLLM_OMNI_FIELDS = {"num_frames", "fps", "seed", "lora"}
_VEO = r"/v1beta1/(projects/p/locations/[\w-]+/publishers/google/models/[^/:]+)"


def http_error(status, message="refused", headers=None, **fields):
    body = {"error": {"code": status, "message": message, **fields}}
    return HttpResponse(status, body, headers or {})


def check_veo(body):
    """Vertex's schema leaves an instance and the parameters open, so the SDK's types stand in for those."""
    from google.genai import types

    schemas.check_vertex(body, "PredictLongRunningRequest")
    _validate(types.GenerateVideosConfig, body.get("parameters", {}), sampleCount="numberOfVideos")
    for instance in body["instances"]:
        _validate(types.GenerateVideosSource, instance | {"image": None})
        _validate(types.Image, instance.get("image", {}), bytesBase64Encoded="imageBytes")


def check_omni(body):
    from google.genai.interactions import CreateModelInteraction

    _refuse_extras(_validate(CreateModelInteraction, body), body)


def check_videos_form(fields):
    """A form holds only text, and these servers take any size, so only the names are checked."""
    from openai.types import VideoCreateParams

    unknown = fields.keys() - VideoCreateParams.__annotations__.keys() - _VLLM_OMNI_FIELDS
    require(not unknown, f"Unknown fields: {sorted(unknown)}")


def _validate(model, fields, **renamed):
    try:
        return model.model_validate({renamed.get(name, name): value for name, value in fields.items()})
    except ValueError as error:
        raise Rejected(f"Invalid JSON payload received. {error}") from None


def _refuse_extras(parsed, sent):
    """The Interactions types let unknown fields through."""
    if isinstance(sent, list):
        for pair in zip(parsed, sent, strict=True):
            _refuse_extras(*pair)
    elif isinstance(sent, dict):
        known = getattr(type(parsed), "model_fields", {})
        for name, value in sent.items():
            require(name in known, f"Unknown parameter: {name}")
            _refuse_extras(getattr(parsed, name), value)


@dataclass
class Job:
    id: str
    prompt: str
    image: bytes | None
    request: dict
    started: float
    video: bytes = b""
    outcome: str = "video"
    """Or "filtered", "failed" or "empty"."""
    polls: int = 0
    file_looks: int = 0


class VideoServer(LoopbackServer):
    def __init__(self, video, *, clock=time.monotonic):
        super().__init__()
        self.video = video
        self.clock = clock
        self.video_of_seed = None
        self.job_seconds = 0.0
        self.outcomes = []
        """How the next jobs end."""
        self.fault = lambda step: None
        """From "create", "poll" or "download" to a response, DROP, or None to go on."""
        self.omni_by_uri = False
        self.jobs = []
        self.steps = []
        self.keys = set()
        self.peak_running = 0

    def entry(self, provider, **fields):
        """A models.yaml entry for this server. Its key is expected in VIDEO_KEY."""
        own = {
            "google_veo": {
                "model_id": "veo-3.1-fast-generate-001",
                "project": "p",
                "access_token_env": "VIDEO_KEY",
            },
            "google_omni": {"model_id": "gemini-omni-1.2-flash", "api_key_env": "VIDEO_KEY"},
            "openai_sora": {"model_id": "served", "api_key_env": "VIDEO_KEY", "size": "128x72"},
        }[provider]
        url = f"{self.url}/v1" if provider == "openai_sora" else self.url
        return {"type": "api", "provider": provider, "base_url": url, **own, **fields}

    def fail(self, step, *faults):
        """The next requests of this kind meet these faults, one each."""
        left = list(faults)
        self.fault = lambda asked: left.pop(0) if asked == step and left else None

    async def handle(self, request):
        routes = {
            f"POST {_VEO}:predictLongRunning": ("create", self._veo_create),
            f"POST {_VEO}:fetchPredictOperation": ("poll", self._veo_poll),
            r"POST /v1beta/interactions()": ("create", self._omni_create),
            r"GET /v1beta/interactions/(\w+)\?stream=false": ("poll", self._omni_poll),
            r"GET /v1beta/files/(\w+)": ("file", self._omni_file),
            r"GET /v1beta/files/(\w+):download\?alt=media": ("download", self._download),
            r"POST /v1/videos()": ("create", self._sora_create),
            r"GET /v1/videos/(\w+)": ("poll", self._sora_poll),
            r"GET /v1/videos/(\w+)/content": ("download", self._download),
        }
        headers = request.headers
        key = headers.get("x-goog-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        self.keys.add(key)
        for route, (step, answer) in routes.items():
            if match := re.fullmatch(route, f"{request.method} {request.path}"):
                self.steps.append(step)
                if key not in (KEY, "none"):
                    return http_error(401, f"Incorrect API key provided: {key}")
                if (fault := self.fault(step)) not in (None, DROP):
                    return fault
                try:
                    response = HttpResponse(body=answer(request, match[1]))
                except Rejected as error:
                    return http_error(error.status, str(error))
                return None if fault == DROP else response
        return http_error(404, f"No route {request.path}")

    def _start(self, prompt, image, request):
        outcome = self.outcomes.pop(0) if self.outcomes else "video"
        video = self.video_of_seed(request["seed"]) if self.video_of_seed else self.video
        job = Job(f"job{len(self.jobs)}", prompt, image, request, self.clock(), video, outcome)
        self.jobs.append(job)
        self.peak_running = max(self.peak_running, sum(map(self._is_running, self.jobs)))
        return job.id

    def _is_running(self, job):
        return self.clock() < job.started + self.job_seconds

    def _job(self, job_id):
        return self.jobs[int(job_id.rpartition("job")[2])]

    def _state(self, job_id):
        job = self._job(job_id)
        job.polls += 1
        return "running" if self._is_running(job) else job.outcome

    def _encoded(self, job_id):
        return base64.b64encode(self._job(job_id).video).decode()

    def _download(self, request, job_id):
        return self._job(job_id).video

    def _veo_create(self, request, model):
        body = json.loads(request.body)
        check_veo(body)
        [instance] = body["instances"]
        image = base64.b64decode(instance["image"]["bytesBase64Encoded"]) if "image" in instance else None
        return {"name": f"{model}/operations/{self._start(instance['prompt'], image, body)}"}

    def _veo_poll(self, request, model):
        body = json.loads(request.body)
        schemas.check_vertex(body, "FetchPredictOperationRequest")
        name = body["operationName"]
        video = {"bytesBase64Encoded": self._encoded(name), "mimeType": "video/mp4"}
        endings = {
            "running": {"done": False},
            "video": {"response": {"videos": [video]}},
            "filtered": {
                "response": {"raiMediaFilteredCount": 1, "raiMediaFilteredReasons": ["unsafe words"]}
            },
            "failed": {"error": {"code": 13, "message": "out of luck"}},
            "empty": {"response": {}},
        }
        return {"name": name, "done": True, **endings[self._state(name)]}

    def _omni_create(self, request, _):
        body = json.loads(request.body)
        check_omni(body)
        parts = {part["type"]: part for part in body["input"][0]["content"]}
        image = base64.b64decode(parts["image"]["data"]) if "image" in parts else None
        job_id = self._start(parts["text"]["text"], image, body)
        if body.get("background"):
            return {"id": job_id, "status": "in_progress"}
        self._job(job_id).started -= self.job_seconds
        return self._omni_poll(request, job_id)

    def _omni_poll(self, request, job_id):
        by_uri = {"uri": f"{self.url}/v1beta/files/{job_id}:download?alt=media"}
        video = {"type": "video", "mime_type": "video/mp4"}
        video |= by_uri if self.omni_by_uri else {"data": self._encoded(job_id)}
        endings = {
            "running": {"status": "in_progress"},
            "video": {"steps": [{"type": "model_output", "content": [video]}]},
            "filtered": {"status": "failed", "errors": [{"code": "safety", "message": "unsafe words"}]},
            "failed": {"status": "failed", "errors": [{"code": "internal", "message": "out of luck"}]},
            "empty": {"steps": []},
        }
        return {"id": job_id, "status": "completed", **endings[self._state(job_id)]}

    def _omni_file(self, request, job_id):
        self._job(job_id).file_looks += 1
        return {
            "name": f"files/{job_id}",
            "state": "ACTIVE" if self._job(job_id).file_looks > 1 else "PROCESSING",
        }

    def _sora_create(self, request, _):
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = BytesParser(policy=HTTP).parsebytes(head + request.body).iter_parts()
        form = {
            each.get_param("name", header="content-disposition"): each.get_payload(decode=True)
            for each in parts
        }
        image = form.pop("input_reference", None)
        fields = {name: value.decode() for name, value in form.items()}
        check_videos_form(fields)
        return {"id": self._start(fields["prompt"], image, fields), "status": "queued", "created_at": 0}

    def _sora_poll(self, request, job_id):
        endings = {
            "running": {"status": "in_progress"},
            "video": {"status": "completed"},
            "filtered": {
                "status": "failed",
                "error": {"code": "moderation_blocked", "message": "unsafe words"},
            },
            "failed": {"status": "failed", "error": {"code": "internal", "message": "out of luck"}},
            "empty": {"status": "cancelled"},
        }
        return {"id": job_id, **endings[self._state(job_id)]}
