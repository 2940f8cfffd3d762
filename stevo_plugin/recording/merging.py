"""Joining the shards of a run into the folder that one machine would have written."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from stevo_plugin.errors import SetupError
from stevo_plugin.recording.editing import editing
from stevo_plugin.records import read_stored
from stevo_plugin.runs.layout import SUMMARY, task_folder
from stevo_plugin.runs.run import Judging, Run, TaskEntry
from stevo_plugin.storage import write_bytes
from stevo_plugin.voting.store import Vote
from stevo_plugin.voting.usage import Usage


def merge_runs(parts: Sequence[Run], out: Path) -> Run:
    """`parts` have passed `check_parts`. The summary is written last, so a failed merge can be rerun."""
    if (out / SUMMARY).exists():
        raise SetupError(f"{out} already holds a run. Choose another --out, or delete that folder.")
    parts = sorted(parts, key=lambda part: part.shards)
    merged = replace(
        parts[0],
        tasks={task_id: _task(parts, task_id) for task_id in _task_ids(parts)},
        judgings=_judgings(parts),
        predictions=_predictions(parts),
        usage=sum((part.usage for part in parts), Usage()),
        latest_usage=sum((part.latest_usage for part in parts), Usage()),
        shards=[],
        shard_videos={},
        input_findings=list(dict.fromkeys(finding for part in parts for finding in part.input_findings)),
        input_notices=list(dict.fromkeys(notice for part in parts for notice in part.input_notices)),
        store=parts[0].store if len({part.store for part in parts}) == 1 else None,
        gate=None,
    )
    for name, source in _files(parts).items():
        write_bytes(out / name, _read(source))
    with editing(out) as run:
        for field in fields(Run):
            if field.name not in ("folder", "name"):
                setattr(run, field.name, getattr(merged, field.name))
    return run


def _conflict(what: str) -> SetupError:
    return SetupError(
        f"The shards conflict: they hold different {what}. Judge each shard into a folder of its own that "
        "holds nothing else; stored votes are not paid for twice."
    )


def _task_ids(parts: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(task_id for part in parts for task_id in part.tasks))


def _holders(parts: Sequence[Run], task_id: str) -> list[Run]:
    """The parts that know the task, the one that judged it first."""

    def claim(part: Run) -> tuple[int, bool, bool]:
        task = part.tasks[task_id]
        return len(part.verdicts(task_id)), task.listed, not task.missing

    return sorted((part for part in parts if task_id in part.tasks), key=claim, reverse=True)


def _task(parts: Sequence[Run], task_id: str) -> TaskEntry:
    entries = [part.tasks[task_id] for part in _holders(parts, task_id)]
    if len({entry.video_sha256 for entry in entries} - {None}) > 1:
        raise _conflict(f"videos for {task_id}")
    annotations: dict[str, dict[str, Any]] = {}
    for entry in entries:
        for annotator, labels in entry.annotations.items():
            if annotations.setdefault(annotator, labels) != labels:
                raise _conflict(f"labels by {annotator} for {task_id}")
    measured = (entry.hidden_seconds for entry in entries if entry.hidden_seconds is not None)
    return replace(entries[0], annotations=annotations, hidden_seconds=next(measured, None))


def _judgings(parts: Sequence[Run]) -> list[Judging]:
    merged: dict[tuple[str, str], Judging] = {}
    for part in parts:
        for judging in part.judgings:
            empty = replace(judging, results={}, unfinished={})
            _add_results(merged.setdefault((judging.criterion, judging.slug), empty), judging)
    # The most recent judging of a criterion is the one that counts, so those stay last.
    active = {(judging.criterion, judging.slug) for judging in parts[0].active.values()}
    return [merged[key] for key in sorted(merged, key=lambda key: key in active)]


def _add_results(merged: Judging, judging: Judging) -> None:
    merged.unfinished |= judging.unfinished
    merged.weights = merged.weights | judging.weights
    merged.usual_frames_only |= judging.usual_frames_only
    for task_id, result in judging.results.items():
        held = merged.results.setdefault(task_id, result)
        if result.finished and not held.finished:
            merged.results[task_id] = result
        elif result.finished and held.verdicts != result.verdicts:
            raise _conflict(f"{judging.criterion} verdicts for {task_id}")
    # What one shard left cut off, another may have finished.
    for task_id, result in merged.results.items():
        if result.finished and merged.unfinished.get(task_id) == "cut_off":
            del merged.unfinished[task_id]


def _predictions(parts: Sequence[Run]) -> dict[str, Vote]:
    used: dict[str, Vote] = {}
    for part in parts:
        for task_id, key in _predictions_used(part):
            if used.setdefault(key, part.predictions[key]).answer != part.predictions[key].answer:
                raise _conflict(f"predicted processes for the initial frame of {task_id}")
    return {key: prediction for part in parts for key, prediction in part.predictions.items()} | used


def _predictions_used(part: Run) -> Iterator[tuple[str, str]]:
    for judging in part.judgings:
        for task_id, result in judging.results.items():
            if result.prediction and result.prediction in part.predictions:
                yield task_id, result.prediction


def _files(parts: Sequence[Run]) -> dict[Path, Path]:
    """Each task's reports, frames and labels, by their place in a run folder."""
    files: dict[Path, Path] = {}
    for task_id in _task_ids(parts):
        for part in _holders(parts, task_id):
            for path in task_folder(part.folder, task_id).rglob("[!.]*"):
                if not path.is_file():
                    continue
                held = files.setdefault(path.relative_to(part.folder), path)
                if held != path and path.name.startswith("human_") and _read(held) != _read(path):
                    raise _conflict(f"labels in {path.name} for {task_id}")
    return files


def _read(path: Path) -> bytes:
    try:
        return read_stored(path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
