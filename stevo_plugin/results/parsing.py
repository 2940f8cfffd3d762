"""summary.json back into a run, whether this program or either version of the reference wrote it."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.protocols import CRITERION_OF, DERIVED, PROTOCOLS, QUESTIONS
from stevo_plugin.errors import SetupError
from stevo_plugin.results.run import Judging, Result, Run, TaskEntry
from stevo_plugin.results.summary import SCHEMA_VERSION, summary_of
from stevo_plugin.voting.tally import Tally
from stevo_plugin.voting.usage import Usage

# Version A's summary does not name its judge. Its reports do; this is its default.
REFERENCE_SLUG = "gemini__gemini-3-1-pro-preview"
_ENTRY_KEYS = {
    *("task_id", "task_level", "llm_evals", "annotations", "scene", "category", "occlusion", "prompt"),
    *("init_frame", "video", "video_sha256", *QUESTIONS, *DERIVED),
}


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
        return _run(content, path)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SetupError(
            f"{path} is damaged ({type(error).__name__}: {error}). Restore it, or move it away and judge "
            "again: stored votes are not paid for twice."
        ) from error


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
        judgings=[_judging(stored) for stored in content.get("judgings", [])],
        predictions=dict(content.get("predictions", {})),
        shards=list(content.get("shards", [])),
        usage=_usage(usage),
        latest_usage=_usage(usage.get("latest", {})),
        gate=content.get("gate"),
    )
    missing = set(content.get("coverage", {}).get("missing", []))
    for key in ("tasks", "unjudged_tasks"):
        for stored in content.get(key, []):
            entry = _entry(stored, folder)
            if entry.id in run.tasks:
                raise ValueError(f"task {entry.id!r} is listed twice")
            entry.listed, entry.missing = key == "tasks", entry.id in missing
            entry.digest = protocol.get("tasks", {}).get(entry.id)
            run.tasks[entry.id] = entry
            _add_verdicts(run, entry.id, None, stored)
            for slug, verdicts in (stored.get("llm_evals") or {}).items():
                _add_verdicts(run, entry.id, slug, verdicts)
    # The protocol lists judged and unjudged tasks together, in the map's order.
    run.tasks = {t: run.tasks[t] for t in protocol.get("tasks", ()) if t in run.tasks} | run.tasks
    run.protocol_name = PROTOCOLS[protocol["name"]].name if protocol else _implied_protocol(run)
    ours = summary_of(Run(folder, run.name))
    run.extra = {key: value for key, value in content.items() if key not in ours}
    return run


def _implied_protocol(run: Run) -> str:
    labelled = {
        name for task in run.tasks.values() for labels in task.annotations.values() for name in labels
    }
    if "physics" in run.active or "physical_inaccuracy" in labelled:
        return "physics"
    return "physics" if run.by_judge and not {"artifact", "coherence"} & run.active.keys() else "paper"


def _entry(stored: Mapping[str, Any], folder: Path) -> TaskEntry:
    level = stored.get("task_level")
    return TaskEntry(
        id=str(stored["task_id"]),
        level=None if level is None else int(level),
        occlusion=stored.get("occlusion", "unknown"),
        video=_absolute(stored.get("video"), folder),
        video_sha256=stored.get("video_sha256"),
        frame=_absolute(stored.get("init_frame"), folder),
        prompt=stored.get("prompt", ""),
        annotations={name: dict(labels) for name, labels in (stored.get("annotations") or {}).items()},
        extra={key: value for key, value in stored.items() if key not in _ENTRY_KEYS},
    )


def _judging(stored: Mapping[str, Any]) -> Judging:
    results = {
        task_id: Result(
            **{**item, "tallies": {name: Tally(**t) for name, t in item.get("tallies", {}).items()}}
        )
        for task_id, item in stored["items"].items()
    }
    return Judging(stored["criterion"], stored["judge"], stored["settings"], results)


def _add_verdicts(run: Run, task_id: str, slug: str | None, stored: Mapping[str, Any]) -> None:
    """A verdict that no judging accounts for was cast by the reference."""
    for name in QUESTIONS:
        if name not in stored:
            continue
        verdict = stored[name]
        if verdict is not None and not isinstance(verdict, bool):
            raise ValueError(f"{name} of {task_id} is {verdict!r}, not true or false")
        judging = find_judging(run, CRITERION_OF[name], slug or (REFERENCE_SLUG if run.by_judge else None))
        result = judging.results.get(task_id) if judging else None
        if verdict is None and (result is None or result.imported):
            continue
        if judging is None:
            judging = Judging(CRITERION_OF[name], slug or REFERENCE_SLUG)
            run.judgings.append(judging)
        judging.results.setdefault(task_id, Result(imported=True)).verdicts[name] = verdict


def find_judging(run: Run, criterion: str, slug: str | None) -> Judging | None:
    """With no slug, whichever judge has the criterion."""
    return next((j for j in run.judgings if j.criterion == criterion and slug in (None, j.slug)), None)


def _usage(stored: Mapping[str, Any]) -> Usage:
    return Usage(**{field.name: stored[field.name] for field in fields(Usage) if field.name in stored})


def _absolute(stored: str | None, folder: Path) -> Path | None:
    return None if stored is None else Path(os.path.normpath(folder / stored))
