"""Finding the video that was judged, and a form of it that the page can play."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_from_bytes

from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import VideoError
from stevo_plugin.names import file_name
from stevo_plugin.runs.layout import STORE
from stevo_plugin.runs.run import TaskEntry
from stevo_plugin.storage import staged
from stevo_plugin.video.convert import convert_to_mp4, plays_in_browser
from stevo_plugin.video.info import VideoInfo
from stevo_plugin.voting.media import Media
from stevo_plugin.web.report.filmstrip import (
    Filmstrip,
    initial_frame,
    make_filmstrip,
    store_filmstrip,
    stored_filmstrip,
)

VIDEOS = "report_videos"
_COPY_NAME = re.compile(r"[0-9a-f]{64}\.(mp4|webm)")


@dataclass(frozen=True)
class Footage:
    filmstrip: Filmstrip | None = None
    """Always of the judged bytes, so it can outlast the file."""
    file: Path | None = None
    """What the page plays."""
    problem: str | None = None
    """Why there is nothing to play."""


class FootageLibrary:
    """Prepares videos for the page in `folder`. It reads the baseline's filmstrips too."""

    def __init__(self, folder: Path, *, copy_videos: bool, baseline_folder: Path | None) -> None:
        self._folder = folder
        self._copy_videos = copy_videos
        self._stores = [folder, baseline_folder] if baseline_folder else [folder]
        self._judged = Media(folder.parent / STORE)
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

    def remove_other_copies(self, shown: Iterable[Footage]) -> None:
        """A published folder must not carry the videos of an earlier checkpoint or baseline."""
        if self._lost_track:
            return
        wanted = {footage.file for footage in shown}
        for path in (self._folder / VIDEOS).glob("*"):
            if _COPY_NAME.fullmatch(path.name) and path not in wanted:
                path.unlink(missing_ok=True)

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
        try:
            known = self._judged.known_video(video)
        except OSError:  # someone else's store
            return None
        return known.info if known and known.sha256 == sha256 else None

    def _playable(self, video: Path, sha256: str, info: VideoInfo) -> Path:
        plays = plays_in_browser(info)
        copy = self._copy_path(sha256, info.container if plays else "mp4")
        if copy.is_file():
            return copy
        if plays and not self._copy_videos:
            return video
        with staged(copy) as temporary:
            (shutil.copyfile if plays else convert_to_mp4)(video, temporary)
            _check_unchanged(video, sha256)
            temporary.replace(copy)
        return copy

    def _copy_path(self, sha256: str, container: str) -> Path:
        return self._folder / VIDEOS / file_name(f"{sha256}.{container}")


def _check_unchanged(video: Path, sha256: str) -> None:
    if sha256_on_disk(video) != sha256:
        raise VideoError("It changed while the report was being built. Judge the run again.")
