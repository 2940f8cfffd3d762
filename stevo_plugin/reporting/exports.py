"""One flat row for each task and criterion, for dashboards and spreadsheets."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.runs.layout import read_report, reported_responses
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.answers import Row
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.storage import write_bytes
from stevo_plugin.tables import as_csv

ROWS_VERSION = 1
COLUMNS = (
    *("schema_version", "run", "task_id", "scene", "level", "category", "occlusion", "criterion"),
    *("outcome", "passed", *QUESTIONS, "votes_for", "votes_cast", "split"),
    *("judge", "model_version", "screening", "imported", "error", "warning", "video_sha256", "failure_modes"),
    "derived",
)
LAST_COLUMNS = ("no_verdict_reason", "prompt", "video", "judge_reason", "hidden_for", "hidden_seconds")
_PASSED = {"passed": True, "failed": False}


def columns_of(runs: Iterable[Run]) -> list[str]:
    """A new column goes at the very end, so that none moves, not even one of the user's own criteria."""
    own = [name for run in runs for name in run.extra_criteria]
    return list(dict.fromkeys([*COLUMNS, *own, *LAST_COLUMNS]))


def write_rows(run: Run) -> None:
    rows = list(rows_of(run))
    write_bytes(run.folder / "results.csv", as_csv(columns_of([run]), rows).encode())
    write_bytes(run.folder / "results.jsonl", as_json_lines(rows).encode())


def as_json_lines(rows: list[dict[str, Any]]) -> str:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    return "".join(f"{encode(row)}\n" for row in rows)


def rows_of(run: Run) -> Iterator[dict[str, Any]]:
    """Every expected task has a row for every criterion, judged or not. An id that names no task has too."""
    active = run.active
    criteria = [
        each for name, each in run.criteria.items() if name in run.protocol.criteria or name in active
    ]
    unknown = {task_id for judging in active.values() for task_id in judging.results} - run.tasks.keys()
    tasks = [*run.expected, *map(TaskEntry, sorted(unknown))]
    [answers] = AnswerTable([replace(run, tasks={task.id: task for task in tasks})]).seeds
    about_run = dict.fromkeys(columns_of([run]))
    about_run |= {"schema_version": ROWS_VERSION, "run": run.name, "screening": run.screening}
    for task in tasks:
        about_task = about_run | _task_cells(task)
        for criterion in criteria:
            rows = [answers.rows(question)[task.id] for question in criterion.verdict_names]
            about_item = {"criterion": criterion.name, "judge_reason": _judge_reason(run, rows)}
            yield about_task | about_item | _item_cells(rows)


def _task_cells(task: TaskEntry) -> dict[str, Any]:
    return {
        "task_id": task.id,
        "scene": task.scene,
        "level": task.level,
        "category": task.category,
        "occlusion": task.occlusion,
        "video_sha256": task.video_sha256,
        "derived": task.derived,
        "prompt": task.prompt or None,
        "video": str(task.video) if task.video else None,
        "hidden_for": task.hidden_for,
        "hidden_seconds": task.hidden_seconds,
    }


def _item_cells(rows: Sequence[Row]) -> dict[str, Any]:
    """`rows` are those of the item's questions."""
    result = rows[0].result
    reason = next((row.reason for row in rows if row.reason), None)
    if result is None or reason == "stale":
        return {"outcome": "missing" if reason == "missing" else "not_judged", "no_verdict_reason": reason}
    tallies = result.tallies
    questions = [each for each in result.criterion.questions if each.name in tallies]
    return {
        "outcome": result.status,
        "passed": _PASSED.get(result.status),
        **{row.question.name: row.verdict for row in rows},
        "votes_for": sum(tallies[question.name].voting(question.good) for question in questions),
        "votes_cast": sum(tally.cast for tally in tallies.values()),
        "split": any(tally.split for tally in tallies.values()),
        "judge": rows[0].judge,
        "model_version": " ".join(result.model_versions) or None,
        "imported": result.imported,
        "error": result.error,
        "warning": result.warning,
        "failure_modes": " ".join(result.modes) or None,
        "no_verdict_reason": reason,
    }


def _judge_reason(run: Run, rows: Sequence[Row]) -> str | None:
    """About the item's failed questions, or all of them if none failed. Only the task report holds it."""
    judged = [row for row in rows if row.from_judge]
    if not judged or (result := judged[0].result) is None:
        return None
    report = result.report or read_report(run, result.criterion.name, judged[0].task.id) or {}
    failed = [row for row in judged if not row.passed]
    reasons = dict.fromkeys(_winning_reason(row, report) for row in failed or judged)
    return " ".join(filter(None, reasons)) or None


def _winning_reason(row: Row, report: dict[str, Any]) -> str:
    """That of the first vote for the verdict. The reference lists no votes when there is only one."""
    for vote in reported_responses(row.question, report) or [report]:
        text = vote.get("notes") or vote.get("raw_text")
        if vote.get(row.question.name) is row.verdict and isinstance(text, str):
            return text.strip()
    return ""
