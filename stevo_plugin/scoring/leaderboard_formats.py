"""A leaderboard as tables, as JSON and as flat rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from stevo_plugin.runs.run import SCREENING_NOTICE
from stevo_plugin.scoring.breakdown import HEADLINE, columns, rate_cells
from stevo_plugin.scoring.leaderboard import SOURCE, Difference, Leaderboard, Published, Standing
from stevo_plugin.scoring.paired import ALPHA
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
)


def leaderboard_blocks(board: Leaderboard, published: Sequence[Published]) -> Iterator[Block]:
    headings = {name: heading.lower() for name, heading in columns(board.metrics).items()}
    for number in range(1, len(board.groups) + 1):
        standings = [standing for standing in board.standings if standing.group == number]
        if any(standing.screening for standing in standings):
            yield SCREENING_NOTICE
        prefix = f"Protocol {number} of {len(board.groups)}. " if len(board.groups) > 1 else ""
        yield _ranking(
            f"{prefix}Ranked by {board.metric}, in % (95% interval)", standings, board.metric, headings
        )
        for metric in dict.fromkeys((board.metric, *HEADLINE)):
            if found := [each for each in board.differences if (each.group, each.metric) == (number, metric)]:
                header = ("pair", "points (95% interval)", "tasks", "p (Holm)", "significant")
                yield Table(f"Paired differences in {metric}", header, [_difference(each) for each in found])
    yield from (f"Warning: {warning}" for warning in board.warnings)
    if published:
        given = published[0].rates
        rows = [
            [each.model + " (camera)" * each.camera, *(percent(each.rates[m]) for m in given)]
            for each in published
        ]
        yield Table(
            "Published figures, for context only, in %", ("model", *(headings[m] for m in given)), rows
        )
        yield SOURCE


def leaderboard_json(board: Leaderboard, published: Sequence[Published]) -> dict[str, Any]:
    return {
        "schema_version": LEADERBOARD_VERSION,
        "notice": SCREENING_NOTICE if any(standing.screening for standing in board.standings) else None,
        "ranked_by": board.metric,
        "models": [asdict(standing) for standing in board.standings],
        "differences": [asdict(difference) for difference in board.differences],
        "warnings": board.warnings,
        "published": {"source": SOURCE, "models": [asdict(each) for each in published]}
        if published
        else None,
    }


def leaderboard_rows(board: Leaderboard, published: Sequence[Published]) -> Iterator[dict[str, object]]:
    notes = {standing.model: SCREENING_NOTICE for standing in board.standings if standing.screening}
    for standing in board.standings:
        for metric, rate in standing.metrics.items():
            yield _row("score", rate.rate, rate.ci95, notes.get(standing.model)) | {
                **{key: getattr(standing, key) for key in ("group", "rank", "model", "complete")},
                "metric": metric,
                "n": rate.judged,
                "seeds": len(standing.runs),
            }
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


def _ranking(title: str, standings: Sequence[Standing], ranked_by: str, headings: dict[str, str]) -> Table:
    others = [m for m in headings if m != ranked_by and any(s.metrics[m].judged for s in standings)]
    rows = [
        [
            f"{each.rank or '-'}. {each.model}"
            + (f" ({len(each.runs)} seeds)" if len(each.runs) > 1 else ""),
            str(each.metrics[ranked_by].judged),
            percent_with_interval(each.metrics[ranked_by].rate, each.metrics[ranked_by].ci95),
            *rate_cells(each.metrics, others),
        ]
        for each in standings
    ]
    return Table(title, ("model", "videos", *(headings.get(m, m) for m in (ranked_by, *others))), rows)


def _difference(each: Difference) -> list[str]:
    return [
        f"{each.model} minus {each.against}",
        points_with_interval(each.difference, each.ci95),
        str(each.tasks),
        p_text(each.p_adjusted),
        "yes" if each.p_adjusted <= ALPHA else "no",
    ]
