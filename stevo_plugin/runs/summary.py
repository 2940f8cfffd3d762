"""The content of summary.json as a run, whether this program or the reference wrote it."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

from stevo_plugin.benchmark.categories import category_name
from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import DERIVED, PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.consistency import require_consistent
from stevo_plugin.runs.input_findings import read_input_findings, upgrade_notices
from stevo_plugin.runs.layout import SUMMARY
from stevo_plugin.runs.reference import REFERENCE_SLUG, implied_protocol
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.runs.summary_format import (
    SCHEMA_VERSION,
    SUMMARY_KEYS,
    TASK_KEYS,
    ItemRecord,
)
from stevo_plugin.voting.ensemble import Tally
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage

_ITEM_KEYS = [key for key in ItemRecord.__annotations__ if key not in ("earlier", "verdicts")]


def as_plain(record: Mapping[str, Any]) -> dict[str, Any]:
    """With its dataclasses as dicts."""
    plain: dict[str, Any] = json.loads(json.dumps(record, default=vars))
    return plain


def model_versions(run: Run) -> dict[str, list[str]]:
    """By criterion, the versions that the services said had answered."""
    return {
        name: sorted({version for result in judging.results.values() for version in result.model_versions})
        for name, judging in run.active_in_order.items()
    }


def item_record(result: Result, *, with_verdicts: bool = False) -> ItemRecord:
    """Without the keys that are empty or false."""
    record: dict[str, Any] = {key: value for key in _ITEM_KEYS if (value := getattr(result, key))}
    if result.earlier:
        record["earlier"] = item_record(result.earlier, with_verdicts=True)
    if with_verdicts:
        record["verdicts"] = result.verdicts
    return cast(ItemRecord, record)


def parse_summary(content: Any, path: Path) -> Run:
    if not isinstance(content, dict) or not isinstance(content.get("tasks"), list):
        raise SetupError(f"{path} is not a run's summary: it has no `tasks` list. Give a run folder.")
    version = content.get("schema_version", SCHEMA_VERSION)
    if version != SCHEMA_VERSION:
        raise SetupError(
            f"{path} has schema version {version!r}; this release reads {SCHEMA_VERSION}. "
            "Upgrade pytest-stevo."
        )
    try:
        run = _run(content, path)
        if "schema_version" in content:
            require_consistent(run, content)
    except ValueError as error:
        raise damaged(path, str(error)) from error
    except (AttributeError, LookupError, TypeError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error
    return run


def damaged(path: Path, fault: str) -> SetupError:
    return SetupError(
        f"{path} is damaged ({fault}). Restore it, or move it away and judge again: "
        "stored votes are not paid for twice."
    )


def _run(content: dict[str, Any], path: Path) -> Run:
    run = _run_without_results(content, path)
    run.judgings = [_judging(run, stored) for stored in content.get("judgings", [])]
    _add_tasks(run, content)
    _set_aside_earlier_verdicts(run)
    if "stevo_version" not in content:
        _mark_stops(run)
        for judging in run.judgings:
            judging.usual_frames_only = judging.settings is not None and not judging.screening
    protocol = content.get("protocol")
    run.protocol_name = PROTOCOLS[protocol["name"]].name if protocol else implied_protocol(run)
    return run


def _run_without_results(content: dict[str, Any], path: Path) -> Run:
    folder = path.parent
    usage, sample = content.get("usage", {}), content.get("sample")
    by_judge = content.get("layout") == "by_judge" or any("llm_evals" in entry for entry in content["tasks"])
    extra_criteria = content.get("extra_criteria", {})
    upgraded, notices = upgrade_notices(content.get("input_notices", []))
    return Run(
        folder=folder,
        name=str(content.get("run_name", folder.name if path.name == SUMMARY else path.stem)),
        by_judge=by_judge,
        camera=content.get("protocol", {}).get("camera"),
        outputs=_absolute(content.get("outputs"), folder),
        dataset_revision=content.get("dataset_revision"),
        predictions={key: _prediction(key, each) for key, each in content.get("predictions", {}).items()},
        shards=list(content.get("shards", [])),
        shard_videos=dict(content.get("shard_videos", {})),
        sample=list(sample["tasks"]) if sample else None,
        extra_criteria={name: ExtraCriterion(**each) for name, each in extra_criteria.items()},
        generator=content.get("generator"),
        store=_absolute(content.get("store"), folder),
        input_findings=[*upgraded, *read_input_findings(content.get("input_findings", []))],
        input_notices=notices,
        usage=_usage(usage),
        latest_usage=_usage(usage.get("latest", {})),
        gate=content.get("gate"),
        extra={key: value for key, value in content.items() if key not in SUMMARY_KEYS},
    )


def _judging(run: Run, stored: Mapping[str, Any]) -> Judging:
    criterion = run.criteria[stored["criterion"]]
    results = {task_id: result_from(criterion, item) for task_id, item in stored["items"].items()}
    unfinished = dict(stored.get("unfinished", {}))
    return Judging(
        criterion.name,
        stored["judge"],
        stored["settings"],
        results,
        unfinished,
        commit=stored.get("commit"),
        weights=dict(stored.get("weights", {})),
        usual_frames_only=stored.get("usual_frames_only", False),
    )


def _add_tasks(run: Run, content: Mapping[str, Any]) -> None:
    digests = content.get("protocol", {}).get("tasks", {})
    missing = set(content.get("coverage", {}).get("missing", []))
    known = {*TASK_KEYS, *run.questions, *DERIVED}
    criteria = run.criteria.values()
    for key in ("tasks", "unjudged_tasks"):
        for stored in content.get(key, []):
            entry = _task_entry(stored, run.folder, known)
            if entry.id in run.tasks:
                raise ValueError(f"task {entry.id!r} is listed twice")
            entry.listed = key == "tasks"
            entry.missing = entry.id in missing
            entry.digest = digests.get(entry.id)
            run.tasks[entry.id] = entry
            for slug, verdicts in {None: stored, **(stored.get("llm_evals") or {})}.items():
                for criterion in criteria:
                    _add_verdicts(run, entry.id, criterion, slug, verdicts)
    # The protocol lists judged and unjudged tasks together, in the map's order.
    run.tasks = {task_id: run.tasks[task_id] for task_id in digests if task_id in run.tasks} | run.tasks


def _set_aside_earlier_verdicts(run: Run) -> None:
    """Release 0.1 left an earlier verdict in the task's entry when a later try ended in an error."""
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            if result.error is not None and len(result.verdicts) == len(result.criterion.questions):
                judging.results[task_id] = result.with_error(result.error)


