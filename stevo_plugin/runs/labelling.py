"""Opening a run folder for people to label, with no judge."""

from pathlib import Path

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS, dataset_revision, ensure_tasks
from stevo_plugin.benchmark.selection import select
from stevo_plugin.benchmark.submission import Submission, load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.names import file_name
from stevo_plugin.runs.downloads import with_downloads
from stevo_plugin.runs.folder import load_run
from stevo_plugin.runs.layout import STORE, SUMMARY, report_name, task_folder
from stevo_plugin.runs.reference import stub_of
from stevo_plugin.runs.update import RunUpdate
from stevo_plugin.storage import json_bytes, write_once
from stevo_plugin.text import printable
from stevo_plugin.voting.media import Media


def folder_protocol(outputs: Path, tasks: Path, run_dir: Path) -> str | None:
    """The protocol of the run folder that these outputs go to, if there is one yet."""
    if not run_dir.is_dir():
        return None
    _, folder = _locate(outputs, tasks, run_dir)
    return load_run(folder).protocol_name if (folder / SUMMARY).exists() else None


def open_for_labelling(
    outputs: Path,
    tasks: Path,
    run_dir: Path,
    *,
    protocol: str | None,
    pattern: str | None,
    exclude_baseline: bool,
    download: bool,
) -> tuple[Path, int, list[str]]:
    """List the tasks, with stub reports. Returns the folder, how many were opened, and the problems."""
    submission, folder = _locate(outputs, tasks, run_dir)
    wanted = select(submission, pattern=pattern, exclude_baseline=exclude_baseline)
    submission = with_downloads(submission, folder, wanted if download else ())
    media = Media(run_dir.absolute() / STORE)
    cases = [case for case in submission.cases if case.id in wanted and not case.missing]
    digests = {case.id: media.digest(case.video) for case in cases if not case.problem}
    intake = RunUpdate(folder, submission, media.digest, protocol, dataset_revision=dataset_revision(tasks))
    ready = [case for case in cases if digests.get(case.id)]
    with intake.editing() as run:
        for case in ready:
            run.tasks[case.id].listed, run.tasks[case.id].video_sha256 = True, digests[case.id]
            for criterion in run.protocol.criteria:
                stub = stub_of(case, criterion, Path.cwd())
                write_once(
                    task_folder(folder, case.id) / report_name(run.criteria[criterion]), json_bytes(stub)
                )
    problems = [
        printable(f"{case.id}: {case.problem or f'{case.video} is absent. Restore it, or correct the map.'}")
        for case in cases
        if not digests.get(case.id)
    ]
    return folder, len(ready), problems


def _locate(outputs: Path, tasks: Path, run_dir: Path) -> tuple[Submission, Path]:
    ensure_tasks(tasks, download=tasks == DEFAULT_TASKS and outputs.is_dir())
    submission = load_submission(outputs, load_tasks(tasks))
    return submission, run_dir.absolute() / file_name(submission.name)
