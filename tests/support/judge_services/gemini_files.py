"""Gemini's file store. It keeps each file's digest and length in seconds, and no video's bytes."""

import hashlib
import json
import re
import struct
import time
import uuid
from dataclasses import dataclass, field

from tests.support.judge_services.calls import require
from tests.support.judge_services.http import HttpResponse

VIDEO_TYPES = {"video/mp4", "video/quicktime", "video/webm", "video/mpeg", "video/3gpp"}


class VideoFacts:
    """What the service would find out, read from the headers of an MP4 or a WebM as it passes."""

    def __init__(self):
        self.digest = hashlib.sha256()
        self.size = 0
        self.readable = False
        self.seconds = 8.0
        self.has_audio = False

    def feed(self, data):
        if not self.size:
            self.readable = data[4:8] == b"ftyp" or b"webm" in data[:64]
            if b"webm" in data[:64] and (at := data.find(b"\x44\x89\x88", 0, 1024)) >= 0:
                self.seconds = struct.unpack_from(">d", data, at + 3)[0] / 1000
        if (at := data.find(b"\0\0\0\x6cmvhd\0")) >= 0 and at + 28 <= len(data):
            scale, length = struct.unpack_from(">II", data, at + 20)
            self.seconds = length / scale or self.seconds
            self.has_audio = data.find(b"\0\0\0\0soun", at) >= 0
        self.digest.update(data)
        self.size += len(data)
        return self


@dataclass
class StoredFile:
    name: str
    mime_type: str
    declared_size: int
    facts: VideoFacts = field(default_factory=VideoFacts)
    state: str = "PROCESSING"
    ready_at: float = 0.0
    fails: bool = False
    lines: bytes | None = None
    """The content, if it is a batch job's requests."""

    def resource(self):
        uri = f"https://files.invalid/v1beta/{self.name}"
        size = str(self.facts.size)
        return {
            "name": self.name,
            "uri": uri,
            "mimeType": self.mime_type,
            "sizeBytes": size,
            "state": self.state,
        }


class FileStore:
    def __init__(self, server):
        self.server = server
        self.files = {}
        self._sessions = {}

    def start(self, request):
        headers = request.headers
        require(headers.get("x-goog-upload-protocol") == "resumable", "The upload protocol is missing.")
        require(headers.get("x-goog-upload-command") == "start", "The upload was not started.")
        described = json.loads(request.body)["file"]
        name = described.get("name") or f"files/{uuid.uuid4().hex[:12]}"
        require(re.fullmatch(r"files/[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", name), "The file name is invalid.")
        require(name not in self.files, "The file already exists.", 409, "ALREADY_EXISTS")
        self.server.upload_labels.append(
            f"{headers.get('x-goog-upload-file-name', '')} {json.dumps(described)}"
        )
        session = uuid.uuid4().hex
        size = int(headers["x-goog-upload-header-content-length"])
        self._sessions[session] = StoredFile(name, headers["x-goog-upload-header-content-type"], size)
        return HttpResponse(headers={"X-Goog-Upload-URL": f"{self.server.url}/upload/sessions/{session}"})

    def receive(self, request, session):
        require(session in self._sessions, "There is no such upload.", 404, "NOT_FOUND")
        file = self._sessions[session]
        require(int(request.headers["x-goog-upload-offset"]) == file.facts.size, "The offset is wrong.")
        file.facts.feed(request.body)
        if file.mime_type.endswith("jsonl"):
            file.lines, file.facts.readable = (file.lines or b"") + request.body, True
        if "finalize" not in request.headers["x-goog-upload-command"]:
            return HttpResponse(headers={"X-Goog-Upload-Status": "active"})
        require(file.facts.size == file.declared_size, "The upload's size is not the declared one.")
        del self._sessions[session]
        file.ready_at = time.monotonic() + self.server.processing_time
        file.fails = not file.facts.readable or self.server.failing_uploads > 0
        self.server.failing_uploads = max(0, self.server.failing_uploads - 1)
        self.files[file.name] = file
        if file.lines is None:
            self.server.uploads.append(file.facts.digest.hexdigest())
        return HttpResponse(body={"file": file.resource()}, headers={"X-Goog-Upload-Status": "final"})

    def find(self, name):
        message = f"You do not have permission to access the File {name[6:]} or it may not exist."
        require(name in self.files, message, 403, "PERMISSION_DENIED")
        return self.files[name]

    def get(self, name):
        if name not in self.files:
            return _absent()
        # A file turns ACTIVE only when it is asked about, so a client that does not poll always fails.
        file = self.find(name)
        if time.monotonic() >= file.ready_at:
            file.state = "FAILED" if file.fails else "ACTIVE"
        error = {"error": {"code": 13, "message": "Internal error."}} if file.state == "FAILED" else {}
        return HttpResponse(body=file.resource() | error)

    def delete(self, name):
        return HttpResponse(body={}) if self.files.pop(name, None) else _absent()


def _absent():
    """A client cannot know which of its uploads arrived or have expired, so asking is no mistake."""
    error = {"code": 403, "message": "It may not exist.", "status": "PERMISSION_DENIED"}
    return HttpResponse(403, {"error": error})
