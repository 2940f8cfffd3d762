"""The files that record batch jobs. Each holds a checksum, since a misread record could buy a job twice."""

import json
from pathlib import Path
from typing import Any

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import StorageError
from stevo_plugin.storage import json_bytes

_VERSION = 1


def record_bytes(content: object) -> bytes:
    return json_bytes({"version": _VERSION, "checksum": _checksum(content), "content": content}, indent=None)


def read_record(path: Path) -> Any:
    """None if there is no such record."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise unreadable_record(path, error) from error
    match record:
        case {"version": int(version)} if version != _VERSION:
            raise unreadable_record(path, f"it has version {version}, and this release reads {_VERSION}")
        case {"checksum": checksum, "content": content} if checksum == _checksum(content):
            return content
    raise unreadable_record(path, "it is damaged or was edited")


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
