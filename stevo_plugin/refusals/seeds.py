"""Whether runs can be pooled as the seeds of one model."""

from collections.abc import Collection, Sequence
from itertools import combinations

from stevo_plugin.criteria.protocols import METRICS
from stevo_plugin.errors import SetupError
from stevo_plugin.reporting.differences import mismatches_text
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.differences import differences
from stevo_plugin.scoring.seeds import is_same_run


def check_seeds(
    runs: Sequence[Run], metrics: Collection[str] = METRICS, task_ids: Collection[str] | None = None
) -> None:
    """Refuse runs that are not separate samples under one protocol."""
    for first, second in combinations(runs, 2):
        if is_same_run(first, second):
            raise SetupError(
                f"{first.folder} and {second.folder} hold the same videos, which are one seed and not two. "
                "Give each run once."
            )
        if found := differences(first, second, metrics, first.tasks if task_ids is None else task_ids):
            raise SetupError(
                f"Seeds of one model must share one protocol, and {first.name} differs from {second.name} in "
                f"{mismatches_text(found)}. Judge them with the same settings, or use `stevo compare`."
            )
