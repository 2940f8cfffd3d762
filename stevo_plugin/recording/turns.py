"""Commands on one run folder take turns, so that none buys the same votes or writes old verdicts back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.runs.session_findings import WaitingForTurn

_POLL_SECONDS = 0.1


@contextmanager
def taking_turn(folders: Iterable[Path], on_wait: Callable[[WaitingForTurn], None]) -> Iterator[None]:
    """Wait, however long, until no other command has any of the folders."""
    with ExitStack() as held:
        # In one order for all, so that two commands never wait for each other.
        for folder in sorted({folder.resolve() for folder in folders}):
            absent = [each for each in (folder, *folder.parents) if not each.exists()]
            held.callback(_remove_if_empty, absent)
            held.callback(_take(folder, on_wait))
        yield


def _take(folder: Path, on_wait: Callable[[WaitingForTurn], None]) -> Callable[[], None]:
    """Returns what gives the turn up."""
    # A lease needs no flock, which NFS and Lustre may lack, and outlives no holder that was killed.
    from filelock import SoftFileLease, Timeout

    lease = SoftFileLease(folder / ".turn.lock", thread_local=False)
    try:
        try:
            lease.acquire(timeout=_POLL_SECONDS)
        except Timeout:
            on_wait(WaitingForTurn(folder))
            lease.acquire(poll_interval=_POLL_SECONDS)
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder} ({error.strerror}). "
            "Free some disk space or make it writable, or choose another --stevo-run-dir."
        ) from error
    return lease.release


def _remove_if_empty(folders: Iterable[Path]) -> None:
    """A command that is refused leaves no folder behind."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
