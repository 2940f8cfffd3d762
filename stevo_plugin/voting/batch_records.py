"""The files that record batch jobs. Each holds a checksum, since a misread record could buy a job twice."""

import json
from pathlib import Path
from typing import Any

from stevo_plugin import records
from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import SetupError, StorageError
from stevo_plugin.storage import json_bytes

_VERSION = 1
_DAMAGED = "it is damaged or was edited"


def record_bytes(content: object) -> bytes:
    return json_bytes({"version": _VERSION, "checksum": _checksum(content), "content": content}, indent=None)


def read_record(path: Path) -> Any:
    """None if there is no such record."""
    try:
        record = records.read_record(path, _VERSION, key="version")
    except records.DamagedRecord:
        raise unreadable_record(path, _DAMAGED) from None
    except SetupError as error:
        raise StorageError(str(error)) from None
    match record:
        case None:
            return None
        case {"checksum": checksum, "content": content} if checksum == _checksum(content):
            return content
    raise unreadable_record(path, _DAMAGED)


def require_record(path: Path) -> Any:
    content = read_record(path)
    if content is None:
        raise unreadable_record(path, "it is absent")
    return content


def unreadable_record(path: Path, cause: object) -> StorageError:
    return StorageError(
        f"Cannot read the batch job's record {path} ({cause}). Restore it, or delete the store's jobs "
        "folder, after which the votes of any job that is still out are bought again."
    )


def _checksum(content: object) -> str:
    """It covers the order of keys too, since the last property of a schema is its answer."""
    return json_sha256(json.dumps(content))[:16]
