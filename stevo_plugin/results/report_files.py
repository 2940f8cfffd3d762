"""Reading and writing the per-task report files."""

import json
from contextlib import suppress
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


class ReportMoves:
    """Changes to report files that go with a change to the summary, in an order that a crash cannot spoil."""

    def __init__(self) -> None:
        self._copies: dict[Path, Path] = {}
        self.stale: list[Path] = []

    def move(self, source: Path, target: Path) -> None:
        self._copies[target] = source

    def remove(self, path: Path, *, keep_copy: bool) -> None:
        """The reference's reports are kept aside, because no stored vote could bring them back."""
        source = self._copies.pop(path, path)
        if keep_copy:
            self._copies[kept_aside(path)] = source
        self.stale.append(source)

    def begin(self) -> None:
        """Before the summary is written."""
        for target, source in self._copies.items():
            with suppress(FileNotFoundError):
                write_bytes(target, source.read_bytes())
        for path in self.stale:
            path.unlink(missing_ok=True)

    def finish(self) -> None:
        """After it is written."""
        for source in set(self._copies.values()) - set(self.stale):
            source.unlink(missing_ok=True)


def kept_aside(report: Path) -> Path:
    return report.with_name(f"{report.name}.reference")
