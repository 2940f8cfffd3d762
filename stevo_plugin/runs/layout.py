"""Where things lie in a run folder, and reading and writing its task reports."""

import json
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.criterion import Criterion, Question
from stevo_plugin.errors import SetupError
from stevo_plugin.records import read_stored
from stevo_plugin.runs.run import Judging, Run
from stevo_plugin.storage import file_name, json_bytes, write_bytes

REPORT_VERSION = 1
SUMMARY = "summary.json"
REPORT = "report.html"
CURVE_PAGE = "trend.html"
CHECKPOINT_RECORD = "checkpoint.json"
"""Only in a run folder of a curve, which lies beside the curve's page."""
STORE = ".votes"
"""The vote store's default place, beside the run folders."""


def summary_file(path: Path) -> Path:
    """The one name that every path to a run shares."""
    return (path / SUMMARY if path.is_dir() else path).resolve()


def task_folder(run_folder: Path, task_id: str) -> Path:
    return run_folder.joinpath("per_task", file_name(task_id))


def report_name(criterion: Criterion, slug: str | None = None) -> str:
    """Version B tags each report with its judge."""
    tag = f"__{slug}" if slug else ""
    return f"{criterion.report_kind or criterion.name}_report{tag}.json"


def report_path(run: Run, judging: Judging, task_id: str) -> Path:
    name = report_name(run.criteria[judging.criterion], judging.slug if run.by_judge else None)
    # A slug that was read from a summary is not trusted to be one path component.
    return task_folder(run.folder, task_id) / name.replace("/", "-").replace("\\", "-")


def kept_aside(report: Path) -> Path:
    """Where a report of the reference's goes when it is replaced."""
    return report.with_name(f"{report.name}.reference")


def final_frame_path(run_folder: Path, task_id: str) -> Path:
    return task_folder(run_folder, task_id) / "final_frame.png"


def read_report(run: Run, criterion: str, task_id: str) -> dict[str, Any] | None:
    """The report behind a task's verdict. None where the folder has no readable one."""
    judging = run.active.get(criterion)
    return read_report_file(report_path(run, judging, task_id)) if judging else None


def read_report_file(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(read_stored(path))
    except (OSError, SetupError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def write_report(run: Run, judging: Judging, task_id: str, report: dict[str, Any]) -> None:
    path = report_path(run, judging, task_id)
    if read_report_file(path) != report:
        write_bytes(path, json_bytes(report))


def reported_verdicts(criterion: Criterion, report: dict[str, Any]) -> dict[str, bool]:
    names = criterion.verdict_names
    return {name: report[name] for name in names if isinstance(report.get(name), bool)}


def reported_responses(question: Question, report: dict[str, Any]) -> list[dict[str, Any]]:
    """The reference's report of a single vote has none."""
    responses = report.get(question.responses_key)
    return [each for each in responses if isinstance(each, dict)] if isinstance(responses, list) else []
