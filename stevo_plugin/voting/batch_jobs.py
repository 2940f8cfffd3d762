"""The batch jobs of a vote store: their records, and collecting their results.

    jobs/000001.json   a job's plan. Whoever writes the next number first may buy the votes that it names
    jobs/<id>/         notes on it, in the order in which they appear:
        ballots        its requests, with all that is needed to turn a reply into a vote. Gone once it ends
        sender         who is sending it, and every file that may have been uploaded for it
        decision       written once: the sender goes on to create it, or another process has given it up
        status         the service's name for it, and its last known state
        void-*         keys whose votes an overwrite has refused
        failures       the requests that gave no good vote
        spent          its cost, for the budget of the runs that carry on from it
        ended          written once, after its votes are stored
        cleaned        its files at the service are deleted
        counted        written once, by the run that puts its usage in a summary

A run folder is named by its path from the store's parent. No file's time is read, and there is no lock.
Each file holds a checksum of its content, since a record that is misread could buy a job twice.
"""

import json
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.clock import Clock
from stevo_plugin.criteria.criterion import Question
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import StorageError, failure_text
from stevo_plugin.judges.batches import (
    BatchResults,
    BatchService,
    BatchStatus,
    Sender,
    delete_uploads,
    fetch_results,
    judge_record,
    without_result,
)
from stevo_plugin.judges.interface import (
    FatalError,
    Image,
    Judge,
    JudgeError,
    RateLimited,
    Reply,
    Request,
    Tokens,
    UnusableReply,
    Video,
)
from stevo_plugin.judges.prices import Prices
from stevo_plugin.judges.responses import Resend
from stevo_plugin.storage import json_bytes, write_bytes, write_once
from stevo_plugin.text import counted
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.caller import vote_in
from stevo_plugin.voting.deliberation import Ballot, VotingContext
from stevo_plugin.voting.estimate import TokenForecast
from stevo_plugin.voting.store import FORMAT, VoteStore
from stevo_plugin.voting.usage import Usage

_VERSION = 1
# How long a job whose creation got no answer is given to appear.
_APPEARING_SECONDS = 20
_VIDEOS_TO_BLAME_THE_SET_UP = 3


@dataclass(frozen=True)
class BatchJob:
    folder: Path
    id: str
    label: str
    """Its display name at the service."""
    judge: dict[str, Any]
    account: str
    runs: list[str]
    """The run folders that it was bought for."""
    refused: list[str]

    def read(self, note: str) -> Any:
        return _read(self.folder / f"{note}.json")

    def has(self, note: str) -> bool:
        return (self.folder / f"{note}.json").exists()

    def write(self, note: str, content: object, *, durable: bool = True) -> None:
        write_bytes(self.folder / f"{note}.json", _as_record(content), durable=durable)

    def write_first(self, note: str, content: Mapping[str, Any]) -> bool:
        """Whether this call was the first to write it."""
        signed = {**content, "writer": os.urandom(8).hex()}
        write_once(self.folder / f"{note}.json", _as_record(signed), durable=True)
        return bool(self.read(note)["writer"] == signed["writer"])

    def erase(self, note: str) -> None:
        with suppress(OSError):
            (self.folder / f"{note}.json").unlink()

    @property
    def sender(self) -> Sender:
        if (content := self.read("sender")) is None:
            raise _unreadable(self.folder / "sender.json", "it is absent")
        return Sender(**content)

    @property
    def state(self) -> str:
        if note := self.read("ended") or self.read("status"):
            return str(note["state"])
        return "not yet accepted" if self.has("decision") else "uploading"

    @property
    def warning(self) -> str:
        """What the user must hear of how it ended."""
        return str((self.read("ended") or {}).get("warning", ""))

    @property
    def void(self) -> set[str]:
        return {key for path in self.folder.glob("void-*.json") for key in _read(path)}

    @property
    def requests(self) -> dict[str, str]:
        """The key of each request that is out, with its run's name."""
        content, omitted = self.read("ballots"), set(self.sender.omitted)
        if self.has("ended"):
            return {}
        if content is None:
            raise _unreadable(self.folder / "ballots.json", "it is absent")
        return {key: run for key, run in content["runs"].items() if key not in omitted}

    @property
    def claimed(self) -> set[str]:
        """The keys of the votes that it will bring."""
        return self.requests.keys() - self.void

    @property
    def failures(self) -> dict[str, dict[str, str]]:
        """By key, a `kind` (again, unusable, final, fatal or doubted) and a `reason`."""
        failures = self.read("failures") or {}
        return {key: failures[key] for key in failures.keys() - self.void} if failures else {}

    @property
    def usage(self) -> dict[str, Usage]:
        """By run name."""
        return {run: Usage(**each) for run, each in (self.read("ended") or {"usage": {}})["usage"].items()}

    def ballots(self, judge: Judge) -> dict[str, Ballot]:
        """Those that are out, as they were sent, whether or not their items and files still exist."""
        content, ballots = self.read("ballots"), {}
        for key in self.requests:
            stem, _, index = key.rpartition("-")
            each = content["stems"][stem]
            prompt, properties = content["texts"][each["text"]]
            *evidence, (name, answer) = properties.items()
            question = Question(name=name, rubric="", evidence=dict(evidence), answer=answer)
            media: Video | Image = Image(path=Path(), sha256=each["media"])
            if each["video"]:
                media = Video(path=Path(), sha256=each["media"], info=VideoInfo(**each["video"]))
            request = Request(question=name, prompt=prompt, schema=question.schema, media=media)
            ballots[key] = Ballot(judge, question, request, each["purpose"], stem, int(index))
        return ballots


