"""A leaderboard as tables, JSON and flat rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from stevo_plugin.reporting.cautions import generator_text
from stevo_plugin.reporting.curve_best import against_best
from stevo_plugin.reporting.figures import (
    STANDING_COLUMNS,
    figure_cells,
    figure_text,
    figure_with_interval,
    headings_of,
    rate_cells,
)
from stevo_plugin.reporting.leaderboard_findings import ranking_warnings
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.reporting.notices import SCREENING_NOTICE
from stevo_plugin.reporting.paper_table import name_with_extent, paper_tables
from stevo_plugin.reporting.published_table import published_blocks, published_json, published_rows
from stevo_plugin.scoring.best import CONTROL_METRICS
from stevo_plugin.scoring.breakdown import HEADLINE
from stevo_plugin.scoring.figures import Unmeasured, figure_records, final_rate
from stevo_plugin.scoring.leaderboard import Leaderboard, RankedModel, RunDifference
from stevo_plugin.scoring.leaderboard_findings import ranking_findings
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.tables import Block, Table, p_text, points_with_interval
from stevo_plugin.text import some

_MANY_MODELS = 3
LEADERBOARD_VERSION = 1
LEADERBOARD_COLUMNS = (
    *("schema_version", "kind", "group", "rank", "model", "against", "metric"),
    *("value", "ci95_low", "ci95_high", "p_adjusted", "n", "seeds", "complete", "note"),
    *("category", "camera", "sample", *STANDING_COLUMNS),
)


def leaderboard_blocks(
    board: Leaderboard, *, published: bool, by_category: bool = False, narrow: bool = False
) -> Iterator[Block]:
    if by_category:
        yield from (each.table(narrow=narrow) for each in paper_tables(board, by_category=True))
    tested = [board.metric] if by_category else list(dict.fromkeys((board.metric, *HEADLINE)))
    for group in range(1, len(board.groups) + 1):
        if not by_category and any(each.screening for each in board.ranked if each.group == group):
            yield SCREENING_NOTICE
        yield from _against_the_best(board, group)
        if not by_category:
            yield from _ranking(board, group)
        for metric in tested:
            yield from _differences(board, group, metric)
    for table in board.models.values():
        for run in table.runs:
            if made := generator_text(run.generator):
                yield f"{run.name} was made by: {made}."
    yield from (f"Warning: {warning}" for warning in ranking_warnings(board))
    if published and not by_category and not board.category:
        yield from published_blocks(board)


def leaderboard_json(board: Leaderboard, *, published: bool, by_category: bool = False) -> dict[str, Any]:
    return {
        "schema_version": LEADERBOARD_VERSION,
        "notice": SCREENING_NOTICE if any(each.screening for each in board.ranked) else None,
        "ranked_by": board.ranked_by,
        "captions": [table.caption for table in paper_tables(board, by_category=by_category)],
        "models": [_model_json(each) for each in board.ranked],
        "best": list(_best_json(board)),
        "differences": [asdict(difference) for difference in board.differences],
        "warnings": ranking_warnings(board),
        "findings": [asdict(finding) for finding in ranking_findings(board)],
        "published": published_json(board) if published else None,
    }


def leaderboard_rows(
    board: Leaderboard, *, published: bool, by_category: bool = False
) -> Iterator[dict[str, object]]:
    for model in board.ranked:
        categories = [name for name in model.by_category if by_category or name == board.category]
        yield from _score_rows(model, categories)
    screened = {each.model for each in board.ranked if each.screening}
    for each in board.differences:
        note = SCREENING_NOTICE if screened & {each.model, each.against} else None
        low, high = each.ci95
        cells = {"value": each.difference, "ci95_low": low, "ci95_high": high, "n": each.tasks}
        yield _row("difference", note) | asdict(each) | cells
    yield from (_row("warning", warning) for warning in ranking_warnings(board))
    if published:
        yield from ({"schema_version": LEADERBOARD_VERSION} | cells for cells in published_rows(board))


def _best_json(board: Leaderboard) -> Iterator[dict[str, object]]:
    for group in range(1, len(board.groups) + 1):
        if contest := board.contest(group):
            yield {
                "group": group,
                "model": contest.best,
                "tied": contest.tied,
                "below": [name for name, rival in contest.rivals.items() if rival.below],
                "unranked": board.unranked(group),
            }


def _model_json(model: RankedModel) -> dict[str, Any]:
    by_category = {name: figure_records(figures) for name, figures in model.by_category.items()}
    return vars(model) | {"metrics": figure_records(model.metrics), "by_category": by_category}


def _row(kind: str, note: str | None) -> dict[str, object]:
    return {"schema_version": LEADERBOARD_VERSION, "kind": kind, "note": note}


def _score_rows(model: RankedModel, categories: Sequence[str]) -> Iterator[dict[str, object]]:
    about = _row("score", SCREENING_NOTICE if model.screening else None) | {
        "group": model.group,
        "rank": model.rank,
        "model": model.model,
        "complete": model.complete,
        "camera": model.camera,
        "sample": model.sample,
        "seeds": len(model.runs),
    }
    for category in (None, *categories):
        figures = model.metrics if category is None else model.by_category[category]
        for metric, figure in figures.items():
            cells = {"metric": metric, "category": category, "value": final_rate(figure), "n": figure.judged}
            yield about | cells | figure_cells(figure)


def _ranking(board: Leaderboard, group: int) -> Iterator[Block]:
    models, headings = [each for each in board.ranked if each.group == group], headings_of(board.metrics)
    control = board.control_of(board.groups[group - 1])
    others = [
        metric
        for metric in dict.fromkeys([control, *headings] if control else headings)
        if metric != board.metric
        and not all(isinstance(board.figures[each.model][metric], Unmeasured) for each in models)
    ]
    rows = []
    for each in models:
        figures = board.figures[each.model]
        name, first = f"{each.rank or '-'}. {name_with_extent(each)}", figures[board.metric]
        rows.append([name, str(first.judged), figure_with_interval(first), *rate_cells(figures, others)])
    title = _in_group(board, group, f"Ranked by {metric_name(board.ranked_by)}, in % (95% interval)")
    yield Table(title, ("model", "videos", *map(metric_name, (board.metric, *others))), rows, stacked=True)
    if control is None and len(models) > 1 and board.metric not in CONTROL_METRICS:
        yield "Control was not judged, so a model that never hides its subject can rank high here."


def _against_the_best(board: Leaderboard, group: int) -> Iterator[Block]:
    models = board.groups[group - 1]
    if len(models) < _MANY_MODELS or (contest := board.contest(group)) is None:
        return
    best = contest.best
    shown = [board.metric, *filter(None, [board.control_of(models)])]
    rows = [[best, *_plain_cells(board, best, shown), "", "", against_best(contest, best)]]
    for name, rival in contest.rivals.items():
        test = [points_with_interval(rival.difference, rival.ci95), p_text(rival.p_adjusted)]
        rows.append([name, *_plain_cells(board, name, shown), *test, against_best(contest, name)])
    header = ("model", *map(metric_name, shown), "points (95% interval)", "p (Holm)", "")
    yield Table(
        _in_group(board, group, f"Each against the best in {metric_name(board.ranked_by)}"), header, rows
    )
    if contest.tied:
        yield f"{best} cannot be told from {some(contest.tied)}. The tests allow for picking the best."
    else:
        yield f"{best} is above all of these, allowing for picking the best."
    if unranked := board.unranked(group):
        yield f"Left out for lack of a final figure, and perhaps better: {some(unranked)}."


def _plain_cells(board: Leaderboard, model: str, metrics: Sequence[str]) -> list[str]:
    return [figure_text(board.figures[model][metric]) for metric in metrics]


def _in_group(board: Leaderboard, group: int, title: str) -> str:
    return f"Protocol {group} of {len(board.groups)}. {title}" if len(board.groups) > 1 else title


def _differences(board: Leaderboard, group: int, metric: str) -> Iterator[Table]:
    found = [each for each in board.differences if each.group == group and each.metric == metric]
    if found:
        target = f"{metric}@{board.category}" if board.category else metric
        header = ("pair", "points (95% interval)", "tasks", "p (Holm)", "significant")
        yield Table(
            f"Paired differences in {metric_name(target)}", header, [_difference_row(each) for each in found]
        )


def _difference_row(each: RunDifference) -> list[str]:
    return [
        f"{each.model} minus {each.against}",
        points_with_interval(each.difference, each.ci95),
        str(each.tasks),
        p_text(each.p_adjusted),
        "yes" if each.p_adjusted <= ALPHA else "no",
    ]
