"""The routes. They serve the page in `static/`, and are no public interface."""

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

from stevo_plugin.errors import StevoError, VideoError
from stevo_plugin.runs.labels import RANDOM, SPLIT, Label
from stevo_plugin.storage import json_bytes
from stevo_plugin.text import printable
from stevo_plugin.web.review.catalog import Item
from stevo_plugin.web.review.desk import Desk, Refusal, is_done, version_of
from stevo_plugin.web.review.guard import Access, Guard
from stevo_plugin.web.review.media import Projector, frame_jpeg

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


def create_app(desk: Desk, access: Access) -> Starlette:
    views = _Views(desk)
    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/theme.css", lambda _: FileResponse(_STATIC.parents[1] / "theme.css")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        Route("/api/queues", views.queues),
        Route("/api/items/{id}", views.item),
        Route("/api/items/{id}/answers", views.answer, methods=["POST"]),
        Route("/media/{id}/{version}/video", views.video),
        Route("/media/{id}/{version}/frame", views.frame),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, access)],
        exception_handlers={Refusal: _refused, StevoError: _failed},
    )


class _Views:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._projector = Projector()

    def queues(self, request: Request) -> Response:
        annotator = self._annotator(request)
        return _Json({"annotator": annotator, "queues": self._desk.queues(annotator)})

    def item(self, request: Request) -> Response:
        annotator = self._annotator(request)
        item, sha256 = self._desk.item(request.path_params["id"])
        briefing, version = self._desk.briefing(item), version_of(item, sha256)
        try:
            times = self._projector.playable(item, sha256).times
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
                "frame": f"{media}/frame" if briefing.frame else None,
                "prompt": briefing.prompt,
                "intended": briefing.facts.get("init2final_edit_prompt", ""),
                "questions": [briefing.question(name) for name in briefing.asked],
                **_label_state(item, self._desk.label(item, annotator)),
            }
        )

    async def answer(self, request: Request) -> Response:
        return await run_in_threadpool(self._save, request.path_params["id"], await _read_change(request))

    def video(self, request: Request) -> Response:
        playable = self._projector.playable(*self._desk.item(*request.path_params.values()))
        headers = {**_UNDATED, "ETag": f'"{request.path_params["version"]}"'}
        return FileResponse(playable.path, media_type=playable.media_type, headers=headers)

    def frame(self, request: Request) -> Response:
        item, _ = self._desk.item(*request.path_params.values())
        if (frame := self._desk.briefing(item).frame) is None:
            raise Refusal(404, "This task has no initial frame.")
        return Response(frame_jpeg(frame), media_type="image/jpeg", headers=_UNDATED)

    def _save(self, item_id: str, change: _Change) -> Response:
        annotator = self._desk.annotator(change.annotator)
        item, sha256 = self._desk.item(item_id, change.version)
        label = self._desk.answer(item, sha256, annotator, change.queue, change.answers)
        return _Json(_label_state(item, label))

    def _annotator(self, request: Request) -> str:
        return self._desk.annotator(request.query_params.get("annotator", ""))


def _label_state(item: Item, label: Label | None) -> dict[str, Any]:
    return {
        "answers": dict(label.answers) if label else {},
        "done": {queue: is_done(item, label, queue) for queue in (RANDOM, SPLIT)},
    }


async def _read_change(request: Request) -> _Change:
    # Another site's form cannot send this type, and its scripts cannot without an Origin.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise Refusal(415, "Send JSON.")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_BODY:
            raise Refusal(413, "The request is too long.")
    try:
        return _Change.model_validate_json(body)
    except ValidationError as error:
        raise Refusal(400, "The request is not a set of answers. Reload the page.") from error


def _refused(_: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, Refusal)
    return _Json({"error": str(refusal)}, refusal.status)


def _failed(_: Request, error: Exception) -> Response:
    """The message names paths, so only the terminal gets it."""
    _log(str(error))
    return _Json({"error": "The server could not read or write a file. Its terminal says why."}, 500)


def _log(message: str) -> None:
    print(f"ERROR: {printable(message)}", file=sys.stderr, flush=True)