def _ballots_note(ballots: Iterable[Ballot], runs: Mapping[str, str]) -> dict[str, Any]:
    texts, stems = {}, {}
    for ballot in ballots:
        request, media = ballot.request, ballot.request.media
        text = [request.prompt, request.schema["properties"]]
        texts[digest := json_sha256(text)] = text
        video = asdict(media.info) if isinstance(media, Video) else None
        stems[ballot.stem] = {
            "purpose": ballot.purpose,
            "text": digest,
            "media": media.sha256,
            "video": video,
        }
    return {"runs": dict(runs), "stems": stems, "texts": texts}


class JobLog:
    """Every job of a store, in order. `refresh` loads those that other processes have added."""

    def __init__(self, store: VoteStore) -> None:
        self._folder = store.folder / FORMAT / "jobs"
        self.jobs: list[BatchJob] = []
        self._last = 0
        self.refresh()

    def refresh(self) -> None:
        listed = {int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal()}
        for number in sorted(number for number in listed if number > self._last):
            self._load(number)
        while self._path(self._last + 1).exists():  # a network file system's listing can be out of date
            self._load(self._last + 1)

    @property
    def out(self) -> list[BatchJob]:
        return [job for job in self.jobs if not job.has("ended")]

    def claims(self) -> dict[str, BatchJob]:
        """Read these before the votes: a job stores its votes before it stops claiming their keys."""
        return {key: job for job in self.out for key in job.claimed}

    def failures(self, judge: Judge) -> dict[str, list[dict[str, str]]]:
        found, record = defaultdict(list), judge_record(judge)
        for job in self.jobs:
            for key, failure in job.failures.items() if job.judge == record else ():
                found[key].append(failure)
        return dict(found)

    def billed(self, judge: Judge) -> list[tuple[int, int]]:
        """For each of the judge's jobs that has ended, its billed replies and their output tokens."""
        endings = (job.read("ended") for job in self.jobs if job.judge == judge_record(judge))
        return [tuple(ended["billed"]) for ended in endings if ended and "billed" in ended]

    def needs_attention(self, runs: Collection[str]) -> bool:
        return any(
            not job.has("cleaned") or (not job.has("counted") and any(run in runs for run in job.runs))
            for job in self.jobs
        )

    def claim(
        self,
        ballots: list[Ballot],
        runs: Mapping[str, str],
        reserved: float,
        service: BatchService,
        now: float,
    ) -> BatchJob | None:
        """Record a job before anything is sent. None if another process has added one since `refresh`."""
        judge, job_id = ballots[0].judge, os.urandom(8).hex()
        # A copy of this store that is a job behind arrives at the same label and finds that job, unless
        # it has begun an overwrite of its own.
        overwrites = sorted(plan.parent.name for plan in self._folder.parent.glob("overwrites/*/plan.json"))
        label = json_sha256([self.jobs[-1].label if self.jobs else job_id, sorted(runs), overwrites])[:24]
        endings = [job.read("ended") for job in self.jobs if job.judge["name"] == judge.name]
        plan: dict[str, Any] = {
            "id": job_id,
            "label": f"stevo-{label}",
            "judge": judge_record(judge),
            "account": service.account(job_id),
            "runs": sorted(set(runs.values())),
            "refused": sorted({name for ended in endings if ended for name in ended["refused"]}),
        }
        job, number = BatchJob(self._folder / job_id, **plan), self._last + 1
        job.write("ballots", _ballots_note(ballots, runs))
        job.write("sender", asdict(Sender.here(now, reserved)))
        write_once(self._path(number), _as_record(plan), durable=True)
        self._load(number)
        if self.jobs[-1].id == job_id:
            return job
        shutil.rmtree(job.folder, ignore_errors=True)
        return None

    def keys_among(self, stems: Collection[str]) -> dict[str, list[str]]:
        """By job id, the keys of those requests that are out or have failed."""
        keys = {job.id: sorted({*job.claimed, *job.failures}) for job in self.jobs}
        found = {job: [key for key in each if key.rpartition("-")[0] in stems] for job, each in keys.items()}
        return {job: each for job, each in found.items() if each}

    def make_void(self, keys_by_job: Mapping[str, list[str]], name: str) -> None:
        for job in self.jobs:
            if job.id in keys_by_job:
                job.write(f"void-{name}", keys_by_job[job.id])

    def forget_failures(self) -> None:
        for job in self.jobs:
            job.erase("failures")

    def forget_spending(self, runs: Collection[str] | None = None) -> None:
        for job in self.jobs:
            if runs is None or any(run in runs for run in job.runs):
                job.erase("spent")

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06}.json"

    def _load(self, number: int) -> None:
        if (plan := _read(path := self._path(number))) is None:
            raise _unreadable(path, "it is absent")
        self.jobs.append(BatchJob(self._folder / plan["id"], **plan))
        self._last = number


