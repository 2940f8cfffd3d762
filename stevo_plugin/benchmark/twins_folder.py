"""Writes derived tasks into a tasks folder of their own."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from stevo_plugin.benchmark.task import Task
from stevo_plugin.digests import sha256_on_disk
from stevo_plugin.errors import SetupError, VideoError
from stevo_plugin.storage import write_bytes
from stevo_plugin.text import some
from stevo_plugin.user_files import is_litter
from stevo_plugin.video.info import read_head

_HEADER = "# Derived by pytest-stevo (`stevo twins`). The benchmark's authors did not write this task.\n"


class TaskFolder(NamedTuple):
    id: str
    task_file: bytes | Path
    """Its content, or the file to copy."""
    frame: Path | None


def derived_file(content: Mapping[str, object]) -> bytes:
    return (_HEADER + yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=100)).encode()


def write_folders(folders: Iterable[TaskFolder], out: Path) -> None:
    """`out` must hold nothing else. The same twins may be there, so an interrupted write can resume."""
    files: dict[Path, bytes | Path] = {}
    for task_id, task_file, frame in folders:
        if frame:  # first, so that no task is ever without it
            files[out / task_id / f"{task_id}_init_frame{frame.suffix}"] = frame
        files[out / task_id / f"{task_id}.yaml"] = task_file
    # A scene's twins share one frame, which is held in memory once.
    read = {source: _content(source) for source in dict.fromkeys(files.values())}
    contents = {path: read[source] for path, source in files.items()}
    _refuse_other_files(out, contents)
    for path, content in contents.items():
        if not path.exists():
            write_bytes(path, content)


def refuse_tasks_folder(out: Path, root: Path, tasks: Iterable[Task]) -> None:
    """Twins anywhere under `root`, even by way of a link, would enter the hidden run's scores."""
    top = root.resolve()
    folders = {top}
    for task in tasks:
        folders.update(folder for folder in task.file.parents if folder.is_relative_to(top))
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise SetupError(
            f"--out {out} is within the tasks folder {root}, where twins would count in the hidden tasks' "
            "scores. Name a folder outside it."
        )


def _content(content: bytes | Path) -> bytes:
    if isinstance(content, bytes):
        return content
    try:
        read_head(content)
    except VideoError as error:
        raise SetupError(f"{content}: {error}") from error
    return content.read_bytes()


def _refuse_other_files(out: Path, contents: Mapping[Path, bytes]) -> None:
    if out.is_file():
        raise SetupError(f"--out {out} is a file. Name a new or empty folder.")
    others = []
    for path in sorted(out.rglob("*")):
        inner = path.relative_to(out)
        is_plain_folder = path.is_dir() and not path.is_symlink()
        if is_plain_folder or any(map(is_litter, inner.parts)):
            continue
        is_same_twin = path in contents and path.is_file() and _holds(path, contents[path])
        if not is_same_twin:
            others.append(str(inner))
    if others:
        raise SetupError(
            f"--out {out} holds other files, or twins that differ from these: {some(others, 3)}. "
            "Nothing was written. Name a new or empty folder."
        )


def _holds(path: Path, content: bytes) -> bool:
    return sha256_on_disk(path) == hashlib.sha256(content).hexdigest()
