"""A run as the content of summary.json: the reference's keys, and ours beside them."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.protocols import CRITERIA, CRITERION_OF, QUESTIONS, Verdicts
from stevo_plugin.results.run import SCREENING_NOTICE, Judging, Result, Run, TaskEntry
from stevo_plugin.results.scores import Scores, coverage, is_complete, reference_averages

SCHEMA_VERSION = 1


def summary_of(run: Run) -> dict[str, Any]:
    listed = [task for task in run.tasks.values() if task.listed or task.annotations or run.results(task.id)]
    listed_ids = {task.id for task in listed}
    scores = Scores(run)
    overall, by_level, verdicts = (_by_judge if run.by_judge else _flat)(run, listed)
    return {
        "schema_version": SCHEMA_VERSION,
        "run_name": run.name,
        "notice": SCREENING_NOTICE if run.screening else None,
        "complete": is_complete(run),
        "coverage": coverage(run),
        "warnings": warnings_of(run),
        "metrics": scores.overall(),
        "by_category": scores.by_category(),
        "by_occlusion": scores.by_occlusion(),
        "gate": run.gate,
        "usage": {**asdict(run.usage), "latest": asdict(run.latest_usage)},
        "protocol": protocol_of(run),
        "model_versions": model_versions(run),
        "num_tasks": len(listed),
        "overall": overall,
        "by_level": by_level,
        "tasks": [_entry(run, task, verdicts[task.id]) for task in listed],
        "unjudged_tasks": [_entry(run, task, {}) for task in run.tasks.values() if task.id not in listed_ids],
        "layout": "by_judge" if run.by_judge else "flat",
        "outputs": _relative(run.outputs, run),
        "dataset_revision": run.dataset_revision,
        "shards": run.shards,
        "judgings": [_judging(judging) for judging in run.judgings],
        "predictions": dict(sorted(run.predictions.items())),
        **run.extra,
    }


def protocol_of(run: Run) -> dict[str, Any]:
    """All that must be equal for two runs to be comparable."""
    active = {name: run.active[name] for name in CRITERIA if name in run.active}
    return {
        "name": run.protocol_name,
        "camera": run.camera,
        "screening": run.screening,
        "criteria": {name: judging.settings for name, judging in active.items()},
        "imported": [
            name for name, judging in active.items() if any(r.imported for r in judging.results.values())
        ],
        "tasks": {task.id: task.digest for task in run.expected},
    }


def model_versions(run: Run) -> dict[str, list[str]]:
    """By criterion, the versions that the services said had answered."""
    return {
        name: sorted(
            {version for result in run.active[name].results.values() for version in result.model_versions}
        )
        for name in CRITERIA
        if name in run.active
    }


def warnings_of(run: Run) -> list[dict[str, str]]:
    return [
        {"task_id": task_id, "criterion": name, "reason": result.warning}
        for name in CRITERIA
        if name in run.active
        for task_id, result in sorted(run.active[name].results.items())
        if result.warning
    ]


_Layout = tuple[dict[str, Any], dict[str, Any], Mapping[str, Mapping[str, Any]]]


def _flat(run: Run, listed: list[TaskEntry]) -> _Layout:
    rows = {task.id: _row(run, task.id) for task in listed}
    return *_statistics(run, listed, rows), rows


def _by_judge(run: Run, listed: list[TaskEntry]) -> _Layout:
    overall: dict[str, Any] = {}
    by_level: dict[str, Any] = {}
    evals: dict[str, dict[str, Any]] = {task.id: {} for task in listed}
    for slug in sorted(run.slugs):
        view = run.judged_by(slug)
        rows = {task.id: _row(view, task.id) for task in listed}
        # With one model a criterion, no judge has all of success's inputs: it goes with the state verdict.
        if _lends_success(run, view):
            for task_id, success in run.values("task_success").items():
                rows[task_id]["task_success"] = success
        overall[slug], levels = _statistics(view, listed, rows)
        for level, block in levels.items():
            by_level.setdefault(level, {})[slug] = block
        for task_id, row in rows.items():
            if row:
                evals[task_id][slug] = row
    return overall, by_level, {task_id: {"llm_evals": rows} for task_id, rows in evals.items()}


def _lends_success(run: Run, view: Run) -> bool:
    needed = {CRITERION_OF[name] for name in run.protocol.success}
    whole = any(needed <= run.judged_by(slug).active.keys() for slug in run.slugs)
    return not whole and "state" in view.active and view.active["state"] is run.active["state"]


def _row(run: Run, task_id: str) -> dict[str, bool | None]:
    verdicts = run.verdicts(task_id)
    return run.protocol.with_derived({name: verdicts[name] for name in QUESTIONS if name in verdicts})


def _statistics(
    run: Run, listed: list[TaskEntry], rows: Mapping[str, Verdicts]
) -> tuple[dict[str, Any], dict[str, Any]]:
    judged = {name for criterion in run.active for name in CRITERIA[criterion].verdict_names}
    questions = [name for name in QUESTIONS if name in run.protocol.questions or name in judged]
    levels = sorted({task.level for task in listed}, key=lambda level: (level is None, level))
    by_level = {
        str(level): reference_averages([rows[task.id] for task in listed if task.level == level], questions)
        for level in levels
    }
    return reference_averages(list(rows.values()), questions), by_level


def _entry(run: Run, task: TaskEntry, verdicts: Mapping[str, Any]) -> dict[str, Any]:
    annotations = {name: _annotation(run, labels) for name, labels in task.annotations.items()}
    return {
        "task_id": task.id,
        "task_level": task.level,
        **verdicts,
        **({"annotations": annotations} if annotations else {}),
        "scene": task.scene,
        "category": task.category,
        "occlusion": task.occlusion,
        "prompt": task.prompt,
        "init_frame": _relative(task.frame, run),
        "video": _relative(task.video, run),
        "video_sha256": task.video_sha256,
        **task.extra,
    }


def _annotation(run: Run, labels: dict[str, Any]) -> dict[str, Any]:
    """A success that was derived under the other protocol stays until this one can be."""
    derived = run.protocol.with_derived(labels)
    other_rule = any(name in QUESTIONS and name not in run.protocol.questions for name in labels)
    return labels | derived if other_rule else derived


def _judging(judging: Judging) -> dict[str, Any]:
    return {
        "criterion": judging.criterion,
        "judge": judging.slug,
        "settings": judging.settings,
        "items": {task_id: _item(judging.results[task_id]) for task_id in sorted(judging.results)},
    }


def _item(result: Result) -> dict[str, Any]:
    item = {
        "tallies": {name: vars(tally).copy() for name, tally in result.tallies.items()},
        "error": result.error,
        "warning": result.warning,
        "model_versions": result.model_versions,
        "prediction": result.prediction,
        "imported": result.imported,
    }
    return {key: value for key, value in item.items() if value}


def _relative(path: Path | None, run: Run) -> str | None:
    """Relative to the run folder, so that a project can move as a whole."""
    return None if path is None else os.path.relpath(path, run.folder).replace(os.sep, "/")
