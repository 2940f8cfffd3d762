"""A place outside the store for paid votes that the store could not take, as when its disk is full."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import StorageError
from stevo_plugin.records import read_stored
from stevo_plugin.storage import json_bytes, write_bytes

_PRIVATE = 0o700


@dataclass(frozen=True)
class VotesNotStored:
    sheltered: int
    """They wait in `folder`, and the next command on this machine moves them into the store."""
    lost: int
    folder: str
    kind: Literal["votes_not_stored"] = "votes_not_stored"


class Shelter:
    """One store's folder in this user's part of the temporary folder."""

    def __init__(self, store: Path) -> None:
        self._store = store

    @property
    def folder(self) -> Path:
        """Raises OSError where no temporary folder can be written."""
        home = Path(tempfile.gettempdir(), f"stevo-votes-{_user_id()}")
        return home / json_sha256(str(self._store.resolve()))[:16]

    def put(self, name: str, record: dict[str, Any]) -> bool:
        """Whether it could be written."""
        with suppress(OSError, StorageError):
            self.folder.parent.mkdir(mode=_PRIVATE, exist_ok=True)
            self._require_private()
            write_bytes(self.folder / f"{name}.json", json_bytes(record, indent=None))
            return True
        return False

    def has(self, name: str) -> bool:
        with suppress(OSError):
            return (self.folder / f"{name}.json").exists()
        return False

    def remove(self, name: str) -> None:
        with suppress(OSError):
            (self.folder / f"{name}.json").unlink()
            self.folder.rmdir()

    def records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        try:
            self._require_private()
        except OSError:
            return
        for path in sorted(self.folder.glob("[!.]*.json")):
            try:
                record = json.loads(read_stored(path))
            except (OSError, ValueError):  # another worker has just taken it
                continue
            yield path.stem, record

    def _require_private(self) -> None:
        """Votes that another user has put there must not be taken for ours."""
        if self.folder.parent.lstat().st_uid != _user_id():
            raise PermissionError(self.folder.parent)


def _user_id() -> int:
    """Windows has no such id, and gives each user a temporary folder."""
    return os.getuid() if hasattr(os, "getuid") else 0