@dataclass
class Collector:
    """Stores a finished job's votes and deletes its uploads. Several processes may do so, and repeatedly."""

    context: VotingContext
    prices: Prices
    forecast: TokenForecast
    clock: Clock

    async def look_at(self, job: BatchJob, judge: Judge, service: BatchService, *, cancel: bool) -> None:
        age = self.clock.now() - job.sender.seen
        if not job.has("ended") and (status := await self._status(job, service)):
            if not (wanted := bool(job.claimed) and not cancel) and not status.ended:
                await service.cancel(status.name)
                status = await service.status(status.name)
            if status.name and job.read("status") != (note := {"name": status.name, "state": status.state}):
                job.write("status", note)
            if status.ended:
                results = await fetch_results(service, status, job.refused, age, wanted=wanted)
                self._end(job, judge, status, results)
        if job.has("ended"):
            job.erase("ballots")
            await delete_uploads(service, job.sender.files, age)
            job.write("cleaned", True, durable=False)

    async def _status(self, job: BatchJob, service: BatchService) -> BatchStatus | None:
        """None while it is being sent, and for a job that turns out never to have been."""
        if (note := job.read("status")) and (status := await service.status(note["name"])).state != "lost":
            return status
        if not note:
            if not job.sender.is_gone(self.clock.now()):
                return None
            job.write_first("decision", {"create": False})
            if job.sender.uncreated or not job.read("decision")["create"]:
                job.write_first("ended", {"state": "not sent", "usage": {}, "refused": []})
                return None
        if found := await service.find(job.label):
            return found
        if service.account(job.id) != job.account:
            raise FatalError(
                f"The job {job.label} was sent with another key, and this one cannot see it. Use that key, "
                f"or delete {job.folder.parent} to buy the votes that are out again."
            )
        if not note:
            if self.clock.now() - (sender := job.sender).seen < _APPEARING_SECONDS:
                return None
            if sender.input:  # without which a request that is still on its way cannot become a job
                await service.delete(sender.input)
            if found := await service.find(job.label):
                return found
        return BatchStatus("", "lost")

    def _end(self, job: BatchJob, judge: Judge, status: BatchStatus, results: BatchResults) -> None:
        runs, ballots, void = job.requests, job.ballots(judge), job.void
        usage: dict[str, Usage] = defaultdict(Usage)
        errors: dict[str, JudgeError] = {}
        failures: dict[str, dict[str, str]] = {}
        ending, maybe_billed = without_result(status, results, job.sender, accepted=job.has("status"))
        lost = ballots.keys() - results.outcomes.keys() if maybe_billed else set()
        for key, ballot in ballots.items():
            outcome = results.outcomes.get(key) or Resend(ending)
            try:
                if not isinstance(outcome, Reply):
                    raise outcome
                vote = vote_in(outcome, ballot)
                self.forecast.observe(judge, outcome.tokens)
                if key not in void and (warning := self.context.keep(ballot, vote).warning):
                    failures[key] = {"kind": "doubted", "reason": warning}
            except JudgeError as error:
                errors[key] = error
                failures[key] = {"kind": _failure_kind(error), "reason": failure_text(error)}
            if key in results.outcomes:
                usage[runs[key]] += self._usage(ballot, outcome, failed=key in errors)
            elif key in lost:
                priced = self.prices.cost(judge, Tokens()) is not None
                usage[runs[key]] += Usage(1, 1, cost_usd=job.sender.reserved / len(runs) if priced else None)
        if reason := _common_fault(job, status, ballots, errors, JobLog(self.context.store).failures(judge)):
            failures |= {key: {"kind": "fatal", "reason": reason} for key in errors}
        if job.has("ended"):  # another process was quicker
            return
        job.write("failures", failures)
        job.write("spent", sum(usage.values(), Usage()).cost_usd)
        sizes = [each.tokens.output for each in results.outcomes.values() if each.tokens]
        note: dict[str, Any] = {"state": status.state, "refused": sorted(results.refused)}
        note["billed"] = [len(sizes), sum(sizes)]
        if lost:
            note["warning"] = (
                f"The results of {counted(len(lost), 'request')} in {job.label} are lost. The cost that was "
                f"set aside counts as spent, and votes that are still needed are bought again. {ending}"
            )
        elif not results.outcomes and status.state != "cancelled":
            note["warning"] = ending
        job.write_first("ended", note | {"usage": {run: asdict(each) for run, each in usage.items()}})

    def _usage(self, ballot: Ballot, outcome: Reply | JudgeError, *, failed: bool) -> Usage:
        billed = outcome.tokens or Tokens()
        cost: float | None = 0.0
        if outcome.tokens or isinstance(outcome, Reply):
            cost = self.prices.cost(ballot.judge, outcome.tokens or self.forecast.likely(ballot))
        return Usage(1, int(failed), billed.input, billed.output, billed.cached, cost)


