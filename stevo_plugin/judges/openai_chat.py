"""OpenAI, and any server that speaks its chat completions protocol."""

import asyncio
import json
import math
import re
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from stevo_plugin.judges import responses
from stevo_plugin.judges.context_check import ContextCheck, PromptSize, may_be_cut
from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, SEND_LESS, Content, FrameJudge, Picture
from stevo_plugin.judges.interface import (
    FatalError,
    JudgeError,
    JudgeSettings,
    RateLimited,
    Reply,
    Request,
    Tokens,
    TransientError,
    Video,
)
from stevo_plugin.judges.openai_failures import BLOCKS, FailedCall
from stevo_plugin.judges.openai_protocol import answer_text, error_of, ran_into_blanks
from stevo_plugin.judges.openai_servers import Server, checked_addresses
from stevo_plugin.judges.responses import at, count_at, list_at, parse, text_at
from stevo_plugin.judges.served_weights import names_model, weights_at
from stevo_plugin.judges.service import shown_address
from stevo_plugin.judges.shared_work import SharedWork
from stevo_plugin.judges.sight_check import SCHEMA, SightCheck, made_up_frames, made_up_prompt

if TYPE_CHECKING:
    import httpx2
    import openai

_OWN_URL = "https://api.openai.com/v1"
_OWN_MODEL = re.compile(r"(?:openai/)?(?:gpt-(\d+)(?:\.(\d+))?|o\d)")
_FIRST_WITH_CACHE_BREAKPOINTS = (5, 6)
_NO_KEY = "unused"
_PATCH = 32
_PROBE_REPLY_LIMIT = 16
_STATUS_SECONDS = 10

_addressed: ContextVar[int] = ContextVar("addressed", default=0)
"""Which of its judge's servers the running task is calling."""


