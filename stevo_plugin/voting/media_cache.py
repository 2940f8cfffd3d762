"""Each file is hashed once and each video decoded once, ever: the results are remembered in the store."""

from pathlib import Path

from stevo_plugin import __version__
from stevo_plugin.digests import DigestCache, file_stamp, json_sha256
from stevo_plugin.errors import StorageError, VideoError
from stevo_plugin.judges.interface import Image, Video
from stevo_plugin.video.info import MAX_BYTES, READING_VERSION, VideoInfo, refuse_unreadable
from stevo_plugin.video.measurement import MEASURING_VERSION, Measurement
from stevo_plugin.voting.memory_store import MemoryRecords
from stevo_plugin.voting.store import CacheDir

_READER = (__version__, READING_VERSION)
_CHANGED = "it changed while it was being judged. Run again when it is finished."


class MediaCache:
    def __init__(self, store: Path | None) -> None:
        """With no store, nothing is written."""

        def records(kind: str) -> CacheDir:
            return MemoryRecords(0) if store is None else CacheDir(store, kind)

        self._digests = DigestCache(records("digests"))
        self._checks = records("checks")
        self._frames = records("last_frames")
        self._measurements = records("measurements")
        self._pane_checks = records("pane_checks")
        self._infos: dict[str, VideoInfo] = {}
        self._measured: dict[str, Measurement] = {}
        self._pane_faults: dict[str, dict[str, str | None]] = {}
        """By video, then by the key of the check."""

    def digest(self, path: Path | None) -> str | None:
        """None where there is no readable file, or one too large to be judged."""
        return self._digests.digest(path, most_bytes=MAX_BYTES)

    def image(self, path: Path | None) -> Image | None:
        digest = self.digest(path)
        return Image(path=path, sha256=digest) if path and digest else None

    def forget(self, video: Video) -> None:
        """Free what memory holds about a video that will not come again."""
        self._digests.forget(video.path)
        for remembered in (self._infos, self._measured, self._pane_faults):
            remembered.pop(video.sha256, None)

    def known_video(self, path: Path) -> Video | None:
        """The video, if it is known to be whole, and is measured, without reading it."""
        digest = self._digests.known(path, file_stamp(path))
        return self._checked(path, digest) if digest else None

    def video(self, path: Path) -> Video:
        if video := self.known_video(path):
            return video
        try:
            refuse_unreadable(path)
        except VideoError as error:
            raise VideoError(f"{path}: {error}") from error
        digest = self.digest(path)
        if digest is None:
            raise VideoError(f"{path} cannot be read to its end. Check its disk, or copy it again.")
        if video := self._checked(path, digest):
            return video
        record = self._checks.read(digest) or {}
        # A later release may be able to read what this one refused.
        if "fault" in record and (record.get("release"), record.get("reading")) == _READER:
            raise VideoError(f"{path}: {record['fault']}")
        try:
            return self._decode(path, digest)
        except VideoError as error:
            raise VideoError(f"{path}: {error}") from error

    def _decode(self, path: Path, digest: str) -> Video:
        from stevo_plugin.video.check import check_and_read
        from stevo_plugin.video.measure import measure

        last_frame = self.last_frame(digest) if self._frames.on_disk else None
        try:
            try:
                info, measurement = check_and_read(path, measure, last_frame=last_frame)
            except StorageError:  # the last frame is optional
                info, measurement = check_and_read(path, measure)
        except VideoError as error:
            # Perhaps the machine's fault and not the file's, so it is not remembered.
            if not isinstance(error.__cause__, OSError | MemoryError):
                self._require_digest(path, digest)
                fault = {"fault": str(error), "release": __version__, "reading": READING_VERSION}
                self._checks.write(digest, fault)
            raise
        self._require_digest(path, digest)
        self._infos[digest], self._measured[digest] = info, measurement
        self._measurements.write(digest, measurement.as_record())
        self._checks.write(digest, info.as_record())
        return Video(path=path, sha256=digest, info=info, measurement=measurement)

    def _require_digest(self, path: Path, digest: str) -> None:
        if self.digest(path) != digest:
            raise VideoError(_CHANGED)

    def refuse_panes(self, video: Video, initial_frame: Path | None, picture: Image | None = None) -> None:
        """Raises VideoError for a video that holds its initial frame as one pane, or is a grid.

        `picture` is an initial frame that is held in memory.
        """
        if not video.measurement.looks_split:
            return
        frame_digest = picture.sha256 if picture else self.digest(initial_frame)
        key = json_sha256([video.sha256, frame_digest, MEASURING_VERSION])
        faults = self._pane_faults.setdefault(video.sha256, {})
        if key not in faults:
            record = self._pane_checks.read(key) or {}
            if "fault" not in record:
                from stevo_plugin.video.panes import pane_fault

                record = {"fault": pane_fault(video.source, picture.source if picture else initial_frame)}
                self._pane_checks.write(key, record)
            faults[key] = record["fault"]
        if fault := faults[key]:
            raise VideoError(f"{video.path}: {fault}")

    def check_image(self, image: Image) -> None:
        from stevo_plugin.video.check import check_frame

        if image.picture is not None:
            return
        try:
            check_frame(image.path)
        except VideoError as error:
            raise VideoError(f"{image.path}: {error}") from error

    def require_unchanged(self, media: Video | Image) -> None:
        if isinstance(media.source, Path) and self.digest(media.path) != media.sha256:
            raise VideoError(f"{media.path}: {_CHANGED}")

    def require_whole(self, media: Video | Image) -> None:
        if isinstance(media, Image):
            self.check_image(media)
        self.require_unchanged(media)

    def is_one_picture(self, digest: str | None) -> bool:
        """Of a video that has been checked."""
        return bool(digest and (info := self._info(digest)) and info.one_picture)

    def measurement(self, digest: str) -> Measurement | None:
        """None until `video` has been asked for a video with this hash."""
        measurement = self._measured.get(digest)
        if measurement is None:
            measurement = Measurement.from_record(self._measurements.read(digest) or {})
        if measurement is not None:
            self._measured[digest] = measurement
        return measurement

    def last_frame(self, digest: str) -> Path:
        return self._frames.path(digest, ".png")

    def _checked(self, path: Path, digest: str) -> Video | None:
        info, measurement = self._info(digest), self.measurement(digest)
        if info is None or measurement is None:
            return None
        return Video(path=path, sha256=digest, info=info, measurement=measurement)

    def _info(self, digest: str) -> VideoInfo | None:
        if digest not in self._infos and (info := VideoInfo.from_record(self._checks.read(digest) or {})):
            self._infos[digest] = info
        return self._infos.get(digest)