def _failure_kind(error: JudgeError) -> str:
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


def states_of(jobs: Collection[BatchJob]) -> str:
    """For example `2 batch jobs (1 running, 1 queued)`."""
    states = Counter(job.state for job in jobs)
    listed = ", ".join(f"{count} {state}" if len(jobs) > 1 else state for state, count in states.items())
    return f"{counted(len(jobs), 'batch job')} ({listed})"


def _as_record(content: object) -> bytes:
    return json_bytes({"version": _VERSION, "checksum": _checksum(content), "content": content}, indent=None)


def _checksum(content: object) -> str:
    """It covers the order of keys too, since the last property of a schema is its answer."""
    return json_sha256(json.dumps(content))[:16]


def _read(path: Path) -> Any:
    """None if there is no such record."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise _unreadable(path, error) from error
    match record:
        case {"version": int(version)} if version != _VERSION:
            raise _unreadable(path, f"it has version {version}, and this release reads {_VERSION}")
        case {"checksum": checksum, "content": content} if checksum == _checksum(content):
            return content
    raise _unreadable(path, "it is damaged or was edited")


def _unreadable(path: Path, cause: object) -> StorageError:
    return StorageError(
        f"Cannot read the batch job's record {path} ({cause}). Restore it, or delete the store's jobs "
        "folder, after which the votes of any job that is still out are bought again."
    )
