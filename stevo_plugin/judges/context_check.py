"""Finding out whether a server cut a prompt to fit its context, as Ollama does with no error.

Such a server bills what it kept. One bill proves nothing, because models take from 64 to thousands of tokens
a frame. So an early call is repeated without its last frame: a server that read every frame then bills one
frame less, and one that cut the prompt bills no less.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import tenacity

from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, SEND_LESS
from stevo_plugin.judges.interface import (
    RETRY_DOUBTFUL,
    FatalError,
    JudgeError,
    Reply,
    Tokens,
    TransientError,
)
from stevo_plugin.judges.per_loop import PerLoop
from stevo_plugin.retries import last_error

Result = TypeVar("Result")

_SMALLEST_PATCH = 28
_THUMBNAIL_PATCHES = 64
_SMALLEST_CONTEXT = 2048
# A frame that was dropped can leave a marker of a few tokens behind.
_MARKER_TOKENS = 8
_BYTES_A_TOKEN = 4
# Ollama sets this much aside for each image when it decides what to drop, whatever the model takes.
_OLLAMA_FRAME_TOKENS = 768
_REPLY_TOKENS = 1024
_ATTEMPTS = 3
_FIRST_WAIT, _LATER_WAIT = 0.1, 1.0


@dataclass(frozen=True)
class PromptSize:
    frames: int
    width: int
    height: int
    text_bytes: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.frames, self.width, self.height

    @property
    def patches(self) -> int:
        """The most tokens that a frame takes on a model that bills by area."""
        return self.width * self.height // _SMALLEST_PATCH**2


@dataclass(frozen=True)
class _WholePrompt:
    text_bytes: int
    billed: int
    frame_tokens: int

    def vouches_for(self, size: PromptSize, billed: int) -> bool:
        """The same frames fit with less text. With more, they did if the bill grew in step."""
        more_text = (size.text_bytes - self.text_bytes) / _BYTES_A_TOKEN
        return more_text <= 0 or billed - self.billed > more_text - self.frame_tokens / 2


def may_be_cut(size: PromptSize, billed: int) -> bool:
    """A model that tiles its frames bills several times their area, so no bill for real frames is proof.

    For thumbnails, it takes a bill lower than they could cost, or just under a usual size of context.
    """
    if size.patches >= _THUMBNAIL_PATCHES:
        return True
    return billed < size.frames * size.patches + size.text_bytes // 5 or _usual_context(billed, 1 / 8) > 0


def _usual_context(billed: int, gap: float) -> int:
    """The power of two that the bill is at most `gap` of it under; 0 if there is none."""
    context: int = max(_SMALLEST_CONTEXT, 2 ** math.ceil(math.log2(billed)))
    return context if billed >= context * (1 - gap) else 0


class ContextCheck:
    """Remembers what fitted, so that a run needs only a few calls for each size of video."""

    def __init__(self, judge: str, stated_context: Callable[[], Awaitable[int]]) -> None:
        """`stated_context` asks the server for the size of its context, and gives 0 if it does not say."""
        self._judge, self._stated_context = judge, stated_context
        self._lock = PerLoop(asyncio.Lock)
        self._whole: dict[tuple[int, int, int], _WholePrompt] = {}
        self._cut: dict[tuple[int, int, int], str] = {}

    async def verified(
        self,
        reply: Reply,
        tokens: Tokens,
        size: PromptSize,
        one_frame_less: Callable[[], Awaitable[Tokens]],
        every_frame: Callable[[], Awaitable[Tokens]] | None = None,
    ) -> Reply:
        """The reply, with the bill of any further call added. A `FatalError` if its prompt was cut.

        `every_frame` is for a check on a made-up prompt, which the reply's own bill cannot be compared with.
        """
        shape = size.shape
        async with self._lock.get():
            if shape in self._whole and self._whole[shape].vouches_for(size, tokens.input):
                return reply
            if shape in self._cut:
                raise FatalError(self._cut[shape], tokens=tokens)
            whole = total = tokens
            try:
                if every_frame:
                    whole = await with_retries(every_frame)
                    total = tokens.with_extra_call(whole)
                shorter = await with_retries(one_frame_less)
            except JudgeError as error:
                warning = (
                    f"{self._judge} may have dropped frames to fit its context, and the call to find out "
                    f"failed: {error} Check the server, then {RETRY_DOUBTFUL}."
                )
                return replace(reply, warning=warning, tokens=total)
            frame_tokens = whole.input - shorter.input
            total = total.with_extra_call(shorter)
            if frame_tokens <= min(_MARKER_TOKENS, size.patches // 4):
                self._cut[shape] = await self._advice(size, whole.input)
                raise FatalError(self._cut[shape], tokens=total)
            self._whole[shape] = _WholePrompt(size.text_bytes, tokens.input, frame_tokens)
            return replace(reply, tokens=total)

    async def _advice(self, size: PromptSize, billed: int) -> str:
        context = await self._stated_context() or _usual_context(billed, 1 / 4)
        limit = f"a context of about {context:,} tokens" if context else "its context"
        enough = size.frames * max(size.patches, _OLLAMA_FRAME_TOKENS) + size.text_bytes // 3 + _REPLY_TOKENS
        return (
            f"{self._judge} did not see the whole video. The server read {billed:,} tokens of {size.frames} "
            f"frames, and no fewer of {size.frames - 1}, so it cuts each prompt to fit {limit}. "
            f"{LARGER_CONTEXT}, such as {2 ** math.ceil(math.log2(enough))}, or {SEND_LESS}."
        )


async def with_retries(call: Callable[[], Awaitable[Result]]) -> Result:
    """A paid answer waits on this call, so it is not left to the engine, which would buy that again."""

    def wait(state: tenacity.RetryCallState) -> float:
        error = last_error(state)
        if isinstance(error, TransientError) and error.retry_after is not None:
            return error.retry_after
        return _FIRST_WAIT if state.attempt_number == 1 else _LATER_WAIT

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=wait,
        reraise=True,
    )
    return await retrying(call)
