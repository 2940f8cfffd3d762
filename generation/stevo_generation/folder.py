"""An outputs folder, which processes on several machines can share without making a video twice.

The records are the truth, and the map and the manifest are rebuilt from them.
"""

import os
import shutil
import socket
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from generation.stevo_generation.models import Model
from generation.stevo_generation.records import (
    Overwrite,
    Record,
    Stored,
    Video,
    manifest_line,
    records_in_manifest,
)
from stevo_plugin import __version__
from stevo_plugin.benchmark.manifest import write_manifest
from stevo_plugin.digests import file_sha256
from stevo_plugin.documents import read_json
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.names import file_name
from stevo_plugin.storage import json_bytes, leased, staged, write_bytes
from stevo_plugin.video.check import check_video

_LOCK_WAIT = 300
_THREADS = threading.Lock()
_HEARTBEAT = 5.0
_ABANDONED_AFTER = 90.0


def inspect_video(path: Path) -> Video:
    """The check that judging makes. Raises VideoError."""
    info = check_video(path)
    return Video(
        sha256=file_sha256(path),
        frames=info.frames,
        seconds=round(info.duration, 3),
        width=info.width,
        height=info.height,
        recipe=None,
    )


def cut_short(frames: int, usual: int) -> str:
    return f"It seems cut short: {frames} frames, where the others have {usual}."


class OutputsFolder:
    def __init__(self, root: Path, model: Model, run_name: str, seed: int | None = None) -> None:
        self.model = model
        self.seed = seed
        self.run_name = run_name if seed is None else f"{run_name}_seed{seed}"
        name = f"{model.name}_{self.run_name}"
        if not run_name or file_name(name) != name:
            raise SetupError(
                f"--run_name {run_name!r} cannot be part of a folder's name. Choose a plainer one."
            )
        self.path = root.absolute() / name
        self.map_path = self.path / f"{model.name}_output_map_{self.run_name}.json"
        self.logs = self.path / "logs"
        self.state = self.path / ".generation"
        self.incoming = self.state / "incoming"
        self.overwrite_path = self.state / "overwrite.json"
        # Copying or tidying a folder often drops the hidden records, but not how its videos were made.
        self._in_manifest = records_in_manifest(self.path)

    def video_path(self, order_id: str) -> Path:
        return self.path / f"{order_id}.mp4"

    def record(self, order_id: str) -> Record:
        stored = Record.read(self._record_path(order_id))
        return stored or self._in_manifest.get(order_id, Record(id=order_id)).model_copy(deep=True)

    def records(self) -> list[Record]:
        stored = map(Record.read, (self.state / "records").glob("[!.]*.json"))
        by_id = self._in_manifest | {record.id: record for record in stored if record}
        return [by_id[order_id] for order_id in sorted(by_id)]

    def overwrite(self) -> Overwrite | None:
        return Overwrite.read(self.overwrite_path)

    @contextmanager
    def changing(self, order_id: str) -> Iterator[Record]:
        """Only the process that has claimed an id changes its record, so this takes no lock."""
        record = self.record(order_id)
        yield record
        record.write(self._record_path(order_id))

    def install(self, order_id: str, source: Path, *, fewest_frames: int = 0) -> Video:
        """Put a checked copy of `source` in place. A model may still hold the original open."""
        try:
            original = source.open("rb")
        except OSError as error:  # the model's doing, which must not end the run as a full disk does
            raise VideoError(f"Its file cannot be read ({error.strerror}).") from error
        with original, staged(self.incoming / "copy.mp4") as copy:
            with copy.open("wb") as file:
                shutil.copyfileobj(original, file)
            video = inspect_video(copy)
            if video.frames < fewest_frames:
                raise VideoError(cut_short(video.frames, fewest_frames))
            with copy.open("rb+") as file:
                os.fsync(file.fileno())
            copy.replace(self.video_path(order_id))
        return video

    def publish(self) -> None:
        with self.locked():
            records = self.records()
            entries = self.read_map()
            for record in records:
                name = self.video_path(record.id).name
                if record.video:
                    entries[record.id] = name
                elif entries.get(record.id) == name:
                    del entries[record.id]
            lines = [manifest_line(record, self.video_path(record.id).name) for record in records]
            write_manifest(self.path, self._header(records), lines)
            write_bytes(self.map_path, json_bytes(dict(sorted(entries.items())), indent=4))

    def read_map(self) -> dict[str, Any]:
        if not self.map_path.exists():
            return {}
        fix = "Or delete it: it is rebuilt from the videos in its folder."
        try:
            entries = read_json(self.map_path)
        except SetupError as error:
            raise SetupError(f"{error} {fix}") from error
        if not isinstance(entries, dict):
            raise SetupError(f"{self.map_path} is not a map from ids to videos. Correct it. {fix}")
        return entries

    @contextmanager
    def locked(self) -> Iterator[None]:
        with _THREADS, leased(self.state / "lock", wait=_LOCK_WAIT, flag="--output_root"):
            yield

    def _record_path(self, order_id: str) -> Path:
        return self.state / "records" / f"{order_id}.json"

    def _header(self, records: Sequence[Record]) -> Mapping[str, object]:
        overwrite = self.overwrite() or Overwrite(started="", ids=[])
        old = [each.id for each in records if each.video and each.video.overwrite != overwrite.started]
        return {
            "generator": f"pytest-stevo {__version__}",
            "model": self.model.name,
            "run_name": self.run_name,
            "seed": self.seed,
            "camera": self.model.camera,
            "settings": self.model.stored_settings(),
            "not_yet_replaced": [order_id for order_id in old if order_id in overwrite.ids],
        }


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
