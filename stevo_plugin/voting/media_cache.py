"""Each file is hashed once and each video decoded once, ever: the results are remembered in the store."""

from pathlib import Path

from stevo_plugin import __version__
from stevo_plugin.digests import DigestCache, file_stamp, json_sha256
from stevo_plugin.errors import StorageError, VideoError
from stevo_plugin.judges.interface import Image, Video
from stevo_plugin.video.info import MAX_BYTES, READING_VERSION, VideoInfo, refuse_unreadable
from stevo_plugin.video.measurement import MEASURING_VERSION, Measurement
from stevo_plugin.voting.store import CacheDir

_READER = (__version__, READING_VERSION)
_CHANGED = "it changed while it was being judged. Run again when it is finished."


class MediaCache:
    def __init__(self, store: Path) -> None:
        self._digests = DigestCache(CacheDir(store, "digests"))
        self._checks = CacheDir(store, "checks")
        self._frames = CacheDir(store, "last_frames")
        self._measurements = CacheDir(store, "measurements")
        self._pane_checks = CacheDir(store, "pane_checks")
        self._infos: dict[str, VideoInfo] = {}
        self._measured: dict[str, Measurement] = {}
        self._pane_faults: dict[str, str | None] = {}

    def digest(self, path: Path | None) -> str | None:
        """None where there is no readable file, or one too large to be judged."""
        return self._digests.digest(path, most_bytes=MAX_BYTES)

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

        try:
            try:
                info, measurement = check_and_read(path, measure, last_frame=self.last_frame(digest))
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

    def refuse_panes(self, video: Video, initial_frame: Path | None) -> None:
        """Raises VideoError for a video that holds its initial frame as one pane, or is a grid."""
        if not video.measurement.looks_split:
            return
        key = json_sha256([video.sha256, self.digest(initial_frame), MEASURING_VERSION])
        if key not in self._pane_faults:
            record = self._pane_checks.read(key) or {}
            if "fault" not in record:
                from stevo_plugin.video.panes import pane_fault

                record = {"fault": pane_fault(video.path, initial_frame)}
                self._pane_checks.write(key, record)
            self._pane_faults[key] = record["fault"]
        if fault := self._pane_faults[key]:
            raise VideoError(f"{video.path}: {fault}")

    def check_image(self, image: Image) -> None:
        from stevo_plugin.video.check import check_frame

        try:
            check_frame(image.path)
        except VideoError as error:
            raise VideoError(f"{image.path}: {error}") from error

    def require_unchanged(self, media: Video | Image) -> None:
        if self.digest(media.path) != media.sha256:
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
        if digest not in self._measured:
            measurement = Measurement.from_record(self._measurements.read(digest) or {})
            if measurement is None:
                return None
            self._measured[digest] = measurement
        return self._measured[digest]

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
