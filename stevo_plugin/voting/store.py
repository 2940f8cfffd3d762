"""The vote store: one small JSON file a record, and no lock or database, for NFS and Lustre.

A vote stands under its key. It is also kept in `copies/` under a name that no other store has, so that a
plain copy of another store over this one takes nothing away.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError, StorageError
from stevo_plugin.records import MAX_RECORD_BYTES
from stevo_plugin.storage import json_bytes, staged, write_bytes, write_once
from stevo_plugin.voting.discards import DiscardLog, fingerprint
from stevo_plugin.voting.shelter import Shelter, VotesNotStored

# A new format gets a new folder, so that releases can share one store.
FORMAT = "v1"
VARIANT = "_"
"""In a key, what parts a request's stem from the hash of a video's own sampling."""
_ROOM_FOR_A_VOTE = 8192
_WRITE_TEST = "writable"
"""Releases that kept no copies leave this file behind whenever they vote. This one never does."""
_BEFORE_ANY_TIME = "0" * 8


def request_stem(key: str) -> str:
    return key.rpartition("-")[0].partition(VARIANT)[0]


@dataclass(frozen=True)
class Vote:
    answer: dict[str, Any]
    raw_text: str
    judge: str
    model_version: str | None = None
    warning: str | None = None

    @classmethod
    def from_json(cls, record: Any, question: str, answer_type: type) -> "Vote | None":
        """None unless the record is a whole vote on that question."""
        with suppress(TypeError, KeyError):
            vote = cls(**record)
            if isinstance(vote.answer[question], answer_type):
                return vote
        return None


class RecordDir:
    """Records of one kind, each under a hash."""

    on_disk = True

    def __init__(self, store: Path, kind: str) -> None:
        self._folder = str(store / FORMAT / kind)

    def path(self, key: str, suffix: str = ".json") -> Path:
        return Path(self._folder, key[:2], key + suffix)

    def read(self, key: str) -> dict[str, Any] | None:
        """None also for a file that a power cut left empty."""
        try:
            # A repeated run reads thousands of these, and building a Path costs more than the read.
            with open(f"{self._folder}/{key[:2]}/{key}.json", "rb", buffering=0) as file:  # noqa: PTH123
                if os.fstat(file.fileno()).st_size > MAX_RECORD_BYTES:
                    raise SetupError(
                        f"{self.path(key)} is over the limit of {MAX_RECORD_BYTES // 2**20} MiB, so it is "
                        "damaged. Restore it, or delete it to have it made again."
                    )
                record = json.loads(file.read())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        except OSError as error:
            raise StorageError(
                f"Cannot read {self.path(key)} ({error.strerror}). Make it readable, or delete it to have "
                "it made again."
            ) from error
        return record if isinstance(record, dict) else None

    def write(self, key: str, record: dict[str, Any]) -> None:
        write_bytes(self.path(key), json_bytes(record, indent=None))

    def write_once(self, key: str, record: dict[str, Any]) -> None:
        """The first writer wins."""
        write_once(self.path(key), json_bytes(record, indent=None))


class CacheDir(RecordDir):
    """Records that only save time, so one that cannot be read or written is done without."""

    def read(self, key: str) -> dict[str, Any] | None:
        with suppress(StorageError, SetupError):
            return super().read(key)
        return None

    def write(self, key: str, record: dict[str, Any]) -> None:
        with suppress(StorageError):
            super().write(key, record)


class VoteDir(RecordDir):
    def __init__(self, store: "VoteStore", kind: str) -> None:
        super().__init__(store.folder, kind)
        self._store, self.kind = store, kind
        self._copies = RecordDir(store.folder, "copies")

    def vote(self, key: str, question: str, answer_type: type) -> Vote | None:
        """The vote that stands. A copy steps in for one that was discarded or is in doubt."""
        record = self.read(key)
        vote = None if record is None else Vote.from_json(record, question, answer_type)
        if record is None or vote is None:
            return None
        discarded = self._store.discards.votes
        counts = not discarded or fingerprint(key, record) not in discarded
        if counts and not vote.warning:
            return vote
        candidates = [vote] if counts else []
        candidates += self.copies(key, question, answer_type)
        return min(candidates, key=lambda each: each.warning is not None, default=None)

    def copies(self, key: str, question: str, answer_type: type) -> list[Vote]:
        """Every vote that was cast under the key and not discarded, the oldest first."""
        tags = [tag for tag in self._copy_tags(key) if tag not in self._store.discards.votes]
        votes = [Vote.from_json(self._copies.read(f"{key}.{tag}"), question, answer_type) for tag in tags]
        return [vote for vote in votes if vote]

    def add_copy(self, key: str, vote: Vote) -> None:
        tag = f"{time.time_ns():016x}{os.urandom(4).hex()}"
        self._copies.write(f"{key}.{tag}", asdict(vote))

    def copy_uncopied(self) -> None:
        """A copy is named after its content, so that commands that do this at once make the same one."""
        for shard in Path(self._folder).glob("??"):
            copies: dict[str, list[str]] = defaultdict(list)
            for path in self._copies.path(shard.name).parent.glob("[!.]*.json"):
                copies[path.stem.partition(".")[0]].append(path.stem)
            for path in shard.glob("[!.]*.json"):
                key = path.stem
                with suppress(SetupError):  # the item that needs it is refused
                    record = self.read(key)
                    if record is None or record in map(self._copies.read, copies[key]):
                        continue
                    if (mark := fingerprint(key, record)) not in self._store.discards.votes:
                        self._copies.write(f"{key}.{_BEFORE_ANY_TIME}{mark}", record)

    def publish(self, key: str, vote: Vote, question: str) -> Vote:
        """The first writer wins, and everyone goes on with the winner's vote.

        One that cannot be written raises StorageError, and is held for `VoteStore.store_held`.
        """
        try:
            return self.insert(key, vote, question)
        except StorageError:
            self._store.hold(self, key, vote, question)
            raise

    def insert(self, key: str, vote: Vote, question: str) -> Vote:
        self.add_copy(key, vote)
        self.write_once(key, asdict(vote))
        winner = self.vote(key, question, type(vote.answer[question])) or vote
        if self.read(key) != asdict(winner):
            self.write(key, asdict(winner))
        return winner

    def keys_of(self, stem: str) -> Iterator[str]:
        """Those of the stored votes on one request, whatever the sampling and the size of the ensemble."""
        return (path.stem for path in self.path(stem).parent.glob(f"{stem}[-{VARIANT}]*.json"))

    def marks_of(self, key: str) -> list[str]:
        """What a `Discard` knows the vote and its copies by."""
        tags = self._copy_tags(key)
        records = [self.read(key), *(self._copies.read(f"{key}.{tag}") for tag in tags)]
        return [*tags, *{fingerprint(key, record) for record in records if record}]

    def delete_discarded_copies(self, key: str) -> None:
        for tag in self._copy_tags(key):
            if tag in self._store.discards.votes:
                self._copies.path(f"{key}.{tag}").unlink(missing_ok=True)

    def _copy_tags(self, key: str) -> list[str]:
        paths = self._copies.path(key).parent.glob(f"{key}.*.json")
        return sorted(path.stem.removeprefix(f"{key}.") for path in paths)


class VoteStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.votes = VoteDir(self, "votes")
        self.predictions = VoteDir(self, "predictions")
        self.diagnoses = VoteDir(self, "diagnoses")
        self.reply_sizes = CacheDir(folder, "reply_sizes")
        self.scenes = CacheDir(folder, "scenes")
        self.media_bills = CacheDir(folder, "media_bills")
        self.weights = RecordDir(folder, "weights")
        self._shelter = Shelter(folder)
        self._held: dict[str, dict[str, Any]] = {}
        self._discards: DiscardLog | None = None

    @property
    def discards(self) -> DiscardLog:
        return self._discards or self.read_discards()

    def read_discards(self) -> DiscardLog:
        self._discards = DiscardLog(self.folder / FORMAT / "discards")
        return self._discards

    def check_writable(self) -> None:
        """Find out before the first call, not after it is paid for. A full disk still takes an empty file."""
        with staged(self.folder / FORMAT / _WRITE_TEST) as temporary:
            temporary.write_bytes(os.urandom(_ROOM_FOR_A_VOTE))

    def copy_earlier_votes(self) -> None:
        """Give the votes of an earlier release their copies. After the first time, this costs one stat."""
        sign = self.folder / FORMAT / _WRITE_TEST
        with suppress(
            StorageError, OSError
        ):  # a store that is read-only or full is left for the next command
            if sign.exists():
                for folder in (self.votes, self.predictions):
                    folder.copy_uncopied()
                sign.unlink()

    def hold(self, folder: VoteDir, key: str, vote: Vote, question: str) -> None:
        """Keep a paid vote that could not be written: in memory, and in the shelter in case of a kill."""
        self._held[key] = {"kind": folder.kind, "question": question, "vote": asdict(vote)}
        self._shelter.put(key, self._held[key])

    def store_held(self) -> VotesNotStored | None:
        """Try the held votes once more. Returns what became of those that the store still does not take."""
        sheltered = lost = 0
        while self._held:
            key, record = self._held.popitem()
            try:
                self._take_in(key, record)
            except StorageError:
                if self._shelter.has(key) or self._shelter.put(key, record):
                    sheltered += 1
                else:
                    lost += 1
        if not sheltered and not lost:
            return None
        return VotesNotStored(sheltered, lost, str(self._shelter.folder) if sheltered else "")

    def recover(self) -> None:
        """Take in the votes that an earlier command had to leave in the shelter."""
        for key, record in self._shelter.records():
            self._take_in(key, record)

    def _take_in(self, key: str, record: dict[str, Any]) -> None:
        VoteDir(self, record["kind"]).insert(key, Vote(**record["vote"]), record["question"])
        self._shelter.remove(key)
