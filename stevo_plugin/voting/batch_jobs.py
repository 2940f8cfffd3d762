"""The batch jobs of a vote store, as it records them.

    jobs/000001.json   a job's plan. Whoever writes the next number first may buy the votes that it names
    jobs/<id>/         notes on it, in the order in which they appear:
        plan           a copy of the plan, in case that is deleted, or replaced by another store's
        asking         whether it is a trial, and how its requests are written
        ballots        its requests, with all that is needed to turn a reply into a vote. Gone once it ends
        sender         who is sending it, and every file that may have been uploaded for it
        decision       written once: the sender goes on to create it, or another process has given it up
        refused        optional fields for which the service would not create it
        status         the service's name for it, and its last known state
        void-*         keys whose votes an overwrite has refused
        failures       the requests that gave no good vote
        stop           why no further job may be sent for its judge
        spent          its cost, for the budget of the runs that carry on from it
        ended          written once, after its votes are stored, with its usage and its lesson
        cleaned        its files at the service are deleted
        counted        written once, by the run that puts its usage in a summary

A run folder is named by its path from the store's parent. No file's time is read, and there is no lock.
"""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import StorageError
from stevo_plugin.judges.batches import BatchService, is_record_of, judge_record
from stevo_plugin.judges.interface import Judge
from stevo_plugin.storage import write_bytes, write_once
from stevo_plugin.text import counted
from stevo_plugin.voting.batch_findings import JobResultsLost, JobWithoutResults
from stevo_plugin.voting.batch_notes import Asking, Lesson, RequestFailure, Sender, ballot_in, ballots_note
from stevo_plugin.voting.batch_records import read_record, record_bytes, require_record, unreadable_record
from stevo_plugin.voting.deliberation import Ballot
from stevo_plugin.voting.store import FORMAT, VoteStore, request_stem
from stevo_plugin.voting.usage import Usage

CHECK_RUN = "stevo check --live"
"""What stands for a run folder in the job of a live check."""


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
    """The optional fields that it was planned without."""

    def read(self, note: str) -> Any:
        return read_record(self._path(note))

    def has(self, note: str) -> bool:
        return self._path(note).exists()

    def write(self, note: str, content: object, *, durable: bool = True) -> None:
        write_bytes(self._path(note), record_bytes(content), durable=durable)

    def write_first(self, note: str, content: Mapping[str, Any]) -> bool:
        """Whether this call was the first to write it."""
        writer = os.urandom(8).hex()
        write_once(self._path(note), record_bytes({**content, "writer": writer}), durable=True)
        return bool(self.read(note)["writer"] == writer)

    def erase(self, note: str) -> None:
        with suppress(OSError):
            self._path(note).unlink()

    def is_for(self, runs: Collection[str]) -> bool:
        return any(run in runs for run in self.runs)

    @property
    def sender(self) -> Sender:
        return Sender(**require_record(self._path("sender")))

    @property
    def ending(self) -> dict[str, Any]:
        """The `ended` note. Empty while the job is out."""
        return self.read("ended") or {}

    @property
    def asking(self) -> Asking | None:
        """None for a job from before there were trials, which asked in a way that is no longer used."""
        note = self.read("asking")
        return Asking(**note) if note else None

    @property
    def lesson(self) -> Lesson | None:
        lesson = self.ending.get("lesson")
        return Lesson(**lesson) if lesson else None

    @property
    def omitted_fields(self) -> set[str]:
        """The optional fields that its requests leave out."""
        return {*self.refused, *(self.read("refused") or ())}

    @property
    def refused_fields(self) -> set[str]:
        """Those that the service refused, as it created the job or as it ran it."""
        return {*(self.read("refused") or ()), *self.ending.get("refused", ())}

    @property
    def state(self) -> str:
        if note := self.ending or self.read("status"):
            return str(note["state"])
        return "not yet accepted" if self.has("decision") else "uploading"

    @property
    def finding(self) -> JobResultsLost | JobWithoutResults | None:
        """What the user must hear of how it ended."""
        ending = self.ending
        if "warning" not in ending:
            return None
        if ending.get("lost"):
            return JobResultsLost(self.label, ending["lost"], ending["warning"])
        return JobWithoutResults(ending["warning"])

    @property
    def void(self) -> set[str]:
        return {key for path in self.folder.glob("void-*.json") for key in read_record(path)}

    @property
    def requests(self) -> dict[str, str]:
        """The key of each request that is out, with its run's name."""
        # Read before `ended` is looked for, because another process erases it just after writing that.
        ballots, omitted = self.read("ballots"), set(self.sender.omitted)
        if self.has("ended"):
            return {}
        if ballots is None:
            raise unreadable_record(self._path("ballots"), "it is absent")
        return {key: run for key, run in ballots["runs"].items() if key not in omitted}

    @property
    def claimed(self) -> set[str]:
        """The keys of the votes that it will bring."""
        return self.requests.keys() - self.void

    @property
    def failures(self) -> dict[str, RequestFailure]:
        """By key."""
        failures = self.read("failures")
        if not failures:
            return {}
        return {key: RequestFailure(**failures[key]) for key in failures.keys() - self.void}

    @property
    def usage(self) -> dict[str, Usage]:
        """By run name."""
        return {run: Usage(**each) for run, each in self.ending.get("usage", {}).items()}

    @property
    def committed(self) -> float:
        """The dollars that count against a budget: what is set aside, and later what it cost."""
        if self.has("ended"):
            return self.read("spent") or 0.0
        return self.sender.reserved

    def ballots(self, judge: Judge) -> dict[str, Ballot]:
        """Those that are out, as they were sent, whether or not their items and files still exist."""
        note = self.read("ballots")
        return {key: ballot_in(note, key, judge) for key in self.requests}

    def _path(self, note: str) -> Path:
        return self.folder / f"{note}.json"


