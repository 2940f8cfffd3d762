"""Agreement figures as plain data: of one run, across runs, and among raters picked by name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

from stevo_plugin.agreement.corrected_rate import corrected_rate
from stevo_plugin.agreement.findings import (
    AgreedByRule,
    FewLabels,
    JudgeChosen,
    LabelsOfUnknownOrigin,
    MixedDefinitions,
    MixedJudges,
    MixedProtocols,
    NotYetCompared,
    NotYetCorrected,
    OutdatedLabels,
    RaterFinding,
    SkippedInQueue,
    UnreadableLabel,
)
from stevo_plugin.agreement.measures import SMALL_SAMPLE, agreement_of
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
from stevo_plugin.runs.run import Run
from stevo_plugin.scoring.figures import Final, Unfinished, final_rate

_AVERAGED = ("accuracy", "balanced_accuracy", "kappa", "ac1")
_InTwoRuns = tuple[Rater, Rater]
"""One rater's answers in each of two runs."""


def run_agreement(run: Run) -> dict[str, Any] | None:
    """`figures_of` the run, or None where nobody has labelled it."""
    raters = RunRaters(run)
    return figures_of(raters) if raters.labels.current or raters.labels.outdated else None


def figures_of(raters: RunRaters) -> dict[str, Any]:
    """With its findings in words, one entry of `runs` in the file of `stevo agreement --json`."""
    run, labels, fields = raters.run, raters.labels, fields_of(raters.run)
    current = [label for of_task in labels.current.values() for label in of_task]
    queues = Counter(label.queue if label.queue in (RANDOM, SPLIT) else "unknown" for label in current)
    counts = {queue: queues[queue] for queue in (RANDOM, SPLIT, "unknown")}
    counts["outdated"] = sum(len(of_task) for of_task in labels.outdated.values())

    corrected, unfinished = {}, []
    for name, metric in run.metrics.items():
        if metric.share:
            continue
        if isinstance(raters.table.figure(name), Unfinished):
            unfinished.append(metric.title)
        elif entry := _corrected(raters, name):
            corrected[name] = entry

    findings: list[RaterFinding] = [UnreadableLabel(error) for error in labels.unreadable]
    findings += _label_findings(counts, corrected)
    if unfinished and counts[RANDOM]:
        findings.append(NotYetCorrected(unfinished))
    findings += [*judge_findings(raters), *by_rule_findings(raters)]

    against_people = [(judge, raters.people.majority) for judge in raters.judges()]
    rivals = [*combinations(raters.side_by_side(), 2), *combinations(panel_members(run), 2)]
    return {
        "run": run.name,
        "judge": raters.judge.name or None,
        "screening": run.screening,
        "annotators": sorted({label.annotator for label in current}),
        "labels": counts,
        "corrected": corrected,
        "judge_vs_people": comparisons(against_people, fields),
        "split_queue": comparisons([(raters.judge, raters.split_people.majority)], fields),
        "people_vs_people": comparisons(combinations(raters.people.each, 2), fields),
        "judge_vs_judge": comparisons(rivals, fields),
        "findings": findings,
    }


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
    run, figure = raters.run, raters.table.figure(metric)
    if isinstance(figure, Final):
        values = raters.table.seeds[0].values(metric)
        population = {task.id: bool(values[task.id]) for task in run.expected if task.id in values}
    else:
        population = {task.id: False for task in run.expected if task.listed and task.video}
    sample = random_sample(population, raters.labels.current, run.metrics[metric])
    if not sample:
        return None
    estimate = corrected_rate(population, sample, run.scenes)
    labelled = sum(label is not None for label in sample.values())
    return {
        "rate": estimate.rate,
        "ci95": list(estimate.ci95),
        "judge_rate": final_rate(figure),
        "tasks": len(population),
        "labelled": labelled,
        "skipped": len(sample) - labelled,
        "small_sample": labelled < SMALL_SAMPLE,
    }


