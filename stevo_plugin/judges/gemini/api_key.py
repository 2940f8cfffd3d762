"""Gemini with an API key: each video is uploaded once, and every call refers to it."""

from typing import TYPE_CHECKING

from stevo_plugin.judges.gemini.base import GeminiBase
from stevo_plugin.judges.gemini.replies import may_be_lost_file
from stevo_plugin.judges.gemini.uploads import Upload, Uploads
from stevo_plugin.judges.interface import Image, JudgeSettings, Reply, Request, TransientError, Video

if TYPE_CHECKING:
    import httpx2
    from google import genai


class GeminiJudge(GeminiBase):
    provider = "gemini"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    api_version = "v1beta"

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._uploads = Uploads(self)

    def connect(self, http: "httpx2.AsyncClient") -> "genai.Client":
        from google import genai

        return genai.Client(api_key=self.key, vertexai=False, http_options=self.http_options(http))

    async def prepare(self, video: Video) -> None:
        await self._uploads.get(video)

    async def ask(self, request: Request) -> Reply:
        if isinstance(request.media, Image):
            return await self.ask_about_image(request, request.media)
        upload = await self._uploads.get(request.media)
        with self.classified():
            return await self._ask_about_upload(request, request.media, upload)

    async def _ask_about_upload(self, request: Request, video: Video, upload: Upload) -> Reply:
        from google.genai.errors import ClientError

        part = self.video_options()
        part["file_data"] = {"file_uri": upload.uri, "mime_type": upload.mime_type}
        try:
            reply = await self.generate(request, part)
        except ClientError as error:
            if may_be_lost_file(error):
                raise await self._uploads.refused(video, upload) from None
            # Only the file's id in the message tells this from the same status for billing.
            if error.status == "FAILED_PRECONDITION" and upload.name.removeprefix("files/") in str(error):
                raise TransientError(f"The uploaded video is not ready for {self.name} yet.") from None
            raise
        self._uploads.worked(video, upload)
        return reply

    async def release(self, video: Video) -> None:
        await self._uploads.release(video)

    async def close(self) -> None:
        try:
            await self._uploads.close()
        finally:
            await super().close()
