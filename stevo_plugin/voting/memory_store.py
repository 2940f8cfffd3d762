"""The vote store's form for a scorer that is to write nothing. Its size is bounded."""

from collections import OrderedDict
from dataclasses import asdict
from typing import Any

from stevo_plugin.judges.interface import IN_MEMORY
from stevo_plugin.voting.store import CacheDir, Vote, VoteDir, VoteStore

_MOST_PREDICTIONS = 10_000
_MOST_JUDGES = 100


class MemoryRecords(VoteDir, CacheDir):
    """Keeps the records that were used last, up to a number, which may be 0."""

    on_disk = False

    def __init__(self, most: int) -> None:
        self._most = most
        self._records: OrderedDict[str, dict[str, Any]] = OrderedDict()

    def read(self, key: str) -> dict[str, Any] | None:
        if key in self._records:
            self._records.move_to_end(key)
        return self._records.get(key)

    def write(self, key: str, record: dict[str, Any]) -> None:
        if self._most:
            self._records[key] = record
        if len(self._records) > self._most:
            self._records.popitem(last=False)

    def write_once(self, key: str, record: dict[str, Any]) -> None:
        if key not in self._records:
            self.write(key, record)

    def vote(self, key: str, question: str, answer_type: type) -> Vote | None:
        return Vote.from_json(self.read(key), question, answer_type)

    def publish(self, key: str, vote: Vote, question: str) -> Vote:
        self.write_once(key, asdict(vote))
        return self.vote(key, question, type(vote.answer[question])) or vote


class MemoryStore(VoteStore):
    """A task comes again, so its prediction is kept. A rollout does not, so its votes are not."""

    def __init__(self) -> None:
        super().__init__(IN_MEMORY)
        self.votes = self.diagnoses = MemoryRecords(0)
        self.predictions = MemoryRecords(_MOST_PREDICTIONS)
        self.reply_sizes = MemoryRecords(_MOST_JUDGES)
        self.media_bills = MemoryRecords(_MOST_JUDGES)
        self.weights = MemoryRecords(_MOST_JUDGES)
