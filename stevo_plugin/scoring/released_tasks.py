"""Whether a run is of the tasks that the benchmark's authors released."""

from stevo_plugin.benchmark.task import base_id
from stevo_plugin.digests import json_sha256
from stevo_plugin.runs.run import Run

RELEASED_TASKS = 221
RELEASED_SCENES = 85
"""A camera model makes one video for each."""
# By their count, the start of the SHA-256 of the sorted ids.
_IDS_DIGESTS = {RELEASED_TASKS: "9c6d826bf51f1800", RELEASED_SCENES: "0ef7b4893326bf17"}


def is_of_released_tasks(run: Run) -> bool:
    """Whether its tasks folder held those tasks and no other, however many of them were judged.

    It goes by the ids, or for a download by their count, so it does not see an edit inside a task file.
    """
    if run.of_twins:
        return False
    ids = sorted(task.id for task in run.expected)
    if run.camera is not False and len(ids) == RELEASED_SCENES:
        ids = sorted(map(base_id, ids))
    elif len(ids) != RELEASED_TASKS:
        return False
    return run.dataset_revision is not None or json_sha256(ids).startswith(_IDS_DIGESTS[len(ids)])
