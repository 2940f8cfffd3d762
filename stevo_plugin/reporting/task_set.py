"""What a title calls the tasks of some runs. Only the benchmark's own are called the benchmark."""

from collections.abc import Sequence

from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.released_tasks import are_of_released_tasks, is_within_released_tasks


def task_set_title(runs: Sequence[Run]) -> str:
    if are_of_released_tasks(runs):
        return "STEVO-Bench"
    if runs and all(map(is_within_released_tasks, runs)):
        return "Part of STEVO-Bench"
    return "Derived tasks" if runs and all(run.of_twins for run in runs) else "Custom tasks"
