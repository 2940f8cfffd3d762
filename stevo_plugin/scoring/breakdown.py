"""One model's scores and coverage, overall and for each way of grouping its tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from stevo_plugin.benchmark.task import CATEGORY_TITLES, is_visible
from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.runs.run import SCREENING_NOTICE, Run
from stevo_plugin.runs.summary_format import Rate
from stevo_plugin.scoring.comparability import (
    doubtful_verdicts,
    generator_text,
    input_warnings,
    seed_warnings,
)
from stevo_plugin.scoring.coverage import coverage, is_complete, warnings_of
from stevo_plugin.scoring.parts import sample_size, scored_part
from stevo_plugin.scoring.rates import Rates, Scores
from stevo_plugin.tables import Block, Table, as_lines, percent, percent_with_interval
from stevo_plugin.text import counted, some

BREAKDOWN_VERSION = 1
SCORE_COLUMNS = (
    *("schema_version", "run", "seeds", "screening", "grouping", "group", "metric"),
    *("rate", "ci95_low", "ci95_high", "passed", "judged", "sample", "derived"),
)
_TITLES = {
    "by_category": "By category",
    "by_occlusion": "By kind of hiding",
    "by_variant": "Visible tasks against hidden ones",
    "by_control": "Among the videos that passed control",
}
_GROUP_NAMES = {"baseline": "visible", "occluded": "hidden"}
HEADLINE = ("task_success", "state_progress")


def columns(metrics: Mapping[str, Metric], *, combined: bool = False) -> dict[str, str]:
    """Headings by metric: the headline ones, those of one question and, with `combined`, the rest."""
    others = [
        name for name, each in metrics.items() if each.column and (combined or len(each.questions) == 1)
    ]
    return {name: metrics[name].column for name in (*HEADLINE, *others)}


class Breakdown:
    def __init__(self, runs: Sequence[Run]) -> None:
        """`runs` are the seeds of one model."""
        self._runs = runs
        seeds = self._seeds = Scores([scored_part(run) for run in runs])
        self.screening = any(run.screening for run in seeds.runs)
        self.overall = seeds.of()
        self.groups = {
            "by_category": seeds.by_category(),
            "by_occlusion": seeds.by_occlusion(),
            "by_variant": seeds.grouped(
                lambda t: "baseline" if is_visible(t.id) else "occluded", _GROUP_NAMES
            ),
            "by_control": {"passed_control": seeds.of(given="control_success")},
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "schema_version": BREAKDOWN_VERSION,
            "runs": [
                {
                    "name": r.name,
                    "complete": is_complete(r),
                    "coverage": coverage(r),
                    "warnings": warnings_of(r),
                    "notices": r.notices,
                    "sample": None
                    if r.sample is None
                    else {"size": len(r.sample), "complete": is_complete(scored_part(r))},
                    "generator": r.generator,
                }
                for r in self._runs
            ],
            "warnings": seed_warnings(self._runs),
            "notice": SCREENING_NOTICE if self.screening else None,
            "metrics": _plain(self.overall),
            **{
                grouping: {name: _plain(rates) for name, rates in groups.items()}
                for grouping, groups in self.groups.items()
            },
        }

    def rows(self) -> Iterator[dict[str, object]]:
        model = (BREAKDOWN_VERSION, self._seeds.name, len(self._seeds.runs), self.screening)
        sample, derived = sample_size(self._runs), self._runs[0].of_twins
        for grouping, groups in {"overall": {"all": self.overall}, **self.groups}.items():
            for group, rates in groups.items():
                for metric, rate in rates.items():
                    figures = (rate.rate, *(rate.ci95 or (None, None)), rate.passed, rate.judged, sample)
                    values = (*model, grouping, group, metric, *figures, derived)
                    yield dict(zip(SCORE_COLUMNS, values, strict=True))

    def blocks(self) -> Iterator[Block]:
        if self.screening:
            yield SCREENING_NOTICE
        yield from coverage_notes(Scores(self._runs))
        rows = [
            [
                metric,
                percent_with_interval(rate.rate, rate.ci95),
                f"{round(rate.passed, 1):g} of {rate.judged}",
            ]
            for metric, rate in self.overall.items()
            if rate.judged
        ]
        if not rows:
            yield "Nothing has a verdict yet."
            return
        yield Table("Overall, in %", ("metric", "rate (95% interval)", "passed"), rows)
        if len(self._runs) > 1:
            each = [Scores([run]).of() for run in self._seeds.runs]
            rows = [
                [m, *(percent(rates[m].rate if m in rates else None) for rates in each)] for m, *_ in rows
            ]
            yield Table("Each seed, in %", ("metric", *(run.name for run in self._runs)), rows)
        headings = columns(self._seeds.metrics)
        shown = [metric for metric in headings if self.overall[metric].judged]
        tells = {
            "by_variant": len(self.groups["by_variant"]) > 1,
            "by_control": self.overall["control_success"].judged > 0,
        }
        for grouping, groups in self.groups.items():
            if shown and tells.get(grouping, True):
                header = ("group", "videos", *(headings[metric].lower() for metric in shown))
                rows = [_row(_GROUP_NAMES.get(name, name), rates, shown) for name, rates in groups.items()]
                yield Table(f"{_TITLES[grouping]}, in %", header, rows)


def coverage_notes(seeds: Scores) -> Iterator[str]:
    for whole in seeds.runs:
        run = scored_part(whole)
        covered = coverage(run)
        judges = list(dict.fromkeys(judging.slug for judging in run.active.values()))
        state = "complete" if is_complete(run) else "incomplete"
        if run.sample is not None:
            state = (
                f"{'a whole' if is_complete(run) else 'an unfinished'} sample of the {len(whole.expected)}"
            )
        if any(task.digest is None for task in run.expected):
            state = "the reference does not record which tasks were expected"
        yield (
            f"{run.name}: {covered['tasks_judged']} of {counted(covered['tasks_expected'], 'task')} judged"
            f"{f' by {some(judges)}' if judges else ''}, {run.protocol_name} protocol ({state})."
        )
        if made := generator_text(run):
            yield f"Made by: {made}."
        if others := [slug for slug in run.slugs if slug not in judges]:
            yield f"The folder also holds verdicts by {some(others)}. Choose a judge with --judge."
        if covered["missing"]:
            yield f"No video for {counted(len(covered['missing']), 'task')}: {some(covered['missing'])}"
        if errors := [f"{error['task_id']} ({error['criterion']})" for error in covered["errors"]]:
            yield f"{counted(len(errors), 'error')}, never counted as a no: {some(errors)}"
        if pending := covered.get("pending"):
            yield f"{counted(pending, 'item')} pending in a batch job."
        doubts = doubtful_verdicts(run, run.metrics, run.tasks)
        yield from (f"Warning: {text}" for text in (*input_warnings(whole), *doubts))
    if len(seeds.runs) > 1:
        yield f"The {len(seeds.runs)} runs count as seeds of one model, averaged within each task."
        yield from (f"Warning: {text}" for text in seed_warnings(seeds.runs))


def rate_cells(rates: Mapping[str, Rate], metrics: Iterable[str]) -> list[str]:
    """There is room for the intervals of the two headline metrics."""
    return [
        percent_with_interval(rates[metric].rate, rates[metric].ci95 if metric in HEADLINE else None)
        for metric in metrics
    ]


def _plain(rates: Rates) -> dict[str, Any]:
    return {metric: asdict(rate) for metric, rate in rates.items()}


def _row(name: str, rates: Rates, metrics: Sequence[str]) -> list[str]:
    return [name, str(max(rate.judged for rate in rates.values())), *rate_cells(rates, metrics)]


def score_table(run: Run) -> list[str]:
    run = scored_part(run)
    scores = Scores([run])
    overall, sizes = scores.of(), Counter(task.category for task in run.expected)
    headings = columns(run.metrics, combined=True)
    metrics = [metric for metric in headings if overall[metric].judged]
    if run.screening:  # its only trigger verdicts are for the tasks that ask for none
        metrics = [metric for metric in metrics if metric != "action_control"]
    if not metrics:
        return ["There is no verdict to score."]

    def row(title: str, tasks: int, group: Mapping[str, Any]) -> list[str]:
        return [title, str(tasks), *(_rate(group[metric], tasks) for metric in metrics)]

    header = ["% passed (of n, if fewer)", "Tasks", *(headings[metric] for metric in metrics)]
    rows = [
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
    return as_lines([Table("", header, rows, right=True)])


def _rate(score: Rate, tasks: int) -> str:
    if score.rate is None:
        return "-"
    return percent(score.rate) + (f" ({score.judged})" if score.judged < tasks else "")


def coverage_line(run: Run) -> str:
    part = scored_part(run)
    covered = coverage(part)
    parts = [f"{covered['tasks_judged']} of {covered['tasks_expected']} tasks judged"]
    parts += [f"{len(covered['missing'])} without a video"] * bool(covered["missing"])
    parts += [f"{counted(len(covered['errors']), 'item')} in error"] * bool(covered["errors"])
    if pending := covered.get("pending"):
        parts.append(f"{counted(pending, 'item')} pending")
    sentences = [f"Coverage: {', '.join(parts)}."]
    if run.sample is not None:
        sentences.append(f"They are a sample of the {len(run.expected)}.")
    if not run.screening:
        subject = "run" if run.sample is None else "sample"
        sentences.append(f"The {subject} is {'complete' if is_complete(part) else 'not complete'}.")
    return " ".join(sentences)
