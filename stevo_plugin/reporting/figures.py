"""A figure in a cell or a sentence. An unfinished one shows only the range that it can end in."""

import math
from collections.abc import Mapping
from typing import assert_never

from stevo_plugin.scoring.answers import AWAITED, Reason
from stevo_plugin.scoring.figures import Figure, Final, Unfinished, Unmeasured
from stevo_plugin.tables import percent

REASON_WORDS: dict[Reason, str] = {
    "cut_off": "cut off",
    "stale": "stale",
    "pending": "pending",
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
    """Such as "3 cut off, 2 pending"."""
    return ", ".join(f"{lacking[reason]} {REASON_WORDS[reason]}" for reason in AWAITED if reason in lacking)
