"""A run as the content of summary.json."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stevo_plugin import __version__
from stevo_plugin.criteria.protocols import QUESTIONS
from stevo_plugin.recording.reference_blocks import reference_blocks
from stevo_plugin.reporting.memory_curve import ESTIMATE_NOTICE
from stevo_plugin.reporting.notices import SCREENING_NOTICE, notice_text
from stevo_plugin.runs.prompts_used import prompts_used
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.runs.summary import as_plain, item_record, model_versions
from stevo_plugin.runs.summary_format import (
    SCHEMA_VERSION,
    JudgingRecord,
    ProtocolRecord,
    SampleRecord,
    Summary,
    TotalUsage,
)
from stevo_plugin.scoring.coverage import coverage, is_complete, sampled_tasks, warnings_of
from stevo_plugin.scoring.failure_modes import failure_modes
from stevo_plugin.scoring.figures import figure_records
from stevo_plugin.scoring.hidden_lengths import by_hidden_seconds
from stevo_plugin.scoring.notices import notices_of
from stevo_plugin.scoring.table import AnswerTable


def summary_of(run: Run) -> dict[str, Any]:
    listed = [task for task in run.tasks.values() if task.listed or task.annotations or run.results(task.id)]
    listed_ids = {task.id for task in listed}
    table, notices = AnswerTable([run]), notices_of(run)
    overall, by_level, verdicts = reference_blocks(table, listed)
    summary: Summary = {
        "schema_version": SCHEMA_VERSION,
        "stevo_version": __version__,
        "run_name": run.name,
        "notice": SCREENING_NOTICE if run.screening else None,
        "complete": is_complete(run),
        "coverage": coverage(run),
        "sample": _sample(run, table),
        "notices": [notice_text(notice) for notice in notices],
        "findings": [asdict(notice) for notice in notices],
        "warnings": warnings_of(run),
        "metrics": figure_records(table.figures()),
        "by_category": {name: figure_records(each) for name, each in table.by_category().items()},
        "by_occlusion": {name: figure_records(each) for name, each in table.by_occlusion().items()},
        "by_hidden_seconds": {name: figure_records(each) for name, each in by_hidden_seconds(table).items()},
        "hidden_seconds_notice": ESTIMATE_NOTICE,
        "failure_modes": failure_modes([run]),
        "gate": run.gate,
        "usage": TotalUsage(**vars(run.usage), latest=run.latest_usage),
        "generator": run.generator,
        "prompts": prompts_used(run),
        "protocol": protocol_of(run),
        "extra_criteria": run.extra_criteria,
        "model_versions": model_versions(run),
        "num_tasks": len(listed),
        "overall": overall,
        "by_level": by_level,
        "tasks": [_task_record(run, task, verdicts[task.id]) for task in listed],
        "unjudged_tasks": [_task_record(run, t, {}) for t in run.tasks.values() if t.id not in listed_ids],
        "layout": "by_judge" if run.by_judge else "flat",
        "outputs": _relative(run.outputs, run),
        "dataset_revision": run.dataset_revision,
        "store": _relative(run.store, run),
        "input_findings": run.input_findings,
        "input_notices": run.input_notices,
        "shards": run.shards,
        "shard_videos": run.shard_videos,
        "judgings": [_judging_record(judging) for judging in run.judgings],
        "predictions": dict(sorted(run.predictions.items())),
    }
    return as_plain(summary) | run.extra


def protocol_of(run: Run) -> ProtocolRecord:
    active = run.active_in_order
    return {
        "name": run.protocol_name,
        "camera": run.camera,
        "screening": run.screening,
        "criteria": {name: judging.settings for name, judging in active.items()},
        "imported": [
            name for name, judging in active.items() if any(r.imported for r in judging.results.values())
        ],
        "tasks": {task.id: task.digest for task in run.current},
    }


def _sample(run: Run, table: AnswerTable) -> SampleRecord | None:
    if run.sample is None:
        return None
    tasks = sampled_tasks(run)
    return {
        "size": len(run.sample),
        "tasks": run.sample,
        "complete": is_complete(run, tasks),
        "metrics": figure_records(table.figures(tasks)),
    }


def _task_record(run: Run, task: TaskEntry, verdicts: Mapping[str, Any]) -> Any:
    record = {"task_id": task.id, "task_level": task.level, **verdicts}
    if task.annotations:
        record["annotations"] = {name: _annotation(run, labels) for name, labels in task.annotations.items()}
    record |= {
        "scene": task.scene,
        "category": task.category,
        "occlusion": task.occlusion,
        "prompt": task.prompt,
        "init_frame": _relative(task.frame, run),
        "video": _relative(task.video, run),
        "video_sha256": task.video_sha256,
        "hidden_seconds": task.hidden_seconds,
    }
    if task.derived:
        record["derived"] = True
    if task.released:
        record["benchmark_task"] = True
    if task.hidden_for is not None:
        record["hidden_for"] = task.hidden_for
    return record | task.extra


def _annotation(run: Run, labels: dict[str, Any]) -> dict[str, Any]:
    """A success that was derived under the other protocol stays until this one can be."""
    derived = run.protocol.with_derived(labels)
    other_rule = any(name in QUESTIONS and name not in run.protocol.questions for name in labels)
    return labels | derived if other_rule else derived


def _judging_record(judging: Judging) -> JudgingRecord:
    record: JudgingRecord = {
        "criterion": judging.criterion,
        "judge": judging.slug,
        "settings": judging.settings,
        "items": {task_id: item_record(judging.results[task_id]) for task_id in sorted(judging.results)},
    }
    if judging.commit:
        record["commit"] = judging.commit
    if judging.weights:
        record["weights"] = judging.weights
    if judging.usual_frames_only:
        record["usual_frames_only"] = True
    if judging.unfinished:
        record["unfinished"] = dict(sorted(judging.unfinished.items()))
    return record


def _relative(path: Path | None, run: Run) -> str | None:
    """Relative to the run folder, so that a project can move as a whole."""
    return None if path is None else os.path.relpath(path, run.folder).replace(os.sep, "/")
