"""Gemini's Batch API. A job's requests and its results are JSON Lines files, joined by key."""

import asyncio
import json
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges import gemini_protocol, responses
from stevo_plugin.judges.batches import (
    BatchInput,
    BatchResults,
    BatchService,
    BatchState,
    BatchStatus,
    ResultsMissing,
)
from stevo_plugin.judges.gemini_uploads import Uploads
from stevo_plugin.judges.interface import Image, JudgeError, Reply, Request, TransientError, Video
from stevo_plugin.judges.media_files import MediaFile, image_to_send, unreadable
from stevo_plugin.judges.responses import at, count_at, text_at
from stevo_plugin.judges.service import ServiceJudge
from stevo_plugin.redaction import redact

if TYPE_CHECKING:
    from google.genai import Client, types

# The tokens that a first-tier key may have queued. A job takes four fifths, since our count is an estimate.
_QUEUE_TOKENS = {
    "gemini-3.1-pro-preview": 5_000_000,
    "gemini-4-carbon": 5_000_000,
    "gemini-4-neon": 5_000_000,
    "gemini-3.5-flash-lite": 10_000_000,
}
_SMALLEST_QUEUE = 3_000_000
_CALL_SECONDS = 120
_STATES: dict[str, BatchState] = {
    "JOB_STATE_PENDING": "queued",
    "JOB_STATE_QUEUED": "queued",
    "JOB_STATE_SUCCEEDED": "succeeded",
    "JOB_STATE_PARTIALLY_SUCCEEDED": "succeeded",
    "JOB_STATE_FAILED": "failed",
    "JOB_STATE_EXPIRED": "expired",
    "JOB_STATE_CANCELLED": "cancelled",
}
# A request that failed inside a job has a gRPC code.
_HTTP_CODES = {3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 14: 503, 16: 401}
_ABOUT_A_FILE = re.compile(r"\bfiles?\b", re.IGNORECASE)
_STATIC = "mediaProcessing"


class GeminiBatchInput(BatchInput):
    def __init__(self, judge: "ServiceJudge[Client]", uploading: Callable[[str], None]) -> None:
        self._judge, self._uploads = judge, Uploads(judge, uploading)
        self._videos: dict[str, types.PartDict] = {}

    async def add_video(self, video: Video) -> None:
        upload = await self._uploads.get(video)
        self._videos[video.sha256] = {"file_data": {"file_uri": upload.uri, "mime_type": upload.mime_type}}

    async def write(self, requests: Mapping[str, Request], refused: Collection[str]) -> str:
        await self._judge.client()  # which imports the SDK
        with unreadable(), tempfile.TemporaryDirectory(prefix="stevo-") as folder:
            path = Path(folder, "requests.jsonl")
            await asyncio.to_thread(self._write_lines, path, requests, _STATIC not in refused)
            upload = await self._uploads.send("", MediaFile.of(path, "application/jsonl"))
        if upload is None:
            raise TransientError(f"{self._judge.name} could not process the file of requests.")
        return upload.name

    async def discard(self) -> None:
        await self._uploads.close()

    def _write_lines(self, path: Path, requests: Mapping[str, Request], static: bool) -> None:
        with path.open("w", encoding="utf-8") as file:
            for key, request in requests.items():
                content = gemini_protocol.build_content(request, self._part(request.media, static))
                config = gemini_protocol.build_config(request, self._judge)
                body = {"contents": [_on_the_wire(content)], "generationConfig": _on_the_wire(config)}
                file.write(json.dumps({"key": key, "request": body}) + "\n")

    def _part(self, media: Video | Image, static: bool) -> "types.PartDict":
        if isinstance(media, Video):
            fps = float(self._judge.settings.fps or gemini_protocol.DEFAULT_FPS)
            return self._videos[media.sha256] | gemini_protocol.video_options(fps, static=static)
        image, mime_type = image_to_send(media, gemini_protocol.INLINE_BYTES)
        data = image if isinstance(image, bytes) else image.read(0, image.size)
        return {"inline_data": {"data": data, "mime_type": mime_type}}


def _on_the_wire(value: "types.Content | types.GenerateContentConfig") -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


