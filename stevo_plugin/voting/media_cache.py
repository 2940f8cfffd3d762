"""Each file is hashed once and each video decoded once, ever: the results are remembered in the store."""

from pathlib import Path
from typing import Any

from stevo_plugin import __version__
from stevo_plugin.digests import DigestCache, file_stamp
from stevo_plugin.errors import StorageError, VideoError
from stevo_plugin.judges.interface import Image, Video
from stevo_plugin.video.info import MAX_BYTES, READING_VERSION, VideoInfo, refuse_unreadable
from stevo_plugin.voting.store import CacheDir

_READER = (__version__, READING_VERSION)
_CHANGED = "it changed while it was being judged. Run again when it is finished."


class MediaCache:
    def __init__(self, store: Path) -> None:
        self._digests = DigestCache(CacheDir(store, "digests"))
        self._checks = CacheDir(store, "checks")
        self._frames = CacheDir(store, "last_frames")
        self._infos: dict[str, VideoInfo] = {}

    def digest(self, path: Path | None) -> str | None:
        """None where there is no readable file, or one too large to be judged."""
        return self._digests.digest(path, most_bytes=MAX_BYTES)

    def known_video(self, path: Path) -> Video | None:
        """The video, if it is known to be whole without reading it."""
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
        if "fault" not in record or (record.get("release"), record.get("reading")) != _READER:
            record = self._decode(path, digest)
            if info := VideoInfo.from_record(record):
                return Video(path=path, sha256=digest, info=info)
        raise VideoError(f"{path}: {record['fault']}")

    def _decode(self, path: Path, digest: str) -> dict[str, Any]:
        from stevo_plugin.video.check import check_video

        try:
            try:
                record = check_video(path, last_frame=self.last_frame(digest)).as_record()
            except StorageError:  # the last frame is optional
                record = check_video(path).as_record()
        except VideoError as error:
            record = {"fault": str(error), "release": __version__, "reading": READING_VERSION}
            # Perhaps the machine's fault and not the file's, so it is not remembered.
            if isinstance(error.__cause__, OSError | MemoryError):
                return record
        if self.digest(path) != digest:
            return {"fault": _CHANGED}
        self._checks.write(digest, record)
        return record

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

    def last_frame(self, digest: str) -> Path:
        return self._frames.path(digest, ".png")

    def _checked(self, path: Path, digest: str) -> Video | None:
        info = self._info(digest)
        return Video(path=path, sha256=digest, info=info) if info else None

    def _info(self, digest: str) -> VideoInfo | None:
        if digest not in self._infos and (info := VideoInfo.from_record(self._checks.read(digest) or {})):
            self._infos[digest] = info
        return self._infos.get(digest)
