"""Voting afresh as a transaction, which a stop, a crash or an error can interrupt and any command can finish.

An overwrite is a folder in the store:

    plan.json     its items, and the keys of their votes. Once this exists, those votes never count again,
                  nor do those that its `jobs`, which were bought before it, are yet to bring
    old/          the votes, moved out of the store; `cleared` says that all are here
    done-*.json   items that have since been judged

The folder goes when every item is done. No file in it is ever rewritten, so it needs no lock. What it
discarded stays on record in the store's `DiscardLog`.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.records import read_stored, refuse_newer
from stevo_plugin.storage import json_bytes, write_bytes
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.discards import Discard
from stevo_plugin.voting.store import FORMAT, VoteStore

_VERSION = 1


@dataclass(frozen=True)
class Overwrite:
    store: VoteStore
    folder: Path
    started: str
    items: frozenset[str]
    """Each is a digest of a video, a task, a criterion and its judges."""
    votes: tuple[str, ...]
    done: frozenset[str] = frozenset()
    jobs: Mapping[str, list[str]] = field(default_factory=dict)
    """By batch job, the keys of the old votes in it."""
    is_new: bool = False
    subjects: frozenset[str] = frozenset()
    """What the old votes are about, for the `Discard`. The plan does not hold them."""

    @classmethod
    def new(
        cls,
        store: VoteStore,
        items: Iterable[str],
        votes: Iterable[str],
        jobs: Mapping[str, list[str]] | None = None,
    ) -> "Overwrite":
        """Nothing is written until `begin`."""
        started = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        keys = dict.fromkeys([*votes, *(key for each in (jobs or {}).values() for key in each)])
        folder = overwrites_folder(store.folder) / os.urandom(8).hex()
        return cls(store, folder, started, frozenset(items), tuple(keys), jobs=jobs or {}, is_new=True)

    @classmethod
    def unfinished(cls, store: VoteStore) -> list["Overwrite"]:
        overwrites = [
            cls._read(store, plan) for plan in sorted(overwrites_folder(store.folder).glob("*/plan.json"))
        ]
        return [overwrite for overwrite in overwrites if overwrite]

    @classmethod
    def _read(cls, store: VoteStore, path: Path) -> "Overwrite | None":
        try:
            plan = json.loads(read_stored(path))
            refuse_newer(path, plan, _VERSION, key="version")
            done = [
                item for each in path.parent.glob("done-*.json") for item in json.loads(read_stored(each))
            ]
            items, votes = frozenset(plan["items"]), tuple(plan["votes"])
            return cls(
                store, path.parent, plan["started"], items, votes, frozenset(done), plan.get("jobs", {})
            )
        except FileNotFoundError:  # another process has just finished it
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StorageError(
                f"Cannot read the unfinished overwrite in {path.parent} ({error}). Make it readable, or "
                "delete that folder and run with --stevo-overwrite."
            ) from error

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def waiting(self) -> frozenset[str]:
        return self.items - self.done

    @property
    def void(self) -> tuple[str, ...]:
        """The keys of old votes that may still lie in the store."""
        return () if (self.folder / "cleared").exists() else self.votes

    def begin(self) -> None:
        """Commit to it, and move the old votes away. After a crash, whoever comes next does the rest."""
        plan = self.folder / "plan.json"
        if self.name not in self.store.discards.records:
            self._record_discard()
        if self.is_new:
            content = {
                "version": _VERSION,
                "started": self.started,
                "items": sorted(self.items),
                "votes": self.votes,
                "jobs": self.jobs,
            }
            write_bytes(plan, json_bytes(content, indent=None), durable=True)
        if plan.exists() and (keys := self.void):  # another process may have finished it since it was read
            JobLog(self.store).make_void(self.jobs, self.name)
            for key in keys:
                self._set_aside(key)
            write_bytes(self.folder / "cleared", b"")

    def mark_done(self, items: Collection[str]) -> None:
        if done := sorted(self.items.intersection(items) - self.done):
            write_bytes(
                self.folder / f"done-{os.urandom(8).hex()}.json", json_bytes(done, indent=None), durable=True
            )
        if (latest := self._read(self.store, self.folder / "plan.json")) and not latest.waiting:
            (self.folder / "plan.json").unlink(missing_ok=True)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _record_discard(self) -> None:
        folders = (self.store.votes, self.store.diagnoses)
        marks = {mark for key in self.void for folder in folders for mark in folder.marks_of(key)}
        self.store.discards.write(
            self.name, Discard(sorted(self.items), sorted(self.subjects), sorted(marks))
        )

    def _set_aside(self, key: str) -> None:
        # Once the old vote is here, a file of that name in the store is a new one.
        if (target := self.folder / "old" / f"{key}.json").exists():
            return
        try:
            target.parent.mkdir(exist_ok=True)
            for kind in (self.store.votes, self.store.diagnoses):
                with suppress(FileNotFoundError):
                    kind.path(key).rename(target)
            self.store.votes.delete_discarded_copies(key)
        except OSError as error:
            raise StorageError(
                f"Cannot move {error.filename} aside to overwrite it ({error.strerror}). Make "
                f"{self.store.folder} writable, then run the same command again."
            ) from error


def overwrites_folder(store: Path) -> Path:
    return store / FORMAT / "overwrites"
