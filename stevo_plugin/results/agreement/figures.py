"""All of one run's agreement figures, as plain data."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.criteria.protocols import DERIVED, QUESTIONS
from stevo_plugin.results.agreement.corrected import SMALL_SAMPLE, corrected_rate
from stevo_plugin.results.agreement.raters import Rater, RunRaters, confusion, panel_members
from stevo_plugin.results.agreement.sample import random_sample
from stevo_plugin.results.annotations import RANDOM, SPLIT
from stevo_plugin.results.run import SCREENING_NOTICE, Run
from stevo_plugin.results.tables import counted

FIELDS = (*QUESTIONS, *DERIVED)


def run_agreement(run: Run) -> dict[str, Any] | None:
    """`figures_of` the run, or None where nobody has labelled it."""
    raters = RunRaters(run)
    return figures_of(raters) if raters.labels.current or raters.labels.outdated else None


def figures_of(raters: RunRaters) -> dict[str, Any]:
    """Rates are fractions, and None where undefined.

    - `annotators`: their names. `labels`: counts of `random`, `split`, `unknown` (origin) and `outdated`.
    - `corrected`: by metric, `rate`, `ci95`, `judge_rate`, `tasks`, `labelled`, `skipped`, `small_sample`.
    - `judge_vs_people`, `split_queue` (the same, on that queue's labels), `people_vs_people` and
      `judge_vs_judge`: lists of rows, as `comparisons` gives them.
    - `notes`: sentences to show with the figures.
    """
    run, labels = raters.run, raters.labels
    current = [label for of_task in labels.current.values() for label in of_task]
    queues = Counter(label.queue if label.queue in (RANDOM, SPLIT) else "unknown" for label in current)
    rivals = [*combinations(raters.side_by_side(), 2), *combinations(panel_members(run), 2)]
    figures = {
        "run": run.name,
        "notice": SCREENING_NOTICE if run.screening else None,
        "annotators": sorted({label.annotator for label in current}),
        "labels": {
            **{queue: queues[queue] for queue in (RANDOM, SPLIT, "unknown")},
            "outdated": sum(map(len, labels.outdated.values())),
        },
        "corrected": {
            metric: entry for metric in run.protocol.metrics if (entry := _corrected(raters, metric))
        },
        "judge_vs_people": comparisons((judge, raters.people.majority) for judge in raters.judges()),
        "split_queue": comparisons([(raters.judge, raters.split_people.majority)]),
        "people_vs_people": comparisons(combinations(raters.people.each, 2)),
        "judge_vs_judge": comparisons(rivals),
    }
    return {**figures, "notes": _notes(raters, figures)}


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
    judged = run.values(metric)
    population = judged or {task.id: False for task in run.tasks.values() if task.listed and task.video}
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


def _notes(raters: RunRaters, figures: dict[str, Any]) -> list[str]:
    counts, corrected = figures["labels"], figures["corrected"].values()
    skipped = max((entry["skipped"] for entry in corrected), default=0)
    notes = {
        f"Left out, because the video has changed since: {counted(counts['outdated'], 'label')}. "
        "`stevo review` offers those tasks again.": counts["outdated"],
        f"Of unknown origin: {counted(counts['unknown'], 'label')}. They count for agreement, but correct "
        "no score until they are confirmed in the random queue.": counts["unknown"],
        f"Skipped in the random queue: {counted(skipped, 'task')}. The intervals allow for any answer "
        "there, and narrow once they are labelled.": skipped,
        f"A sample of fewer than {SMALL_SAMPLE} tasks is small: trust the interval, not the point.": any(
            entry["small_sample"] for entry in corrected
        ),
        f"Agreement on control includes {counted(unasked := _unasked(raters), 'answer')} that judge and "
        "people both gave by rule, because nothing was requested.": unasked,
    }
    return [note for note, applies in notes.items() if applies]


def _unasked(raters: RunRaters) -> int:
    return sum(
        tally.planned == 0 and votes.get(question) is True
        for task_id, votes in raters.people.majority.answers.items()
        for result in raters.run.results(task_id).values()
        for question, tally in result.tallies.items()
    )
