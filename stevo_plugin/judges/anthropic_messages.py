"""Claude, through Anthropic's messages API."""

import math
import re
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import responses
from stevo_plugin.judges.frame_judge import Content, FrameJudge, Picture
from stevo_plugin.judges.interface import JudgeError, Reply, Request, Tokens
from stevo_plugin.judges.responses import at, count_at, list_at, parse, text_at

if TYPE_CHECKING:
    import anthropic
    import httpx2

_OWN_URL = "https://api.anthropic.com"
# These come as a plain invalid_request_error, which only the message tells from a bad picture.
_TOO_LONG = re.compile(r"prompt is too long|context limit")
_SETTINGS = re.compile(r"output_config|output format|effort|thinking")
_PATCH = 28


class AnthropicJudge(FrameJudge["anthropic.AsyncAnthropic"]):
    provider = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variable = "ANTHROPIC_BASE_URL"
    thinking_levels = ("low", "medium", "high", "xhigh", "max")
    tiers = ("standard",)
    caches_frames = True

    def picture_tokens(self, width: int, height: int) -> int:
        return math.ceil(width / _PATCH) * math.ceil(height / _PATCH)

    def connect(self, http: "httpx2.AsyncClient") -> "anthropic.AsyncAnthropic":
        import anthropic

        return anthropic.AsyncAnthropic(
            api_key=self.key,
            base_url=self.base_url or _OWN_URL,
            timeout=self.timeout,
            max_retries=0,
            http_client=http,
        )

    async def send(self, client: "anthropic.AsyncAnthropic", request: Request, content: Content) -> Reply:
        import anthropic
        import httpx2

        sent = self._body(request, content)
        try:
            # The typed method walks every block against its annotations, at several times the CPU.
            response = await client.post("/v1/messages", body=sent, cast_to=httpx2.Response)
        except anthropic.APIStatusError as error:
            response = error.response
        body = parse(response.content)
        if not response.is_success or at(body, "error"):
            raise self._failure(response, at(body, "error"), sent, content)
        if body is None:
            raise responses.not_the_api(self.name, self.route)
        return self._reply(body)

    def _body(self, request: Request, content: Content) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.model,
            "max_tokens": self.max_output_tokens,
            "messages": [{"role": "user", "content": list(map(self._block, content))}],
        }
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": dict(request.schema)}}
        if self.settings.thinking:
            body["thinking"] = {"type": "adaptive"}
            body.setdefault("output_config", {})["effort"] = self.settings.thinking
        return body

    def _reply(self, body: object) -> Reply:
        tokens, stop = _tokens(at(body, "usage")), text_at(body, "stop_reason")
        if stop == "refusal":
            raise responses.blocked(self.name, stop, tokens)
        if stop == "max_tokens":
            raise responses.cut_short(self.name, tokens)
        blocks = list_at(body, "content")
        text = "".join(text_at(block, "text") for block in blocks if text_at(block, "type") != "thinking")
        if stop != "end_turn" or not text.strip():
            raise responses.no_answer(self.name, stop, tokens)
        return Reply(text=text, model_version=text_at(body, "model") or None, tokens=tokens)

    def _failure(
        self, response: "httpx2.Response", error: object, sent: dict[str, Any], content: Content
    ) -> JudgeError:
        status = response.status_code
        said, code = text_at(error, "message") or text_at(error), text_at(error, "details", "error_code")
        quoted = responses.quote(status, said)
        if status == 401:
            return responses.bad_key(self.name, self.key_variable)
        if text_at(error, "type") == "billing_error" or code.endswith("spend_limit_reached"):
            return responses.no_credit(self.name, quoted)
        if status == 413 or (status == 400 and _TOO_LONG.search(said)):
            return self.too_large(quoted, "Use a model with a larger limit")
        if status == 400:
            if refusal := self.image_refusal(said, quoted, content):
                return refusal
            if _SETTINGS.search(said):
                return responses.bad_setting(self.name, quoted)
            if "max_tokens" in said:
                return self.lower_reply_limit(sent["max_tokens"], said, quoted)
            if "cache_control" in said and "cache_control" in repr(sent["messages"][0]["content"][-2]):
                self.caches_frames = False
                return responses.Resend(f"{self.name} does not take cache_control. {quoted}")
        wait = responses.retry_after(response.headers)
        return responses.status_failure(self.name, status, said, self.route, wait)

    def _block(self, content: str | Picture) -> dict[str, Any]:
        if isinstance(content, str):
            return {"type": "text", "text": content}
        source = {"type": "base64", "media_type": "image/jpeg", "data": content.base64}
        cache = {"cache_control": {"type": "ephemeral"}} if content.ends_video and self.caches_frames else {}
        return {"type": "image", "source": source, **cache}


def _tokens(usage: object) -> Tokens | None:
    cached, written = (count_at(usage, f"cache_{kind}_input_tokens") for kind in ("read", "creation"))
    prompt = count_at(usage, "input_tokens") + written + cached
    if not prompt:
        return None
    return Tokens(input=prompt, output=count_at(usage, "output_tokens"), cached=cached, cache_writes=written)
