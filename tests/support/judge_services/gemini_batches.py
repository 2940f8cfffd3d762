"""Gemini's Batch API, with a quota of its own. Each request is checked and answered as an interactive one."""

import json
import random
import re
import uuid
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qs, urlsplit

from tests.support.judge_services import gemini
from tests.support.judge_services.calls import Fault, Rejected, require
from tests.support.judge_services.http import HttpResponse

_ROUTES = {
    r"POST /v1beta/models/([^/]+):batchGenerateContent": "create",
    r"GET /v1beta/batches()(?:\?.*)?": "list",
    r"GET /v1beta/(batches/\w+)": "get",
    r"POST /v1beta/(batches/\w+):cancel": "cancel",
    r"GET /v1beta/files/batch-(\w+):download\?alt=media": "download",
}
_GRPC_CODES = {400: 3, 402: 8, 403: 7, 404: 5, 408: 4, 429: 8, 500: 13, 503: 14}
_PAGE = 2
_MOST_JOBS = 100


@dataclass
class QueuedJob:
    name: str
    label: str
    model: str
    lines: list = field(repr=False)
    tokens: int
    round: int
    """One more than the highest round among the jobs that had ended when it was created."""
    state: str = "PENDING"
    polls: int = 0
    results: list = field(default_factory=list, repr=False)

    @property
    def keys(self):
        return [line["key"] for line in self.lines]

    @property
    def ended(self):
        return self.state not in ("PENDING", "RUNNING")

    def resource(self):
        metadata = {
            "displayName": self.label,
            "model": f"models/{self.model}",
            "state": f"BATCH_STATE_{self.state}",
        }
        if self.state == "SUCCEEDED":
            metadata["output"] = {"responsesFile": f"files/batch-{self.name.removeprefix('batches/')}"}
        return {"name": self.name, "metadata": metadata}


class BatchQueue:
    """A job runs when it is asked about, so a test decides when time passes."""

    def __init__(self, files, answer):
        self._files, self._answer = files, answer
        self.ending = lambda job: "SUCCEEDED"
        """From a job that is asked about to its state: RUNNING, SUCCEEDED, FAILED or EXPIRED."""
        self.fault = lambda step: None
        """From a step to a `Fault`, or None. "created" loses the answer to a create that took effect."""
        self.queue_tokens = 5_000_000
        self.jobs = []
        self.calls = []
        """Every well-formed request that was run."""
        self.refused_jobs = 0
        self.invalid = []
        """Why each request inside a job was refused."""

    @property
    def keys(self):
        """Those of every request that was bought."""
        return [key for job in self.jobs for key in job.keys]

    @property
    def rounds(self):
        return max((job.round for job in self.jobs), default=0)

    def hold(self):
        self.ending = lambda job: "RUNNING"

    def release(self):
        self.ending = lambda job: "SUCCEEDED"

    def step_of(self, request):
        matches = (
            (step, re.fullmatch(route, f"{request.method} {request.path}")) for route, step in _ROUTES.items()
        )
        return next(((step, match[1]) for step, match in matches if match), None)

    async def create(self, request, model):
        require(len(self.jobs) < _MOST_JOBS, "It would buy jobs for ever.")
        batch = json.loads(request.body)["batch"]
        require(set(batch) <= {"displayName", "inputConfig"}, f"Unknown names among {set(batch)}")
        file = self._files.find(batch["inputConfig"]["fileName"])
        require(file.lines and file.state == "ACTIVE", "The input is not a file of JSON lines.")
        lines = [json.loads(line) for line in file.lines.splitlines()]
        require(all(set(line) == {"key", "request"} for line in lines), "A line needs a key and a request.")
        require(len({line["key"] for line in lines}) == len(lines), "The keys are not unique.")
        for number, line in enumerate(lines, start=1):
            if unknown := self._files.server.gemini.unknown_field_in(line):
                self.refused_jobs += 1
                said = (
                    f"Error on line {number}: invalid JSON in request, near 1:160: no such field: '{unknown}'"
                )
                return gemini.rejection(Rejected(said))
        calls = [self._read(request, model, line) for line in lines]
        tokens = sum(call.text_tokens + call.media_tokens for call in calls if not isinstance(call, Rejected))
        if tokens + sum(job.tokens for job in self.jobs if not job.ended) > self.queue_tokens:
            self.refused_jobs += 1
            return gemini.failure(Fault.rate_limit(None))
        after = max((job.round for job in self.jobs if job.ended), default=0)
        job = QueuedJob(
            f"batches/{uuid.uuid4().hex}", batch.get("displayName"), model, lines, tokens, after + 1
        )
        self.jobs.append(job)
        return HttpResponse(body=job.resource())

    async def list(self, request, _):
        start = int(parse_qs(urlsplit(request.path).query).get("pageToken", ["0"])[0])
        more = {"nextPageToken": str(start + _PAGE)} if start + _PAGE < len(self.jobs) else {}
        return HttpResponse(
            body={"operations": [job.resource() for job in self.jobs[start : start + _PAGE]]} | more
        )

    async def get(self, request, name):
        if (job := self._find(name)) is None:
            return gemini.rejection(Rejected("Requested entity was not found.", 404, "NOT_FOUND"))
        job.polls += 1
        if not job.ended:
            job.state = self.ending(job)
            if job.state == "SUCCEEDED":
                job.results = [await self._run(request, job, line) for line in job.lines]
                random.Random(0).shuffle(job.results)
        return HttpResponse(body=job.resource())

    async def cancel(self, request, name):
        if not (job := self._find(name)).ended:
            job.state = "CANCELLED"
        return HttpResponse(body={})

    async def download(self, request, name):
        results = self._find(f"batches/{name}").results
        data = "".join(json.dumps(line) + "\n" for line in results if line).encode()
        quirks = self._files.server.gemini
        if quirks.cut_downloads:
            quirks.cut_downloads -= 1
            data = data[:-20]
        return HttpResponse(body=data)

    def _find(self, name):
        return next((job for job in self.jobs if job.name == name), None)

    def _read(self, request, model, line):
        interactive = replace(request, path=f"/v1beta/models/{model}:generateContent")
        try:
            return gemini.read_call(interactive, json.loads(json.dumps(line["request"])), self._files)
        except Rejected as rejected:
            return rejected

    async def _run(self, request, job, line):
        """None for a request that `Fault.drop` leaves out of the results."""
        if isinstance(call := self._read(request, job.model, line), Rejected):
            self.invalid.append(str(call))
            response = gemini.rejection(call)
        else:
            self.calls.append(call)
            response = await self._answer(request, gemini, call)
        if response is None or response.status == 200:
            return response and {"key": line["key"], "response": response.body}
        error = response.body["error"]
        status = {"code": _GRPC_CODES[response.status], "message": error["message"]}
        return {"key": line["key"], "error": status | {"details": error.get("details", [])}}
