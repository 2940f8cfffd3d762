"""A map's URL entries, whose videos are kept in the run folder."""

from collections.abc import Container
from pathlib import Path

from stevo_plugin.benchmark.submission import Submission
from stevo_plugin.results.layout import task_folder


def with_downloads(submission: Submission, run_folder: Path, wanted: Container[str]) -> Submission:
    """Download the wanted entries. The others get their video only if an earlier call fetched it."""
    if not any(case.url for case in submission.cases):
        return submission
    from stevo_plugin.benchmark.urls import download_urls

    return download_urls(
        submission,
        lambda task_id: task_folder(run_folder, task_id) / "wm_video.mp4",
        wanted=wanted.__contains__,
    )
