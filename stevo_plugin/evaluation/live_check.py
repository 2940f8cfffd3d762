"""A few paid calls that prove a judge's set-up, on a made-up clip whose content is known.

The clip shows a random number at its start, its middle and its end, so only a judge that saw all of it can
answer. It is as long and as large as a real video, and its question as long as a real rubric.
"""

import asyncio
import math
import random
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import PIL.Image
import tenacity
from PIL import ImageDraw, ImageFont

from stevo_plugin.criteria.criterion import TEXT, Question
from stevo_plugin.criteria.replies import parse_reply
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import (
    Image,
    Judge,
    JudgeError,
    Request,
    Tokens,
    TransientError,
    UnusableReply,
    Video,
)
from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, SEND_LESS
from stevo_plugin.judges.prices import Prices
from stevo_plugin.redaction import redact
from stevo_plugin.text import one_line
from stevo_plugin.video.check import check_video
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.usage import Usage

USUAL_VIDEO = VideoInfo("mp4", "h264", "yuv420p", 1280, 720, 0, 192, 8.0, 191 / 24, False, 0)

# No built-in judge is sent more than these.
_LONGEST_SIDE, _MOST_FRAMES = 1536, 600
_PARTS = ("start", "middle", "end")
_SHORTEST_SHOWING = 0.5
_RETRY_WAITS = (0.5, 4.0)
_ASKS = 2

_IMAGE_QUESTION = Question(name="number", rubric="", evidence={}, answer=TEXT)
_IMAGE_PROMPT = "What number is written in the image?"
# It has each kind of field that the built-in questions have.
_CLIP_QUESTION = Question(
    name="moves",
    rubric="",
    evidence={"numbers": TEXT, "background": TEXT | {"enum": ["plain", "patterned"]}},
)
# Small models manage one list, but not a field for each number.
_CLIP_PROMPT = (
    "This sentence is padding, which makes the question as long as a real one. " * 45
    + "\n\nList all three numbers that the video shows, in order."
)


@dataclass(frozen=True)
class LiveCheck:
    judge: str
    proved: tuple[str, ...]
    problems: tuple[str, ...]
    """Each with its fix."""
    usage: Usage

    @property
    def ok(self) -> bool:
        return not self.problems

    def lines(self) -> list[str]:
        return [
            f"Live check of {self.judge}: {'passed' if self.ok else 'FAILED'}.",
            *(f"- ok: {each}" for each in self.proved),
            *(f"- FAILED: {each}" for each in self.problems),
            f"Used: {self.usage}.",
        ]


def check_live(judge: Judge, prices: Prices, like: VideoInfo = USUAL_VIDEO) -> LiveCheck:
    """Check `judge` on a clip of the size and length of `like`, and close it. No vote is stored."""
    if judge.screening:
        return LiveCheck(judge.name, ("It makes no call, so there is nothing to set up.",), (), Usage())
    if missing := judge.missing_setup():
        return LiveCheck(judge.name, (), (missing,), Usage())
    like = _within_limits(like)
    times = judge.sample_times(like) or [like.duration * eighth / 8 for eighth in range(8)]
    times = times[:: math.ceil(len(times) / like.frames)]  # A rate above the video's own repeats frames.
    if len(times) < len(_PARTS):
        problem = (
            f"At these settings it sees only {len(times)} of the frames of a {like.duration:.3g} s video, "
            "too few for a start, a middle and an end. Raise --stevo-fps or --stevo-frames."
        )
        return LiveCheck(judge.name, (), (problem,), Usage())
    in_image, *in_clip = map(str, random.SystemRandom().sample(range(12, 99), 1 + len(_PARTS)))
    with tempfile.TemporaryDirectory(prefix="stevo-") as folder:
        image = _write_image(Path(folder, "image.png"), like, in_image)
        clip = _write_clip(Path(folder, "clip.mp4"), like, times, in_clip)
        return asyncio.run(_Examiner(judge, prices).examine(image, in_image, clip, in_clip))


