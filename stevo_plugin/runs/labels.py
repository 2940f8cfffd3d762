"""People's labels. Each `human_<name>_report.json` is the truth; the summary's `annotations` mirror it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stevo_plugin.criteria.protocols import DERIVED, Protocol
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.layout import SUMMARY, task_folder
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.storage import file_name
from stevo_plugin.text import printable
from stevo_plugin.user_files import read_json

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
    extra_criteria: tuple[str, ...] = ()
    """The user's own criteria that the run had when this label was begun."""
    problem: str | None = None
    """Why it cannot be read. Such a label has no answers."""


@dataclass(frozen=True)
class Labels:
    """A run's labels, by task id."""

    current: dict[str, list[Label]]
    outdated: dict[str, list[Label]]
    """Made of a video that the task no longer has."""
    unreadable: list[str]
    """The error for each label that cannot be read, and is left out. Show them with any figures."""


def human_majority(run: Run) -> dict[str, dict[str, bool]]:
    """By task, the strict majority on each field, ties left out. Labels of another video do not count.

    It has no place for a warning, so it refuses a run with an unreadable label.
    """
    labels = read_labels(run)
    if labels.unreadable:
        raise SetupError(labels.unreadable[0])
    return {task_id: majority(of_task, run.protocol) for task_id, of_task in labels.current.items()}


def majority(labels: Iterable[Label], protocol: Protocol) -> dict[str, bool]:
    """As in the reference, the derived fields are worked out for each person and then voted on."""
    leads: dict[str, int] = {}
    for label in labels:
        for name, answer in protocol.with_derived(label.answers).items():
            leads[name] = leads.get(name, 0) + (1 if answer else -1)
    return {name: lead > 0 for name, lead in leads.items() if lead != 0}


def read_labels(run: Run) -> Labels:
    labels = Labels({}, {}, [])
    for task in run.tasks.values():
        for label in task_labels(run, task).values():
            if label.problem:
                labels.unreadable.append(label.problem)
            elif label.answers and _is_of_present_video(label, task):
                labels.current.setdefault(task.id, []).append(label)
            elif label.answers:
                labels.outdated.setdefault(task.id, []).append(label)
    return labels


def _is_of_present_video(label: Label, task: TaskEntry) -> bool:
    """True where either side does not say which video it is about."""
    return label.video_sha256 is None or video_sha256_of(task) in (None, label.video_sha256)


def task_labels(run: Run, task: TaskEntry) -> dict[str, Label]:
    """By annotator, with cleared, outdated and unreadable labels. With no file, the summary's copy stands."""
    labels = {}
    for name, content in task.annotations.items():
        try:
            labels[name] = _parse(
                run, name, content, f"{run.folder / SUMMARY} (task {task.id}, annotator {name})"
            )
        except SetupError as error:
            labels[name] = _unreadable(run, name, error)
    for path in sorted(task_folder(run.folder, task.id).glob(f"{_PREFIX}*{_SUFFIX}")):
        label = _read_file(run, task, path)
        labels[label.annotator] = label
    return dict(sorted(labels.items()))


def _read_file(run: Run, task: TaskEntry, path: Path) -> Label:
    owners = (name for name in task.annotations if label_file(name) == path.name)
    name = next(owners, path.name.removeprefix(_PREFIX).removesuffix(_SUFFIX))
    try:
        content = read_json(path)
        if not isinstance(content, dict):
            raise SetupError(f"{path} is not a label: it should hold a JSON object. Mend it or move it away.")
        if isinstance(named := content.get("annotator"), str) and label_file(named) == path.name:
            name = named
        # The reference's file names no video, but the summary may since have recorded which one it was.
        seen = task.annotations.get(name, {}).get("video_sha256")
        return _parse(run, name, {"video_sha256": seen, **content}, path)
    except SetupError as error:
        return _unreadable(run, name, error)


def _unreadable(run: Run, annotator: str, error: SetupError) -> Label:
    """The message may be published in a report, so its path starts at the run folder."""
    cause = str(error).replace(str(run.folder), run.folder.name)
    return Label(annotator, {}, problem=printable(cause))


def video_sha256_of(task: TaskEntry) -> str | None:
    """Of the video that the task's verdicts are about. The reference's summary does not say."""
    return task.video_sha256 or (sha256_on_disk(task.video) if task.video else None)


def label_file(annotator: str) -> str:
    return f"{_PREFIX}{file_name(annotator)}{_SUFFIX}"


def provenance(label: Label) -> dict[str, Any]:
    return {key: value for key in _PROVENANCE if (value := getattr(label, key)) is not None}


def _parse(run: Run, annotator: str, content: Mapping[str, Any], source: object) -> Label:
    version = content.get("format_version", LABEL_VERSION)
    if version != LABEL_VERSION:
        raise SetupError(
            f"{source} has format version {version!r}, and this release reads {LABEL_VERSION}. "
            "Upgrade pytest-stevo."
        )
    kinds = {**dict.fromkeys(run.questions, bool), **_PROVENANCE}
    for key, kind in kinds.items():
        if content.get(key) is not None and type(content[key]) is not kind:
            wanted = {bool: "true or false, without quotes", str: "text", int: "a whole number"}[kind]
            raise SetupError(f"In {source}, {key} is {content[key]!r}. Make it {wanted}, or remove it.")
    asked = content.get("extra_criteria", [])
    if not isinstance(asked, list) or not all(isinstance(name, str) for name in asked):
        raise SetupError(f"In {source}, extra_criteria is {asked!r}. Make it a list of names, or remove it.")
    known = {*kinds, "extra_criteria", "annotator", "task_id", "format_version", *DERIVED}
    return Label(
        annotator,
        {name: content[name] for name in run.questions if content.get(name) is not None},
        **{key: content.get(key) for key in _PROVENANCE},
        extra={key: value for key, value in content.items() if key not in known},
        extra_criteria=tuple(asked),
    )
