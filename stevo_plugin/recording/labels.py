"""Saving a person's label: its file, and its mirror in the summary."""

import secrets
from pathlib import Path
from typing import Any

from stevo_plugin.digests import json_sha256
from stevo_plugin.errors import StorageError
from stevo_plugin.recording.editing import editing
from stevo_plugin.runs.labels import LABEL_VERSION, Label, label_file, provenance, task_labels
from stevo_plugin.runs.layout import SUMMARY, task_folder
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.storage import file_name, write_json


def save_label(run: Run, task: TaskEntry, label: Label) -> None:
    """Write the file, then its mirror. An unreadable label, or one of another origin, is kept aside."""
    folder = task_folder(run.folder, task.id)
    earlier = task_labels(run, task).get(label.annotator)
    if earlier and earlier.problem:
        _move_aside(folder / label_file(label.annotator))
    elif earlier and earlier.answers and provenance(earlier) != provenance(label):
        content = _file_content(run, task, earlier)
        name = f"{file_name(label.annotator)}-{json_sha256(content)[:12]}.json"
        write_json(folder / "earlier_labels" / name, content, durable=True)
    # A label with every answer cleared keeps its file, so that no old mirror can bring it back.
    write_json(folder / label_file(label.annotator), _file_content(run, task, label), durable=True)
    with editing(run.folder) as latest:
        if task.id not in latest.tasks:
            raise StorageError(f"{run.folder / SUMMARY} no longer lists {task.id}. The label is in {folder}.")
        mirror = latest.tasks[task.id].annotations
        if label.answers:
            mirror[label.annotator] = {**label.answers, **provenance(label)}
        else:
            mirror.pop(label.annotator, None)


def _move_aside(path: Path) -> None:
    aside = path.parent / "earlier_labels" / f"{path.name}.{secrets.token_hex(4)}.unreadable"
    try:
        if path.exists():
            aside.parent.mkdir(exist_ok=True)
            path.rename(aside)
    except OSError as error:
        raise StorageError(f"Cannot move {path} aside ({error.strerror}). Check its permissions.") from error


def _file_content(run: Run, task: TaskEntry, label: Label) -> dict[str, Any]:
    return {
        "annotator": label.annotator,
        "task_id": task.id,
        **{name: label.answers[name] for name in run.questions if name in label.answers},
        "format_version": LABEL_VERSION,
        **provenance(label),
        **({"extra_criteria": list(label.extra_criteria)} if label.extra_criteria else {}),
        **label.extra,
    }
