"""Whether a run is of the tasks that the benchmark's authors released."""

from collections.abc import Sequence

from stevo_plugin.benchmark.findings import TasksEdited
from stevo_plugin.benchmark.released import RELEASED_SCENES, RELEASED_TASKS, are_released_ids
from stevo_plugin.benchmark.task import base_id
from stevo_plugin.runs.run import Run


def are_of_released_tasks(runs: Sequence[Run]) -> bool:
    return bool(runs) and all(map(is_of_released_tasks, runs))


def is_of_released_tasks(run: Run) -> bool:
    """Whether its tasks folder held those tasks and no other, however many of them were judged.

    It goes by the ids, or for a download by their count. For an edit inside a task, see `has_edited_tasks`.
    """
    if run.of_twins:
        return False
    ids = sorted(task.id for task in run.expected)
    if run.camera is not False and len(ids) == RELEASED_SCENES:
        ids = sorted(map(base_id, ids))
    elif len(ids) != RELEASED_TASKS:
        return False
    return run.dataset_revision is not None or are_released_ids(ids)


def is_within_released_tasks(run: Run) -> bool:
    """Whether its tasks folder held some or all of those tasks, and no other."""
    if is_of_released_tasks(run):
        return True
    tasks = run.expected
    fewer_than_all = 0 < len(tasks) < (RELEASED_SCENES if run.camera else RELEASED_TASKS)
    return fewer_than_all and all(task.released for task in tasks)


def has_edited_tasks(run: Run) -> bool:
    """Known only for a download, whose files can be compared with the hub's."""
    return any(isinstance(finding, TasksEdited) for finding in run.input_findings)
