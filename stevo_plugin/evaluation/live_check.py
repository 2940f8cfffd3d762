"""A few paid calls that prove a judge's set-up, on an exam whose answers are known."""

import asyncio
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tenacity

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.replies import read_fields
from stevo_plugin.evaluation.live_exam import (
    CLIP_PARTS,
    CLIP_QUESTION,
    IMAGE_QUESTION,
    USUAL_VIDEO,
    Exam,
    times_seen,
)
from stevo_plugin.judges import Judge, JudgeError, Request, Tokens, TransientError, UnusableReply, Video
from stevo_plugin.judges.frame_judge import LARGER_CONTEXT, SEND_LESS
from stevo_plugin.judges.number_cards import numbers_read
from stevo_plugin.judges.prices import Prices
from stevo_plugin.redaction import redact
from stevo_plugin.text import one_line
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.usage import Usage

_RETRY_WAITS = (0.5, 4.0)
_ASKS = 2


@dataclass(frozen=True)
class LiveCheck:
    judge: str
    proved: tuple[str, ...]
    problems: tuple[str, ...]
    """Each with its fix."""
    usage: Usage
    pending: str = ""
    """The batch job that it still waits for, in words."""

    @property
    def ok(self) -> bool:
        return not self.problems and not self.pending

    def lines(self) -> list[str]:
        outcome = "FAILED" if self.problems else "passed"
        lines = [
            f"Live check of {self.judge}: {'pending' if self.pending else outcome}.",
            *(f"- ok: {each}" for each in self.proved),
            *(f"- FAILED: {each}" for each in self.problems),
        ]
        if self.pending:
            lines.append(f"Pending: {self.pending}")
        return [*lines, f"Used: {self.usage}."]


@dataclass
class Marks:
    """What a judge's answers to an exam prove, and what they show to be wrong."""

    judge: Judge
    exam: Exam
    proved: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def mark_image(self, answer: Mapping[str, Any], model_version: str | None) -> None:
        said, number = answer[IMAGE_QUESTION.name], self.exam.in_image
        version = f", as {one_line(model_version, 80)}" if model_version else ""
        self.proved.append(f"The key and the model work{version}, and the reply keeps to its schema.")
        if numbers_read(said) == [number]:
            self.proved.append("It read the number in an image.")
        else:
            self.problems.append(
                f"It read {one_line(said, 40)!r} in an image that shows {number}. Use a model that takes "
                "images and can read them, and check that no proxy drops them."
            )

    def mark_clip(self, answer: Mapping[str, Any], how: str) -> None:
        """`how` ends the sentence that says that it took the clip."""
        said, numbers, info = answer["numbers"], self.exam.in_clip, self.exam.clip.info
        times = self.judge.sample_times(info)
        frames = f" as {len(times)} frames" if times else ""
        self.proved.append(
            f"It took a clip of {info.duration:.3g} s at {info.width}x{info.height}{frames}{how}. "
            "A real question takes more output and thinking."
        )
        read = numbers_read(said)
        if read == numbers:
            self.proved.append("It saw the whole clip: the numbers at its start, its middle and its end.")
            return
        missed = [part for part, number in zip(CLIP_PARTS, numbers, strict=True) if number not in read]
        self.problems.append(
            f"It read {one_line(said, 60)!r} in a clip that shows {', '.join(numbers)}. {_advice(missed)}"
        )

    def result(self, usage: Usage, pending: str = "") -> LiveCheck:
        proved, problems = tuple(map(redact, self.proved)), tuple(map(redact, dict.fromkeys(self.problems)))
        return LiveCheck(self.judge.name, proved, problems, usage, pending)


def check_without_calls(judge: Judge, like: VideoInfo) -> LiveCheck | None:
    """The result, where it is known before any call."""
    if judge.screening:
        return LiveCheck(judge.name, ("It makes no call, so there is nothing to set up.",), (), Usage())
    if missing := judge.missing_setup():
        return LiveCheck(judge.name, (), (missing,), Usage())
    frames_seen = len(times_seen(judge, like))
    if frames_seen < len(CLIP_PARTS):
        problem = (
            f"At these settings it sees only {frames_seen} of the frames of a {like.duration:.3g} s video, "
            "too few for a start, a middle and an end. Raise --stevo-fps or --stevo-frames."
        )
        return LiveCheck(judge.name, (), (problem,), Usage())
    return None


def check_live(judge: Judge, prices: Prices, like: VideoInfo = USUAL_VIDEO) -> LiveCheck:
    """Check `judge` on a clip of the size and length of `like`, and close it. No vote is stored."""
    if known := check_without_calls(judge, like):
        return known
    with tempfile.TemporaryDirectory(prefix="stevo-") as folder:
        exam = Exam.write(Path(folder), judge, like)
        return asyncio.run(_Examiner(judge, prices, exam).examine())


class _Examiner:
    """Asks the two questions in interactive calls, and keeps the bill."""

    def __init__(self, judge: Judge, prices: Prices, exam: Exam) -> None:
        self._judge, self._prices, self._exam = judge, prices, exam
        self._marks = Marks(judge, exam)
        self._usage = self._last_call = Usage()
        self._version: str | None = None

    async def examine(self) -> LiveCheck:
        try:
            answer = await self._answer(self._exam.image_request, IMAGE_QUESTION)
            self._marks.mark_image(answer, self._version)
            answer = await self._answer(self._exam.clip_request, CLIP_QUESTION)
            self._marks.mark_clip(answer, f": {self._last_call}")
        except Exception as error:  # Also a bug in a third party's judge.
            kind = "" if isinstance(error, JudgeError) else f"{type(error).__name__}: "
            self._marks.problems.append(f"{kind}{error}")
        finally:
            try:
                await self._judge.release(self._exam.clip)
            finally:
                await self._judge.close()
        return self._marks.result(self._usage)

    async def _answer(self, request: Request, question: Question) -> dict[str, Any]:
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
            answered = isinstance(error, UnusableReply) or error.proof_calls > 0
            billed = answered or getattr(error, "maybe_billed", False)
            self._count(error.tokens or (None if billed else Tokens()), error.proof_calls, failed=True)
            raise
        try:
            answer = read_fields(reply.text, question)  # empty texts are an honest answer from a blind model
        except UnusableReply as error:
            self._count(reply.tokens, reply.proof_calls, failed=True)
            raise UnusableReply(
                f"It does not keep to the schema: {error}. Use a server that enforces a JSON schema, or a "
                f"larger model. It said: {one_line(redact(reply.text), 120)!r}"
            ) from None
        self._count(reply.tokens, reply.proof_calls, failed=False)
        self._version = reply.model_version
        if warning := self._judge.billing_warning(request, reply):
            self._marks.problems.append(warning)
        return answer

    def _count(self, tokens: Tokens | None, proof_calls: int, *, failed: bool) -> None:
        """None is a call that may have been billed, for an amount that the service did not report."""
        billed = tokens or Tokens()
        self._last_call = Usage(
            calls=1 + billed.extra_calls + proof_calls,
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


def _advice(missed: Sequence[str]) -> str:
    if not missed:
        return "It saw them all, but in the wrong order or among others. Use a larger model."
    if len(missed) == len(CLIP_PARTS):
        return "It saw none of them. Use a model that takes video or several images, and check any proxy."
    return (
        f"It missed the {' and the '.join(missed)}, so a server dropped frames or the model cannot follow so "
        f"many. {LARGER_CONTEXT}, {SEND_LESS}, or use a larger model."
    )
