"""Naming files safely, and writing them so that a reader, a crash or a full disk never meets half of one."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stevo_plugin.errors import StorageError

_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^\.')
_LONGEST_NAME_BYTES = 150


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a hidden temporary name beside `path`, with its suffix, and remove whatever is left under it."""
    temporary = path.with_name(f".tmp-{os.urandom(8).hex()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "The disk is full: free some space" if full else "Make that folder writable or choose another"
        raise StorageError(
            f"Cannot write {path} ({error.strerror or error}). {fix}, then run the same command again."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _fill(path: Path, data: bytes, durable: bool) -> None:
    with path.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace `path` in one step. `durable` also waits until the bytes are on the disk."""
    with staged(path) as temporary:
        _fill(temporary, data, durable)
        temporary.replace(path)


def write_once(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Create `path` unless it exists: the first writer wins."""
    with staged(path) as temporary:
        _fill(temporary, data, durable)
        try:
            os.link(temporary, path)
        except FileExistsError:
            pass
        except OSError:  # this file system has no hard links
            if not path.exists():
                temporary.replace(path)


@contextmanager
def leased(lock: Path, *, wait: float, flag: str) -> Iterator[None]:
    """Hold `lock` against other processes. `flag` is the option that chooses another folder."""
    # A lease needs no flock, which NFS and Lustre may lack, and outlives no holder that was killed.
    from filelock import SoftFileLease, Timeout

    with ExitStack() as held:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(SoftFileLease(lock, timeout=wait, poll_interval=0.01))
        except Timeout as error:
            raise StorageError(
                f"Another process is still writing {lock.parent}. If none is, delete {lock}."
            ) from error
        except OSError as error:
            raise StorageError(
                f"Cannot write to {lock.parent} ({error.strerror}). "
                f"Free some disk space or make it writable, or choose another {flag}."
            ) from error
        yield


def json_bytes(value: object, *, indent: int | None = 2) -> bytes:
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    # A judge can send half a surrogate pair, which UTF-8 cannot hold and a JSON escape can.
    return f"{text}\n".encode(errors="backslashreplace")


def write_json(path: Path, value: object, *, durable: bool = False) -> None:
    write_bytes(path, json_bytes(value), durable=durable)


def file_name(name: str) -> str:
    """`name` itself where that is one plain path component, otherwise a safe name that no other maps to."""
    encoded = name.encode(errors="backslashreplace")
    if name and len(encoded) <= _LONGEST_NAME_BYTES and not _UNSAFE_IN_NAME.search(name):
        return name
    readable = _UNSAFE_IN_NAME.sub("-", name).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    return f"{readable}-{hashlib.sha256(encoded).hexdigest()[:8]}"
