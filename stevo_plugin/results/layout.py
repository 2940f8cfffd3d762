"""Where things lie in a run folder."""

from pathlib import Path

from stevo_plugin.criteria.protocols import CRITERIA
from stevo_plugin.names import file_name
from stevo_plugin.results.run import Judging, Run

SUMMARY = "summary.json"
STORE = ".votes"
"""The vote store's default place, beside the run folders."""


def summary_file(path: Path) -> Path:
    """The one name that every path to a run shares."""
    return (path / SUMMARY if path.is_dir() else path).resolve()


def task_folder(run_folder: Path, task_id: str) -> Path:
    return run_folder.joinpath("per_task", file_name(task_id))


def report_name(criterion: str, slug: str | None = None) -> str:
    """Version B tags each report with its judge."""
    tag = f"__{slug}" if slug else ""
    return f"{CRITERIA[criterion].report_kind}_report{tag}.json"


def report_path(run: Run, judging: Judging, task_id: str) -> Path:
    name = report_name(judging.criterion, judging.slug if run.by_judge else None)
    # A slug that was read from a summary is not trusted to be one path component.
    return task_folder(run.folder, task_id) / name.replace("/", "-").replace("\\", "-")


def kept_aside(report: Path) -> Path:
    """Where a report of the reference's goes when it is replaced."""
    return report.with_name(f"{report.name}.reference")


def final_frame_path(run_folder: Path, task_id: str) -> Path:
    return task_folder(run_folder, task_id) / "final_frame.png"
