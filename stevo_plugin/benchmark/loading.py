"""Finds the task folders under a root. A task folder holds a YAML file with the folder's own name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stevo_plugin.benchmark.folders import entries_of, is_folder, tidy
from stevo_plugin.benchmark.task import Task
from stevo_plugin.benchmark.task_file import read_task
from stevo_plugin.errors import SetupError

_TASK_SUFFIXES = (".yaml", ".yml")
_FRAME_SUFFIXES = (".png", ".jpg", ".jpeg")


def load_tasks(root: Path) -> dict[str, Task]:
    """Every task under `root` by id, in sorted path order."""
    tasks: dict[str, Task] = {}
    for folder, names in _walk(root.resolve(), set(), ()):
        task = _task_in(folder, names)
        if task is None:
            continue
        if task.id in tasks:
            raise SetupError(
                f"Duplicate task id {task.id!r}: both {tasks[task.id].file} and {task.file} have it. "
                "Remove one, or give it another id."
            )
        tasks[task.id] = task
    if not tasks:
        raise SetupError(
            f"No tasks in {root}. A task is a folder NAME that holds NAME.yaml. "
            "Name another tasks folder, or download the benchmark with `stevo fetch`."
        )
    return tasks


def _walk(
    folder: Path, seen: set[tuple[int, int, str]], above: tuple[Path, ...]
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files. Links are followed, but never upwards or twice."""
    entries = entries_of(folder)
    status = folder.stat()
    identity = (status.st_dev, status.st_ino, folder.name)
    if identity in seen:
        return
    seen.add(identity)
    yield folder, [entry.name for entry in entries if not is_folder(entry)]
    trail = (*above, folder)
    for entry in filter(is_folder, entries):
        child = folder / entry.name
        if not (entry.is_symlink() and any(up.resolve().is_relative_to(child.resolve()) for up in trail)):
            yield from _walk(child, seen, trail)


def _task_in(folder: Path, names: Sequence[str]) -> Task | None:
    files = _named(names, [folder.name], _TASK_SUFFIXES)
    if not files:
        return None
    if len(files) > 1:
        raise SetupError(f"{folder} holds both {files[0]} and {files[1]}. Keep one of them.")

    def frame_of(task_id: str) -> Path | None:
        frames = _named(names, [f"{folder.name}_init_frame", f"{task_id}_init_frame"], _FRAME_SUFFIXES)
        return folder / frames[0] if frames else None

    return read_task(folder / files[0], frame_of)


def _named(names: Sequence[str], stems: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    """The names with one of these stems and suffixes in any case, the preferred ones first."""
    wanted = [tidy(stem + suffix).lower() for stem in stems for suffix in suffixes]
    found = {name: wanted.index(key) for name in names if (key := tidy(name).lower()) in wanted}
    return sorted(found, key=found.__getitem__)
