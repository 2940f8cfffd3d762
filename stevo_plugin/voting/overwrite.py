"""Voting afresh in a way that can be interrupted and resumed."""

from contextlib import suppress
from pathlib import Path

from stevo_plugin.storage import write_once


class Overwrite:
    """A marker in the store stands until the overwrite has ended. Votes written after it are fresh."""

    def __init__(self, marker: Path) -> None:
        self._marker = marker
        self._since: int | None = None

    def begin(self) -> None:
        write_once(self._marker, b"")

    def finish(self) -> None:
        self._marker.unlink(missing_ok=True)

    def is_fresh(self, vote: Path) -> bool:
        with suppress(FileNotFoundError):
            self._since = self._since or self._marker.stat().st_mtime_ns
            return vote.stat().st_mtime_ns >= self._since
        return False
