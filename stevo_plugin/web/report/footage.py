"""The report's videos: finding what was judged, and copies that a browser can play."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_from_bytes

from pydantic import TypeAdapter, ValidationError

from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import VideoError
from stevo_plugin.records import read_stored
from stevo_plugin.runs.layout import STORE
from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.storage import file_name, staged, write_json
from stevo_plugin.text import counted
from stevo_plugin.video.convert import convert_to_mp4, plays_in_browser
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.web.report.filmstrips import (
    Filmstrip,
    initial_frame,
    make_filmstrip,
    store_filmstrip,
    stored_filmstrip,
)

VIDEOS = "report_videos"
_COPY_NAME = re.compile(r"[0-9a-f]{64}\.(mp4|webm)")
_OWN_COPIES = Path(".filmstrips", "own_copies.v1.json")
"""The names in VIDEOS that are of this run's videos, past or present, and not of a baseline's."""
_NAMES = TypeAdapter(set[str])


@dataclass(frozen=True)
class Footage:
    filmstrip: Filmstrip | None = None
    """Always of the judged bytes, so it can outlast the file."""
    file: Path | None = None
    """What the page plays."""
    problem: str | None = None
    """Why there is nothing to play."""


class FootageLibrary:
    """Prepares videos for the page in `folder`. It reads the filmstrips of the `others` too."""

    def __init__(
        self, folder: Path, *, copy_videos: bool, others: Sequence[Path] = (), has_baseline: bool = False
    ) -> None:
        self._folder = folder
        self._copy_videos = copy_videos
        self._stores = [folder, *others]
        self._has_baseline = has_baseline
        # A curve's run folders lie one level deeper.
        self._judged = [MediaCache(above / STORE) for above in (folder.parent, folder.parent.parent)]
        self._lost_track = False
        """A video is gone and its hash is unknown, so any copy may be the last one of it."""

    def prepare(self, task: TaskEntry) -> Footage:
        if task.video is None:
            return Footage(
                problem="The map has no video for this task." if task.missing else "The run names no video."
            )
        on_disk = sha256_on_disk(task.video)
        judged = task.video_sha256 or on_disk
        try:
            if judged is None or judged != on_disk:
                return self._without_original(task.video, judged, replaced=on_disk is not None)
            filmstrip = self._filmstrip(task.video, judged)
            return Footage(filmstrip, self._playable(task.video, judged, filmstrip.info))
        except VideoError as error:
            return Footage(problem=f"{task.video.name} cannot be shown. {error}")

    def initial_frame(self, frame: Path | None) -> str | None:
        sha256 = sha256_on_disk(frame) if frame else None
        return initial_frame(self._folder, frame, sha256) if frame and sha256 else None

    def url(self, file: Path) -> str:
        relative = os.path.relpath(file, self._folder).replace(os.sep, "/")
        return quote_from_bytes(os.fsencode(relative))

    def tidy_copies(self, own: Iterable[Footage], of_baseline: Iterable[Footage]) -> list[str]:
        """Delete the copies that a newer checkpoint or baseline has replaced. Returns what to tell the user.

        A page with no baseline replaces no baseline's copies, and they may be the last there are.
        """
        folder, record = self._folder / VIDEOS, self._folder / _OWN_COPIES
        copies = {path.name for path in folder.glob("*") if _COPY_NAME.fullmatch(path.name)}
        if not copies:
            return []
        ours, theirs = ({each.file.name for each in side if each.file} for side in (own, of_baseline))
        try:
            earlier = _NAMES.validate_json(read_stored(record))
        except (OSError, ValidationError):
            earlier = set()
        unused = copies - ours - theirs if self._copy_videos else set()
        replaced: set[str] = set()
        if not self._lost_track:
            replaced = unused if self._has_baseline else unused & earlier
        for name in replaced:
            (folder / name).unlink(missing_ok=True)
        remaining, only_theirs = copies - replaced, theirs - ours
        write_json(record, sorted(((ours | earlier) & remaining) - only_theirs))
        messages = []
        if replaced:
            messages.append(
                f"Deleted {counted(len(replaced), 'copied video')} of an earlier checkpoint or baseline."
            )
        if kept := unused - replaced:
            messages.append(
                f"{folder} holds {counted(len(kept), 'video')} that this page does not show, such as "
                f"{min(kept)}. A baseline's are shown with --baseline. Delete any that you will not publish."
            )
        return messages

    def _without_original(self, video: Path, judged: str | None, *, replaced: bool) -> Footage:
        problem = (
            f"{video.name} has changed since it was judged, so it is not shown."
            if replaced
            else f"{video.name} is no longer where the run found it, or cannot be read."
        )
        if judged is None:
            self._lost_track = True
            return Footage(problem=problem)
        filmstrip = stored_filmstrip(self._stores, judged)
        for copy in (self._copy_path(judged, container) for container in ("mp4", "webm")):
            if sha256 := sha256_on_disk(copy):
                return Footage(filmstrip or self._filmstrip(copy, sha256), copy)
        return Footage(filmstrip, problem=problem)

    def _filmstrip(self, video: Path, sha256: str) -> Filmstrip:
        if (filmstrip := stored_filmstrip(self._stores, sha256)) is None:
            filmstrip = make_filmstrip(video, self._known_info(video, sha256))
            _check_unchanged(video, sha256)
            store_filmstrip(self._folder, sha256, filmstrip)
        return filmstrip

    def _known_info(self, video: Path, sha256: str) -> VideoInfo | None:
        """Judging has decoded it in full already, and the vote store beside the run may remember that."""
        for cache in self._judged:
            with suppress(OSError):  # someone else's store
                if (known := cache.known_video(video)) and known.sha256 == sha256:
                    return known.info
        return None

    def _playable(self, video: Path, sha256: str, info: VideoInfo) -> Path:
        plays = plays_in_browser(info)
        copy = self._copy_path(sha256, info.container if plays else "mp4")
        if copy.is_file():
            return copy
        if plays and not self._copy_videos:
            return video
        with staged(copy) as temporary:
            if plays:
                shutil.copyfile(video, temporary)
            else:
                convert_to_mp4(video, temporary)
            _check_unchanged(video, sha256)
            temporary.replace(copy)
        return copy

    def _copy_path(self, sha256: str, container: str) -> Path:
        return self._folder / VIDEOS / file_name(f"{sha256}.{container}")


def _check_unchanged(video: Path, sha256: str) -> None:
    if sha256_on_disk(video) != sha256:
        raise VideoError("It changed while the report was being built. Judge the run again.")