class OpenAIJudge(FrameJudge["openai.AsyncOpenAI"]):
    provider = "openai"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    url_has_version = True
    media_tokens_vary = True
    reference_asks_first = True
    thinking_levels = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def __init__(self, model: str, settings: JudgeSettings | None = None) -> None:
        super().__init__(model, settings)
        self._detail = "high" if self.resolution == "high" else "low"
        self._own_model = own = _OWN_MODEL.match(model)
        version = tuple(int(number or 0) for number in own.groups()) if own else ()
        self.caches_frames = version >= _FIRST_WITH_CACHE_BREAKPOINTS
        urls: Sequence[str | None] = checked_addresses(self.settings.servers)
        self._servers = [
            Server(url, ContextCheck(self.name, self._stated_context), SightCheck(self.name))
            for url in urls or [None]
        ]
        self.server_count = len(self._servers)
        if self.settings.servers:
            self.url_variable = "--stevo-server"
        self._weights: SharedWork[str | None] = SharedWork()

    @property
    def _server(self) -> Server:
        return self._servers[_addressed.get()]

    @property
    def base_url(self) -> str | None:
        return self._server.url or super().base_url

    @property
    def _at_openai(self) -> bool:
        return (self.base_url or _OWN_URL).rstrip("/") == _OWN_URL

    @property
    def _is_openais_model(self) -> bool:
        return bool(self._own_model) or self._at_openai

    @property
    def _reply_limit(self) -> int | None:
        return None if self._server.context_limits_replies else self.max_output_tokens

    def missing_credentials(self) -> str | None:
        if self.key or not self._at_openai:
            return None
        return f"needs a key. Set {self.key_variable} (or {self.url_variable}, for a server of your own)"

    def sampling_note(self) -> str | None:
        if not self._is_openais_model or self.resolution != "medium":
            return None
        return (
            f"{self.name} is sent frames with `detail: low`, under which some models shrink them. "
            "--stevo-resolution=high shows it more, at more input tokens."
        )

    def picture_tokens(self, width: int, height: int) -> int:
        """At full size, since whether `detail: low` shrinks it depends on the model. Bills correct this."""
        return max(85, math.ceil(width / _PATCH) * math.ceil(height / _PATCH))

    def connect(self, http: "httpx2.AsyncClient") -> "openai.AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            api_key=self.key or _NO_KEY,
            base_url=self.base_url or _OWN_URL,
            timeout=self.timeout,
            max_retries=0,
            http_client=http,
        )

    def has_own_server(self) -> bool:
        return not self._is_openais_model

    async def served_weights(self) -> dict[str, str]:
        if self._is_openais_model:
            return {}
        import httpx2

        from stevo_plugin.judges.transport import http_client

        urls = [server.url or self.base_url or "" for server in self._servers]
        try:
            async with http_client() as http:
                asking = (weights_at(http, url, self.model, self.key or _NO_KEY) for url in urls)
                answers = await asyncio.gather(*asking, return_exceptions=True)
        except (httpx2.InvalidURL, ImportError, OSError, ValueError):  # the first call names the fault
            return {}
        by_url = zip(urls, answers, strict=True)
        return {shown_address(url): weights for url, weights in by_url if isinstance(weights, str)}

    async def ask(self, request: Request) -> Reply:
        token = _addressed.set(request.server)
        try:
            weights = await self._weights.get(str(request.server), self._ask_for_weights)
            self._server.names_weights |= weights is not None
            return replace(await super().ask(request), weights=weights)
        except TransientError as error:
            # It may come back with other weights.
            if not isinstance(error, RateLimited):
                self._weights.forget(str(request.server))
            raise
        finally:
            _addressed.reset(token)

    async def _ask_for_weights(self) -> str | None:
        if self._is_openais_model:
            return None
        _, http = await self.connection()
        try:
            async with self.exchange():
                return await weights_at(http, self.base_url or "", self.model, self.key or _NO_KEY)
        except TransientError:
            if self.server_count > 1:  # another can take the call
                raise
            return None

    async def release(self, video: Video) -> None:
        # A server can be given other weights between two videos, with no call failing.
        for number, server in enumerate(self._servers):
            if server.names_weights:
                self._weights.forget(str(number))
        await super().release(video)

    async def close(self) -> None:
        await self._weights.drop_all()
        await super().close()

    async def call(self, request: Request) -> Reply:
        reply = await super().call(request)
        video, tokens = request.media, reply.tokens
        if self._at_openai or not isinstance(video, Video):
            return reply
        labels, jpegs = await self.pictures(video)
        size = PromptSize(len(jpegs), *self.frame_size(video.info), len(request.prompt.encode()))
        if tokens is None:
            if self._own_model or size.frames < 2:
                return reply
            ask_about = partial(self._ask_about_made_up, request, labels)
            return await self._server.sight_check.verified(reply, size, ask_about)
        if size.frames < 2 or not self._may_have_cut(request, reply, tokens.input, size, labels):
            return reply
        check = self._server.context_check
        if request.as_reference:  # which must not be sent in any other form
            bill_for = partial(self._bill_for_made_up, request, size)
            return await check.verified(
                reply, tokens, size, partial(bill_for, size.frames - 1), partial(bill_for, size.frames)
            )
        return await check.verified(reply, tokens, size, partial(self._bill_for, request, labels, jpegs[:-1]))

    def _may_have_cut(
        self, request: Request, reply: Reply, billed: int, size: PromptSize, labels: Sequence[str]
    ) -> bool:
        if self._server.is_ollama:
            return True
        if self._own_model:  # these refuse a prompt that is too long, wherever they are served
            return False
        # A bill for the text alone is a video that never arrived, which has a warning of its own.
        if billed < size.text_bytes // 5:
            return False
        text_with_labels = size.text_bytes + sum(map(len, labels))
        if billed < text_with_labels // 2 and self.billing_warning(request, reply):
            return False
        return may_be_cut(size, billed)

    async def _bill_for(self, request: Request, labels: Sequence[str], jpegs: Sequence[bytes]) -> Tokens:
        async with self.message(request, labels, jpegs) as content:
            client, sent = await self.client(), self._body(request, content, _PROBE_REPLY_LIMIT)
            try:
                body = await self._post(client, sent, content)
            except TransientError:
                raise
            except JudgeError:  # a model that must think can refuse so short a reply
                body = await self._post(client, self._body(request, content, self._reply_limit), content)
            if billed := self._tokens(body):
                return billed
        raise JudgeError("It reported no tokens.")

    async def _bill_for_made_up(self, like: Request, size: PromptSize, frames: int) -> Tokens:
        jpegs = await asyncio.to_thread(made_up_frames, size, {})
        return await self._bill_for(replace(like, prompt=made_up_prompt(size)), (), jpegs[:frames])

    async def _ask_about_made_up(
        self, like: Request, labels: Sequence[str], prompt: str, jpegs: Sequence[bytes]
    ) -> Reply:
        # The frames go first in any case, so that a server that cuts the start cuts the number.
        media = replace(like.media, as_reference=False)
        request = Request(question="numbers", prompt=prompt, schema=SCHEMA, media=media)
        async with self.message(request, labels, jpegs) as content:
            return await self.send(await self.client(), request, content)

    async def _stated_context(self) -> int:
        """Ollama can keep far less than its context holds, so its bill does not tell the size."""
        if not self._server.is_ollama:
            return 0
        import httpx2
        import openai

        client = await self.client()
        try:
            async with asyncio.timeout(_STATUS_SECONDS):
                response = await client.get(str(client.base_url.join("../api/ps")), cast_to=httpx2.Response)
        except (openai.APIError, TimeoutError):
            return 0
        loaded = list_at(parse(response.content), "models")
        ours = (each for each in loaded if names_model(text_at(each, "name"), self.model))
        return count_at(next(ours, None), "context_length")

    async def send(self, client: "openai.AsyncOpenAI", request: Request, content: Content) -> Reply:
        sent = self._body(request, content, self._reply_limit)
        body = await self._post(client, sent, content)
        self._server.is_ollama |= text_at(body, "system_fingerprint") == "fp_ollama"
        if "response_format" in sent and ran_into_blanks(body):
            self._server.refused.add("response_format")
            blanks = responses.Resend(f"{self.name} writes only whitespace under a JSON schema.")
            blanks.tokens = self._tokens(body)
            raise blanks
        return self._reply(body)

    async def _post(self, client: "openai.AsyncOpenAI", sent: dict[str, Any], content: Content) -> object:
        import httpx2
        import openai

        try:
            # The typed method walks every part against its annotations, at ten times the CPU.
            response = await client.post("/chat/completions", body=sent, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        body = parse(response.content)
        if not response.is_success or (at(body, "error") and not list_at(body, "choices")):
            raise FailedCall(self, self._server, sent, content, self._at_openai).error(response, body)
        if body is None:
            failure = responses.not_the_api(self.name, self.route)
            raise FatalError(str(failure)) if self.misses_version and not self.has_judged_video else failure
        return body

    def _body(self, request: Request, content: Content, limit: int | None) -> dict[str, Any]:
        parts = [self._part(each) for each in content]
        body: dict[str, Any] = {"model": self.model, "messages": [{"role": "user", "content": parts}]}
        refused = self._server.refused
        if limit:
            body["max_tokens" if "max_completion_tokens" in refused else "max_completion_tokens"] = limit
        schema = dict(request.schema)
        if schema and "response_format" in refused:
            parts.append(self._part(f"Reply with JSON alone, under this schema: {json.dumps(schema)}"))
        elif schema:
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
        part = {"type": "image_url", "image_url": {"url": url, "detail": self._detail}}
        caches = self.caches_frames and "prompt_cache_breakpoint" not in self._server.refused
        if content.ends_video and caches:
            part["prompt_cache_breakpoint"] = {"mode": "explicit"}
        return part

    def _reply(self, body: object) -> Reply:
        tokens, choice = self._tokens(body), at(body, "choices", 0)
        finish, message = text_at(choice, "finish_reason"), at(choice, "message")
        if finish in BLOCKS or text_at(message, "refusal"):
            raise responses.blocked(self.name, finish if finish in BLOCKS else "refusal", tokens)
        if finish == "length":
            advice = ""
            if tokens and tokens.output < self.max_output_tokens:
                advice = (
                    f" It stopped early, so a context of about {tokens.input + tokens.output:,} tokens may "
                    f"be full. {LARGER_CONTEXT}, or {SEND_LESS}."
                )
            raise responses.cut_short(self.name, tokens, advice)
        text = answer_text(message)
        if finish in ("error", "abort") or not text.strip():
            reason = ": ".join(filter(None, [finish, error_of(choice)[1]]))
            raise responses.no_answer(self.name, reason, tokens)
        return Reply(text=text, model_version=text_at(body, "model") or None, tokens=tokens)

    def _tokens(self, body: object) -> Tokens | None:
        usage = at(body, "usage")
        prompt = count_at(usage, "prompt_tokens")
        if not prompt:
            return None
        return Tokens(
            input=prompt,
            # Some servers count thoughts in the total alone.
            output=max(count_at(usage, "completion_tokens"), count_at(usage, "total_tokens") - prompt),
            cached=count_at(usage, "prompt_tokens_details", "cached_tokens"),
            cache_writes=count_at(usage, "prompt_tokens_details", "cache_write_tokens"),
            tier="standard" if self.flex and text_at(body, "service_tier") not in ("", "flex") else None,
        )
