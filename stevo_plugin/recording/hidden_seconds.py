"""Giving a run's tasks the lengths of hiding that were measured when their videos were checked."""

from collections.abc import Container
from contextlib import suppress

from stevo_plugin.errors import VideoError
from stevo_plugin.runs.run import Run
from stevo_plugin.voting.media_cache import MediaCache


def note_hidden_seconds(run: Run, media: MediaCache, judged: Container[str]) -> None:
    """`judged` are this command's tasks. Any other keeps its length if the store has no measurement."""
    for task in run.tasks.values():
        if task.missing or task.video_sha256 is None:
            continue
        if task.id in judged and task.video and media.measurement(task.video_sha256) is None:
            with suppress(VideoError):
                media.video(task.video)  # a worker measured it, and could not write to the store
        if measurement := media.measurement(task.video_sha256):
            task.hidden_seconds = measurement.hidden_seconds
