"""All of one run's agreement figures, as plain data."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.agreement import notes
from stevo_plugin.agreement.corrected import SMALL_SAMPLE, corrected_rate
from stevo_plugin.agreement.raters import Rater, RunRaters, confusion, panel_members
from stevo_plugin.agreement.sample import random_sample
from stevo_plugin.criteria.protocols import DERIVED, QUESTIONS
from stevo_plugin.runs.labels import RANDOM, SPLIT
from stevo_plugin.runs.run import SCREENING_NOTICE, Run

FIELDS = (*QUESTIONS, *DERIVED)


def run_agreement(run: Run) -> dict[str, Any] | None:
    """`figures_of` the run, or None where nobody has labelled it."""
    raters = RunRaters(run)
    return figures_of(raters) if raters.labels.current or raters.labels.outdated else None


def figures_of(raters: RunRaters) -> dict[str, Any]:
    """One entry of `runs` in the file of `stevo agreement --json`, which docs/reviewing.md describes."""
    run, labels = raters.run, raters.labels
    current = [label for of_task in labels.current.values() for label in of_task]
    queues = Counter(label.queue if label.queue in (RANDOM, SPLIT) else "unknown" for label in current)
    rivals = [*combinations(raters.side_by_side(), 2), *combinations(panel_members(run), 2)]
    figures: dict[str, Any] = {
        "run": run.name,
        "judge": raters.judge.name or None,
        "notice": SCREENING_NOTICE if run.screening else None,
        "annotators": sorted({label.annotator for label in current}),
        "labels": {
            **{queue: queues[queue] for queue in (RANDOM, SPLIT, "unknown")},
            "outdated": sum(map(len, labels.outdated.values())),
        },
        "corrected": {
            metric: entry
            for metric, each in run.protocol.metrics.items()
            if not each.share and (entry := _corrected(raters, metric))
        },
        "judge_vs_people": comparisons((judge, raters.people.majority) for judge in raters.judges()),
        "split_queue": comparisons([(raters.judge, raters.split_people.majority)]),
        "people_vs_people": comparisons(combinations(raters.people.each, 2)),
        "judge_vs_judge": comparisons(rivals),
    }
    remarks = [*labels.unreadable, *notes.on_labels(figures["labels"], figures["corrected"])]
    return {**figures, "notes": [*remarks, *notes.on_the_judge(raters), *notes.on_free_agreement(raters)]}


def comparisons(pairs: Iterable[tuple[Rater, Rater]]) -> list[dict[str, Any]]:
    """A row for each pair and raw field that both answered: `field`, `raters` and `Confusion.figures`.

    Where a judge meets people, they come second and are the truth.
    """
    return [
        {
            "field": field,
            "raters": [first.name, second.name],
            **table.figures(against_truth=first.is_judge and not second.is_judge),
        }
        for first, second in pairs
        for field in FIELDS
        if (table := confusion(first, second, field)).size
    ]


def _corrected(raters: RunRaters, metric: str) -> dict[str, Any] | None:
    """For the tasks behind the judge's rate. With no judge, it is people's rate for the listed tasks."""
    run = raters.run
    values = run.values(metric)
    judged = {task.id: bool(values[task.id]) for task in run.expected if task.id in values}
    population = judged or {task.id: False for task in run.expected if task.listed and task.video}
    sample = random_sample(population, raters.labels.current, run.protocol, metric)
    if not sample:
        return None
    estimate = corrected_rate(population, sample)
    labelled = sum(label is not None for label in sample.values())
    return {
        "rate": estimate.rate,
        "ci95": list(estimate.ci95),
        "judge_rate": fmean(judged.values()) if judged else None,
        "tasks": len(population),
        "labelled": labelled,
        "skipped": len(sample) - labelled,
        "small_sample": labelled < SMALL_SAMPLE,
    }
