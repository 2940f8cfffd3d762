"""Finding out cheaply whether a batch service works as we believe.

A judge's first job is a small trial, and the others wait for it. Every job that ends leaves a lesson in its
notes. While the last lesson is that the service works, jobs may be of any size. After a failure the next job
is a smaller trial, in the next way of asking, and when no way is left the run stops.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from stevo_plugin.errors import failure_text
from stevo_plugin.judges.batches import UploadRefused
from stevo_plugin.judges.interface import Judge, JudgeError, RateLimited, UnusableReply, Video
from stevo_plugin.judges.responses import Resend
from stevo_plugin.voting.batch_jobs import BatchJob, JobLog
from stevo_plugin.voting.batch_notes import Asking, Lesson
from stevo_plugin.voting.deliberation import Ballot
from stevo_plugin.voting.store import Vote

_FIRST_TRIAL_SIZE = 100
_RETRIAL_SIZE = 24
_TRIAL_VOTES = 12
_TRIAL_VOTES_A_QUESTION = 3
_VOTES_TO_PROVE = 3
# A fault in fewer videos or images than this may be theirs, and not the service's.
_MEDIA_TO_BLAME_THE_SERVICE = 3
# The share of a job that may fail. A bad reply is paid for, and a request that the service fails is not.
_MOST_BAD_REPLIES = 0.25
_MOST_FAILED_REQUESTS = 0.5
_MOST_FRUITLESS_TRIALS = 3


def next_asking(log: JobLog, ballots: Sequence[Ballot]) -> Asking:
    """How to ask in the next job, which is to hold these ballots of one judge or some of them."""
    judge = ballots[0].judge
    schema = all(ballot.request.schema for ballot in ballots)
    omitted = sorted(_fields_to_omit(log, judge))
    for job in reversed(log.jobs_of(judge)):
        asking, lesson = job.asking, job.lesson
        if not asking or not lesson or asking.schema != schema:
            continue
        if lesson.outcome == "failed":
            return Asking("retrial", schema, omitted)
        if lesson.outcome == "proved" and job.omitted_fields == set(omitted):
            return Asking("proved", schema, omitted)
        break
    return Asking("trial", schema, omitted)


def _fields_to_omit(log: JobLog, judge: Judge) -> set[str]:
    """Those that the service has refused for this model, at any settings, or has garbled replies under."""
    refused: set[str] = set()
    avoided: list[str] = []
    for job in log.jobs:
        if job.judge["name"] == judge.name:
            refused |= job.refused_fields
            if (lesson := job.lesson) and lesson.avoid is not None:
                avoided = lesson.avoid
    return refused.union(avoided)


def trials_out(log: JobLog, judge: Judge) -> list[BatchJob]:
    out = (job for job in log.jobs_of(judge) if not job.has("ended"))
    return [job for job in out if (asking := job.asking) and asking.is_trial]


def standing_stop(log: JobLog, judge: Judge) -> str | None:
    """Why no job may be sent for this judge until the user asks to try again."""
    stops = (job.read("stop") for job in reversed(log.jobs_of(judge)))
    return next(filter(None, stops), None)


def trial_ballots(ballots: Sequence[Ballot], asking: Asking) -> list[Ballot]:
    """A few votes on each question, then the predictions. A round that is as small as a trial goes whole."""
    size = _RETRIAL_SIZE if asking.stage == "retrial" else _FIRST_TRIAL_SIZE
    if len(ballots) <= size:
        return list(ballots)
    by_question = defaultdict(list)
    # Keys are hashes, so their order spreads the votes over the videos. First votes go before second ones.
    for ballot in sorted(ballots, key=lambda ballot: (ballot.index, ballot.key)):
        if ballot.purpose != "prediction":
            by_question[ballot.question.name].append(ballot)
    in_turn = [ballot for row in itertools.zip_longest(*by_question.values()) for ballot in row if ballot]
    votes = in_turn[: max(_TRIAL_VOTES, _TRIAL_VOTES_A_QUESTION * len(by_question))]
    predictions = [ballot for ballot in ballots if ballot.purpose == "prediction"]
    return [*votes, *predictions][:size]


def is_mostly_garbled(replies: Sequence[tuple[Ballot, Vote | JudgeError]]) -> bool:
    """Judged by the replies that were to give verdicts, since only those can be checked."""
    verdicts = [(ballot, outcome) for ballot, outcome in replies if ballot.purpose == "verdict"]
    garbled = [ballot for ballot, outcome in verdicts if isinstance(outcome, UnusableReply)]
    videos = {ballot.request.media.sha256 for ballot in garbled}
    return 2 * len(garbled) > len(verdicts) and len(videos) >= _MEDIA_TO_BLAME_THE_SERVICE


@dataclass(frozen=True)
class EndedRequest:
    ballot: Ballot
    outcome: Vote | JudgeError
    has_bill: bool
    """Whether the service counted its tokens."""
    failed_before: bool

    @property
    def is_about_video(self) -> bool:
        return isinstance(self.ballot.request.media, Video)

    @property
    def is_good(self) -> bool:
        return isinstance(self.outcome, Vote) and not self.outcome.warning

    @property
    def is_unusable(self) -> bool:
        return isinstance(self.outcome, UnusableReply)

    @property
    def is_doubted(self) -> bool:
        return isinstance(self.outcome, Vote) and bool(self.outcome.warning)

    @property
    def is_unanswered(self) -> bool:
        return isinstance(self.outcome, JudgeError) and not self.is_unusable

    @property
    def is_rejected(self) -> bool:
        """The service says that the request itself is wrong."""
        return type(self.outcome) is JudgeError and not self.has_bill

    @property
    def says_nothing(self) -> bool:
        """Whether it is blocked for its content, or failed by chance."""
        blocked = type(self.outcome) is JudgeError and self.has_bill
        return blocked or isinstance(self.outcome, Resend | RateLimited)

    @property
    def fault(self) -> str:
        if isinstance(self.outcome, JudgeError):
            return failure_text(self.outcome)
        return self.outcome.warning or "The service gave no count of tokens."


@dataclass(frozen=True)
class JobReview:
    """What one job's results say about the service."""

    job: BatchJob
    asking: Asking
    requests: Sequence[EndedRequest]
    earlier: Sequence[Lesson]
    """Those of the judge's other jobs, the oldest first."""
    fallbacks: Sequence[str]
    """See `BatchService.fallbacks`."""
    uploads_are_active: bool

    def lesson(self) -> tuple[Lesson | None, str | None]:
        """The lesson, if the job says anything, and why to stop, if there is nothing else to try."""
        videos = [each for each in self.requests if each.is_about_video]
        refused = [each for each in videos if isinstance(each.outcome, UploadRefused)]
        if len(refused) > _MOST_FAILED_REQUESTS * len(videos):
            return self._uploads_refused(refused[0])
        if failure := self._failure():
            return failure
        good = [each for each in videos or self.requests if each.is_good]
        if videos and len(good) >= _VOTES_TO_PROVE:
            return Lesson("proved"), None
        if self.asking.is_trial and not good and len(self.requests) >= _VOTES_TO_PROVE:
            return self._fruitless((videos or self.requests)[0])
        return None, None

    def _failure(self) -> tuple[Lesson, str | None] | None:
        telling = self._telling()
        if found := self._too_many(telling, lambda each: each.is_unusable, _MOST_BAD_REPLIES):
            return self._next_way(f"{found.share} in a batch job got an unusable reply: {found.fault}")
        if found := self._too_many(telling, lambda each: each.is_doubted, _MOST_BAD_REPLIES):
            return Lesson("failed"), (
                f"{found.share} in a batch job got a doubtful vote: {found.fault} "
                "If it happens again, use another --stevo-tier."
            )
        if found := self._too_many(telling, lambda each: each.is_unanswered, _MOST_FAILED_REQUESTS):
            reason = f"{found.share} in a batch job failed: {found.fault}"
            if all(each.is_rejected for each in self.requests):  # so the cause is in every request
                return self._next_way(reason)
            return Lesson("failed"), reason
        votes = [each for each in telling if each.is_about_video and each.is_good]
        if self.asking.is_trial and votes and not any(each.has_bill for each in votes):
            return Lesson("failed"), (
                "The batch service counted no tokens, so neither the budget nor the videos' arrival can be "
                "checked. Check any proxy in between, or use another --stevo-tier."
            )
        return None

    def _telling(self) -> list[EndedRequest]:
        """The requests whose fate says something about the service."""
        requests = [each for each in self.requests if not each.says_nothing]
        if self.asking.stage != "retrial":  # second tries may be just the few videos that always fail
            requests = [each for each in requests if not each.failed_before]
        needed = [each for each in requests if each.ballot.purpose != "diagnosis"]
        # Diagnoses must not cost a run its verdicts, so they count only in a trial of their own.
        return requests if self.asking.is_trial and not needed else needed

    def _too_many(
        self, requests: Sequence[EndedRequest], is_bad: Callable[[EndedRequest], bool], most: float
    ) -> "_BadShare | None":
        """Looks at the videos and at each question apart, so that good predictions hide no bad votes."""
        groups = {"about videos": [each for each in requests if each.is_about_video]}
        for each in requests:
            groups.setdefault(f"for {each.ballot.question.name}", []).append(each)
        for name, group in groups.items():
            bad = list(filter(is_bad, group))
            if len(bad) > most * len(group) and self._blames_the_service(bad, requests):
                return _BadShare(f"{len(bad):,} of {len(group):,} requests {name}", bad[0].fault)
        return None

    def _blames_the_service(self, bad: Iterable[EndedRequest], requests: Collection[EndedRequest]) -> bool:
        if len({each.ballot.request.media.sha256 for each in bad}) >= _MEDIA_TO_BLAME_THE_SERVICE:
            return True
        return self.asking.is_trial and all(each.is_unusable for each in requests)

    def _next_way(self, reason: str) -> tuple[Lesson, str | None]:
        if not any(each.ballot.request.schema for each in self.requests):
            return Lesson("failed"), f"{reason} Use another --stevo-tier or another judge."
        for count, field in enumerate(self.fallbacks, start=1):
            if field not in self.job.omitted_fields:
                return Lesson("failed", avoid=list(self.fallbacks[:count])), None
        # No way was better than the first, so a later try starts from that again.
        return Lesson("failed", avoid=[]), (
            f"{reason} Asking with no schema did not help, so nothing more is bought. "
            "Use another --stevo-tier or another judge."
        )

    def _uploads_refused(self, example: EndedRequest) -> tuple[Lesson, str | None]:
        happened_before = bool(self.earlier) and self.earlier[-1].outcome == "expired"
        if not self.uploads_are_active and not happened_before:
            return Lesson("expired"), None
        when = "that are still active" if self.uploads_are_active else "in two jobs in a row"
        return Lesson("expired"), (
            f"The batch service denied access to uploads {when}. This usually means an unpaid bill, or a key "
            f"that may not use the Files API: check the project's billing and the key. {example.fault}"
        )

    def _fruitless(self, example: EndedRequest) -> tuple[Lesson, str | None]:
        in_a_row = itertools.takewhile(lambda lesson: lesson.outcome == "fruitless", reversed(self.earlier))
        trials = 1 + len(list(in_a_row))
        if trials < _MOST_FRUITLESS_TRIALS:
            return Lesson("fruitless"), None
        return Lesson("fruitless"), f"{trials} trial jobs in a row brought no vote: {example.fault}"


@dataclass(frozen=True)
class _BadShare:
    share: str
    fault: str
