"""Each task's `final_frame.png`: a by-product of the video's check. No judge sees it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from stevo_plugin.errors import StorageError
from stevo_plugin.runs.layout import final_frame_path
from stevo_plugin.runs.run import Run
from stevo_plugin.storage import staged
from stevo_plugin.voting.media_cache import MediaCache


def place_last_frames(run: Run, media: MediaCache) -> None:
    for task in run.tasks.values():
        if task.video_sha256 is not None:
            _place(media.last_frame(task.video_sha256), final_frame_path(run.folder, task.id))


def _place(source: Path, target: Path) -> None:
    if not source.exists():
        return
    if target.exists() and target.stat().st_size == source.stat().st_size:
        return
    with suppress(StorageError), staged(target) as temporary:
        try:
            os.link(source, temporary)
        except OSError:
            shutil.copyfile(source, temporary)
        temporary.replace(target)
