"""One model's figures, overall and for each way of grouping its tasks."""

from collections.abc import Sequence

from stevo_plugin.benchmark.task import is_visible
from stevo_plugin.runs.run import Run, TaskEntry
from stevo_plugin.scoring.table import AnswerTable

HEADLINE = ("task_success", "state_progress")


class Breakdown:
    """`runs` are the seeds of one model. A run with a sample is scored on its sample."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.table = table = AnswerTable(runs, sample_only=True)
        self.overall = table.figures()
        self.groups = {
            "by_category": table.by_category(),
            "by_occlusion": table.by_occlusion(),
            "by_variant": table.grouped(_variant, ("baseline", "occluded")),
            "by_control": {"passed_control": table.figures(given="control_success")},
        }


def _variant(task: TaskEntry) -> str:
    """In the reference's words."""
    return "baseline" if is_visible(task.id) else "occluded"
