"""A map's URL entries, whose videos are kept in the run folder.

A refused run must change nothing, so a download takes two steps:

    downloads = stage_downloads(submission, run_folder, wanted)
    ...  # hash the videos of downloads.submission, and decide whether the run folder accepts them
    submission = downloads.commit()  # or, if it does not, downloads.discard()

Commit before anything records a video's path. After neither, as in a dry run or after Ctrl-C, the next run
finds the staged videos and does not fetch them again.
"""

from collections.abc import Container
from pathlib import Path

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.benchmark.urls import Downloads, download_urls
from stevo_plugin.runs.layout import task_folder


def stage_downloads(submission: Submission, run_folder: Path, wanted: Container[str]) -> Downloads:
    """Download the wanted entries beside the run folder. Others get a video only if an earlier run has it."""
    return download_urls(
        submission,
        lambda task_id: task_folder(run_folder, task_id) / "wm_video.mp4",
        staging=run_folder.parent / ".downloads",
        wanted=wanted.__contains__,
    )


def with_downloads(submission: Submission, run_folder: Path, wanted: Container[str]) -> Submission:
    """Both steps at once, for a caller that cannot be refused."""
    return stage_downloads(submission, run_folder, wanted).commit()
