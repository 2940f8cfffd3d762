"""Reading and writing the per-task report files."""

import json
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.protocols import CRITERIA
from stevo_plugin.results.layout import report_path
from stevo_plugin.results.run import Judging, Run
from stevo_plugin.storage import json_bytes, write_bytes

REPORT_VERSION = 1
_RESPONSE_KEYS = {"occlusion_done": "occlusion_responses", "trigger_applied": "trigger_responses"}


def responses_key(question: str) -> str:
    """Where a report lists a question's votes."""
    return _RESPONSE_KEYS.get(question, "responses")


def read_report(run: Run, criterion: str, task_id: str) -> dict[str, Any] | None:
    """The report behind a task's verdict. None where the folder has no readable one."""
    judging = run.active.get(criterion)
    return read_report_file(report_path(run, judging, task_id)) if judging else None


def read_report_file(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def write_report(run: Run, judging: Judging, task_id: str, report: dict[str, Any]) -> None:
    path = report_path(run, judging, task_id)
    if read_report_file(path) != report:
        write_bytes(path, json_bytes(report))


def reported_verdicts(criterion: str, report: dict[str, Any]) -> dict[str, bool]:
    names = CRITERIA[criterion].verdict_names
    return {name: report[name] for name in names if isinstance(report.get(name), bool)}
