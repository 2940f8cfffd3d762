"""The vote store: one small JSON file a record, and no lock or database, for NFS and Lustre."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.errors import StorageError
from stevo_plugin.storage import json_bytes, write_bytes, write_once

# A new format gets a new folder, so that releases can share one store.
FORMAT = "v1"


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

    def __init__(self, store: Path, kind: str) -> None:
        self._folder = str(store / FORMAT / kind)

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
        except OSError as error:
            raise StorageError(
                f"Cannot read {self.path(key)} ({error.strerror}). Make it readable, or delete it to have "
                "it made again."
            ) from error
        return record if isinstance(record, dict) else None

    def write(self, key: str, record: dict[str, Any]) -> None:
        write_bytes(self.path(key), json_bytes(record, indent=None))


class CacheDir(RecordDir):
    """Records that only save time, so one that cannot be read or written is done without."""

    def read(self, key: str) -> dict[str, Any] | None:
        with suppress(StorageError):
            return super().read(key)
        return None

    def write(self, key: str, record: dict[str, Any]) -> None:
        with suppress(StorageError):
            super().write(key, record)


class VoteDir(RecordDir):
    def vote(self, key: str, question: str, answer_type: type) -> Vote | None:
        record = self.read(key)
        return None if record is None else Vote.from_json(record, question, answer_type)

    def publish(self, key: str, vote: Vote, question: str) -> Vote:
        """The first writer wins, and everyone goes on with the winner's vote."""
        write_once(self.path(key), json_bytes(asdict(vote), indent=None))
        if winner := self.vote(key, question, type(vote.answer[question])):
            return winner
        self.write(key, asdict(vote))
        return vote

    def keys_of(self, stem: str) -> Iterator[str]:
        """Those of the stored votes on one request, whatever the size of the ensemble that cast them."""
        return (path.stem for path in self.path(stem).parent.glob(f"{stem}-*.json"))


class VoteStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.votes = VoteDir(folder, "votes")
        self.predictions = VoteDir(folder, "predictions")
        self.diagnoses = VoteDir(folder, "diagnoses")
        self.reply_sizes = CacheDir(folder, "reply_sizes")

    def check_writable(self) -> None:
        """Find out before the first call, not after it is paid for."""
        write_bytes(self.folder / FORMAT / "writable", b"")
