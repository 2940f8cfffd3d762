"""The store's lasting record of what each overwrite discarded: one file an overwrite, never rewritten.

By it, a run folder learns that its verdicts rest on discarded votes, and the store knows a discarded vote
that a copy from another store has brought back.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.digests import json_sha256
from stevo_plugin.records import DamagedRecord, read_record
from stevo_plugin.storage import json_bytes, write_once

_VERSION = 1
_DIGITS = 16
_FIX = (
    "It says what an overwrite discarded. Restore it, or delete it and repeat the commands that judged other "
    "folders of the same videos."
)


@dataclass(frozen=True)
class Discard:
    items: list[str]
    """The digests of all the overwrite's items."""
    subjects: list[str]
    """Those of the items that had votes. See `subjects_of`."""
    votes: list[str]
    """The fingerprints of the discarded votes, and the tags of their copies."""


def subjects_of(video_sha256: str, criterion: Criterion, ensemble: Mapping[str, Any]) -> list[str]:
    """What an item's votes are about, one for each judge, from what a summary alone can tell."""
    # With two questions, other rubrics may leave one of them the same, and so share its votes.
    # The authors' prompts share none with ours.
    rubrics = ensemble["rubrics"] if len(criterion.questions) == 1 else ensemble.get("prompts")
    return [
        json_sha256([video_sha256, criterion.name, rubrics, judge])[:_DIGITS] for judge in ensemble["judges"]
    ]


def fingerprint(key: str, record: Mapping[str, Any]) -> str:
    return json_sha256([key, record])[:_DIGITS]


class DiscardLog:
    """The records as they were when it was made."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.records: dict[str, Discard] = {}
        """By the overwrite's name."""
        self.votes: set[str] = set()
        self._names_by_subject: dict[str, set[str]] = {}
        for path in folder.glob("[!.]*.json"):
            self.include(path.stem, _read(path))

    def include(self, name: str, discard: Discard) -> None:
        """In memory only."""
        self.records[name] = discard
        self.votes.update(discard.votes)
        for subject in discard.subjects:
            self._names_by_subject.setdefault(subject, set()).add(name)

    def write(self, name: str, discard: Discard) -> None:
        content = {"version": _VERSION, **asdict(discard)}
        write_once(self._folder / f"{name}.json", json_bytes(content, indent=None), durable=True)
        self.include(name, discard)

    def overwrites_of(self, subjects: Iterable[str]) -> list[str]:
        """The names of the overwrites that discarded votes on any of them."""
        return sorted({name for subject in subjects for name in self._names_by_subject.get(subject, ())})


def _read(path: Path) -> Discard:
    content = read_record(path, _VERSION, key="version", fix=_FIX) or {}
    lists = [content.get(name) for name in ("items", "subjects", "votes")]
    if not all(isinstance(each, list) for each in lists):
        raise DamagedRecord(f"{path} is damaged. {_FIX}")
    return Discard(content["items"], content["subjects"], content["votes"])
