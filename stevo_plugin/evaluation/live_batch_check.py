"""A live check on the batch tier: the exam goes as a job of the vote store, like a run's votes.

The exam waits in the store until its job has ended, so the same command collects it later.
"""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from stevo_plugin.criteria.criterion import Question
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import failure_text
from stevo_plugin.evaluation.live_check import LiveCheck, Marks, check_without_calls
from stevo_plugin.evaluation.live_exam import CLIP_QUESTION, IMAGE_QUESTION, Exam
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.judges import Judge, Request
from stevo_plugin.judges.batches import judge_record
from stevo_plugin.judges.prices import Prices
from stevo_plugin.reporting.batches import batch_warning_text
from stevo_plugin.storage import staged
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.batch_jobs import CHECK_RUN
from stevo_plugin.voting.batch_planner import BatchOptions
from stevo_plugin.voting.batch_rounds import BatchRounds, RequestVote, WantedBallot
from stevo_plugin.voting.deliberation import Ballot, Pending, Purpose, VotingContext
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.messages import BatchReport, Message
from stevo_plugin.voting.store import FORMAT, Vote, VoteStore
from stevo_plugin.voting.usage import Usage

_HOW_TO_COLLECT = "To collect, run the same command again. To cancel: stevo jobs --cancel"


class BallotAgenda:
    """A fixed list of one judge's ballots."""

    def __init__(self, ballots: Sequence[Ballot], context: VotingContext) -> None:
        self._ballots, self._context = ballots, context
        self.judges = [ballots[0].judge]
        self.outcomes: list[Vote | Exception] = [Pending() for _ in ballots]

    @property
    def is_open(self) -> bool:
        return any(isinstance(outcome, Pending) for outcome in self.outcomes)

    def review(self, request: RequestVote, *, leaving: bool) -> None:
        for place, ballot in enumerate(self._ballots):
            self.outcomes[place] = self._context.stored(ballot, 0) or request(WantedBallot(ballot))


class _JobWatcher:
    """Takes the messages of the rounds, and says what it waits for."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self.usage = Usage()
        self._said: set[str] = set()

    def receive(self, message: Message) -> None:
        if not isinstance(message, BatchReport):
            return
        self.usage = sum(message.usage.values(), self.usage)
        lines = [f"Warning: {batch_warning_text(finding)}" for finding in message.warnings]
        if message.note:
            lines.append(f"stevo: {message.note}")
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                self._say(line)


def check_by_batch(
    judge: Judge, prices: Prices, like: VideoInfo, settings: Settings, say: Callable[[str], None]
) -> LiveCheck:
    """Send the exam, or take up the one that is out, and wait as long as `settings.wait` allows."""
    if known := check_without_calls(judge, like):
        return known
    store = VoteStore(settings.store)
    folder = store.folder / FORMAT / "live_checks" / json_sha256(judge_record(judge))[:16]
    if not folder.exists():
        _write_exam(folder, judge, like)
    exam = Exam.read(folder)
    ballots = [
        _ballot(judge, exam, IMAGE_QUESTION, exam.image_request, "prediction"),
        _ballot(judge, exam, CLIP_QUESTION, exam.clip_request, "verdict"),
    ]
    context = VotingContext(store, MediaCache(store.folder), Rubrics(None))
    agenda, watcher = BallotAgenda(ballots, context), _JobWatcher(say)
    options = BatchOptions([CHECK_RUN], settings.wait, attempts=settings.attempts)
    rounds = BatchRounds(agenda, context, watcher.receive, prices, options)
    if settings.wait is None:
        say(f"A batch job can take up to a day, and you can leave with Ctrl-C. {_HOW_TO_COLLECT}")
    asyncio.run(_run(rounds))

    marks = _mark(judge, exam, agenda.outcomes)
    if agenda.is_open:
        if rounds.halt_reason:
            marks.problems.append(rounds.halt_reason)
        return marks.result(watcher.usage, pending=f"a batch job is out. {_HOW_TO_COLLECT}")
    shutil.rmtree(folder, ignore_errors=True)
    return marks.result(watcher.usage)


async def _run(rounds: BatchRounds) -> None:
    try:
        await rounds.run()
    finally:
        await rounds.finish()


def _write_exam(folder: Path, judge: Judge, like: VideoInfo) -> None:
    with staged(folder) as draft:
        try:
            Exam.write(draft, judge, like)
            if not folder.exists():  # else another command was quicker, and the two share its job
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _ballot(judge: Judge, exam: Exam, question: Question, request: Request, purpose: Purpose) -> Ballot:
    """Its key holds the exam's id, so that no stored answer passes a later check."""
    return Ballot(judge, question, request, purpose, stem=json_sha256([exam.id, question.name]))


def _mark(judge: Judge, exam: Exam, outcomes: Sequence[Vote | Exception]) -> Marks:
    marks = Marks(judge, exam)
    on_image, on_clip = outcomes
    if isinstance(on_image, Vote):
        marks.mark_image(on_image.answer, on_image.model_version)
    if isinstance(on_clip, Vote):
        marks.mark_clip(on_clip.answer, ", in a batch job")
    for outcome in outcomes:
        if isinstance(outcome, Vote):
            if outcome.warning:
                marks.problems.append(outcome.warning)
        elif not isinstance(outcome, Pending):
            marks.problems.append(failure_text(outcome))
    return marks
