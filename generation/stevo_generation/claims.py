"""Lets several processes, on any machines, share an outputs folder without making a video twice."""

import os
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.records import Stored

_HEARTBEAT = 5.0
_ABANDONED_AFTER = 90.0


class _Claim(Stored):
    machine: str
    pid: int
    ids: list[str]


@contextmanager
def claimed(folder: OutputsFolder, wanted: Iterable[str]) -> Iterator[set[str]]:
    """Holds those of the ids that no living process holds. A claim lives while its file is being touched."""
    path = folder.state / "claims" / f"{os.urandom(8).hex()}.json"
    claim = _Claim(machine=_machine(), pid=os.getpid(), ids=[])
    released = threading.Event()
    try:
        with folder.locked():
            # Our own file tells the file server's time, so that the machines' clocks need not agree.
            claim.write(path)
            claim.ids = sorted(set(wanted) - _held(path.parent, now=path.stat().st_mtime))
            claim.write(path)
        threading.Thread(target=_keep_alive, args=(path, released), daemon=True).start()
        yield set(claim.ids)
    finally:
        released.set()
        with suppress(OSError):
            path.unlink()


def _keep_alive(path: Path, released: threading.Event) -> None:
    while not released.wait(_HEARTBEAT):
        with suppress(OSError):
            os.utime(path)


def _held(claims: Path, *, now: float) -> set[str]:
    held: set[str] = set()
    for path in claims.glob("[!.]*.json"):
        # Reading first makes NFS refresh the time of the file, which it would otherwise take from its cache.
        claim = _Claim.read(path)
        with suppress(OSError):
            if claim and _has_died(claim):
                path.unlink()
            elif claim and now - path.stat().st_mtime < _ABANDONED_AFTER:
                held.update(claim.ids)
    return held


def _has_died(claim: _Claim) -> bool:
    if claim.machine != _machine():
        return False
    try:
        os.kill(claim.pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _machine() -> str:
    """Containers can share a host's name without sharing its process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"
