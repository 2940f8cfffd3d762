"""One flat row for each task and criterion, for dashboards and spreadsheets."""

import json
from collections.abc import Iterator
from typing import Any

from stevo_plugin.criteria.protocols import CRITERIA, QUESTIONS
from stevo_plugin.results.run import Judging, Result, Run, TaskEntry
from stevo_plugin.results.tables import as_csv
from stevo_plugin.storage import write_bytes

ROWS_VERSION = 1
COLUMNS = (
    *("schema_version", "run", "task_id", "scene", "level", "category", "occlusion", "criterion"),
    *("outcome", "passed", *QUESTIONS, "votes_for", "votes_cast", "split"),
    *("judge", "model_version", "screening", "imported", "error", "warning", "video_sha256"),
)
_EMPTY = dict.fromkeys(COLUMNS)
_PASSED = {"passed": True, "failed": False}


def write_rows(run: Run) -> None:
    rows = list(rows_of(run))
    for name, text in (("results.csv", as_csv(COLUMNS, rows)), ("results.jsonl", as_json_lines(rows))):
        write_bytes(run.folder / name, text.encode())


def as_json_lines(rows: list[dict[str, Any]]) -> str:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    return "".join(f"{encode(row)}\n" for row in rows)


def rows_of(run: Run) -> Iterator[dict[str, Any]]:
    """Every expected task has a row for every criterion, judged or not. An id that names no task has too."""
    active = run.active
    criteria = [name for name in CRITERIA if name in run.protocol.criteria or name in active]
    unknown = {task_id for judging in active.values() for task_id in judging.results} - run.tasks.keys()
    for task in (*run.expected, *map(TaskEntry, sorted(unknown))):
        about = _EMPTY | {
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
        }
        for name in criteria:
            judging = active.get(name)
            result = judging.results.get(task.id) if judging else None
            yield about | {"criterion": name} | (_judged(judging, result) if judging and result else {})


def _judged(judging: Judging, result: Result) -> dict[str, Any]:
    outcome, tallies = _outcome(judging.criterion, result), result.tallies
    return {
        "outcome": outcome,
        "passed": _PASSED.get(outcome),
        **result.verdicts,
        "votes_for": sum(t.yes if QUESTIONS[name].good else t.cast - t.yes for name, t in tallies.items()),
        "votes_cast": sum(tally.cast for tally in tallies.values()),
        "split": any(tally.split for tally in tallies.values()),
        "judge": judging.slug,
        "model_version": " ".join(result.model_versions) or None,
        "imported": result.imported,
        "error": result.error,
        "warning": result.warning,
    }


def _outcome(criterion: str, result: Result) -> str:
    if result.error is not None:
        return "error"
    answers = [(result.verdicts.get(q.name), q.good) for q in CRITERIA[criterion].questions]
    if any(verdict is not None and verdict != good for verdict, good in answers):
        return "failed"
    return "abstained" if any(verdict is None for verdict, _ in answers) else "passed"
