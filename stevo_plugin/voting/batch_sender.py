"""Getting a planned batch job accepted by the service, with each step written down before it is taken."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from stevo_plugin.clock import Clock
from stevo_plugin.errors import failure_text
from stevo_plugin.judges.batch_submission import JobSubmission
from stevo_plugin.judges.batches import BatchService, is_record_of
from stevo_plugin.judges.interface import Judge, JudgeError, RateLimited
from stevo_plugin.voting.batch_jobs import BatchJob, JobLog
from stevo_plugin.voting.batch_notes import Sender
from stevo_plugin.voting.batch_planner import TRIES, JobPlan
from stevo_plugin.voting.caller import Halted
from stevo_plugin.voting.forecast import TokenForecast
from stevo_plugin.voting.media_cache import MediaCache

# Uploads last two days, and a job may wait as long, so they must not age before it is accepted.
_LONGEST_HOLD = 6 * 3600.0
_LONGEST_REFUSAL = 3600.0
_REPORT = "This is a fault in pytest-stevo or in the vote store. Report it, and use another --stevo-tier."


class SendingRecord:
    """The sender's side of a job's notes."""

    def __init__(self, job: BatchJob, clock: Clock) -> None:
        self._job, self._clock, self._sender = job, clock, job.sender
        self.label = job.label
        self._keys = list(job.requests)
        self._reserved_each = self._sender.reserved / len(self._keys)

    @property
    def omitted_fields(self) -> Collection[str]:
        return self._job.omitted_fields

    def field_refused(self, field: str) -> None:
        self._job.write("refused", sorted({*self._job.refused_fields, field}))

    def uploading(self, file_name: str) -> None:
        self._sender.files.append(file_name)
        self._save(durable=False)

    def creating(self, input_name: str | None, keys: Collection[str]) -> bool:
        self._sender.input = input_name
        self._sender.reserved = self._reserved_each * len(keys)
        self._sender.omitted = [key for key in self._keys if key not in keys]
        self._save()
        self._job.write_first("decision", {"create": True})
        return self._job.read("decision")["create"] and not self._job.has("ended")

    def leave(self, *, in_doubt: bool, fault: str) -> None:
        self._sender.left = True
        self._sender.uncreated = not in_doubt
        self._sender.fault = fault
        self._save()
        self._job.erase("cleaned")  # by a process that took this one for dead, before the last uploads

    def _save(self, *, durable: bool = True) -> None:
        self._sender.seen = self._clock.now()
        self._job.write("sender", asdict(self._sender), durable=durable)


@dataclass
class Draft:
    """A job that is claimed, and that the service has not yet accepted."""

    job: BatchJob
    judge: Judge
    service: BatchService
    submission: JobSubmission
    since: float
    alone_since: float
    """Since when none of the store's other jobs has been in the queue."""
    fault: str = ""


class JobSender:
    """Holds at most one draft for each judge. `offer` it until it is accepted, or `give_up`.

    It counts its purchases in memory, so that no fault in the store's records can make it buy without end.
    """

    def __init__(
        self, log: JobLog, media: MediaCache, forecast: TokenForecast, clock: Clock, attempts: int
    ) -> None:
        self._log, self._media, self._forecast = log, media, forecast
        self._clock, self._attempts = clock, attempts
        self.drafts: dict[Judge, Draft] = {}
        self.unsendable: dict[str, Exception] = {}
        """By key, the requests whose media could not be uploaded."""
        self._job_tokens: dict[Judge, int] = {}
        self._purchases: Counter[str] = Counter()
        """By key, how many of its jobs may have held that request."""

    def job_tokens(self, judge: Judge, service: BatchService) -> int:
        """The most input tokens for the next job, which is less once the queue has refused a job's size."""
        return self._job_tokens.get(judge, service.job_tokens)

    def is_draft(self, job: BatchJob) -> bool:
        return any(draft.job.id == job.id for draft in self.drafts.values())

    def claim(self, plan: JobPlan, runs: Mapping[str, str], service: BatchService) -> Draft | None:
        """`runs` names each ballot's run, by key. None if another process has just added a job.

        Raises `Halted` rather than buy a request once more than it may be tried.
        """
        if any(self._purchases[ballot.key] >= TRIES for ballot in plan.ballots):
            raise Halted(
                f"A request was in {TRIES} batch jobs, and the store shows neither its vote nor why it "
                f"failed, so nothing more is bought. {_REPORT}"
            )
        now, judge = self._clock.now(), plan.ballots[0].judge
        job = self._log.claim(plan.ballots, runs, plan.asking, Sender.here(now, plan.reserved), service)
        if job is None:
            return None
        requests = {ballot.key: ballot.request for ballot in plan.ballots}
        record = SendingRecord(job, self._clock)
        submission = JobSubmission(
            service, requests, record, self._clock, self._attempts, self._media.require_whole
        )
        self.drafts[judge] = Draft(job, judge, service, submission, since=now, alone_since=now)
        return self.drafts[judge]

    async def offer(self, draft: Draft, deadline: float) -> bool:
        """Whether the job may now be at the service. While the queue is full, the draft stays.

        Raises `Halted` if the service will not take it.
        """
        if not is_record_of(draft.job.judge, draft.judge):
            # Its failures would be overlooked, and each later command would buy them again.
            raise Halted(
                f"A batch job's record does not match {draft.judge.name}, so it is not sent. {_REPORT}"
            )
        submission, now = draft.submission, self._clock.now()
        others_queued = any(
            job.has("status") and job.judge["name"] == draft.judge.name for job in self._log.out
        )
        if others_queued:
            draft.alone_since = now
        try:
            self.unsendable |= await submission.upload()
            status = await submission.create(shrink=not others_queued, seconds=deadline - now)
        except RateLimited as error:
            draft.fault = failure_text(error)
            if now - draft.alone_since > _LONGEST_REFUSAL:
                raise Halted(f"The service has refused a batch job for an hour: {draft.fault}") from None
            if now - draft.since > _LONGEST_HOLD:
                await self.give_up(draft)
            return False
        except JudgeError as error:
            if not submission.in_doubt:
                raise Halted(f"The batch job could not be sent: {failure_text(error)}") from None
            draft.fault = failure_text(error)
            self._purchases.update(submission.requests.keys())
            await self.give_up(draft)
            return True
        if status is None:
            await self.give_up(draft)
            return False
        self._purchases.update(submission.requests.keys())
        draft.job.write("status", {"name": status.name, "state": "queued" if status.ended else status.state})
        del self.drafts[draft.judge]
        self._adjust_job_tokens(draft)
        return True

    async def give_up(self, draft: Draft) -> None:
        """Leave the job to the collector, which finds it or deletes its uploads."""
        del self.drafts[draft.judge]
        draft.submission.record.leave(in_doubt=draft.submission.in_doubt, fault=draft.fault)
        if not draft.submission.in_doubt:
            await draft.submission.discard()

    def _adjust_job_tokens(self, accepted: Draft) -> None:
        judge = accepted.judge
        if accepted.submission.shrunk:
            ballots = accepted.job.ballots(judge).values()
            self._job_tokens[judge] = sum(self._forecast.likely(ballot).input for ballot in ballots)
        elif judge in self._job_tokens:  # the refusals may have had another cause
            self._job_tokens[judge] = min(2 * self._job_tokens[judge], accepted.service.job_tokens)
