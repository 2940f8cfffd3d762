"""Collecting a batch job: finding it at the service, storing its votes and deleting its uploads."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from stevo_plugin.clock import Clock
from stevo_plugin.errors import failure_text
from stevo_plugin.judges.batches import BatchResults, BatchService, BatchStatus, ResultsMissing
from stevo_plugin.judges.interface import (
    FatalError,
    Judge,
    JudgeError,
    RateLimited,
    Reply,
    Tokens,
    UnusableReply,
)
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.responses import Resend
from stevo_plugin.text import counted
from stevo_plugin.voting.batch_jobs import BatchJob, FailureKind, JobLog, RequestFailure
from stevo_plugin.voting.caller import vote_in
from stevo_plugin.voting.deliberation import Ballot, VotingContext
from stevo_plugin.voting.estimate import TokenForecast
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

# How long a job whose creation got no answer is given to appear.
_APPEARING_SECONDS = 20
# How long the service keeps an upload, and a job's results.
_UPLOAD_SECONDS = 48 * 3600
_RESULTS_SECONDS = 6 * 7 * 24 * 3600
_DELETIONS_AT_ONCE = 16
_VIDEOS_TO_BLAME_THE_SET_UP = 3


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
                results = await _fetch_results(job, service, status, keep_waiting=keep_waiting)
                self._end(job, judge, status, results)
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

    def _end(self, job: BatchJob, judge: Judge, status: BatchStatus, results: BatchResults) -> None:
        ballots = job.ballots(judge)
        why_no_result, maybe_billed = _without_result(job, status, results)
        lost = ballots.keys() - results.outcomes.keys() if maybe_billed else set()
        outcomes = {
            key: _vote_or_error(ballot, results.outcomes.get(key) or Resend(why_no_result))
            for key, ballot in ballots.items()
        }
        failures = self._store_votes(job, ballots, outcomes)
        usage = self._usage_by_run(job, ballots, results, outcomes, lost)
        errors = {key: each for key, each in outcomes.items() if isinstance(each, JudgeError)}
        failed_before = JobLog(self.context.store).failures(judge)
        if reason := _common_fault(job, status, ballots, errors, failed_before):
            failures |= dict.fromkeys(errors, RequestFailure("fatal", reason))
        if job.has("ended"):  # another process was quicker
            return
        for key in outcomes.keys() - errors.keys():
            self.forecast.observe(judge, results.outcomes[key].tokens)
        job.write("failures", {key: asdict(failure) for key, failure in failures.items()})
        job.write("spent", sum(usage.values(), Usage()).cost_usd)
        reply_sizes = [each.tokens.output for each in results.outcomes.values() if each.tokens]
        ending: dict[str, Any] = {
            "state": status.state,
            "refused": sorted(results.refused),
            "billed": [len(reply_sizes), sum(reply_sizes)],
            "usage": {run: asdict(each) for run, each in usage.items()},
        }
        if lost or (not results.outcomes and status.state != "cancelled"):
            ending |= {"warning": why_no_result, "lost": len(lost)}
        job.write_first("ended", ending)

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
    job: BatchJob, service: BatchService, status: BatchStatus, *, keep_waiting: bool
) -> BatchResults:
    try:
        return await service.results(status, job.refused)
    except ResultsMissing as error:
        if not keep_waiting:
            return BatchResults(reason=failure_text(error), lost=True)
        raise ResultsMissing(
            f"{failure_text(error)} The job is paid for, so it stays pending. To give it up and buy its "
            "votes again, run `stevo jobs --cancel`."
        ) from None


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


def _common_fault(
    job: BatchJob,
    status: BatchStatus,
    ballots: Mapping[str, Ballot],
    errors: Mapping[str, JudgeError],
    failed_before: Collection[str],
) -> str | None:
    """Why the job's failed requests must not simply be sent again."""
    if status.state == "cancelled":
        return f"The batch job {job.label} was cancelled."
    # A job of second tries may hold nothing but the few videos that always fail.
    asked = [key for key, b in ballots.items() if b.purpose == "verdict" and key not in failed_before]
    if len({ballots[key].request.media.sha256 for key in asked}) < _VIDEOS_TO_BLAME_THE_SET_UP:
        return None
    if any(key not in errors or isinstance(errors[key], Resend | RateLimited) for key in asked):
        return None
    return f"All {len(asked):,} requests about videos in a batch job failed: {failure_text(errors[asked[0]])}"
