"""The vote store: one small JSON file a record, and no lock or database, for NFS and Lustre."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.storage import json_bytes, write_bytes, write_once

# A new format gets a new folder, so that releases can share one store.
_FORMAT = "v1"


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


class Shelf:
    """Records of one kind, each under a hash."""

    def __init__(self, store: Path, kind: str) -> None:
        self._folder = str(store / _FORMAT / kind)

    def path(self, key: str, suffix: str = ".json") -> Path:
        return Path(self._folder, key[:2], key + suffix)

    def read(self, key: str) -> dict[str, Any] | None:
        """None also for a file that a power cut left empty."""
        try:
            # A repeated run reads thousands of these, and building a Path costs more than the read.
            with open(f"{self._folder}/{key[:2]}/{key}.json", "rb", buffering=0) as file:  # noqa: PTH123
                record = json.loads(file.read())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        return record if isinstance(record, dict) else None

    def write(self, key: str, record: dict[str, Any]) -> None:
        write_bytes(self.path(key), json_bytes(record, indent=None))


class VoteShelf(Shelf):
    def vote(self, key: str, question: str, answer_type: type) -> Vote | None:
        with suppress(TypeError, KeyError):
            vote = Vote(**(self.read(key) or {}))
            if isinstance(vote.answer[question], answer_type):
                return vote
        return None

    def publish(self, key: str, vote: Vote, question: str) -> Vote:
        """The first writer wins, and everyone goes on with the winner's vote."""
        write_once(self.path(key), json_bytes(asdict(vote), indent=None))
        if winner := self.vote(key, question, type(vote.answer[question])):
            return winner
        self.replace(key, vote)
        return vote

    def replace(self, key: str, vote: Vote) -> None:
        self.write(key, asdict(vote))

    def discard(self, key: str) -> bool:
        try:
            self.path(key).unlink()
        except FileNotFoundError:
            return False
        return True


class VoteStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.votes = VoteShelf(folder, "votes")
        self.predictions = VoteShelf(folder, "predictions")

    def check_writable(self) -> None:
        """Find out before the first call, not after it is paid for."""
        write_bytes(self.folder / _FORMAT / "writable", b"")
