"""One flat row for each task and criterion, for dashboards and spreadsheets."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.storage import write_bytes
from stevo_plugin.tables import as_csv

ROWS_VERSION = 1
COLUMNS = (
    *("schema_version", "run", "task_id", "scene", "level", "category", "occlusion", "criterion"),
    *("outcome", "passed", *QUESTIONS, "votes_for", "votes_cast", "split"),
    *("judge", "model_version", "screening", "imported", "error", "warning", "video_sha256", "failure_modes"),
    "derived",
)
_PASSED = {"passed": True, "failed": False}


def columns_of(runs: Iterable[Run]) -> list[str]:
    """The user's own criteria come last, so that no column moves."""
    return list(dict.fromkeys([*COLUMNS, *(name for run in runs for name in run.extra_criteria)]))


def write_rows(run: Run) -> None:
    rows = list(rows_of(run))
    for name, text in (
        ("results.csv", as_csv(columns_of([run]), rows)),
        ("results.jsonl", as_json_lines(rows)),
    ):
        write_bytes(run.folder / name, text.encode())


def as_json_lines(rows: list[dict[str, Any]]) -> str:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    return "".join(f"{encode(row)}\n" for row in rows)


def rows_of(run: Run) -> Iterator[dict[str, Any]]:
    """Every expected task has a row for every criterion, judged or not. An id that names no task has too."""
    active, empty = run.active, dict.fromkeys(columns_of([run]))
    criteria = [name for name in run.criteria if name in run.protocol.criteria or name in active]
    unknown = {task_id for judging in active.values() for task_id in judging.results} - run.tasks.keys()
    for task in (*run.expected, *map(TaskEntry, sorted(unknown))):
        about = empty | {
            "schema_version": ROWS_VERSION,
            "run": run.name,
            "task_id": task.id,
            "scene": task.scene,
            "level": task.level,
            "category": task.category,
            "occlusion": task.occlusion,
            "outcome": "missing" if task.missing else "not_judged",
            "screening": run.screening,
            "video_sha256": task.video_sha256,
            "derived": task.derived,
        }
        for name in criteria:
            judging = active.get(name)
            result = judging.results.get(task.id) if judging else None
            yield about | {"criterion": name} | (_judged(judging, result) if judging and result else {})


def _judged(judging: Judging, result: Result) -> dict[str, Any]:
    outcome, tallies = result.status, result.tallies
    return {
        "outcome": outcome,
        "passed": _PASSED.get(outcome),
        **result.verdicts,
        "votes_for": sum(
            tallies[q.name].voting(q.good) for q in result.criterion.questions if q.name in tallies
        ),
        "votes_cast": sum(tally.cast for tally in tallies.values()),
        "split": any(tally.split for tally in tallies.values()),
        "judge": judging.slug,
        "model_version": " ".join(result.model_versions) or None,
        "imported": result.imported,
        "error": result.error,
        "warning": result.warning,
        "failure_modes": " ".join(result.modes) or None,
    }
