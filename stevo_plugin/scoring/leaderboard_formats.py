"""A leaderboard as tables, as JSON and as flat rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.scoring.breakdown import HEADLINE, columns, rate_cells
from stevo_plugin.scoring.comparability import generator_text
from stevo_plugin.scoring.leaderboard import SOURCE, Difference, Leaderboard, Published, Standing
from stevo_plugin.scoring.paired import ALPHA
from stevo_plugin.scoring.paper_table import extent_of, paper_tables
from stevo_plugin.tables import (
    Block,
    Table,
    p_text,
    percent,
    percent_with_interval,
    points_with_interval,
)

LEADERBOARD_VERSION = 1
LEADERBOARD_COLUMNS = (
    *("schema_version", "kind", "group", "rank", "model", "against", "metric"),
    *("value", "ci95_low", "ci95_high", "p_adjusted", "n", "seeds", "complete", "note"),
    *("category", "camera", "sample"),
)


def leaderboard_blocks(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False, narrow: bool = False
) -> Iterator[Block]:
    headings = {name: heading.lower() for name, heading in columns(board.metrics).items()}
    if by_category:
        yield from (
            block for table in paper_tables(board, by_category=True) for block in table.blocks(narrow)
        )
    for number in range(1, len(board.groups) + 1):
        standings = [standing for standing in board.standings if standing.group == number]
        prefix = f"Protocol {number} of {len(board.groups)}. " if len(board.groups) > 1 else ""
        if not by_category:
            if any(standing.screening for standing in standings):
                yield SCREENING_NOTICE
            title = f"{prefix}Ranked by {board.ranked_by}, in % (95% interval)"
            yield _ranking(title, board, standings, headings)
        for metric in dict.fromkeys((board.metric, *(() if by_category else HEADLINE))):
            if found := [each for each in board.differences if (each.group, each.metric) == (number, metric)]:
                header = ("pair", "points (95% interval)", "tasks", "p (Holm)", "significant")
                title = f"Paired differences in {metric}" + (f"@{board.category}" if board.category else "")
                yield Table(title, header, [_difference(each) for each in found])
    runs = (run for seeds in board.models.values() for run in seeds.runs)
    yield from (f"{run.name} was made by: {made}." for run in runs if (made := generator_text(run)))
    yield from (f"Warning: {warning}" for warning in board.warnings)
    if published and not (by_category or board.category):
        given = published[0].rates
        rows = [
            [each.model + " (camera)" * each.camera, *(percent(each.rates[m]) for m in given)]
            for each in published
        ]
        yield Table(
            "Published figures, for context only, in %", ("model", *(headings[m] for m in given)), rows
        )
        yield SOURCE


def leaderboard_json(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False
) -> dict[str, Any]:
    return {
        "schema_version": LEADERBOARD_VERSION,
        "notice": SCREENING_NOTICE if any(standing.screening for standing in board.standings) else None,
        "ranked_by": board.ranked_by,
        "captions": [table.caption for table in paper_tables(board, by_category=by_category)],
        "models": [asdict(standing) for standing in board.standings],
        "differences": [asdict(difference) for difference in board.differences],
        "warnings": board.warnings,
        "published": {"source": SOURCE, "models": [asdict(each) for each in published]}
        if published
        else None,
    }


def leaderboard_rows(
    board: Leaderboard, published: Sequence[Published], *, by_category: bool = False
) -> Iterator[dict[str, object]]:
    notes = {standing.model: SCREENING_NOTICE for standing in board.standings if standing.screening}
    for standing in board.standings:
        about = {
            key: getattr(standing, key) for key in ("group", "rank", "model", "complete", "camera", "sample")
        }
        shown = {
            name: rates
            for name, rates in standing.by_category.items()
            if by_category or name == board.category
        }
        for category, rates in [(None, standing.metrics), *shown.items()]:
            for metric, rate in rates.items():
                counts = {
                    "metric": metric,
                    "category": category,
                    "n": rate.judged,
                    "seeds": len(standing.runs),
                }
                yield _row("score", rate.rate, rate.ci95, notes.get(standing.model)) | about | counts
    for each in board.differences:
        note = notes.get(each.model) or notes.get(each.against)
        yield asdict(each) | _row("difference", each.difference, each.ci95, note) | {"n": each.tasks}
    yield from (_row("warning", None, None, warning) for warning in board.warnings)
    for figure in published:
        for metric, value in figure.rates.items():
            yield _row("published", value, None, SOURCE) | {"model": figure.model, "metric": metric}


def _row(kind: str, value: float | None, ci95: Sequence[float] | None, note: str | None) -> dict[str, object]:
    low, high = ci95 or (None, None)
    figures = {"value": value, "ci95_low": low, "ci95_high": high}
    return {"schema_version": LEADERBOARD_VERSION, "kind": kind, **figures, "note": note}


def _ranking(
    title: str, board: Leaderboard, standings: Sequence[Standing], headings: dict[str, str]
) -> Table:
    first, rates = board.metric, [board.rates[each.model] for each in standings]
    others = [metric for metric in headings if metric != first and any(each[metric].judged for each in rates)]
    rows = [
        [
            f"{each.rank or '-'}. {each.model}" + (f" ({extent})" if (extent := extent_of(each)) else ""),
            str(own[first].judged),
            percent_with_interval(own[first].rate, own[first].ci95),
            *rate_cells(own, others),
        ]
        for each, own in zip(standings, rates, strict=True)
    ]
    return Table(title, ("model", "videos", *(headings.get(m, m) for m in (first, *others))), rows)


def _difference(each: Difference) -> list[str]:
    return [
        f"{each.model} minus {each.against}",
        points_with_interval(each.difference, each.ci95),
        str(each.tasks),
        p_text(each.p_adjusted),
        "yes" if each.p_adjusted <= ALPHA else "no",
    ]
