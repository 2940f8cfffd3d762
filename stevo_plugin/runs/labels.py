"""People's labels. Each `human_<name>_report.json` is the truth; the summary's `annotations` mirror it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stevo_plugin.criteria.criterion import Verdicts
from stevo_plugin.criteria.protocols import DERIVED, QUESTIONS, Protocol
from stevo_plugin.digests import json_sha256, sha256_on_disk
from stevo_plugin.documents import read_json
from stevo_plugin.errors import SetupError, StorageError
from stevo_plugin.names import file_name
from stevo_plugin.runs.folder import editing
from stevo_plugin.runs.layout import SUMMARY, task_folder
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.storage import write_json

LABEL_VERSION = 1
RANDOM, SPLIT = "random", "split"
_PREFIX, _SUFFIX = "human_", "_report.json"
_PROVENANCE = {"video_sha256": str, "queue": str, "seed": int}


@dataclass(frozen=True)
class Label:
    """One person's answers about one video."""

    annotator: str
    answers: Mapping[str, bool]
    video_sha256: str | None = None
    """Of the video that was seen. The reference does not record it."""
    queue: str | None = None
    """RANDOM or SPLIT; None where it is not known how the video was chosen."""
    seed: int | None = None
    """Of the random queue's order."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Keys that another tool wrote, kept as they are."""


@dataclass(frozen=True)
class Labels:
    """A run's labels, by task id."""

    current: dict[str, list[Label]]
    outdated: dict[str, list[Label]]
    """Made of a video that the task no longer has."""


def human_majority(run: Run) -> dict[str, dict[str, bool]]:
    """By task, the strict majority on each field, ties left out. Labels of another video do not count."""
    return {task_id: majority(labels, run.protocol) for task_id, labels in read_labels(run).current.items()}


def majority(labels: Iterable[Label], protocol: Protocol) -> dict[str, bool]:
    """As in the reference, the derived fields are worked out for each person and then voted on."""
    rows: list[Verdicts] = [protocol.with_derived(label.answers) for label in labels]
    leads = {
        name: sum(1 if row[name] else -1 for row in rows if name in row) for each in rows for name in each
    }
    return {name: lead > 0 for name, lead in leads.items() if lead}


def read_labels(run: Run) -> Labels:
    labels = Labels({}, {})
    for task in run.tasks.values():
        for label in task_labels(run, task).values():
            if label.answers:
                current = label.video_sha256 is None or video_sha256_of(task) in (None, label.video_sha256)
                (labels.current if current else labels.outdated).setdefault(task.id, []).append(label)
    return labels


def task_labels(run: Run, task: TaskEntry) -> dict[str, Label]:
    """By annotator, with cleared and outdated labels. Where there is no file, the summary's copy stands."""
    stored: dict[str, tuple[Any, object]] = {
        name: (content, f"{run.folder / SUMMARY} (task {task.id}, annotator {name})")
        for name, content in task.annotations.items()
    }
    for path in sorted(task_folder(run.folder, task.id).glob(f"{_PREFIX}*{_SUFFIX}")):
        content = read_json(path)
        if not isinstance(content, dict):
            raise SetupError(f"{path} is not a label: it should hold a JSON object. Mend it or move it away.")
        name = content.get("annotator")
        if not isinstance(name, str) or _label_file(name) != path.name:
            name = path.name.removeprefix(_PREFIX).removesuffix(_SUFFIX)
        # The reference's file names no video, but the summary may since have recorded which one it was.
        seen = task.annotations.get(name, {}).get("video_sha256")
        stored[name] = ({"video_sha256": seen, **content}, path)
    return {name: _parse(name, *stored[name]) for name in sorted(stored)}


def save_label(run: Run, task: TaskEntry, label: Label) -> None:
    """Write the file, then its mirror. A label of another video or another queue is first copied aside."""
    folder = task_folder(run.folder, task.id)
    earlier = task_labels(run, task).get(label.annotator)
    if earlier and earlier.answers and _provenance(earlier) != _provenance(label):
        content = _file_content(task, earlier)
        name = f"{file_name(label.annotator)}-{json_sha256(content)[:12]}.json"
        write_json(folder / "earlier_labels" / name, content, durable=True)
    # A label with every answer cleared keeps its file, so that no old mirror can bring it back.
    write_json(folder / _label_file(label.annotator), _file_content(task, label), durable=True)
    with editing(run.folder) as latest:
        if task.id not in latest.tasks:
            raise StorageError(f"{run.folder / SUMMARY} no longer lists {task.id}. The label is in {folder}.")
        mirror = latest.tasks[task.id].annotations
        if label.answers:
            mirror[label.annotator] = {**label.answers, **_provenance(label)}
        else:
            mirror.pop(label.annotator, None)


def video_sha256_of(task: TaskEntry) -> str | None:
    """Of the video that the task's verdicts are about. The reference's summary does not say."""
    return task.video_sha256 or (sha256_on_disk(task.video) if task.video else None)


def _label_file(annotator: str) -> str:
    return f"{_PREFIX}{file_name(annotator)}{_SUFFIX}"


def _provenance(label: Label) -> dict[str, Any]:
    return {key: value for key in _PROVENANCE if (value := getattr(label, key)) is not None}


def _file_content(task: TaskEntry, label: Label) -> dict[str, Any]:
    return {
        "annotator": label.annotator,
        "task_id": task.id,
        **{name: label.answers[name] for name in QUESTIONS if name in label.answers},
        "format_version": LABEL_VERSION,
        **_provenance(label),
        **label.extra,
    }


def _parse(annotator: str, content: Mapping[str, Any], source: object) -> Label:
    version = content.get("format_version", LABEL_VERSION)
    if version != LABEL_VERSION:
        raise SetupError(
            f"{source} has format version {version!r}, and this release reads {LABEL_VERSION}. "
            "Upgrade pytest-stevo."
        )
    kinds = {**dict.fromkeys(QUESTIONS, bool), **_PROVENANCE}
    for key, kind in kinds.items():
        if content.get(key) is not None and type(content[key]) is not kind:
            wanted = {bool: "true or false, without quotes", str: "text", int: "a whole number"}[kind]
            raise SetupError(f"In {source}, {key} is {content[key]!r}. Make it {wanted}, or remove it.")
    known = {*kinds, "annotator", "task_id", "format_version", *DERIVED}
    return Label(
        annotator,
        {name: content[name] for name in QUESTIONS if content.get(name) is not None},
        **{key: content.get(key) for key in _PROVENANCE},
        extra={key: value for key, value in content.items() if key not in known},
    )
