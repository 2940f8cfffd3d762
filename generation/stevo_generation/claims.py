"""Claims on a folder's ids, which keep two processes from making the same video."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from generation.stevo_generation.folder import OutputsFolder
from generation.stevo_generation.records import (
    Stored,
)
from stevo_plugin.benchmark.manifest import (
    CLAIMS,
    read_claims,
    this_machine,
)

_HEARTBEAT = 5.0


class _ClaimFile(Stored):
    machine: str
    pid: int
    ids: list[str]


@contextmanager
def claimed(folder: OutputsFolder, wanted: Iterable[str]) -> Iterator[set[str]]:
    """Holds those of the ids that no living process holds. A claim lives while its file is being touched."""
    path = folder.path / CLAIMS / f"{os.urandom(8).hex()}.json"
    claim = _ClaimFile(machine=this_machine(), pid=os.getpid(), ids=[])
    released = threading.Event()
    try:
        with folder.locked():
            # Our own file tells the file server's time, so that the machines' clocks need not agree.
            claim.write(path)
            claim.ids = sorted(set(wanted) - _held(folder.path, now=path.stat().st_mtime))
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


def _held(folder: Path, *, now: float) -> set[str]:
    claims = read_claims(folder, now=now)
    for claim in claims:
        if claim.dead:
            with suppress(OSError):
                claim.path.unlink()
    return {order_id for claim in claims if claim.live for order_id in claim.ids}
