"""Agreement over several runs: on which model did better, and between judges who saw the same videos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.agreement.figures import FIELDS, comparisons
from stevo_plugin.agreement.raters import MAJORITY, Rater, RunRaters, pooled
from stevo_plugin.runs.labels import video_sha256_of
from stevo_plugin.runs.run import Run

_Pair = tuple[Rater, Rater]
"""One rater's answers in two runs."""


def across_runs(runs: Sequence[RunRaters]) -> dict[str, Any]:
    """`judge_vs_people` pools the runs that share a judge, then lends labels to runs of the same videos."""
    judges = dict.fromkeys(run.judge.name for run in runs)
    groups = [[run for run in runs if run.judge.name == name] for name in judges]
    pairs = [(first, second, _same_videos(first.run, second.run)) for first, second in combinations(runs, 2)]
    lent = [
        (
            _judge_on(judged, same),
            replace(labelled.people.majority, name=f"{MAJORITY} in {labelled.run.name}"),
        )
        for first, second, same in pairs
        for judged, labelled in ((first, second), (second, first))
    ]
    return {
        "judge_vs_people": comparisons(
            [*(judge_and_people(each) for each in groups if len(each) > 1), *lent]
        ),
        "judge_vs_judge": comparisons(
            (_judge_on(first, same), _judge_on(second, same)) for first, second, same in pairs
        ),
        "ranking": [row for field in FIELDS if (row := _ranking(pairs, field))],
    }


def judge_and_people(runs: Sequence[RunRaters]) -> tuple[Rater, Rater]:
    """Both pooled over the runs."""
    name = ", ".join(dict.fromkeys(run.judge.name for run in runs))
    return pooled(name, [run.judge for run in runs]), pooled(MAJORITY, [run.people.majority for run in runs])


def _same_videos(first: Run, second: Run) -> set[str]:
    return {
        task.id
        for task in first.tasks.values()
        if task.id in second.tasks
        and (digest := video_sha256_of(task))
        and digest == video_sha256_of(second.tasks[task.id])
    }


def _judge_on(run: RunRaters, tasks: set[str]) -> Rater:
    answers = {task: run.judge.answers[task] for task in tasks}
    return Rater(f"{run.judge.name} in {run.run.name}", answers, is_judge=True)


def _ranking(pairs: Sequence[tuple[RunRaters, RunRaters, set[str]]], field: str) -> dict[str, Any] | None:
    """The reference's model ranking agreement. A video that both runs share ranks nothing."""
    judge: list[float] = []
    people: list[float] = []
    for first, second, same in pairs:
        majority = (first.people.majority, second.people.majority)
        judge += _scores((first.judge, second.judge), majority, field, same)
        in_both = [(a, b) for a in first.people.each for b in second.people.each if a.name == b.name]
        for one, other in combinations(in_both, 2):
            people += _scores(one, other, field, same)
    if not judge and not people:
        return None
    return {"field": field, "judge_vs_people": _pooled(judge), "people_vs_people": _pooled(people)}


def _scores(one: _Pair, other: _Pair, field: str, left_out: set[str]) -> Iterator[float]:
    """For each task: 1 for the same outcome, 0.5 where only one rater sees a tie, 0 for opposite winners."""
    leads, others = _leads(one, field), _leads(other, field)
    return (1 - abs(leads[task] - others[task]) / 2 for task in (leads.keys() & others.keys()) - left_out)


def _leads(pair: _Pair, field: str) -> dict[str, int]:
    first, second = (rater.on(field) for rater in pair)
    return {task: first[task] - second[task] for task in first.keys() & second.keys()}


def _pooled(scores: Sequence[float]) -> dict[str, Any]:
    return {"agreement": fmean(scores) if scores else None, "comparisons": len(scores)}
