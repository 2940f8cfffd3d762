"""A run's scores and coverage as plain lines."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from stevo_plugin.benchmark.task import CATEGORY_TITLES
from stevo_plugin.runs.rates import Scores, coverage, is_complete
from stevo_plugin.runs.run import Run
from stevo_plugin.runs.summary_format import Rate
from stevo_plugin.text import counted

_COLUMNS = {
    "task_success": "Success",
    "strict_success": "Strict",
    "state_progress": "Progress",
    "physical_plausibility": "Physics",
    "coherence": "Coherence",
    "observation_control": "Hidden",
    "action_control": "Trigger",
}


def score_table(run: Run) -> list[str]:
    scores = Scores([run])
    overall, sizes = scores.of(), Counter(task.category for task in run.expected)
    metrics = [metric for metric in _COLUMNS if overall[metric].judged]
    if run.screening:  # its only trigger verdicts are for the tasks that ask for none
        metrics = [metric for metric in metrics if metric != "action_control"]
    if not metrics:
        return ["There is no verdict to score."]

    def row(title: str, tasks: int, group: Mapping[str, Any]) -> list[str]:
        return [title, str(tasks), *(_rate(group[metric], tasks) for metric in metrics)]

    rows = [["% passed (of n, if fewer)", "Tasks", *(_COLUMNS[metric] for metric in metrics)]]
    rows += [
        row(CATEGORY_TITLES.get(category, "Other"), sizes[category], group)
        for category, group in scores.by_category().items()
    ]
    rows.append(row("All", sizes.total(), overall))
    rows.append(
        [
            "95% interval",
            "",
            *("{:.0f}-{:.0f}".format(*(100 * b for b in overall[m].ci95 or ())) for m in metrics),
        ]
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _rate(score: Rate, tasks: int) -> str:
    if score.rate is None:
        return "-"
    return f"{100 * score.rate:.1f}" + (f" ({score.judged})" if score.judged < tasks else "")


def coverage_line(run: Run) -> str:
    covered = coverage(run)
    parts = [f"{covered['tasks_judged']} of {covered['tasks_expected']} tasks judged"]
    parts += [f"{len(covered['missing'])} without a video"] * bool(covered["missing"])
    parts += [f"{counted(len(covered['errors']), 'item')} in error"] * bool(covered["errors"])
    status = "" if run.screening else f" The run is {'complete' if is_complete(run) else 'not complete'}."
    return f"Coverage: {', '.join(parts)}.{status}"
