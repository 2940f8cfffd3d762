"""A stand-in for every judge's service on one loopback port, as strict as the real ones.

with JudgeServer() as server:
    os.environ.update(server.environment())
    server.respond = lambda call: Fault.overloaded if len(server.calls) == 1 else good_verdict(call)
"""

import json
import re
import time
from collections import Counter
from dataclasses import replace

from tests.support.judge_services import anthropic, gemini, openai, schemas
from tests.support.judge_services.calls import KEY, Call, Fault, Rejected, good_verdict, reply_text
from tests.support.judge_services.gemini_batches import BatchQueue
from tests.support.judge_services.gemini_files import FileStore
from tests.support.judge_services.http import HttpResponse, LoopbackServer
from tests.support.judge_services.own_server import OwnServer

__all__ = ["KEY", "Call", "Fault", "JudgeServer", "good_verdict", "reply_text"]

_MODEL_ROUTES = {
    r"/v1(beta)?/models/[^/]+:generateContent": gemini,
    r"/v1beta1/(projects/[^/]+/locations/[^/]+/)?publishers/google/models/[^/]+:generateContent": gemini,
    r"/v1/chat/completions": openai,
    r"/v1/messages": anthropic,
}
_FILE_ROUTES = {
    r"POST /upload/v1(?:beta)?/files()": "start",
    r"POST /upload/sessions/(\w+)": "chunk",
    r"GET /v1(?:beta)?/(files/[\w-]+)": "get",
    r"DELETE /v1(?:beta)?/(files/[\w-]+)": "delete",
}


class JudgeServer(LoopbackServer):
    """Settings can be changed while it runs. `respond` runs on the server's thread, so it must not block."""

    def __init__(self, *, latency=0.0, respond=good_verdict):
        super().__init__()
        self.latency = latency
        """Seconds that a model call takes. `respond` is asked at their end, if the client still waits."""
        self.respond = respond
        """From a `Call` to a verdict, the reply's own text, or a `Fault`."""
        self.file_fault = lambda step: None
        """From "start", "chunk", "get" or "delete" to a `Fault`, or None to go on."""
        self.model_version = None
        """What replies name as their model; None for the one requested."""
        self.processing_time = 0.0
        self.failing_uploads = 0
        """How many of the next uploads end in the state FAILED."""
        self.needs_key = True
        self.gemini = gemini.Quirks()
        self.daily_calls = None
        """How many interactive calls are answered before the daily quota is spent."""
        self.own = OwnServer()
        """Switches for an `openai:` judge's server."""

        self.calls = []
        """Every well-formed model call, answered or not, in order of arrival."""
        self.rejected = []
        """Why each request that the real service would refuse was refused."""
        self.uploads = []
        """The SHA-256 of each finished upload."""
        self.upload_labels = []
        """All that each upload said about itself."""
        self.in_flight = 0
        self.peak_in_flight = 0
        self._answered = Counter()
        self._store = FileStore(self)
        self.batches = BatchQueue(self._store, self._model_call)
        schemas.gemini_types()  # The import takes a second, which must not fall in the first call.

    def environment(self):
        """With no project set, a Vertex judge uses the key and looks up no default credentials."""
        return {
            "GOOGLE_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_VERTEX_BASE_URL": self.url,
            "GOOGLE_CLOUD_PROJECT": "",
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
        }

    @property
    def live_files(self):
        """The names of the uploads that have been neither deleted nor expired."""
        return list(self._store.files)

    def expire_files(self):
        self._store.files.clear()

    async def handle(self, request):
        if self.own.dead:
            return None
        if self.own.asked_about_itself(request):
            return self.own.description(request)
        service = next(
            (each for route, each in _MODEL_ROUTES.items() if re.fullmatch(route, request.path)), None
        )
        try:
            if step := self.batches.step_of(request):
                return await self._batch_step(request, *step)
            if service is None or request.method != "POST":
                return await self._file_request(request)
            if self.needs_key and not service.authorized(request):
                return service.failure(Fault.bad_key)
            call = service.read_call(request, json.loads(request.body), self._store)
        except Rejected as rejected:
            self.rejected.append(str(rejected))
            response = (service or gemini).rejection(rejected)
            response.headers["X-Goog-Upload-Status"] = "final"
            return response
        request.body = b""
        call.time, call.path, call.headers = time.monotonic(), request.path, request.headers
        self.calls.append(call)
        if self.daily_calls is not None and len(self.calls) > self.daily_calls:
            return service.failure(Fault.daily_quota)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            async with self.own.slot():
                if self.latency and not await request.client_waits(self.latency):
                    return None
            if self.own.dead:
                return None
            return await self._model_call(request, service, call)
        finally:
            self.in_flight -= 1
            call.pictures = []

    async def _model_call(self, request, service, call):
        identity = (call.provider, call.model, call.question, hash(call.prompt), call.media_sha256)
        call.repeat = self._answered[identity]
        outcome = self.own.reading(call) or self.respond(call)
        version = self.model_version or call.model
        if not isinstance(outcome, Fault):
            self._answered[identity] += 1
            text = outcome if isinstance(outcome, str) else reply_text(call, bool(outcome))
            return HttpResponse(body=self.own.changed(call, service.answer(call, text, version, "stop")))
        good = reply_text(call, good_verdict(call))
        texts = {
            "blocked": "",
            "empty": "",
            "max_tokens": good[:20],
            "no_usage": good,
            "video_not_billed": good,
        }
        if outcome.kind not in texts:
            return await _failure(request, service, outcome)
        billed = replace(call, media_tokens=0) if outcome == Fault.video_not_billed else call
        return HttpResponse(body=service.answer(billed, texts[outcome.kind], version, outcome.kind))

    async def _batch_step(self, request, step, name):
        if self.needs_key and not gemini.authorized(request):
            return gemini.failure(Fault.bad_key)
        if fault := self.batches.fault(step):
            return await _failure(request, gemini, fault)
        response = await getattr(self.batches, step)(request, name)
        if step == "create" and (fault := self.batches.fault("created")):
            return await _failure(request, gemini, fault)
        return response

    async def _file_request(self, request):
        for route, step in _FILE_ROUTES.items():
            if match := re.fullmatch(route, f"{request.method} {request.path}"):
                return await self._file_step(request, step, match[1])
        raise Rejected(f"There is no {request.method} {request.path}.", 404, "NOT_FOUND")

    async def _file_step(self, request, step, name):
        if step != "chunk" and self.needs_key and not gemini.authorized(request):
            return gemini.failure(Fault.bad_key)
        if fault := self.file_fault(step):
            response = await _failure(request, gemini, fault)
            if response:
                # Without this header the SDK sends a chunk three times, over seven seconds.
                response.headers["X-Goog-Upload-Status"] = "final"
            return response
        if step == "start":
            return self._store.start(request)
        if step == "chunk":
            return self._store.receive(request, name)
        return self._store.get(name) if step == "get" else self._store.delete(name)


async def _failure(request, service, fault):
    if fault == Fault.hang:
        await request.client_waits(None)
    if fault == Fault.trickle:
        await request.trickle()
    if fault in (Fault.hang, Fault.trickle, Fault.drop):
        return None
    return HttpResponse(fault.status, fault.body) if fault.kind == "raw" else service.failure(fault)
