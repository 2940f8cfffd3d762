"""A figure in a cell or a sentence. An unfinished one shows only the range that it can end in."""

import math
from collections.abc import Iterable, Mapping
from typing import assert_never

from stevo_plugin.criteria.criterion import Metric
from stevo_plugin.reporting.metric_names import metric_name
from stevo_plugin.scoring.answers import AWAITED, Reason
from stevo_plugin.scoring.breakdown import HEADLINE
from stevo_plugin.scoring.figures import Figure, Figures, Final, Unfinished, Unmeasured
from stevo_plugin.tables import percent, percent_with_interval

STANDING_COLUMNS = ("standing", "range_low", "range_high")
REASON_WORDS: dict[Reason, str] = {
    "cut_off": "cut off",
    "stale": "stale",
    "pending": "pending",
    "doubtful": "doubtful",
    "error": "with an error",
    "missing": "with no video",
    "abstained": "abstained",
    "not_selected": "not selected",
}


def figure_text(figure: Figure) -> str:
    """In percent, with no sign."""
    match figure:
        case Final():
            return percent(figure.rate)
        case Unfinished():
            return f"unfinished ({range_text(figure)})"
        case Unmeasured():
            return percent(None)
        case _:
            assert_never(figure)


def range_text(figure: Unfinished) -> str:
    """In percent, rounded outwards so that it still holds the final rate."""
    low = math.floor(round(figure.low * 1000, 6)) / 1000
    high = math.ceil(round(figure.high * 1000, 6)) / 1000
    return f"{percent(low)} to {percent(high)}"


def awaited_text(lacking: Mapping[Reason, int]) -> str:
    """The videos that a range leaves open, such as "3 cut off, 2 pending"."""
    reasons: tuple[Reason, ...] = (*AWAITED, "error")
    return ", ".join(f"{lacking[reason]} {REASON_WORDS[reason]}" for reason in reasons if reason in lacking)


def figure_with_interval(figure: Figure) -> str:
    if isinstance(figure, Final):
        return percent_with_interval(figure.rate, figure.ci95)
    return figure_text(figure)


def passed_text(figure: Figure) -> str:
    return f"{round(figure.passed, 1):g} of {figure.judged}"


def rate_cells(figures: Figures, metrics: Iterable[str]) -> list[str]:
    """There is room for the intervals of the two headline metrics."""
    return [figure_with_interval(figures[m]) if m in HEADLINE else figure_text(figures[m]) for m in metrics]


def figure_cells(figure: Figure) -> dict[str, object]:
    """For a flat row."""
    cells: dict[str, object] = {"passed": figure.passed, "judged": figure.judged, "standing": figure.standing}
    if isinstance(figure, Final):
        cells |= {"rate": figure.rate, "ci95_low": figure.ci95[0], "ci95_high": figure.ci95[1]}
    elif isinstance(figure, Unfinished):
        cells |= {"range_low": figure.low, "range_high": figure.high}
    return cells


def headings_of(metrics: Mapping[str, Metric], *, combined: bool = False) -> dict[str, str]:
    """By metric, its name: the headline ones, those of one question and, with `combined`, the rest."""
    others = [
        name for name, each in metrics.items() if each.column and (combined or len(each.questions) == 1)
    ]
    return {name: metric_name(name) for name in (*HEADLINE, *others)}
