"""Claude, through Anthropic's messages API."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import failures
from stevo_plugin.judges.frames import FrameJudge, Picture
from stevo_plugin.judges.interface import JudgeError, Reply, Request, Tokens
from stevo_plugin.judges.payload import at, count_at, list_at, parse, text_at

if TYPE_CHECKING:
    import anthropic
    import httpx2

_OWN_URL = "https://api.anthropic.com"
# Both come as a plain invalid_request_error, which only the message tells from a bad picture.
_NO_CREDIT = re.compile(r"credit balance|usage limits")
_SETTINGS = re.compile(r"output_config|output format|effort|thinking|max_tokens")


class AnthropicJudge(FrameJudge["anthropic.AsyncAnthropic"]):
    provider = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variable = "ANTHROPIC_BASE_URL"
    thinking_levels = ("low", "medium", "high", "xhigh", "max")
    tiers = ("standard",)

    def picture_tokens(self, width: int, height: int) -> int:
        return width * height // 750

    def connect(self, http: "httpx2.AsyncClient") -> "anthropic.AsyncAnthropic":
        import anthropic

        return anthropic.AsyncAnthropic(
            api_key=self.key,
            base_url=self.base_url or _OWN_URL,
            timeout=self.timeout,
            max_retries=0,
            http_client=http,
        )

    async def send(
        self, client: "anthropic.AsyncAnthropic", request: Request, content: Sequence[str | Picture]
    ) -> Reply:
        import anthropic
        import httpx2

        try:
            # The typed method walks every block against its annotations, at several times the CPU.
            response = await client.post(
                "/v1/messages", body=self._body(request, content), cast_to=httpx2.Response
            )
        except anthropic.APIStatusError as error:
            response = error.response
        body = parse(response.content)
        if not response.is_success or at(body, "error"):
            raise self._failure(response, at(body, "error"))
        if body is None:
            raise failures.not_the_api(self.name, self.url_variable)
        return self._reply(body)

    def _body(self, request: Request, content: Sequence[str | Picture]) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.model,
            "max_tokens": self.max_output_tokens,
            "messages": [{"role": "user", "content": list(map(_block, content))}],
            "output_config": {"format": {"type": "json_schema", "schema": dict(request.schema)}},
        }
        if self.settings.thinking:
            body["thinking"] = {"type": "adaptive"}
            body["output_config"]["effort"] = self.settings.thinking
        return body

    def _reply(self, body: object) -> Reply:
        tokens, stop = _tokens(at(body, "usage")), text_at(body, "stop_reason")
        if stop == "refusal":
            raise failures.blocked(self.name, stop, tokens)
        if stop == "max_tokens":
            raise failures.cut_short(self.name, tokens)
        text = "".join(text_at(block, "text") for block in list_at(body, "content"))
        if stop != "end_turn" or not text.strip():
            raise failures.no_answer(self.name, stop, tokens)
        return Reply(text=text, model_version=text_at(body, "model") or None, tokens=tokens)

    def _failure(self, response: "httpx2.Response", error: object) -> JudgeError:
        status = 502 if response.is_success else response.status_code
        said, code = text_at(error, "message"), text_at(error, "details", "error_code")
        quoted = failures.quote(status, said)
        if status == 401:
            return failures.bad_key(self.name, self.key_variable)
        if text_at(error, "type") == "billing_error" or code.endswith("spend_limit_reached"):
            return failures.no_credit(self.name, quoted)
        if status == 400 and _NO_CREDIT.search(said):
            return failures.no_credit(self.name, quoted)
        if status == 400 and _SETTINGS.search(said):
            return failures.bad_setting(self.name, quoted)
        return failures.status_failure(self.name, status, said, failures.retry_after(response.headers))


def _block(content: str | Picture) -> dict[str, Any]:
    if isinstance(content, str):
        return {"type": "text", "text": content}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": content.base64}}


def _tokens(usage: object) -> Tokens | None:
    cached = count_at(usage, "cache_read_input_tokens")
    prompt = count_at(usage, "input_tokens") + count_at(usage, "cache_creation_input_tokens") + cached
    return Tokens(input=prompt, output=count_at(usage, "output_tokens"), cached=cached) if prompt else None
