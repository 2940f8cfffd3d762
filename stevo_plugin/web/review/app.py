"""The routes of the page in `static/`. They are not public."""

import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from stevo_plugin.digests import json_sha256, sha256_on_disk
from stevo_plugin.errors import StevoError, VideoError
from stevo_plugin.runs.labels import RANDOM, SPLIT, Label
from stevo_plugin.storage import json_bytes
from stevo_plugin.text import printable
from stevo_plugin.web.review.catalog import Catalog, ReviewVideo
from stevo_plugin.web.review.media import PlayableVideos, frame_jpeg
from stevo_plugin.web.review.server import Access, AccessMiddleware
from stevo_plugin.web.review.session import (
    Annotators,
    AnnotatorSession,
    RequestRefused,
    is_done,
    required_questions,
)

_STATIC = Path(__file__).with_name("static")
_LONGEST_BODY = 4096
# A file's own date would tell one model's batch from another's.
_UNDATED = {"Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT", "Cache-Control": "private, max-age=3600"}


class _Change(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    annotator: str
    queue: Literal["random", "split"]
    version: str
    answers: dict[str, bool | None]


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json_bytes(content, indent=None)


def create_app(catalog: Catalog, access: Access) -> Starlette:
    views = _Views(catalog)
    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/theme.css", lambda _: FileResponse(_STATIC.parents[1] / "static/theme.css")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        Route("/api/queues", views.queues),
        Route("/api/items/{id}", views.item),
        Route("/api/items/{id}/answers", views.answer, methods=["POST"]),
        Route("/media/{id}/{version}/video", views.video),
        Route("/media/{id}/{version}/frame", views.frame),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(AccessMiddleware, access)],
        exception_handlers={RequestRefused: _refused, StevoError: _failed},
    )


class _Views:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._annotators = Annotators(catalog)
        self._videos = PlayableVideos()

    def queues(self, request: Request) -> Response:
        session = self._session(request)
        return _Json({"annotator": session.name, "queues": session.queues()})

    def item(self, request: Request) -> Response:
        session = self._session(request)
        item, sha256 = self._find(request.path_params["id"])
        form, version = self._catalog.form(item), _version_of(item, sha256)
        try:
            times = self._videos.playable(item, sha256).times
        except VideoError as error:
            _log(f"{item.video}: {error}")
            times = []
        media = f"/media/{item.id}/{version}"
        return _Json(
            {
                "id": item.id,
                "version": version,
                "video": f"{media}/video" if times else None,
                "times": times,
                "frame": f"{media}/frame" if form.frame else None,
                "prompt": form.prompt,
                "intended": form.facts.get("init2final_edit_prompt", ""),
                "questions": [form.wording(question) for question in form.asked.values()],
                **_label_state(item, session.label(item)),
            }
        )

    async def answer(self, request: Request) -> Response:
        return await run_in_threadpool(self._save, request.path_params["id"], await _read_change(request))

    def video(self, request: Request) -> Response:
        playable = self._videos.playable(*self._find(*request.path_params.values()))
        headers = {**_UNDATED, "ETag": f'"{request.path_params["version"]}"'}
        return FileResponse(playable.path, media_type=playable.media_type, headers=headers)

    def frame(self, request: Request) -> Response:
        item, _ = self._find(*request.path_params.values())
        if (frame := self._catalog.form(item).frame) is None:
            raise RequestRefused(404, "This task has no initial frame.")
        return Response(frame_jpeg(frame), media_type="image/jpeg", headers=_UNDATED)

    def _save(self, item_id: str, change: _Change) -> Response:
        session = self._annotators.session(change.annotator)
        item, sha256 = self._find(item_id, change.version)
        label = session.answer(item, sha256, change.queue, change.answers)
        return _Json(_label_state(item, label))

    def _session(self, request: Request) -> AnnotatorSession:
        return self._annotators.session(request.query_params.get("annotator", ""))

    def _find(self, item_id: str, version: str | None = None) -> tuple[ReviewVideo, str]:
        """With its video's hash. A `version` must be that of the video as it is now."""
        item = self._catalog.find(item_id)
        sha256 = sha256_on_disk(item.video) if item else None
        if item is None or sha256 is None:
            raise RequestRefused(404, "There is no such video. Reload the page.")
        if version not in (None, _version_of(item, sha256)):
            raise RequestRefused(409, "The video was replaced while it was open. Please label the new one.")
        return item, sha256


def _version_of(item: ReviewVideo, sha256: str) -> str:
    return json_sha256([item.id, sha256])[:16]


def _label_state(item: ReviewVideo, label: Label) -> dict[str, Any]:
    return {
        "answers": dict(label.answers),
        "required": sorted(required_questions(item, label)),
        "unreadable": label.problem is not None,
        "done": {queue: is_done(item, label, queue) for queue in (RANDOM, SPLIT)},
    }


async def _read_change(request: Request) -> _Change:
    # Another site's form cannot send this type, and its scripts cannot without an Origin.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise RequestRefused(415, "Send JSON.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_BODY:
            raise RequestRefused(413, "The request is too long.")
    try:
        return _Change.model_validate_json(body)
    except ValidationError as error:
        raise RequestRefused(400, "The request is not a set of answers. Reload the page.") from error


def _refused(_: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, RequestRefused)
    return _Json({"error": str(refusal)}, refusal.status)


def _failed(_: Request, error: Exception) -> Response:
    """The message names paths, so only the terminal gets it."""
    _log(str(error))
    return _Json({"error": "The server could not read or write a file. Its terminal says why."}, 500)


def _log(message: str) -> None:
    print(f"ERROR: {printable(message)}", file=sys.stderr, flush=True)