def _label_findings(
    counts: Mapping[str, int], corrected: Mapping[str, Mapping[str, Any]]
) -> Iterator[RaterFinding]:
    if counts["outdated"]:
        yield OutdatedLabels(counts["outdated"])
    if counts["unknown"]:
        yield LabelsOfUnknownOrigin(counts["unknown"])
    if skipped := max((entry["skipped"] for entry in corrected.values()), default=0):
        yield SkippedInQueue(skipped)
    if any(entry["small_sample"] for entry in corrected.values()):
        yield FewLabels()


def judge_findings(raters: RunRaters) -> Iterator[RaterFinding]:
    if raters.run.has_rival_judges:
        yield JudgeChosen(raters.run.name, raters.judge.name)
    if awaited := list(filter(raters.table.seeds[0].is_awaited, raters.run.questions)):
        yield NotYetCompared(raters.run.name, awaited)


def by_rule_findings(raters: RunRaters, field: str | None = None) -> Iterator[RaterFinding]:
    """Most tasks request no trigger, so even a judge who guesses would seem to agree on most."""
    for name, question in raters.run.questions.items():
        if not question.request or field not in (None, name):
            continue
        judge, people = raters.judge.on(name), raters.people.majority.on(name)
        rows = raters.table.seeds[0].rows(name)
        both = judge.keys() & people.keys()
        by_rule = {task for task in both if people[task] and rows[task].by_rule}
        if by_rule:
            others = both - by_rule
            agreed = sum(judge[task] == people[task] for task in others)
            yield AgreedByRule(raters.run.name, name, len(by_rule), len(others), agreed)


def mixing_findings(runs: Sequence[RunRaters], *, of_judges: bool) -> Iterator[RaterFinding]:
    """What a figure over all of these runs would mix."""
    if len({each.run.protocol_name for each in runs}) > 1:
        yield MixedProtocols()
    shared = fields_of(*(each.run for each in runs))
    for name in sorted({name for each in runs for name in each.run.questions} - set(shared)):
        yield MixedDefinitions(name)
    judges = dict.fromkeys(each.judge.name for each in runs if each.judge.name and each.people.each)
    if of_judges and len(judges) > 1:
        yield MixedJudges(list(judges))


def across_runs(runs: Sequence[RunRaters]) -> dict[str, Any]:
    """`judge_vs_people` pools the runs that share a judge, then sets each run's labels against the
    judges of other runs of the same videos."""
    fields = fields_of(*(each.run for each in runs))
    judges = dict.fromkeys(run.judge.name for run in runs)
    groups = [[run for run in runs if run.judge.name == name] for name in judges]
    pairs = [
        (first, second, set(same_videos(first.run, second.run))) for first, second in combinations(runs, 2)
    ]
    against_people = [judge_and_people(group) for group in groups if len(group) > 1]
    against_judge = []
    for first, second, same in pairs:
        against_judge.append((_judge_on(first, same), _judge_on(second, same)))
        for judged, labelled in ((first, second), (second, first)):
            people = replace(labelled.people.majority, name=f"{MAJORITY} in {labelled.run.name}")
            against_people.append((_judge_on(judged, same), people))
    return {
        "judge_vs_people": comparisons(against_people, fields),
        "judge_vs_judge": comparisons(against_judge, fields),
        "ranking": [row for field in fields if (row := _ranking(pairs, field))],
    }


def judge_and_people(runs: Sequence[RunRaters]) -> tuple[Rater, Rater]:
    """Both pooled over the runs."""
    name = ", ".join(dict.fromkeys(run.judge.name for run in runs))
    return pooled(name, [run.judge for run in runs]), pooled(MAJORITY, [run.people.majority for run in runs])


def _judge_on(run: RunRaters, tasks: set[str]) -> Rater:
    answers = {task: run.judge.answers[task] for task in sorted(tasks)}
    return Rater(f"{run.judge.name} in {run.run.name}", answers, is_judge=True, scenes=run.judge.scenes)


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
    """By task: 1 where the field is true only in the first run, -1 only in the second, and otherwise 0."""
    first, second = (rater.on(field) for rater in pair)
    return {task: int(first[task]) - int(second[task]) for task in first.keys() & second.keys()}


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
