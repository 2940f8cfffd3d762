"""OpenAI, and any server that speaks its chat completions protocol."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import failures
from stevo_plugin.judges.frames import FrameJudge, Picture
from stevo_plugin.judges.interface import (
    FatalError,
    JudgeError,
    JudgeSettings,
    Reply,
    Request,
    Tokens,
    TransientError,
)
from stevo_plugin.judges.payload import at, count_at, list_at, parse, text_at

if TYPE_CHECKING:
    import httpx2
    import openai

_OWN_URL = "https://api.openai.com/v1"
# Parameters that a call can do without, and how servers name them when they refuse one.
_DISPENSABLE = {
    "max_completion_tokens": re.compile(r"max_completion_tokens"),
    "response_format": re.compile(r"response_format|json_schema"),
}
_SETTINGS = re.compile(r"reasoning_effort|service_tier")
_TOO_LONG = ("context_length_exceeded", "exceed_context_size_error")
_TOO_LONG_IN_WORDS = re.compile(r"context (length|size|window)|model length|too large", re.IGNORECASE)
_NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")
_BLOCKS = ("content_filter", "content_policy_violation")


class OpenAIJudge(FrameJudge["openai.AsyncOpenAI"]):
    provider = "openai"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    thinking_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._detail = "high" if self.resolution == "high" else "low"
        self._refused: set[str] = set()

    def missing_credentials(self) -> str | None:
        if self.key or (self.base_url or _OWN_URL).rstrip("/") != _OWN_URL:
            return None
        return f"needs a key. Set {self.key_variable} (or {self.url_variable}, for a server of your own)"

    def picture_tokens(self, width: int, height: int) -> int:
        # Many models ignore `detail` and bill by patches of 32 pixels, so this leans high.
        return max(85, width * height // 32**2)

    def connect(self, http: "httpx2.AsyncClient") -> "openai.AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            api_key=self.key or "unused",
            base_url=self.base_url or _OWN_URL,
            timeout=self.timeout,
            max_retries=0,
            http_client=http,
        )

    async def send(
        self, client: "openai.AsyncOpenAI", request: Request, content: Sequence[str | Picture]
    ) -> Reply:
        import httpx2
        import openai

        sent = self._body(request, content)
        try:
            # The typed method walks every part against its annotations, at ten times the CPU.
            response = await client.post("/chat/completions", body=sent, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        body = parse(response.content)
        if not response.is_success or (at(body, "error") and not list_at(body, "choices")):
            raise self._failure(response, body, sent)
        if body is None:
            raise failures.not_the_api(self.name, self.url_variable)
        return self._reply(body)

    def _body(self, request: Request, content: Sequence[str | Picture]) -> dict[str, Any]:
        parts = [self._part(each) for each in content]
        body: dict[str, Any] = {"model": self.model, "messages": [{"role": "user", "content": parts}]}
        limit = "max_tokens" if "max_completion_tokens" in self._refused else "max_completion_tokens"
        body[limit] = self.max_output_tokens
        schema = dict(request.schema)
        if "response_format" in self._refused:
            parts.append(self._part(f"Reply with JSON alone, under this schema: {json.dumps(schema)}"))
        else:
            wanted = {"name": request.question, "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if self.settings.thinking:
            body["reasoning_effort"] = self.settings.thinking
        if self.flex:
            body["service_tier"] = "flex"
        return body

    def _part(self, content: str | Picture) -> dict[str, Any]:
        if isinstance(content, str):
            return {"type": "text", "text": content}
        url = f"data:image/jpeg;base64,{content.base64}"
        return {"type": "image_url", "image_url": {"url": url, "detail": self._detail}}

    def _reply(self, body: object) -> Reply:
        tokens = _tokens(at(body, "usage"))
        finish, message = text_at(body, "choices", 0, "finish_reason"), at(body, "choices", 0, "message")
        if finish in _BLOCKS or text_at(message, "refusal"):
            raise failures.blocked(self.name, finish if finish in _BLOCKS else "refusal", tokens)
        if finish == "length":
            raise failures.cut_short(self.name, tokens)
        parts = (text_at(part, "text") for part in list_at(message, "content"))
        text = text_at(message, "content") or "".join(parts)
        if finish == "error" or not text.strip():
            raise failures.no_answer(self.name, finish, tokens)
        return Reply(text=text, model_version=text_at(body, "model") or None, tokens=tokens)

    def _failure(self, response: "httpx2.Response", body: object, sent: dict[str, Any]) -> JudgeError:
        error = at(body, "error") or body
        said = text_at(error, "message") or text_at(error) or _detail_text(at(body, "detail"))
        # A gateway that has already sent its 200 puts the real status in the error.
        status = (count_at(error, "code") or 502) if response.is_success else response.status_code
        quoted = failures.quote(status, said)
        codes = {text_at(error, "code"), text_at(error, "type")}
        if status == 401 or "invalid_api_key" in codes:
            return failures.bad_key(self.name, self.key_variable)
        if codes.intersection(_NO_CREDIT):
            return failures.no_credit(self.name, quoted)
        # A gateway's moderation answers 403, which says nothing about the account.
        if codes.intersection(_BLOCKS) or (status == 403 and at(error, "metadata", "flagged_input")):
            return failures.blocked(self.name, "content policy", None)
        # One request above the limit on tokens a minute is a 429 that no wait would lift.
        if codes.intersection(_TOO_LONG) or (status == 429 and said.startswith("Request too large")):
            return failures.too_large(self.name, quoted)
        if "model_not_found" in codes:
            return failures.status_failure(self.name, 404, said)
        # Limits by the minute and by the day share one code.
        if status == 429 and re.search(r"per[ -]day", said):
            return FatalError(f"The daily limit for {self.name} is reached. Wait, or raise it. {quoted}")
        if status in (400, 422) and (
            rejection := self._rejection(text_at(error, "param"), said, quoted, sent)
        ):
            return rejection
        return failures.status_failure(self.name, status, said, failures.retry_after(response.headers))

    def _rejection(self, parameter: str, said: str, quoted: str, sent: dict[str, Any]) -> JudgeError | None:
        """Most servers name the parameter at fault in their message alone."""
        if _TOO_LONG_IN_WORDS.search(said):
            return failures.too_large(self.name, quoted)
        if _SETTINGS.search(parameter or said):
            return failures.bad_setting(self.name, quoted)
        for name, mention in _DISPENSABLE.items():
            if name in sent and mention.search(parameter or said):
                self._refused.add(name)
                return TransientError(f"{self.name} does not take {name}. {quoted}", retry_after=0)
        return None


def _detail_text(detail: object) -> str:
    """FastAPI's errors are a text, or a list of places and messages."""
    entries = (f"{at(entry, 'loc')}: {text_at(entry, 'msg')}" for entry in list_at(detail))
    return text_at(detail) or "; ".join(entries)


def _tokens(usage: object) -> Tokens | None:
    prompt = count_at(usage, "prompt_tokens")
    if not prompt:
        return None
    # Some servers count thoughts in the total alone.
    output = max(count_at(usage, "completion_tokens"), count_at(usage, "total_tokens") - prompt)
    return Tokens(
        input=prompt, output=output, cached=count_at(usage, "prompt_tokens_details", "cached_tokens")
    )
