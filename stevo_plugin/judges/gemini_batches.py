"""Gemini's Batch API. A job's requests and its results are JSON Lines files, joined by key."""

import asyncio
import json
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tenacity

from stevo_plugin.digests import json_sha256
from stevo_plugin.judges import gemini_protocol, responses
from stevo_plugin.judges.batches import (
    BatchInput,
    BatchResults,
    BatchService,
    BatchState,
    BatchStatus,
    FieldRefused,
    ResultsMissing,
    UploadRefused,
)
from stevo_plugin.judges.gemini_protocol import SCHEMA, STATIC
from stevo_plugin.judges.gemini_uploads import Uploads
from stevo_plugin.judges.interface import Image, JudgeError, Reply, Request, TransientError, Video
from stevo_plugin.judges.media_files import MediaFile, image_to_send, unreadable
from stevo_plugin.judges.responses import count_at, text_at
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
_DOWNLOADS = 3


class GeminiBatchInput(BatchInput):
    def __init__(self, judge: "ServiceJudge[Client]", uploading: Callable[[str], None]) -> None:
        self._judge, self._uploads = judge, Uploads(judge, uploading)
        self._videos: dict[str, types.PartDict] = {}

    async def add_video(self, video: Video) -> None:
        upload = await self._uploads.get(video)
        self._videos[video.sha256] = {"file_data": {"file_uri": upload.uri, "mime_type": upload.mime_type}}

    async def write(self, requests: Mapping[str, Request], omitted: Collection[str]) -> str:
        await self._judge.client()  # which imports the SDK
        with unreadable(), tempfile.TemporaryDirectory(prefix="stevo-") as folder:
            path = Path(folder, "requests.jsonl")
            await asyncio.to_thread(self._write_lines, path, requests, omitted)
            upload = await self._uploads.send("", MediaFile.of(path, "application/jsonl"))
        if upload is None:
            raise TransientError(f"{self._judge.name} could not process the file of requests.")
        return upload.name

    async def discard(self) -> None:
        await self._uploads.close()

    def _write_lines(self, path: Path, requests: Mapping[str, Request], omitted: Collection[str]) -> None:
        with path.open("w", encoding="utf-8") as file:
            for key, request in requests.items():
                file.write(json.dumps({"key": key, "request": self._body(request, omitted)}) + "\n")

    def _body(self, request: Request, omitted: Collection[str]) -> dict[str, Any]:
        config = gemini_protocol.build_config(self._judge)
        if request.schema and SCHEMA in omitted:
            request = replace(request, prompt=gemini_protocol.prompt_with_keys(request))
        elif request.schema:
            # Users report that batches garble every reply under `responseJsonSchema`, which calls use.
            config.response_mime_type = "application/json"
            config.response_schema = gemini_protocol.ordered_schema(request.schema)
        content = gemini_protocol.build_content(request, self._part(request.media, STATIC not in omitted))
        return {"contents": [_on_the_wire(content)], "generationConfig": _on_the_wire(config)}

    def _part(self, media: Video | Image, static: bool) -> "types.PartDict":
        if isinstance(media, Video) and media.as_reference:
            return self._videos[media.sha256]
        if isinstance(media, Video):
            fps = gemini_protocol.fps_for(media, self._judge)
            return self._videos[media.sha256] | gemini_protocol.video_options(fps, static=static)
        image, mime_type = image_to_send(media, gemini_protocol.INLINE_BYTES)
        data = image if isinstance(image, bytes) else image.read(0, image.size)
        return {"inline_data": {"data": data, "mime_type": mime_type}}


def _on_the_wire(value: "types.Content | types.GenerateContentConfig") -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


