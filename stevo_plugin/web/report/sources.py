"""The runs that a report is about, with what a tasks folder can add to them."""

from dataclasses import replace
from pathlib import Path

from stevo_plugin.benchmark.dataset import DEFAULT_TASKS
from stevo_plugin.benchmark.hiding import requested_hiding
from stevo_plugin.benchmark.submission import with_scene_aliases
from stevo_plugin.benchmark.task import Task, load_tasks
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.run import Run, TaskEntry


def known_tasks(run: Run, root: Path | None) -> dict[str, Task]:
    """Those of `root`. With none, the default folder's, if the run has a use for them."""
    if root is not None:
        if not root.is_dir():
            raise SetupError(f"There is no tasks folder at {root}. Check --tasks, or run `stevo fetch`.")
        return with_scene_aliases(load_tasks(root))
    if all(map(_has_frame, run.tasks.values())) or not DEFAULT_TASKS.is_dir():
        return {}
    try:
        return with_scene_aliases(load_tasks(DEFAULT_TASKS))
    except SetupError:
        return {}


def described(run: Run, tasks: dict[str, Task]) -> Run:
    """The run's expected tasks, with the frames, prompts and kinds of occlusion that it lacks."""
    entries = [_filled(entry, tasks[entry.id], run) if entry.id in tasks else entry for entry in run.expected]
    return replace(run, tasks={entry.id: entry for entry in entries})


def _filled(entry: TaskEntry, task: Task, run: Run) -> TaskEntry:
    entry = entry if _has_frame(entry) else replace(entry, frame=task.frame)
    if entry.digest is not None:
        return entry
    prompt = task.camera_prompt if run.camera else entry.prompt or task.video_prompt
    hiding = requested_hiding(task, camera=bool(run.camera))
    return replace(
        entry, prompt=prompt, occlusion=hiding if entry.occlusion == "unknown" else entry.occlusion
    )


def _has_frame(entry: TaskEntry) -> bool:
    return entry.frame is not None and entry.frame.is_file()