class JobLog:
    """Every job of a store, in order. `refresh` loads those that other processes have added."""

    def __init__(self, store: VoteStore) -> None:
        self._folder = store.folder / FORMAT / "jobs"
        self.jobs: list[BatchJob] = []
        self._last = 0
        self._numbers: dict[str, int] = {}
        """Each loaded job's place in the order, by id."""
        self.refresh()

    def refresh(self) -> None:
        # A plan is written before its job's decision, so these are listed first.
        decided = [note.parent for note in self._folder.glob("*/decision.json")]
        listed = {int(path.stem) for path in self._folder.glob("*.json") if path.stem.isdecimal()}
        for number in sorted(number for number in listed if number > self._last):
            self._load(number)
        while self._path(self._last + 1).exists():  # a network file system's listing can be out of date
            self._load(self._last + 1)
        for folder in decided:
            if folder.name not in self._numbers:
                self._recover(folder)

    @property
    def out(self) -> list[BatchJob]:
        return [job for job in self.jobs if not job.has("ended")]

    def claims(self) -> dict[str, BatchJob]:
        """Read these before the votes: a job stores its votes before it stops claiming their keys."""
        return {key: job for job in self.out for key in job.claimed}

    def jobs_of(self, judge: Judge) -> list[BatchJob]:
        return [job for job in self.jobs if is_record_of(job.judge, judge)]

    def failures(self, judge: Judge) -> dict[str, list[RequestFailure]]:
        """By key, the oldest first."""
        found = defaultdict(list)
        for job in self.jobs_of(judge):
            for key, failure in job.failures.items():
                found[key].append(failure)
        return dict(found)

    def billed(self, judge: Judge) -> list[tuple[int, int]]:
        """For each of the judge's jobs that has ended, its billed replies and their output tokens."""
        endings = (job.ending for job in self.jobs_of(judge))
        return [tuple(ending["billed"]) for ending in endings if "billed" in ending]

    def needs_attention(self, runs: Collection[str]) -> bool:
        """Whether a job is yet to be collected, or to be counted by one of these runs."""
        if not all(job.has("cleaned") for job in self.jobs):
            return True
        return any(job.is_for(runs) and not job.has("counted") for job in self.jobs)

    def claim(
        self,
        ballots: list[Ballot],
        runs: Mapping[str, str],
        asking: Asking,
        sender: Sender,
        service: BatchService,
    ) -> BatchJob | None:
        """Record a job before anything is sent. None if another process has added one since `refresh`."""
        job_id = os.urandom(8).hex()
        plan: dict[str, Any] = {
            "id": job_id,
            "label": self._next_label(job_id, runs),
            "judge": judge_record(ballots[0].judge),
            "account": service.account(job_id),
            "runs": sorted(set(runs.values())),
            "refused": asking.omitted,
        }
        job, number = BatchJob(self._folder / job_id, **plan), self._last + 1
        job.write("plan", {"number": number, "plan": plan})
        job.write("asking", asdict(asking))
        job.write("ballots", ballots_note(ballots, runs))
        job.write("sender", asdict(sender))
        write_once(self._path(number), record_bytes(plan), durable=True)
        self._load(number)
        if job_id in self._numbers:
            return job
        shutil.rmtree(job.folder, ignore_errors=True)
        return None

    def keys_among(self, stems: Collection[str]) -> dict[str, list[str]]:
        """By job id, the keys of those requests that are out or have failed."""
        found = {}
        for job in self.jobs:
            keys = [key for key in {*job.claimed, *job.failures} if request_stem(key) in stems]
            if keys:
                found[job.id] = sorted(keys)
        return found

    def make_void(self, keys_by_job: Mapping[str, list[str]], name: str) -> None:
        for job in self.jobs:
            if job.id in keys_by_job:
                job.write(f"void-{name}", keys_by_job[job.id])

    def forget_failures(self) -> None:
        for job in self.jobs:
            job.erase("failures")
            job.erase("stop")

    def forget_spending(self, runs: Collection[str] | None = None) -> None:
        for job in self.jobs:
            if runs is None or job.is_for(runs):
                job.erase("spent")

    def _next_label(self, job_id: str, keys: Iterable[str]) -> str:
        """A copy of this store that is a job behind arrives at the same label, and so finds that job.

        A copy that has begun an overwrite of its own does not.
        """
        overwrites = sorted(plan.parent.name for plan in self._folder.parent.glob("overwrites/*/plan.json"))
        previous = self.jobs[-1].label if self.jobs else job_id
        return "stevo-" + json_sha256([previous, sorted(keys), overwrites])[:24]

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06}.json"

    def _load(self, number: int) -> None:
        self._add(require_record(self._path(number)), number)
        self._last = number

    def _recover(self, folder: Path) -> None:
        """Take up a job whose plan is gone, since the service may still be running it."""
        if copy := read_record(folder / "plan.json"):
            self._add(copy["plan"], copy["number"])
        elif not (folder / "ended.json").exists():
            raise StorageError(
                f"The batch job with notes in {folder} may be running and paid for, but its numbered record "
                f"in {self._folder} is gone or was replaced. Restore that under a free number, or delete the "
                "notes to buy its votes again."
            )

    def _add(self, plan: Mapping[str, Any], number: int) -> None:
        if plan["id"] not in self._numbers:
            self._numbers[plan["id"]] = number
            jobs = [*self.jobs, BatchJob(self._folder / plan["id"], **plan)]
            self.jobs = sorted(jobs, key=lambda job: (self._numbers[job.id], job.id))


def states_of(jobs: Collection[BatchJob]) -> str:
    """For example `2 batch jobs (1 running, 1 queued)`."""
    states = Counter(job.state for job in jobs)
    listed = ", ".join(f"{count} {state}" if len(jobs) > 1 else state for state, count in states.items())
    return f"{counted(len(jobs), 'batch job')} ({listed})"