class GeminiBatches(BatchService):
    """It uses the judge's client, in which the SDK's own retries are off."""

    def __init__(self, judge: "ServiceJudge[Client]") -> None:
        self._judge = judge
        self.job_tokens = _QUEUE_TOKENS.get(judge.model, _SMALLEST_QUEUE) * 4 // 5

    def account(self, salt: str) -> str:
        return json_sha256([salt, self._judge.key])[:6]

    def new_input(self, uploading: Callable[[str], None]) -> BatchInput:
        return GeminiBatchInput(self._judge, uploading)

    async def create(self, label: str, input_name: str) -> BatchStatus:
        async with self._call() as client:
            job = await client.aio.batches.create(
                model=self._judge.model, src=input_name, config={"display_name": label}
            )
            return self._status(job)

    async def find(self, label: str) -> BatchStatus | None:
        async with self._call(self._judge.timeout) as client:
            async for job in await client.aio.batches.list(config={"page_size": 100}):
                if job.display_name == label:
                    return self._status(job)
        return None

    async def status(self, name: str) -> BatchStatus:
        async with self._call(may_be_absent=True) as client:
            return self._status(await client.aio.batches.get(name=name))
        return BatchStatus(name, "lost")

    async def results(self, status: BatchStatus, refused: Collection[str]) -> BatchResults:
        if status.state == "succeeded" and not status.results:
            raise ResultsMissing(f"{self._judge.name} has not said where a batch job's results are.")
        lines = await self._download(status.results) if status.results else []
        results = BatchResults({line["key"]: self._outcome(line) for line in lines})
        if status.state in ("failed", "expired"):
            results.reason = await self._why_ended(status.name)
        if _STATIC not in refused:
            self._blame_static(lines, results)
        return results

    async def cancel(self, name: str) -> None:
        async with self._call(may_be_absent=True) as client:
            await client.aio.batches.cancel(name=name)

    async def delete(self, file_name: str) -> None:
        async with self._call(may_be_absent=True) as client:
            from google.genai.errors import ClientError

            try:
                await client.aio.files.delete(name=file_name)
            except ClientError as error:
                if not gemini_protocol.may_be_lost_file(error):
                    raise

    async def _download(self, file_name: str) -> list[dict[str, Any]]:
        async with self._call(self._judge.timeout) as client:
            from google.genai.errors import ClientError

            try:
                # Asking about the file first would fail: its name is longer than the file store allows.
                data = await client.aio.files.download(file=file_name) or b""
            except ClientError as error:
                if error.code != 404 and not gemini_protocol.may_be_lost_file(error):
                    raise
                said = responses.quote(error.code, str(error.message or ""))
                raise ResultsMissing(f"{self._judge.name} cannot find a job's results {said}") from None
        lines = [line for line in map(responses.parse, data.splitlines()) if text_at(line, "key") if line]
        if data.strip() and not lines:
            raise responses.not_the_api(self._judge.name, self._judge.route)
        return lines

    async def _why_ended(self, name: str) -> str:
        """The SDK's `BatchJob` leaves out the job's error, so this reads the job as the operation it is."""
        from google.genai.types import GenerateVideosOperation  # the only kind that `operations.get` takes

        with suppress(JudgeError):
            async with self._call() as client:
                job = await client.aio.operations.get(GenerateVideosOperation.model_validate({"name": name}))
            if said := text_at(job.error, "message"):
                return responses.shortened(f"{self._judge.name} said: {redact(said, self._judge.key)}")
        return ""

    @asynccontextmanager
    async def _call(
        self, seconds: float = _CALL_SECONDS, *, may_be_absent: bool = False
    ) -> "AsyncIterator[Client]":
        """With `may_be_absent`, a 404 ends the block quietly."""
        judge = self._judge
        client = await judge.client()
        from google.genai.errors import ClientError

        async with judge.exchange(min(seconds, judge.timeout)):
            try:
                yield client
            except ClientError as error:
                if not (may_be_absent and error.code == 404):
                    raise
            except ValueError:  # the SDK could not read the reply
                raise responses.not_the_api(judge.name, judge.route) from None

    def _status(self, job: "types.BatchJob") -> BatchStatus:
        if not job.name:
            raise responses.not_the_api(self._judge.name, self._judge.route)
        state = _STATES.get(job.state.value, "running") if job.state else "queued"
        return BatchStatus(job.name, state, job.dest.file_name if job.dest else None)

    def _outcome(self, line: Mapping[str, Any]) -> Reply | JudgeError:
        try:
            if "response" in line:
                return gemini_protocol.read_reply(line["response"], self._judge.name)
            raise self._failure(_error_in(line))
        except JudgeError as error:
            error.args = (redact(str(error), self._judge.key),)
            return error

    def _failure(self, problem: object) -> JudgeError:
        from google.genai.errors import APIError

        judge, code, said = self._judge, count_at(problem, "code"), text_at(problem, "message")
        status = code if code >= 400 else _HTTP_CODES.get(code, 500)
        error = APIError(status, {"error": problem if isinstance(problem, dict) else {}})
        if gemini_protocol.may_be_lost_file(error) or (status in (400, 404) and _ABOUT_A_FILE.search(said)):
            quoted = responses.quote(status, said)
            return responses.Resend(
                f"{judge.name} could not read the upload, which may have expired. {quoted}"
            )
        return gemini_protocol.api_failure(error, judge.name, judge.key_variable, judge.route)

    def _blame_static(self, lines: list[dict[str, Any]], results: BatchResults) -> None:
        """Some models refuse to be told that a video's processing is static, often without saying so."""
        saw_video = any('"VIDEO"' in json.dumps(at(line, "response", "usageMetadata")) for line in lines)
        for line in lines:
            said = text_at(_error_in(line), "message")
            if gemini_protocol.may_refuse_static(said, has_judged_video=saw_video):
                results.refused.add(_STATIC)
                results.outcomes[line["key"]] = responses.Resend(
                    f"{self._judge.name} does not take {_STATIC}."
                )


def _error_in(line: Mapping[str, Any]) -> object:
    return line.get("error") or line.get("status")
