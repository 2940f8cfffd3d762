"""Reads the files that the product stored: within a limit of size, and never from a newer format."""

import json
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.user_files import too_large

MAX_RECORD_BYTES = 256 * 2**20


class DamagedRecord(SetupError):
    """Not a whole record. A reader that can do without it catches this."""


class NewerRecord(SetupError):
    """A later release wrote it, so it must be neither used nor replaced."""


def read_stored(path: Path, *, limit: int = MAX_RECORD_BYTES) -> bytes:
    """Like `Path.read_bytes`, but a file past the limit is a `SetupError` and is not read."""
    if path.stat().st_size > limit:
        raise too_large(path, limit)
    return path.read_bytes()


def read_record(
    path: Path,
    version: int,
    *,
    key: str = "schema_version",
    fix: str = "Restore it, or delete it.",
    limit: int = MAX_RECORD_BYTES,
) -> dict[str, Any] | None:
    """The JSON object in `path`, whose `key` holds `version`. None where there is no such file."""
    try:
        record = json.loads(read_stored(path, limit=limit))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}). Check its permissions.") from error
    except (ValueError, RecursionError) as error:
        raise DamagedRecord(f"{path} is damaged: it is not valid JSON. {fix}") from error
    refuse_newer(path, record, version, key=key)
    if not isinstance(record, dict) or record.get(key) != version:
        raise DamagedRecord(f"{path} is damaged, or pytest-stevo did not write it. {fix}")
    return record


def refuse_newer(path: Path, record: object, version: int, *, key: str = "schema_version") -> None:
    """For a record that is part of a file, or that was read in another way."""
    found = record.get(key) if isinstance(record, dict) else None
    if isinstance(found, int) and found > version:
        raise NewerRecord(
            f"{path} has format version {found}, newer than the {version} that this release reads. "
            "Upgrade pytest-stevo."
        )
