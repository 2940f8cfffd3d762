"""One model's scores as tables, JSON and flat rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from stevo_plugin.benchmark.categories import category_title
from stevo_plugin.reporting.cautions import caution_text
from stevo_plugin.reporting.coverage import coverage_notes
from stevo_plugin.reporting.figures import (
    STANDING_COLUMNS,
    awaited_text,
    figure_cells,
    figure_text,
    figure_with_interval,
    headings_of,
    passed_text,
    range_text,
    rate_cells,
)
from stevo_plugin.reporting.memory_curve import MEMORY_COLUMNS
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import SCREENING_NOTICE, notice_texts
from stevo_plugin.runs.run import Run, joint_name
from stevo_plugin.scoring.breakdown import Breakdown
from stevo_plugin.scoring.cautions import seed_warnings
from stevo_plugin.scoring.coverage import coverage, is_complete, warnings_of
from stevo_plugin.scoring.figures import Figure, Figures, Final, Unfinished, figure_records
from stevo_plugin.scoring.hidden_lengths import by_hidden_seconds
from stevo_plugin.scoring.notices import notices_of
from stevo_plugin.scoring.parts import sample_size, scored_part
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.tables import Block, Table, as_lines

BREAKDOWN_VERSION = 1
SCORE_COLUMNS = (
    *("schema_version", "run", "seeds", "screening", "grouping", "group", "metric"),
    *("rate", "ci95_low", "ci95_high", "passed", "judged", "sample", "derived"),
    *("count", "failed", "baseline_count", "tasks"),
    *STANDING_COLUMNS,
    *MEMORY_COLUMNS,
)
_TITLES = {
    "by_category": "By category",
    "by_occlusion": "By kind of hiding",
    "by_variant": "Visible tasks against hidden ones",
    "by_control": "Among the videos that passed control",
}
_VARIANT_NAMES = {"baseline": "visible", "occluded": "hidden"}


def score_blocks(runs: Sequence[Run]) -> Iterator[Block]:
    """All the tables, under the coverage. `runs` are the seeds of one model."""
    breakdown = Breakdown(runs)
    if breakdown.table.screening:
        yield SCREENING_NOTICE
    yield from coverage_notes(runs)
    yield from _unfinished_blocks(breakdown.overall)
    final = _final(breakdown.overall)
    if not final:
        if breakdown.table.finished:
            yield "Nothing has a verdict yet."
        return
    rows = [
        [metric_name(metric), figure_with_interval(figure), passed_text(figure)]
        for metric, figure in final.items()
    ]
    yield Table("Overall, in %", ("metric", "rate (95% interval)", "passed"), rows)
    if len(runs) > 1:
        seeds = [AnswerTable([run], sample_only=True) for run in runs]
        rows = [
            [metric_name(metric), *(figure_text(seed.figure(metric)) for seed in seeds)] for metric in final
        ]
        yield Table("Each seed, in %", ("metric", *(run.name for run in runs)), rows)
    yield from _group_tables(breakdown)


def score_table(*runs: Run) -> list[str]:
    """The short table that ends a judged run. Several runs are pooled as seeds."""
    table = AnswerTable(runs, sample_only=True)
    overall = table.figures()
    blocks: list[Block] = [*_category_table(table, overall), *_unfinished_blocks(overall)]
    return as_lines(blocks or ["There is no verdict to score."])


def scores_json(runs: Sequence[Run]) -> dict[str, Any]:
    breakdown, cautions = Breakdown(runs), seed_warnings(runs)
    content = {
        "schema_version": BREAKDOWN_VERSION,
        "runs": [_run_json(run) for run in runs],
        "warnings": [caution_text(each) for each in cautions],
        "findings": [asdict(each) for each in cautions],
        "notice": SCREENING_NOTICE if breakdown.table.screening else None,
        "metrics": figure_records(breakdown.overall),
    }
    groupings = breakdown.groups | {"by_hidden_seconds": by_hidden_seconds(breakdown.table)}
    for grouping, groups in groupings.items():
        content[grouping] = {name: figure_records(figures) for name, figures in groups.items()}
    return content


def model_cells(runs: Sequence[Run]) -> dict[str, object]:
    """What every flat row of one model says."""
    return {
        "schema_version": BREAKDOWN_VERSION,
        "run": joint_name(runs),
        "seeds": len(runs),
        "screening": any(run.screening for run in runs),
        "sample": sample_size(runs),
        "derived": runs[0].of_twins,
    }


def score_rows(runs: Sequence[Run]) -> Iterator[dict[str, object]]:
    breakdown = Breakdown(runs)
    for grouping, groups in {"overall": {"all": breakdown.overall}, **breakdown.groups}.items():
        for group, figures in groups.items():
            for metric, figure in figures.items():
                yield {"grouping": grouping, "group": group, "metric": metric, **figure_cells(figure)}


def _run_json(run: Run) -> dict[str, Any]:
    sample = None
    if run.sample is not None:
        sample = {"size": len(run.sample), "complete": is_complete(scored_part(run))}
    return {
        "name": run.name,
        "complete": is_complete(run),
        "coverage": coverage(run),
        "warnings": warnings_of(run),
        "notices": notice_texts(run),
        "findings": [asdict(each) for each in notices_of(run)],
        "sample": sample,
        "generator": run.generator,
    }


def _final(figures: Figures) -> dict[str, Final]:
    return {metric: figure for metric, figure in figures.items() if isinstance(figure, Final)}


def _unfinished_blocks(figures: Figures) -> Iterator[Block]:
    rows = [
        [metric_name(metric), passed_text(figure), awaited_text(figure.lacking), range_text(figure)]
        for metric, figure in figures.items()
        if isinstance(figure, Unfinished)
    ]
    if rows:
        header = ("metric", "passed so far", "videos awaited", "can end at, in %")
        yield Table("Unfinished, so there is no rate yet", header, rows)


def _group_tables(breakdown: Breakdown) -> Iterator[Table]:
    final = _final(breakdown.overall)
    headings = {m: heading for m, heading in headings_of(breakdown.table.metrics).items() if m in final}
    if not headings:
        return
    header = ("group", "videos", *headings.values())
    for grouping, groups in breakdown.groups.items():
        if grouping == "by_variant" and len(groups) < 2:
            continue
        if grouping == "by_control" and "control_success" not in final:
            continue
        names = _VARIANT_NAMES if grouping == "by_variant" else {}
        rows = []
        for name, figures in groups.items():
            videos = max(figure.judged for figure in figures.values())
            rows.append([names.get(name, name), str(videos), *rate_cells(figures, headings)])
        yield Table(f"{_TITLES[grouping]}, in %", header, rows, stacked=True)


def _category_table(table: AnswerTable, overall: Figures) -> Iterator[Table]:
    final = _final(overall)
    headings = {m: heading for m, heading in headings_of(table.metrics, combined=True).items() if m in final}
    if not headings:
        return
    sizes = Counter(task.category for task in table.tasks.values())

    def row(title: str, tasks: int, figures: Figures) -> list[str]:
        videos = tasks * len(table.seeds)
        return [title, str(tasks), *(_rate_of_n(figures[metric], videos) for metric in headings)]

    rows = [
        row(category_title(category), sizes[category], figures)
        for category, figures in table.by_category().items()
    ]
    rows.append(row("All", sizes.total(), overall))
    intervals = [final[metric].ci95 for metric in headings]
    rows.append(["95% interval", "", *(f"{100 * low:.0f}-{100 * high:.0f}" for low, high in intervals)])
    header = ["category", "tasks", *headings.values()]
    yield Table("% passed (of n, if fewer)", header, rows, right=True, stacked=True)


def _rate_of_n(figure: Figure, videos: int) -> str:
    if not isinstance(figure, Final):
        return "-"
    return f"{figure_text(figure)} ({figure.judged})" if figure.judged < videos else figure_text(figure)
