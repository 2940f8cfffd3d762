"""Agreement figures as plain data: of one run, across runs, and among raters picked by name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.agreement.measures import SMALL_SAMPLE, agreement_of, corrected_rate
from stevo_plugin.agreement.raters import (
    ACTIVE_JUDGE,
    MAJORITY,
    Rater,
    RunRaters,
    fields_of,
    panel_members,
    pooled,
    random_sample,
    same_videos,
)
from stevo_plugin.errors import SetupError
from stevo_plugin.runs.labels import RANDOM, SPLIT
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.text import counted

_AVERAGED = ("accuracy", "balanced_accuracy", "kappa", "ac1")
_InTwoRuns = tuple[Rater, Rater]
"""One rater's answers in each of two runs."""


def run_agreement(run: Run) -> dict[str, Any] | None:
    """`figures_of` the run, or None where nobody has labelled it."""
    raters = RunRaters(run)
    return figures_of(raters) if raters.labels.current or raters.labels.outdated else None


def figures_of(raters: RunRaters) -> dict[str, Any]:
    """One entry of `runs` in the file of `stevo agreement --json`, which docs/agreement.md describes."""
    run, labels, fields = raters.run, raters.labels, fields_of(raters.run)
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
            for metric, each in run.metrics.items()
            if not each.share and (entry := _corrected(raters, metric))
        },
        "judge_vs_people": comparisons(
            [(judge, raters.people.majority) for judge in raters.judges()], fields
        ),
        "split_queue": comparisons([(raters.judge, raters.split_people.majority)], fields),
        "people_vs_people": comparisons(combinations(raters.people.each, 2), fields),
        "judge_vs_judge": comparisons(rivals, fields),
    }
    remarks = [*labels.unreadable, *_label_notes(figures["labels"], figures["corrected"])]
    return {**figures, "notes": [*remarks, *judge_notes(raters), *by_rule_notes(raters)]}


