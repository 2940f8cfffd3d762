"""SHA-256 of files and of JSON values."""

import hashlib
import json
import math
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

Stamp = tuple[int, int, int, int]
"""Size, modification time, change time and inode."""
# A file this fresh could be written again within the same tick of a coarse file system clock.
_SETTLED_SECONDS = 2


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path | None) -> Stamp | None:
    """What changes when a file does; None where there is no file.

    The change time is there because `cp -p` and `rsync -t` can keep both size and modification time.
    """
    try:
        status = path.stat() if path else None
    except (OSError, ValueError):
        return None
    if status is None or not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_settled(stamp: Stamp) -> bool:
    """Whether any later change to the file will show in its stamp."""
    _, _, changed_ns, _ = stamp
    return time.time() - changed_ns / 1e9 > _SETTLED_SECONDS


class Records(Protocol):
    def read(self, key: str) -> dict[str, Any] | None: ...
    def write(self, key: str, record: dict[str, Any]) -> None: ...


class DigestCache:
    """Remembers a file's hash until the file changes: in memory and, with `records`, for other processes."""

    def __init__(self, records: Records | None = None) -> None:
        self._records = records
        self._known: dict[Path, tuple[Stamp, str]] = {}

    def known(self, path: Path, stamp: Stamp | None) -> str | None:
        """Without reading the file."""
        if self._records and path not in self._known:
            record = self._records.read(json_sha256(str(path))) or {}
            with suppress(KeyError, TypeError):
                self._known[path] = tuple(record["stamp"]), record["sha256"]
        known_stamp, digest = self._known.get(path, (None, None))
        return digest if known_stamp == stamp else None

    def forget(self, path: Path) -> None:
        self._known.pop(path, None)

    def digest(self, path: Path | None, *, most_bytes: float = math.inf) -> str | None:
        """None where there is no readable file, or a larger one."""
        stamp = file_stamp(path)
        if path is None or stamp is None:
            return None
        size, *_ = stamp
        if size > most_bytes:
            return None
        if digest := self.known(path, stamp):
            return digest
        settled = is_settled(stamp)
        try:
            digest = file_sha256(path)
        except OSError:
            return None
        if settled:
            self._known[path] = stamp, digest
            if self._records:
                self._records.write(json_sha256(str(path)), {"stamp": stamp, "sha256": digest})
        return digest


sha256_on_disk = DigestCache().digest


def json_sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
