"""Collecting a batch job: finding it at the service, storing its votes and deleting its uploads."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from stevo_plugin.clock import Clock
from stevo_plugin.errors import failure_text
from stevo_plugin.judges.batches import BatchResults, BatchService, BatchStatus, ResultsMissing, UploadRefused
from stevo_plugin.judges.interface import (
    FatalError,
    Judge,
    JudgeError,
    Reply,
    Tokens,
    UnusableReply,
)
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.responses import Resend
from stevo_plugin.text import counted
from stevo_plugin.voting.batch_jobs import CHECK_RUN, BatchJob, JobLog
from stevo_plugin.voting.batch_notes import FailureKind, Lesson, RequestFailure
from stevo_plugin.voting.batch_trial import EndedRequest, JobReview, is_mostly_garbled
from stevo_plugin.voting.caller import vote_in
from stevo_plugin.voting.deliberation import Ballot, VotingContext
from stevo_plugin.voting.forecast import VOTES_TO_MEASURE, TokenForecast
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

# How long a job whose creation got no answer is given to appear.
_APPEARING_SECONDS = 20
# How long the service keeps an upload, and a job's results.
_UPLOAD_SECONDS = 48 * 3600
_RESULTS_SECONDS = 6 * 7 * 24 * 3600
_DELETIONS_AT_ONCE = 16


@dataclass
class Collector:
    """Several processes may collect one job, and repeatedly."""

    context: VotingContext
    prices: Prices
    forecast: TokenForecast
    clock: Clock

    async def look_at(self, job: BatchJob, judge: Judge, service: BatchService, *, cancel: bool) -> None:
        age = self.clock.now() - job.sender.seen
        if not job.has("ended") and (status := await self._status(job, service)):
            wanted = bool(job.claimed) and not cancel
            if not wanted and not status.ended:
                await service.cancel(status.name)
                status = await service.status(status.name)
            note = {"name": status.name, "state": status.state}
            if status.name and job.read("status") != note:
                job.write("status", note)
            if status.ended:
                keep_waiting = wanted and age <= _RESULTS_SECONDS
                ballots = job.ballots(judge)
                results = await _fetch_results(job, ballots, service, status, keep_waiting=keep_waiting)
                await self._end(job, judge, service, ballots, status, results)
        if job.has("ended"):
            job.erase("ballots")
            await _delete_uploads(service, job.sender.files, age)
            job.write("cleaned", True, durable=False)

    async def _status(self, job: BatchJob, service: BatchService) -> BatchStatus | None:
        """None while it is being sent, and for a job that turns out never to have been."""
        note = job.read("status")
        if not note:
            return await self._status_of_unconfirmed(job, service)
        status = await service.status(note["name"])
        if status.state != "lost":
            return status
        return await _find(job, service) or BatchStatus("", "lost")

    async def _status_of_unconfirmed(self, job: BatchJob, service: BatchService) -> BatchStatus | None:
        """For a job that the service has not been seen to accept."""
        if not job.sender.is_gone(self.clock.now()):
            return None
        job.write_first("decision", {"create": False})
        if job.sender.uncreated or not job.read("decision")["create"]:
            job.write_first("ended", {"state": "not sent", "usage": {}, "refused": []})
            return None
        if found := await _find(job, service):
            return found
        sender = job.sender
        if self.clock.now() - sender.seen < _APPEARING_SECONDS:
            return None
        if sender.input:  # without which a request that is still on its way cannot become a job
            await service.delete(sender.input)
        return await service.find(job.label) or BatchStatus("", "lost")

    async def _end(
        self,
        job: BatchJob,
        judge: Judge,
        service: BatchService,
        ballots: Mapping[str, Ballot],
        status: BatchStatus,
        results: BatchResults,
    ) -> None:
        why_no_result, maybe_billed = _without_result(job, status, results)
        lost = ballots.keys() - results.outcomes.keys() if maybe_billed else set()
        outcomes = {
            key: _vote_or_error(ballot, results.outcomes.get(key) or Resend(why_no_result))
            for key, ballot in ballots.items()
        }
        distrusted = _distrusted(job, ballots, results, outcomes)
        failures = self._store_votes(job, ballots, outcomes | distrusted)
        usage = self._usage_by_run(job, ballots, results, outcomes, lost)
        lesson, stop = None, None
        if status.state == "cancelled":
            cancelled = RequestFailure("fatal", f"The batch job {job.label} was cancelled.")
            failures |= {key: cancelled for key, each in outcomes.items() if isinstance(each, JudgeError)}
        else:
            lesson, stop = await self._review(job, judge, service, ballots, outcomes, results)
        if job.has("ended"):  # another process was quicker
            return
        if job.runs != [CHECK_RUN]:  # whose replies are shorter than real ones
            for key, outcome in outcomes.items():
                if isinstance(outcome, Vote):
                    self.forecast.observe(judge, results.outcomes[key].tokens)
        job.write("failures", {key: asdict(failure) for key, failure in failures.items()})
        if stop:
            job.write("stop", stop)
        job.write("spent", sum(usage.values(), Usage()).cost_usd)
        reply_sizes = _reply_sizes(ballots, results)
        ending: dict[str, Any] = {
            "state": status.state,
            "refused": sorted(results.refused),
            "lesson": asdict(lesson) if lesson else None,
            "billed": [len(reply_sizes), sum(reply_sizes)],
            "usage": {run: asdict(each) for run, each in usage.items()},
        }
        if lost or (not results.outcomes and status.state != "cancelled"):
            ending |= {"warning": why_no_result, "lost": len(lost)}
        job.write_first("ended", ending)

    async def _review(
        self,
        job: BatchJob,
        judge: Judge,
        service: BatchService,
        ballots: Mapping[str, Ballot],
        outcomes: Mapping[str, Vote | JudgeError],
        results: BatchResults,
    ) -> tuple[Lesson | None, str | None]:
        """What the job says about the service, and why to stop."""
        asking = job.asking
        if asking is None:
            return None, None
        log = JobLog(self.context.store)
        failed_before = {key for each in log.jobs_of(judge) if each.id != job.id for key in each.failures}
        billed = {key for key, each in results.outcomes.items() if each.tokens}
        requests = [
            EndedRequest(ballots[key], outcome, key in billed, key in failed_before)
            for key, outcome in outcomes.items()
        ]
        earlier = [lesson for each in log.jobs_of(judge) if (lesson := each.lesson)]
        uploads_are_active = False
        if job.sender.files and any(isinstance(each, UploadRefused) for each in outcomes.values()):
            uploads_are_active = await service.is_active(job.sender.files[0])  # the oldest
        return JobReview(job, asking, requests, earlier, service.fallbacks, uploads_are_active).lesson()

    def _store_votes(
        self, job: BatchJob, ballots: Mapping[str, Ballot], outcomes: Mapping[str, Vote | JudgeError]
    ) -> dict[str, RequestFailure]:
        """Returns the requests that gave no good vote."""
        failures, void = {}, job.void
        for key, outcome in outcomes.items():
            if isinstance(outcome, JudgeError):
                failures[key] = RequestFailure(_failure_kind(outcome), failure_text(outcome))
            elif key not in void:
                stored = self.context.store_vote(ballots[key], outcome)
                if stored.warning:
                    failures[key] = RequestFailure("doubted", stored.warning)
        return failures

    def _usage_by_run(
        self,
        job: BatchJob,
        ballots: Mapping[str, Ballot],
        results: BatchResults,
        outcomes: Mapping[str, Vote | JudgeError],
        lost: Collection[str],
    ) -> dict[str, Usage]:
        """A request whose result is lost is charged what was set aside for it."""
        usage: dict[str, Usage] = defaultdict(Usage)
        runs, reserved = job.requests, job.sender.reserved
        for key, run in runs.items():
            if key in results.outcomes:
                failed = isinstance(outcomes[key], JudgeError)
                usage[run] += self._usage(ballots[key], results.outcomes[key], failed=failed)
            elif key in lost:
                has_price = self.prices.cost(ballots[key].judge, Tokens()) is not None
                cost = reserved / len(runs) if has_price else None
                usage[run] += Usage(calls=1, failed_calls=1, cost_usd=cost)
        return usage

    def _usage(self, ballot: Ballot, outcome: Reply | JudgeError, *, failed: bool) -> Usage:
        billed = outcome.tokens or Tokens()
        cost: float | None = 0.0
        if outcome.tokens or isinstance(outcome, Reply):
            cost = self.prices.cost(ballot.judge, outcome.tokens or self.forecast.likely(ballot))
        return Usage(1, int(failed), billed.input, billed.output, billed.cached, cost)


async def _find(job: BatchJob, service: BatchService) -> BatchStatus | None:
    found = await service.find(job.label)
    if found is None and service.account(job.id) != job.account:
        raise FatalError(
            f"The job {job.label} was sent with another key, and this one cannot see it. Use that key, "
            f"or delete {job.folder.parent} to buy the votes that are out again."
        )
    return found


async def _fetch_results(
    job: BatchJob,
    ballots: Mapping[str, Ballot],
    service: BatchService,
    status: BatchStatus,
    *,
    keep_waiting: bool,
) -> BatchResults:
    """With `keep_waiting`, it raises unless they came whole."""
    requests = {key: ballot.request for key, ballot in ballots.items()}
    try:
        results = await service.results(status, requests, job.omitted_fields)
    except ResultsMissing as error:
        results = BatchResults(reason=failure_text(error), lost=True)
    if results.lost and keep_waiting:
        raise ResultsMissing(
            f"{results.reason} The job is paid for, so it stays pending. To give it up and buy its "
            "votes again, run `stevo jobs --cancel`."
        )
    return results


def _distrusted(
    job: BatchJob,
    ballots: Mapping[str, Ballot],
    results: BatchResults,
    outcomes: Mapping[str, Vote | JudgeError],
) -> dict[str, JudgeError]:
    """By key, the replies that look sound and are not kept, since most of the job's are garbled.

    Any text passes for a prediction, and every later run would hold its videos to it. A trial is cheap, so
    its votes go too.
    """
    replied = [key for key in ballots if isinstance(results.outcomes.get(key), Reply)]
    if not is_mostly_garbled([(ballots[key], outcomes[key]) for key in replied]):
        return {}
    is_trial = job.asking is not None and job.asking.is_trial
    return {
        key: Resend("Most replies in its batch job were garbled.")
        for key in replied
        if isinstance(outcomes[key], Vote) and (is_trial or ballots[key].purpose == "prediction")
    }


def _reply_sizes(ballots: Mapping[str, Ballot], results: BatchResults) -> list[int]:
    """The output tokens of each billed reply, usable or not, for the budget of later jobs."""
    sizes = {key: each.tokens.output for key, each in results.outcomes.items() if each.tokens}
    # A trial is mostly predictions, which may take far less thought than the votes that follow it.
    votes = [size for key, size in sizes.items() if key in ballots and ballots[key].purpose != "prediction"]
    return votes if len(votes) >= VOTES_TO_MEASURE else list(sizes.values())


async def _delete_uploads(service: BatchService, files: list[str], age: float) -> None:
    """Raises if any is left, unless they are so old that the service has deleted them itself."""
    left, errors = len(files), list[BaseException]()
    for start in range(0, len(files), _DELETIONS_AT_ONCE):
        group = files[start : start + _DELETIONS_AT_ONCE]
        outcomes = await asyncio.gather(*map(service.delete, group), return_exceptions=True)
        failed = [outcome for outcome in outcomes if outcome is not None]
        errors += failed
        left -= len(group) - len(failed)
        if len(failed) == len(group):
            break
    if errors and age < _UPLOAD_SECONDS:
        raise JudgeError(
            f"{counted(left, 'upload')} of a batch job could not be deleted: {failure_text(errors[0])} "
            "The next run tries again, and so does `stevo jobs`."
        )


def _without_result(job: BatchJob, status: BatchStatus, results: BatchResults) -> tuple[str, bool]:
    """Why a request of the job has no result, and whether it may have been billed all the same."""
    if status.state == "lost" and not job.has("status"):
        return f"The batch job was not accepted. {job.sender.fault}".strip(), False
    if status.state == "succeeded":
        what, maybe_billed = "gave no result", True
    elif status.state == "lost":
        what, maybe_billed = "is gone from the service", True
    else:
        what, maybe_billed = f"ended as {status.state}", results.lost
    return f"The batch job {what}. {results.reason}".strip(), maybe_billed


def _vote_or_error(ballot: Ballot, outcome: Reply | JudgeError) -> Vote | JudgeError:
    if isinstance(outcome, JudgeError):
        return outcome
    try:
        return vote_in(outcome, ballot)
    except UnusableReply as error:
        return error


def _failure_kind(error: JudgeError) -> FailureKind:
    if isinstance(error, UnusableReply):
        return "unusable"
    if isinstance(error, FatalError):
        return "fatal"
    blocked = type(error) is JudgeError and error.tokens
    return "final" if blocked else "again"