class _Examiner:
    """Asks the two questions, and keeps the findings and the bill."""

    def __init__(self, judge: Judge, prices: Prices) -> None:
        self._judge, self._prices = judge, prices
        self._proved: list[str] = []
        self._problems: list[str] = []
        self._usage = self._last_call = Usage()
        self._version: str | None = None

    async def examine(self, image: Image, in_image: str, clip: Video, in_clip: Sequence[str]) -> LiveCheck:
        try:
            await self._check_image(image, in_image)
            await self._check_clip(clip, in_clip)
        except Exception as error:  # Also a bug in a third party's judge.
            kind = "" if isinstance(error, JudgeError) else f"{type(error).__name__}: "
            self._problems.append(f"{kind}{error}")
        finally:
            try:
                await self._judge.release(clip)
            finally:
                await self._judge.close()
        proved, problems = (tuple(map(redact, each)) for each in (self._proved, self._problems))
        return LiveCheck(self._judge.name, proved, problems, self._usage)

    async def _check_image(self, image: Image, number: str) -> None:
        said = (await self._answer(_IMAGE_QUESTION, _IMAGE_PROMPT, image))[_IMAGE_QUESTION.name]
        version = f", as {one_line(self._version, 80)}" if self._version else ""
        self._proved.append(f"The key and the model work{version}, and the reply keeps to its schema.")
        if _numbers(said) == [number]:
            self._proved.append("It read the number in an image.")
        else:
            self._problems.append(
                f"It read {one_line(said, 40)!r} in an image that shows {number}. Use a model that takes "
                "images and can read them, and check that no proxy drops them."
            )

    async def _check_clip(self, clip: Video, numbers: Sequence[str]) -> None:
        said = (await self._answer(_CLIP_QUESTION, _CLIP_PROMPT, clip))["numbers"]
        info, times = clip.info, self._judge.sample_times(clip.info)
        self._proved.append(
            f"It took a clip of {info.duration:.3g} s at {info.width}x{info.height}"
            f"{f' as {len(times)} frames' if times else ''}: {self._last_call}. "
            "A real question takes more output and thinking."
        )
        read = _numbers(said)
        if read == list(numbers):
            self._proved.append("It saw the whole clip: the numbers at its start, its middle and its end.")
            return
        missed = [part for part, number in zip(_PARTS, numbers, strict=True) if number not in read]
        self._problems.append(
            f"It read {one_line(said, 60)!r} in a clip that shows {', '.join(numbers)}. {_advice(missed)}"
        )

    async def _answer(self, question: Question, prompt: str, media: Video | Image) -> dict[str, Any]:
        request = Request(question=question.name, prompt=prompt, schema=question.schema, media=media)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(len(_RETRY_WAITS) + 1),
            wait=_retry_wait,
            reraise=True,
        )
        asking = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(UnusableReply),
            stop=tenacity.stop_after_attempt(_ASKS),
            reraise=True,
        )
        answer: dict[str, Any] = await asking(retrying.wraps(self._ask), request, question)
        return answer

    async def _ask(self, request: Request, question: Question) -> dict[str, Any]:
        if isinstance(request.media, Video):
            await self._judge.prepare(request.media)
        try:
            reply = await self._judge.ask(request)
        except JudgeError as error:
            billed = isinstance(error, UnusableReply) or getattr(error, "maybe_billed", False)
            self._count(error.tokens or (None if billed else Tokens()), failed=True)
            raise
        try:
            answer = parse_reply(reply.text, question)
        except UnusableReply as error:
            self._count(reply.tokens, failed=True)
            raise UnusableReply(
                f"It does not keep to the schema: {error}. Use a server that enforces a JSON schema, or a "
                f"larger model. It said: {one_line(redact(reply.text), 120)!r}"
            ) from None
        self._count(reply.tokens, failed=False)
        self._version = reply.model_version
        if warning := self._judge.billing_warning(request, reply):
            self._problems.append(warning)
        return answer

    def _count(self, tokens: Tokens | None, *, failed: bool) -> None:
        """None is a call that may have been billed, for an amount that the service did not report."""
        billed = tokens or Tokens()
        if self._judge.settings.tier == "batch":  # These calls are interactive all the same.
            billed = replace(billed, tier="standard")
        self._last_call = Usage(
            calls=1 + billed.extra_calls,
            failed_calls=int(failed),
            input_tokens=billed.input,
            output_tokens=billed.output,
            cached_tokens=billed.cached,
            cost_usd=None if tokens is None else self._prices.cost(self._judge, billed),
        )
        self._usage += self._last_call


