"""What differs from a baseline. A flip needs a verdict on both sides."""

from dataclasses import dataclass
from typing import Literal

from stevo_plugin.criteria.protocols import METRICS, QUESTIONS
from stevo_plugin.runs.rates import Scores
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.comparability import differences, drift, imported_verdicts
from stevo_plugin.scoring.paired import Paired, shared_pairs

Change = Literal["worse", "better"]


@dataclass(frozen=True)
class Changes:
    paired: dict[str, Paired]
    """By metric, where some task has it in both runs."""
    flips: dict[str, dict[str, Change]]
    """For each task that flipped, by metric and by question."""
    differences: list[str]
    """Why the runs are not comparable."""
    warnings: list[str]


def changes_from(baseline: Run, run: Run) -> Changes:
    ours, theirs = Scores([run]), Scores([baseline])
    paired = {
        metric: Paired(pairs)
        for metric in METRICS
        if not run.metrics[metric].share
        if (pairs := shared_pairs(ours, theirs, metric, run.tasks.values()))
    }
    flips = {task_id: _question_flips(baseline, run, task_id) for task_id in run.tasks}
    for metric, pairing in paired.items():
        for task_id in pairing.flipped(-1):
            flips[task_id][metric] = "worse"
        for task_id in pairing.flipped(1):
            flips[task_id][metric] = "better"
    warnings = [*drift(run, baseline, paired, run.tasks), *imported_verdicts(baseline, paired, run.tasks)]
    return Changes(
        paired,
        {task_id: found for task_id, found in flips.items() if found},
        differences(run, baseline, paired, run.tasks),
        warnings,
    )


def _question_flips(baseline: Run, run: Run, task_id: str) -> dict[str, Change]:
    before = baseline.verdicts(task_id) if task_id in baseline.tasks else {}
    return {
        name: "better" if verdict == QUESTIONS[name].good else "worse"
        for name, verdict in run.verdicts(task_id).items()
        if {verdict, before.get(name)} == {True, False}
    }