def comparisons(pairs: Iterable[tuple[Rater, Rater]], fields: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each pair and raw field that both answered: `field`, `raters` and `agreement_of`.

    Where a judge meets people, they come second and are the truth.
    """
    return [
        {
            "field": field,
            "raters": [first.name, second.name],
            **agreement_of(answers, against_truth=first.is_judge and not second.is_judge),
        }
        for first, second in pairs
        for field in fields
        if (answers := first.beside(second, field))
    ]


def _corrected(raters: RunRaters, metric: str) -> dict[str, Any] | None:
    """For the tasks behind the judge's rate. With no judge, it is people's rate for the listed tasks."""
    run = raters.run
    values = run.values(metric)
    judged = {task.id: bool(values[task.id]) for task in run.expected if task.id in values}
    population = judged or {task.id: False for task in run.expected if task.listed and task.video}
    sample = random_sample(population, raters.labels.current, run.metrics[metric])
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


def _label_notes(counts: Mapping[str, int], corrected: Mapping[str, Mapping[str, Any]]) -> list[str]:
    skipped = max((entry["skipped"] for entry in corrected.values()), default=0)
    notes = {
        f"Left out, as of another video than the run records: {counted(counts['outdated'], 'label')}. "
        "Judge the videos as they are now, and label what `stevo review` offers again.": counts["outdated"],
        f"Of unknown origin: {counted(counts['unknown'], 'label')}. They count for agreement, but correct "
        "no score until they are confirmed in the random queue.": counts["unknown"],
        f"Skipped in the random queue: {counted(skipped, 'task')}. The intervals allow for any answer "
        "there, and narrow once they are labelled.": skipped,
        f"A sample of fewer than {SMALL_SAMPLE} tasks is small: trust the interval, not the point.": any(
            entry["small_sample"] for entry in corrected.values()
        ),
    }
    return [note for note, applies in notes.items() if applies]


def judge_notes(raters: RunRaters) -> Iterator[str]:
    if raters.run.has_rival_judges:
        yield (
            f"{raters.run.name} holds several judges. Where none is named, the judge is {raters.judge.name}. "
            "`stevo agreement --judge` chooses another."
        )


def by_rule_notes(raters: RunRaters, field: str | None = None) -> Iterator[str]:
    """Most tasks request no trigger, so even a judge who guesses would seem to agree on most."""
    for question in (name for name, each in raters.run.questions.items() if each.request):
        judge, people = raters.judge.on(question), raters.people.majority.on(question)
        both = judge.keys() & people.keys()
        free = {task for task in both if people[task] and raters.run.answered_by_rule(task, question)}
        if free and field in (None, question):
            agreed = sum(judge[task] == people[task] for task in both - free)
            rest = f" They agree on {agreed} of the other {len(both - free)}." if both - free else ""
            yield (
                f"In {raters.run.name}, {question} includes {counted(len(free), 'answer')} that judge and "
                f"people both gave by rule, because nothing was requested.{rest}"
            )


def across_runs(runs: Sequence[RunRaters]) -> dict[str, Any]:
    """`judge_vs_people` pools the runs that share a judge, then sets each run's labels against the
    judges of other runs of the same videos."""
    fields = fields_of(*(each.run for each in runs))
    judges = dict.fromkeys(run.judge.name for run in runs)
    groups = [[run for run in runs if run.judge.name == name] for name in judges]
    pairs = [
        (first, second, set(same_videos(first.run, second.run))) for first, second in combinations(runs, 2)
    ]
    crossed = [
        (
            _judge_on(judged, same),
            replace(labelled.people.majority, name=f"{MAJORITY} in {labelled.run.name}"),
        )
        for first, second, same in pairs
        for judged, labelled in ((first, second), (second, first))
    ]
    return {
        "judge_vs_people": comparisons(
            [*(judge_and_people(each) for each in groups if len(each) > 1), *crossed], fields
        ),
        "judge_vs_judge": comparisons(
            [(_judge_on(first, same), _judge_on(second, same)) for first, second, same in pairs], fields
        ),
        "ranking": [row for field in fields if (row := _ranking(pairs, field))],
    }


def judge_and_people(runs: Sequence[RunRaters]) -> tuple[Rater, Rater]:
    """Both pooled over the runs."""
    name = ", ".join(dict.fromkeys(run.judge.name for run in runs))
    return pooled(name, [run.judge for run in runs]), pooled(MAJORITY, [run.people.majority for run in runs])


def _judge_on(run: RunRaters, tasks: set[str]) -> Rater:
    answers = {task: run.judge.answers[task] for task in sorted(tasks)}
    return Rater(f"{run.judge.name} in {run.run.name}", answers, is_judge=True)


def _ranking(pairs: Sequence[tuple[RunRaters, RunRaters, set[str]]], field: str) -> dict[str, Any] | None:
    """The reference's model ranking agreement. A video that both runs share ranks nothing."""
    judge: list[float] = []
    people: list[float] = []
    for first, second, same in pairs:
        majority = (first.people.majority, second.people.majority)
        judge += _ranking_scores((first.judge, second.judge), majority, field, same)
        in_both = [(a, b) for a in first.people.each for b in second.people.each if a.name == b.name]
        for one, other in combinations(in_both, 2):
            people += _ranking_scores(one, other, field, same)
    if not judge and not people:
        return None
    return {"field": field, "judge_vs_people": _mean_score(judge), "people_vs_people": _mean_score(people)}


def _ranking_scores(one: _InTwoRuns, other: _InTwoRuns, field: str, left_out: set[str]) -> Iterator[float]:
    """For each task: 1 for the same outcome, 0.5 where only one rater sees a tie, 0 for opposite winners."""
    leads, others = _leads(one, field), _leads(other, field)
    return (1 - abs(leads[task] - others[task]) / 2 for task in (leads.keys() & others.keys()) - left_out)


def _leads(pair: _InTwoRuns, field: str) -> dict[str, int]:
    first, second = (rater.on(field) for rater in pair)
    return {task: first[task] - second[task] for task in first.keys() & second.keys()}


def _mean_score(scores: Sequence[float]) -> dict[str, Any]:
    return {"agreement": fmean(scores) if scores else None, "comparisons": len(scores)}


def among(raters: RunRaters, names: Sequence[str]) -> list[dict[str, Any]]:
    """The reference's inter-rater table: raters picked by name, on the tasks that all of them answered.

    Each measure is averaged over the pairs for which it is defined.
    """
    judges_first = sorted(_named(raters, names), key=lambda rater: not rater.is_judge)
    return [row for field in fields_of(raters.run) if (row := _among_row(judges_first, field))]


def _named(raters: RunRaters, names: Sequence[str]) -> list[Rater]:
    everyone = [*raters.side_by_side(), *raters.people.each]
    if raters.run.judgings:
        everyone.append(replace(raters.judge, name=ACTIVE_JUDGE))
    if raters.people.each:
        everyone.append(raters.people.majority)
    known = {rater.name: rater for rater in everyone}
    if unknown := [name for name in names if name not in known]:
        raise SetupError(
            f"{raters.run.name} has no rater {unknown[0]!r} outside the split-vote queue. "
            f"It has: {', '.join(known) or 'none'}."
        )
    if len(set(names)) < 2:
        raise SetupError(f"--raters needs two different names or more, from: {', '.join(known)}.")
    if MAJORITY in names and (voters := [each.name for each in raters.people.each if each.name in names]):
        raise SetupError(
            f"{voters[0]} is part of {MAJORITY}, and would agree with their own vote. "
            f"Name the people, or set {MAJORITY} against a judge."
        )
    return [known[name] for name in dict.fromkeys(names)]


def _among_row(raters: Sequence[Rater], field: str) -> dict[str, Any] | None:
    shared = set.intersection(*(set(rater.on(field)) for rater in raters))
    if not shared:
        return None
    narrowed = [replace(rater, answers={task: rater.answers[task] for task in shared}) for rater in raters]
    pairs = [
        agreement_of(first.beside(second, field), against_truth=first.is_judge and not second.is_judge)
        for first, second in combinations(narrowed, 2)
    ]
    defined = {name: [pair[name] for pair in pairs if pair[name] is not None] for name in _AVERAGED}
    means = {name: fmean(values) if values else None for name, values in defined.items()}
    return {"field": field, "tasks": len(shared), **means}
