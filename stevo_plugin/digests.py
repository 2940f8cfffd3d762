"""SHA-256 of files and of JSON values."""

import hashlib
import json
import stat
from functools import lru_cache
from pathlib import Path

Stamp = tuple[int, int, int, int]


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


def sha256_on_disk(path: Path) -> str | None:
    """Remembered until the file changes. None for one that cannot be read."""
    try:
        return _sha256_at(path, stamp) if (stamp := file_stamp(path)) else None
    except OSError:
        return None


@lru_cache(maxsize=16384)
def _sha256_at(path: Path, _stamp: Stamp) -> str:
    return file_sha256(path)


def json_sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
