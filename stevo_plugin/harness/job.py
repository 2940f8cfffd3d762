"""The job: what the controller reads from disk once, and hands to every worker so that all see the same."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stevo_plugin.benchmark.dataset import ensure_tasks
from stevo_plugin.benchmark.selection import select
from stevo_plugin.benchmark.submission import Case, Submission, load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.harness.options import Options
from stevo_plugin.names import file_name
from stevo_plugin.runs.downloads import with_downloads


@dataclass(frozen=True)
class Account:
    """One outputs folder and the run folder that its results go to."""

    submission: Submission
    folder: Path
    cases: dict[str, Case]
    """Those of the submission that the pattern and the shard leave."""


class Address(NamedTuple):
    """Which item, in primitives."""

    account: int
    task_id: str
    criterion: str


@dataclass(frozen=True)
class Job:
    options: Options
    accounts: tuple[Account, ...]

    def case(self, address: Address) -> Case:
        return self.accounts[address.account].cases[address.task_id]


def load_job(options: Options) -> Job:
    for folder in options.outputs:
        if not folder.is_dir():  # said before the dataset is downloaded
            raise SetupError(
                f"--stevo-outputs={folder} is not a folder. Give the folder that holds the videos."
            )
    if len({folder.resolve() for folder in options.outputs}) < len(options.outputs):
        raise SetupError("--stevo-outputs names one folder twice. Each seed needs its own videos.")
    ensure_tasks(options.tasks, download=options.download_tasks)
    tasks = load_tasks(options.tasks)
    submissions = [load_submission(folder, tasks, camera=options.camera) for folder in options.outputs]
    accounts = []
    for submission, name in zip(submissions, _run_names(submissions, options.run_name), strict=True):
        accounts.append(_account(submission, options.run_dir / name, options))
    return Job(options, tuple(accounts))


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


def _account(submission: Submission, folder: Path, options: Options) -> Account:
    wanted = select(
        submission, pattern=options.pattern, exclude_baseline=options.exclude_baseline, shard=options.shard
    )
    submission = with_downloads(submission, folder, wanted if options.download_urls else ())
    return Account(submission, folder, {case.id: case for case in submission.cases if case.id in wanted})
