"""The job: the tasks and videos, read from disk once, so that every worker sees the same."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stevo_plugin.benchmark.dataset import edited_tasks, ensure_tasks
from stevo_plugin.benchmark.findings import TasksEdited
from stevo_plugin.benchmark.selection import select
from stevo_plugin.benchmark.submission import Case, Submission, load_submission, with_missing_scenes_named
from stevo_plugin.benchmark.task import base_id, load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.evaluation.settings import Settings
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import SUMMARY, task_folder
from stevo_plugin.storage import file_name
from stevo_plugin.voting.store import VoteStore

if TYPE_CHECKING:
    from stevo_plugin.benchmark.urls import Downloads

TESTS_FILE = "benchmark_tests/test_criteria.py"


class ItemKey(NamedTuple):
    target: int
    task_id: str
    criterion: str


@dataclass(frozen=True)
class RunTarget:
    """One outputs folder, and the run folder that its results go to."""

    submission: Submission
    folder: Path
    cases: Mapping[str, Case]
    """Those that the sample, the pattern and the shard leave."""
    sample: list[str] | None
    downloads: "Downloads | None" = None
    """Videos that wait outside the run folder until the run is accepted."""

    def accepted(self) -> "RunTarget":
        if self.downloads is None:
            return self
        submission = self.downloads.commit()
        cases = {case.id: case for case in submission.cases if case.id in self.cases}
        return replace(self, submission=submission, cases=cases, downloads=None)


@dataclass(frozen=True)
class Job:
    settings: Settings
    targets: tuple[RunTarget, ...]

    def case(self, key: ItemKey) -> Case:
        return self.targets[key.target].cases[key.task_id]

    def item_keys(self) -> list[ItemKey]:
        """A video's items stand together, and so do a scene's, to share an upload and a prediction."""
        scenes: dict[str, list[ItemKey]] = {}
        for number, target in enumerate(self.targets):
            for task_id, case in target.cases.items():
                keys = [ItemKey(number, task_id, criterion) for criterion in self.settings.criteria]
                scenes.setdefault(case.scene, []).extend(keys)
        return [key for keys in scenes.values() for key in keys]

    def label(self, key: ItemKey) -> str:
        """What stands in the brackets of an item's id."""
        return key.task_id + (f"@{self.targets[key.target].folder.name}" if len(self.targets) > 1 else "")

    def runs_in_store(self) -> list[str]:
        return [run_in_store(target.folder, self.settings.store) for target in self.targets]

    def item_id(self, key: ItemKey) -> str:
        return f"{TESTS_FILE}::test_{key.criterion}[{self.label(key)}]"

    def accepted(self) -> "Job":
        return replace(self, targets=tuple(target.accepted() for target in self.targets))

    def discard_downloads(self) -> None:
        for target in self.targets:
            if target.downloads:
                target.downloads.discard()


def run_in_store(folder: Path, store: Path) -> str:
    """What batch jobs call a run: its path from the store's parent, which survives a move."""
    try:
        return Path(os.path.relpath(folder, store.parent)).as_posix()
    except ValueError:  # on another drive
        return folder.as_posix()


def load_job(settings: Settings) -> Job:
    for folder in settings.outputs:
        if not folder.is_dir():  # said before the dataset is downloaded
            raise SetupError(
                f"--stevo-outputs={folder} is not a folder. Give the folder that holds the videos."
            )
    if len({folder.resolve() for folder in settings.outputs}) < len(settings.outputs):
        raise SetupError("--stevo-outputs names one folder twice. Each seed needs its own videos.")
    ensure_tasks(settings.tasks, download=settings.download_tasks)
    tasks = load_tasks(settings.tasks, VoteStore(settings.store).scenes)
    submissions = [load_submission(folder, tasks, camera=settings.camera) for folder in settings.outputs]
    edited = edited_tasks(settings.tasks, tasks.values())
    submissions = [_noting_edits(each, edited) for each in submissions]
    named = zip(submissions, _run_names(submissions, settings.run_name), strict=True)
    return Job(settings, tuple(_target(each, settings.run_dir / name, settings) for each, name in named))


def _noting_edits(submission: Submission, edited: set[str]) -> Submission:
    ids = sorted(case.id for case in submission.cases if case.task and case.task.id in edited)
    if not ids:
        return submission
    return replace(submission, findings=(*submission.findings, TasksEdited(tuple(ids))))


def _run_names(submissions: list[Submission], chosen: str | None) -> list[str]:
    names = [chosen or submission.name for submission in submissions]
    uses = Counter(names)
    names = [
        file_name(name if uses[name] == 1 else f"{name}-{submission.folder.name}")
        for name, submission in zip(names, submissions, strict=True)
    ]
    if len(set(names)) < len(names):
        raise SetupError("Two outputs folders have the same name and the same map name. Rename one of them.")
    return names


def _with_ids_of_run(submission: Submission, folder: Path) -> Submission:
    """A camera model's video that was named after a task must keep that id once it is deleted."""
    cases = submission.cases
    named_by_task = submission.camera and any(case.id != base_id(case.id) for case in cases)
    if not (named_by_task and any(case.missing for case in cases) and (folder / SUMMARY).exists()):
        return submission
    judged = [task.id for task in load_run(folder, check=False).current if task.video_sha256]
    return with_missing_scenes_named(submission, judged)


def _target(submission: Submission, folder: Path, settings: Settings) -> RunTarget:
    submission = _with_ids_of_run(submission, folder)
    size = settings.sample
    wanted = settings.selected(submission)
    sample = sorted(select(submission, pattern=None, exclude_baseline=False, sample=size)) if size else None
    downloads = None
    if any(case.url for case in submission.cases):
        from stevo_plugin.benchmark.urls import download_urls

        # An entry that is not wanted gets its video only if an earlier run has fetched it.
        downloads = download_urls(
            submission,
            lambda task_id: task_folder(folder, task_id) / "wm_video.mp4",
            staging=folder.parent / ".downloads",
            wanted=lambda task_id: settings.download_urls and task_id in wanted,
        )
        submission = downloads.submission
    cases = {case.id: case for case in submission.cases if case.id in wanted}
    return RunTarget(submission, folder, cases, sample, downloads)