def _retry_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, TransientError) and error.retry_after is not None:
        return error.retry_after
    return _RETRY_WAITS[min(state.attempt_number, len(_RETRY_WAITS)) - 1]


def _numbers(text: str) -> list[str]:
    """Those of two digits, once each, without any times such as 0:04 or 7.96."""
    return list(dict.fromkeys(re.findall(r"(?<![\d.:])\d\d(?![.:]?\d)", text)))


def _advice(missed: Sequence[str]) -> str:
    if not missed:
        return "It saw them all, but in the wrong order or among others. Use a larger model."
    if len(missed) == len(_PARTS):
        return "It saw none of them. Use a model that takes video or several images, and check any proxy."
    return (
        f"It missed the {' and the '.join(missed)}, so a server dropped frames or the model cannot follow so "
        f"many. {LARGER_CONTEXT}, {SEND_LESS}, or use a larger model."
    )


def _within_limits(like: VideoInfo) -> VideoInfo:
    scale = min(1, _LONGEST_SIDE / max(like.width, like.height))
    # H.264 needs even sides, and a number needs room.
    width, height = (max(64, 2 * round(side * scale / 2)) for side in (like.width, like.height))
    frames = min(like.frames, _MOST_FRAMES)
    return replace(
        like, width=width, height=height, frames=frames, last_time=like.duration * (1 - 1 / frames)
    )


def _background(like: VideoInfo) -> PIL.Image.Image:
    """Grainy, so that its JPEG is about as large as a real frame's."""
    grain = np.random.default_rng(0).integers(96, 160, (like.height // 4, like.width // 4), np.uint8)
    return PIL.Image.fromarray(grain).resize((like.width, like.height))


def _with_number(picture: PIL.Image.Image, number: str) -> PIL.Image.Image:
    draw, side = ImageDraw.Draw(picture), min(picture.size)
    x, y = picture.width / 2, picture.height / 2
    draw.rectangle((x - 0.4 * side, y - 0.3 * side, x + 0.4 * side, y + 0.3 * side), fill="white")
    draw.text((x, y), number, fill="black", font=ImageFont.load_default(0.5 * side), anchor="mm")
    return picture


def _write_image(path: Path, like: VideoInfo, number: str) -> Image:
    _with_number(_background(like), number).convert("RGB").save(path, compress_level=1)
    return Image(path=path, sha256=file_sha256(path))


def _showings(like: VideoInfo, times: Sequence[float], numbers: Sequence[str]) -> Mapping[int, str]:
    """The number on each frame that has one. It lasts a whole step, wherever in it the service samples."""
    rate, step = like.frames / like.duration, times[1] - times[0]
    length = max(step, min(_SHORTEST_SHOWING, like.duration / 6))
    middle = times[(len(times) - 1) // 2]
    # A service may leave out a last step that is not whole, so the end begins a step earlier.
    end = max(min(times[-2], like.duration - length), middle + step * 3 / 4)
    spans = ((0, length), (middle, middle + length), (end, like.duration))
    return {
        index: number
        for (start, stop), number in zip(spans, numbers, strict=True)
        for index in range(round(start * rate), round(stop * rate))
    }


def _write_clip(path: Path, like: VideoInfo, times: Sequence[float], numbers: Sequence[str]) -> Video:
    background, shown = np.asarray(_background(like)), _showings(like, times, numbers)
    rate = Fraction(like.frames / like.duration).limit_denominator(1001)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=rate, options={"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = like.width, like.height, "yuv420p"
        for index in range(like.frames):
            # It moves, so that no frame can be merged with another or found in a cache.
            picture = PIL.Image.fromarray(np.roll(background, 2 * index, axis=1))
            if index in shown:
                picture = _with_number(picture.copy(), shown[index])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), format="gray")))
        container.mux(stream.encode())
    return Video(path=path, sha256=file_sha256(path), info=check_video(path))