@dataclass
class _Download:
    lines: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By key."""
    ends_in_mid_line: bool = False


class GeminiBatches(BatchService):
    """It uses the judge's client, in which the SDK's own retries are off."""

    fallbacks = (SCHEMA,)

    def __init__(self, judge: "ServiceJudge[Client]") -> None:
        self._judge = judge
        self.job_tokens = _QUEUE_TOKENS.get(judge.model, _SMALLEST_QUEUE) * 4 // 5

    def account(self, salt: str) -> str:
        return json_sha256([salt, self._judge.key])[:6]

    def new_input(self, uploading: Callable[[str], None]) -> BatchInput:
        return GeminiBatchInput(self._judge, uploading)

    async def create(self, label: str, input_name: str) -> BatchStatus:
        async with self._call() as client:
            from google.genai.errors import ClientError

            try:
                job = await client.aio.batches.create(
                    model=self._judge.model, src=input_name, config={"display_name": label}
                )
            except ClientError as error:
                if error.code == 400 and (refusal := self._field_refusal(gemini_protocol.complaint(error))):
                    raise refusal from None
                raise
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

    async def results(
        self, status: BatchStatus, requests: Mapping[str, Request], omitted: Collection[str]
    ) -> BatchResults:
        if status.state == "succeeded" and not status.results:
            raise ResultsMissing(f"{self._judge.name} has not said where a batch job's results are.")
        download = await self._download_all(status.results, requests) if status.results else _Download()
        results = BatchResults({key: self._outcome(line) for key, line in download.lines.items()})
        if download.ends_in_mid_line and requests.keys() - download.lines.keys():
            results.lost = True
            results.reason = f"The download of a job's results broke off {_DOWNLOADS} times."
        elif status.state in ("failed", "expired"):
            results.reason = await self._why_ended(status.name)
            if isinstance(refusal := self._field_refusal(results.reason), FieldRefused):
                results.refused.add(refusal.field)
        for key, refusal in self._refusals(download.lines, requests).items():
            if not isinstance(refusal, FieldRefused):
                results.outcomes[key] = refusal
            elif refusal.field not in omitted:
                results.refused.add(refusal.field)
                results.outcomes[key] = responses.Resend(str(refusal))
        return results

    async def is_active(self, file_name: str) -> bool:
        async with self._call(may_be_absent=True) as client:
            from google.genai.errors import ClientError

            try:
                return (await client.aio.files.get(name=file_name)).state == "ACTIVE"
            except ClientError as error:
                if not gemini_protocol.may_be_lost_file(error):
                    raise
        return False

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

    async def _download_all(self, file_name: str, keys: Collection[str]) -> _Download:
        """A download can break off with no error, even between two lines, so a short one is repeated."""
        found = _Download()

        async def download_again() -> bool:
            latest = await self._download(file_name)
            found.lines |= latest.lines
            found.ends_in_mid_line = latest.ends_in_mid_line
            return all(key in found.lines for key in keys)

        with suppress(tenacity.RetryError):
            await tenacity.AsyncRetrying(
                retry=tenacity.retry_if_result(lambda whole: not whole),
                stop=tenacity.stop_after_attempt(_DOWNLOADS),
            )(download_again)
        return found

    async def _download(self, file_name: str) -> _Download:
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
        if data.strip() and not data.lstrip().startswith(b"{"):
            raise responses.not_the_api(self._judge.name, self._judge.route)
        parsed = [responses.parse(line) for line in data.splitlines() if line.strip()]
        lines = {line["key"]: line for line in parsed if line and text_at(line, "key")}
        if not lines and parsed and parsed[-1] is not None:
            raise responses.not_the_api(self._judge.name, self._judge.route)
        return _Download(lines, ends_in_mid_line=bool(parsed) and parsed[-1] is None)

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
            return UploadRefused(f"{judge.name} could not read the upload. {quoted}")
        return gemini_protocol.api_failure(error, judge.name, judge.key_variable, judge.route)

    def _field_refusal(self, said: str) -> JudgeError | None:
        """The meaning of a complaint that names an optional field; None for any other."""
        judge, refused = self._judge, gemini_protocol.refused_field(said)
        if refused is None:
            return None
        quoted = responses.quote(400, responses.shortened(redact(said, judge.key)))
        if refused == STATIC and not gemini_protocol.is_static_by_default(judge.model):
            return gemini_protocol.needs_static(judge.name, quoted)
        return FieldRefused(f"{judge.name} does not take {refused}. {quoted}", refused)

    def _refusals(
        self, lines: Mapping[str, Mapping[str, Any]], requests: Mapping[str, Request]
    ) -> dict[str, JudgeError]:
        """By key, the requests that failed for an optional field."""
        complaints = {
            key: text_at(_error_in(lines[key]), "message") for key in lines.keys() & requests.keys()
        }
        refusals = {
            key: refusal for key, said in complaints.items() if (refusal := self._field_refusal(said))
        }
        usual = {key: requests[key].media for key in complaints if not requests[key].as_reference}
        videos = {key for key, media in usual.items() if isinstance(media, Video)}
        unexplained = {key for key, said in complaints.items() if gemini_protocol.is_unexplained(said)}
        answered = {key for key in complaints if "response" in lines[key]}
        # Only a video's request names its processing, so that is the likely cause if videos alone fail.
        only_videos_fail = unexplained <= videos and not videos & answered
        if only_videos_fail and gemini_protocol.is_static_by_default(self._judge.model):
            guess = FieldRefused(f"{self._judge.name} may not take {STATIC}.", STATIC)
            refusals = dict.fromkeys(unexplained, guess) | refusals
        return refusals


def _error_in(line: Mapping[str, Any]) -> object:
    return line.get("error") or line.get("status")
