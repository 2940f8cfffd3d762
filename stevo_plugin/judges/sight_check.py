"""Finding out whether a server that reports no tokens cut a prompt to fit its context.

With no bill to go by, the model is sent made-up frames, as many and as large as a video's, with a question as
long as the real one. A server that cuts a prompt drops its start, so the model must read the first frame.
"""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from stevo_plugin.judges.context_check import PromptSize, with_retries
from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, SEND_LESS
from stevo_plugin.judges.interface import RETRY_DOUBTFUL, FatalError, JudgeError, Reply
from stevo_plugin.judges.per_loop import PerLoop

SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"numbers": {"type": "string"}},
    "required": ["numbers"],
    "additionalProperties": False,
}
_PADDING = "This sentence is padding, which makes the question as long as a real one. "
# Its plain words take fewer tokens than a rubric's.
_PADDING_MARGIN = 1.2
_QUESTION = "\n\nList all the numbers that the video shows, in order."
_CHANCES = 2

AskAbout = Callable[[str, Sequence[bytes]], Awaitable[Reply]]
"""Sends a prompt and these frames in place of a video's."""


class SightCheck:
    """Remembers what fitted, so that a run needs only a few calls for each size of video."""

    def __init__(self, judge: str) -> None:
        self._judge = judge
        self._lock = PerLoop(asyncio.Lock)
        self._longest_text: dict[tuple[int, int, int], int] = {}
        self._shortest_cut: dict[tuple[int, int, int], int] = {}

    async def verified(self, reply: Reply, size: PromptSize, ask_about: AskAbout) -> Reply:
        """The reply, or a `FatalError` if the model does not see the first frame of such a prompt."""
        calls = 0

        async def ask_and_count(prompt: str, jpegs: Sequence[bytes]) -> Reply:
            nonlocal calls
            calls += 1
            return await ask_about(prompt, jpegs)

        async with self._lock.get():
            if size.text_bytes <= self._longest_text.get(size.shape, -1):
                return reply
            if size.text_bytes < self._shortest_cut.get(size.shape, math.inf):
                try:
                    sees = await self._sees_first_frame(size, ask_and_count)
                except JudgeError as error:
                    warning = (
                        f"{self._judge} reports no tokens, and the call to prove that it sees every frame "
                        f"failed: {error} Check the server, then {RETRY_DOUBTFUL}."
                    )
                    return replace(reply, warning=warning, proof_calls=calls)
                if sees:
                    self._longest_text[size.shape] = size.text_bytes
                    return replace(reply, proof_calls=calls)
                self._shortest_cut[size.shape] = size.text_bytes
        blind = FatalError(
            f"{self._judge} did not see the whole video. It could not read a large number in the first of "
            f"{size.frames} made-up frames, so the server cuts each prompt to fit its context, or the model "
            f"cannot follow so many frames. {LARGER_CONTEXT}, {SEND_LESS}, or use a larger model."
        )
        blind.proof_calls = calls
        raise blind

    async def _sees_first_frame(self, size: PromptSize, ask_about: AskAbout) -> bool:
        from stevo_plugin.judges.number_cards import numbers_read

        prompt = made_up_prompt(size)
        for _ in range(_CHANCES):
            first, last = map(str, random.SystemRandom().sample(range(12, 99), 2))
            jpegs = await asyncio.to_thread(made_up_frames, size, {0: first, size.frames - 1: last})
            answer = await with_retries(partial(ask_about, prompt, jpegs))
            if first in numbers_read(answer.text.rpartition("</think>")[2])[:2]:
                return True
        return False


def made_up_prompt(size: PromptSize) -> str:
    return _PADDING * math.ceil(_PADDING_MARGIN * size.text_bytes / len(_PADDING)) + _QUESTION


def made_up_frames(size: PromptSize, numbers: Mapping[int, str]) -> list[bytes]:
    """`numbers` are drawn on the frames of those indices."""
    from PIL import ImageChops

    from stevo_plugin.judges.number_cards import grainy_background, with_number
    from stevo_plugin.video.frames import jpeg_bytes

    background, jpegs = grainy_background(size.width, size.height), []
    for index in range(size.frames):
        # It moves, so that no frame can be merged with another or found in a cache.
        picture = ImageChops.offset(background, 2 * index, 0)
        jpegs.append(jpeg_bytes(with_number(picture, numbers[index]) if index in numbers else picture))
    return jpegs
