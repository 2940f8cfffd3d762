"""The content of summary.json as a run, whether this program or the reference wrote it."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.criterion import Criterion
from stevo_plugin.criteria.extra import ExtraCriterion
from stevo_plugin.criteria.protocols import DERIVED, PROTOCOLS
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.input_findings import read_input_findings
from stevo_plugin.runs.reference import REFERENCE_SLUG, implied_protocol
from stevo_plugin.runs.result import Result
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.runs.summary_format import (
    SCHEMA_VERSION,
    SUMMARY_KEYS,
    TASK_KEYS,
    ItemRecord,
)
from stevo_plugin.text import counted, some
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
    record: Any = {key: value for key in _ITEM_KEYS if (value := getattr(result, key))}
    if result.earlier:
        record["earlier"] = item_record(result.earlier, with_verdicts=True)
    item: ItemRecord = record | ({"verdicts": result.verdicts} if with_verdicts else {})
    return item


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
            _require_whole(run, content)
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
    folder = path.parent
    protocol, usage = content.get("protocol", {}), content.get("usage", {})
    by_judge = content.get("layout") == "by_judge" or any("llm_evals" in entry for entry in content["tasks"])
    run = Run(
        folder=folder,
        name=str(content.get("run_name", folder.name if path.name == "summary.json" else path.stem)),
        by_judge=by_judge,
        camera=protocol.get("camera"),
        outputs=_absolute(content.get("outputs"), folder),
        dataset_revision=content.get("dataset_revision"),
        predictions={key: _prediction(key, each) for key, each in content.get("predictions", {}).items()},
        shards=list(content.get("shards", [])),
        shard_videos=dict(content.get("shard_videos", {})),
        sample=list(sample["tasks"]) if (sample := content.get("sample")) else None,
        extra_criteria={
            name: ExtraCriterion(**each) for name, each in content.get("extra_criteria", {}).items()
        },
        generator=content.get("generator"),
        store=_absolute(content.get("store"), folder),
        input_findings=read_input_findings(content.get("input_findings", [])),
        input_notices=list(content.get("input_notices", [])),
        usage=_usage(usage),
        latest_usage=_usage(usage.get("latest", {})),
        gate=content.get("gate"),
        extra={key: value for key, value in content.items() if key not in SUMMARY_KEYS},
    )
    criteria = run.criteria
    for stored in content.get("judgings", []):
        results = {
            task_id: result_from(criteria[stored["criterion"]], item)
            for task_id, item in stored["items"].items()
        }
        unfinished = dict(stored.get("unfinished", {}))
        run.judgings.append(
            Judging(stored["criterion"], stored["judge"], stored["settings"], results, unfinished)
        )
    missing = set(content.get("coverage", {}).get("missing", []))
    known = {*TASK_KEYS, *run.questions, *DERIVED}
    for key in ("tasks", "unjudged_tasks"):
        for stored in content.get(key, []):
            entry = _task_entry(stored, folder, known)
            if entry.id in run.tasks:
                raise ValueError(f"task {entry.id!r} is listed twice")
            entry.listed, entry.missing = key == "tasks", entry.id in missing
            entry.digest = protocol.get("tasks", {}).get(entry.id)
            run.tasks[entry.id] = entry
            for slug, verdicts in {None: stored, **(stored.get("llm_evals") or {})}.items():
                for criterion in criteria.values():
                    _add_verdicts(run, entry.id, criterion, slug, verdicts)
    _set_aside_stale_verdicts(run)
    # The protocol lists judged and unjudged tasks together, in the map's order.
    run.tasks = {t: run.tasks[t] for t in protocol.get("tasks", ()) if t in run.tasks} | run.tasks
    run.protocol_name = PROTOCOLS[protocol["name"]].name if protocol else implied_protocol(run)
    return run


def _require_whole(run: Run, content: Mapping[str, Any]) -> None:
    """A summary names its tasks in several places. One that has lost some would be scored on the rest."""
    voted = [(task_id, r) for judging in run.judgings for task_id, r in judging.results.items() if r.tallies]
    named = [*content["protocol"]["tasks"], *(run.sample or ()), *(task_id for task_id, _ in voted)]
    if lost := [task_id for task_id in dict.fromkeys(named) if task_id not in run.tasks]:
        raise ValueError(f"`tasks` has lost the entries of {counted(len(lost), 'task')}: {some(lost, 3)}")
    scored = content["protocol"]["tasks"].keys() - run.unscored_twins
    if len(scored) != (expected := content["coverage"]["tasks_expected"]):
        raise ValueError(f"it expects {expected} tasks, and names {len(scored)}")


def _set_aside_stale_verdicts(run: Run) -> None:
    """Release 0.1 left an earlier verdict in the task's entry when a later try ended in an error."""
    for judging in run.judgings:
        for task_id, result in judging.results.items():
            if result.error is not None and len(result.verdicts) == len(result.criterion.questions):
                judging.results[task_id] = result.with_error(result.error)


def _task_entry(stored: Mapping[str, Any], folder: Path, known: set[str]) -> TaskEntry:
    level = stored.get("task_level")
    return TaskEntry(
        id=str(stored["task_id"]),
        level=None if level is None else int(level),
        occlusion=stored.get("occlusion", "unknown"),
        video=_absolute(stored.get("video"), folder),
        video_sha256=stored.get("video_sha256"),
        frame=_absolute(stored.get("init_frame"), folder),
        prompt=stored.get("prompt", ""),
        derived=stored.get("derived") is True,
        annotations={name: dict(labels) for name, labels in (stored.get("annotations") or {}).items()},
        extra={key: value for key, value in stored.items() if key not in known},
    )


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
    """A verdict that no judging accounts for was cast by the reference."""
    for name in criterion.verdict_names:
        if name not in stored:
            continue
        verdict = stored[name]
        if verdict is not None and not isinstance(verdict, bool):
            raise ValueError(f"{name} of {task_id} is {verdict!r}, not true or false")
        judging = run.judging(criterion.name, slug or (REFERENCE_SLUG if run.by_judge else None))
        result = judging.results.get(task_id) if judging else None
        if verdict is None and (result is None or result.imported):
            continue
        if judging is None:
            judging = Judging(criterion.name, slug or REFERENCE_SLUG)
            run.judgings.append(judging)
        result = result or judging.results.setdefault(task_id, Result(criterion, imported=True))
        result.verdicts[name] = verdict


def _usage(stored: Mapping[str, Any]) -> Usage:
    return Usage(**{field.name: stored[field.name] for field in fields(Usage) if field.name in stored})


def _absolute(stored: str | None, folder: Path) -> Path | None:
    return None if stored is None else Path(os.path.normpath(folder / stored))
