"""An outputs folder, which processes on several machines can share without making a video twice.

The records are the truth, and the map and the manifest are rebuilt from them.
"""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from generation.stevo_generation.models import FunctionModel, Model
from generation.stevo_generation.records import (
    OverwriteRecord,
    Record,
    VideoFile,
    manifest_line,
    records_in_manifest,
)
from stevo_plugin import __version__
from stevo_plugin.benchmark.manifest import (
    read_manifest_header,
    read_manifest_lines,
    write_manifest,
)
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.storage import file_name, json_bytes, leased, staged, write_bytes
from stevo_plugin.user_files import read_json
from stevo_plugin.video.check import check_video

_LOCK_WAIT = 300
_THREADS = threading.Lock()


def inspect_video(path: Path) -> VideoFile:
    """The check that judging makes. Raises VideoError."""
    info = check_video(path)
    return VideoFile(
        sha256=file_sha256(path),
        frames=1 if info.one_picture else info.frames,  # an interrupted encoder may have written no more
        seconds=round(info.duration, 3),
        width=info.width,
        height=info.height,
        recipe=None,
    )


def cut_short(frames: int, usual: int) -> str:
    return f"It seems cut short: {frames} frames, where the others have {usual}."


class OutputsFolder:
    """Only the process that has claimed an id changes its record."""

    def __init__(self, path: Path, model: Model, run_name: str, seed: int | None = None) -> None:
        self.path = path.absolute()
        self.model = model
        self.run_name = run_name
        self.seed = seed
        self.map_path = self.path / f"{model.name}_output_map_{run_name}.json"
        self.logs = self.path / "logs"
        self.state = self.path / ".generation"
        self.incoming = self.state / "incoming"
        self.overwrite_path = self.state / "overwrite.json"
        # Copying or tidying a folder often drops the hidden records, but not how its videos were made.
        self._in_manifest = records_in_manifest(self.path)

    @classmethod
    def under(cls, root: Path, model: Model, run_name: str, seed: int | None = None) -> Self:
        """The folder that the command names after the model, the run and the seed."""
        seeded = run_name if seed is None else f"{run_name}_seed{seed}"
        name = f"{model.name}_{seeded}"
        if not run_name or file_name(name) != name:
            raise SetupError(
                f"--run-name {run_name!r} cannot be part of a folder's name. Choose a plainer one."
            )
        if seed is None and isinstance(model, FunctionModel):
            seed = model.seed
        return cls(root / name, model, seeded, seed)

    @cached_property
    def known(self) -> dict[str, Record]:
        """The records as this process last read or wrote them, which spares reading all after each video."""
        return {}

    def video_path(self, order_id: str) -> Path:
        return self.path / f"{order_id}.mp4"

    def log_path(self, order_id: str) -> Path:
        return self.logs / f"{order_id}.log"

    def record(self, order_id: str) -> Record:
        stored = Record.read(self._record_path(order_id))
        return stored or self._in_manifest.get(order_id, Record(id=order_id)).model_copy(deep=True)

    def has_record(self, order_id: str) -> bool:
        return order_id in self._in_manifest or self._record_path(order_id).exists()

    def records(self) -> list[Record]:
        stored = map(Record.read, (self.state / "records").glob("[!.]*.json"))
        by_id = self._in_manifest | {record.id: record for record in stored if record}
        self.known.update(by_id)
        return [by_id[order_id] for order_id in sorted(by_id)]

    def overwrite(self) -> OverwriteRecord | None:
        return OverwriteRecord.read(self.overwrite_path)

    @contextmanager
    def changing(self, order_id: str) -> Iterator[Record]:
        record = self.record(order_id)
        yield record
        record.write(self._record_path(order_id))
        self.known[order_id] = record

    def install(self, order_id: str, source: Path, *, fewest_frames: int = 0) -> VideoFile:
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

    def publish(self, about_run: Mapping[str, Any], *, in_full: bool) -> None:
        """Rebuild the map and the manifest, whose header gets `about_run`. `in_full` reads every record."""
        with self.locked():
            records = self.records() if in_full else self._refreshed()
            entries = self.read_map()
            for record in records:
                name = self.video_path(record.id).name
                if record.video:
                    entries[record.id] = name
                elif entries.get(record.id) == name:
                    del entries[record.id]
            write_bytes(self.map_path, json_bytes(dict(sorted(entries.items())), indent=4))
            write_manifest(self.path, self._header(records, about_run), map(manifest_line, records))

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
        with _THREADS, leased(self.state / "lock", wait=_LOCK_WAIT, flag="--output-root"):
            yield

    def _record_path(self, order_id: str) -> Path:
        return self.state / "records" / f"{order_id}.json"

    def _refreshed(self) -> list[Record]:
        """The manifest's lines tell which records other processes have changed."""
        for order_id, line in read_manifest_lines(self.path).items():
            seen = self.known.get(order_id)
            if seen is None or (seen.video and seen.video.sha256) != line.get("sha256"):
                stored = Record.read(self._record_path(order_id))
                # Another of our threads may have written a newer one meanwhile.
                if stored and self.known.get(order_id) is seen:
                    self.known[order_id] = stored
        return [record for _, record in sorted(self.known.copy().items())]

    @cached_property
    def _begun_by(self) -> str:
        """The release that began the folder. A later one that finds every video made has not made them."""
        earlier = None
        with suppress(SetupError):
            earlier = (read_manifest_header(self.path) or {}).get("generator")
        return earlier if isinstance(earlier, str) else f"pytest-stevo {__version__}"

    def _header(self, records: Sequence[Record], about_run: Mapping[str, Any]) -> Mapping[str, object]:
        overwrite = self.overwrite() or OverwriteRecord(started="", ids=[])
        videos = {record.id: record.video for record in records if record.video}
        old = {order_id for order_id, video in videos.items() if video.overwrite != overwrite.started}
        prompts = [about_run["benchmark_prompts"], *map(_has_benchmark_prompt, videos.values())]
        settings = self.model.stored_settings()
        settings.pop("benchmark_prompts", None)
        return {
            "generator": self._begun_by,
            "model": self.model.name,
            "checkpoint": settings.pop("checkpoint", None),
            "step": settings.pop("step", None),
            "run_name": self.run_name,
            "seed": self.seed,
            "camera": self.model.camera,
            "settings": settings,
            **about_run,
            "benchmark_prompts": _all_if_known(prompts),
            "not_yet_replaced": sorted(old.intersection(overwrite.ids)),
        }


def _all_if_known(answers: Sequence[bool | None]) -> bool | None:
    if False in answers:
        return False
    return None if None in answers else True


def _has_benchmark_prompt(video: VideoFile) -> bool | None:
    return False if video.recipe and video.recipe.added_words else video.benchmark_prompt