def _mark_stops(run: Run) -> None:
    """A summary with no `stevo_version` does not say which errors were a stop. Several tasks share those."""
    failed = [
        (task_id, result)
        for judging in run.judgings
        for task_id, result in judging.results.items()
        if result.error is not None
    ]
    tasks_with: dict[str | None, set[str]] = defaultdict(set)
    for task_id, result in failed:
        tasks_with[result.error].add(task_id)
    for _, result in failed:
        if len(tasks_with[result.error]) > 1:
            result.cut_off = True


def _task_entry(stored: Mapping[str, Any], folder: Path, known: set[str]) -> TaskEntry:
    level = stored.get("task_level")
    entry = TaskEntry(
        id=str(stored["task_id"]),
        level=None if level is None else int(level),
        occlusion=stored.get("occlusion", "unknown"),
        video=_absolute(stored.get("video"), folder),
        video_sha256=stored.get("video_sha256"),
        frame=_absolute(stored.get("init_frame"), folder),
        prompt=stored.get("prompt", ""),
        derived=stored.get("derived") is True,
        released=stored.get("benchmark_task") is True,
        hidden_for=_seconds(stored.get("hidden_for")),
        hidden_seconds=_seconds(stored.get("hidden_seconds")),
        annotations={name: dict(labels) for name, labels in (stored.get("annotations") or {}).items()},
        extra={key: value for key, value in stored.items() if key not in known},
    )
    if (scene := stored.get("scene")) and scene != entry.scene:
        entry.own_scene = str(scene)
    if (category := stored.get("category")) and category != entry.category:
        entry.own_category = category_name(str(category))
    return entry


def _seconds(stored: Any) -> float | None:
    return None if stored is None else float(stored)


def _prediction(key: str, stored: Any) -> Vote:
    if (vote := Vote.from_json(stored, "expected_process", str)) is None:
        raise ValueError(f"predictions.{key} holds no expected process")
    return vote


def result_from(criterion: Criterion, item: Mapping[str, Any]) -> Result:
    result = Result(criterion, **item)
    result.tallies = {name: Tally(**tally) for name, tally in item.get("tallies", {}).items()}
    result.earlier = result_from(criterion, item["earlier"]) if item.get("earlier") else None
    return result


def _add_verdicts(
    run: Run, task_id: str, criterion: Criterion, slug: str | None, stored: Mapping[str, Any]
) -> None:
    """`slug` is None for the verdicts that stand on the task's entry itself."""
    verdicts = {name: stored[name] for name in criterion.verdict_names if name in stored}
    if not verdicts:
        return
    for name, verdict in verdicts.items():
        if verdict is not None and not isinstance(verdict, bool):
            raise ValueError(f"{name} of {task_id} is {verdict!r}, not true or false")
    if slug is None and run.by_judge:
        slug = REFERENCE_SLUG
    judging = run.judging(criterion.name, slug)
    result = judging.results.get(task_id) if judging else None
    if result and not result.imported:
        result.verdicts |= verdicts
        return
    # A verdict that no judging accounts for was cast by the reference, whose null is no abstention.
    if given := {name: verdict for name, verdict in verdicts.items() if verdict is not None}:
        if judging is None:
            judging = Judging(criterion.name, slug or REFERENCE_SLUG)
            run.judgings.append(judging)
        judging.results.setdefault(task_id, Result(criterion, imported=True)).verdicts |= given


def _usage(stored: Mapping[str, Any]) -> Usage:
    return Usage(**{field.name: stored[field.name] for field in fields(Usage) if field.name in stored})


def _absolute(stored: str | None, folder: Path) -> Path | None:
    return None if stored is None else Path(os.path.normpath(folder / stored))
