"""A curve as one TensorBoard event file."""

import struct
import time
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from stevo_plugin.digests import json_sha256
from stevo_plugin.scoring.curve import Curve
from stevo_plugin.storage import staged, write_bytes
from stevo_plugin.tracking.scalars import points_to_log, scalars_of

# A record is its length and a checksum, then the event and another checksum.
_HEADER, _CHECKSUM_BYTES = struct.Struct("<QI"), 4


class TensorBoardTracker:
    """Points that come in order are appended, since a running TensorBoard may keep reading the file it has.

    Any other change replaces the file: TensorBoard takes an earlier step for a restart, and drops the rest.
    """

    name = "tensorboard"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._event = import_module("tensorboardX.proto.event_pb2").Event

    def log(self, curve: Curve, *, final: bool) -> None:
        wanted = self._events_of(curve, final=final)
        mark = f"stevo-{json_sha256(curve.name)[:8]}"
        files = sorted(self._folder.glob(f"events.out.tfevents.*.{mark}.*"))
        logged = self._read(files[0]) if len(files) == 1 else None
        if logged is not None and not final and _begins_with(logged, wanted):
            return  # the last step is held back for its other seeds, or is being judged again
        if logged is not None and _begins_with(wanted, logged):
            if added := wanted[len(logged) :]:
                with files[0].open("ab") as file:
                    file.write(self._as_records(added))
            return
        if wanted:
            # TensorBoard reads files in the order of their names.
            path = self._folder / f"events.out.tfevents.{time.time():.6f}.{mark}.0"
            opening = self._event(wall_time=time.time(), file_version="brain.Event:2")
            write_bytes(path, self._as_records([opening, *wanted]))
        for path in files:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        pass

    def _events_of(self, curve: Curve, *, final: bool) -> list[Any]:
        scalar, now = import_module("tensorboardX.summary").scalar, time.time()
        return [
            self._event(wall_time=now, step=point.step, summary=scalar(tag, value))
            for point in points_to_log(curve, final=final)
            for tag, value in scalars_of(curve, point).items()
        ]

    def _as_records(self, events: Iterable[Any]) -> bytes:
        with staged(self._folder / "records") as temporary:
            writer = import_module("tensorboardX").RecordWriter(str(temporary))
            try:
                for event in events:
                    writer.write(event.SerializeToString())
            finally:
                writer.close()
            return temporary.read_bytes()

    def _read(self, path: Path) -> list[Any] | None:
        """Its scalars. None if it is damaged, as by a kill in the middle of a write."""
        decode_error = import_module("google.protobuf.message").DecodeError
        data, events, position = path.read_bytes(), [], 0
        try:
            while position < len(data):
                size, _ = _HEADER.unpack_from(data, position)
                start = position + _HEADER.size
                events.append(self._event.FromString(data[start : start + size]))
                position = start + size + _CHECKSUM_BYTES
        except (struct.error, decode_error):
            return None
        if not events or position != len(data):
            return None
        return [event for event in events if event.HasField("summary")]


def _begins_with(events: Sequence[Any], first: Sequence[Any]) -> bool:
    if len(first) > len(events):
        return False
    pairs = zip(events, first, strict=False)
    return all((one.step, one.summary) == (other.step, other.summary) for one, other in pairs)
