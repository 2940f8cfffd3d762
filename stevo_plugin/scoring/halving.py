"""The longest hiding at which progress is still at least half of that at the shortest, and its interval.

Each length is tested against half of the shortest, scene by scene. The interval's lower end walks up from the
shortest length while progress is surely above half, and its upper end walks down from the longest while
progress is surely below. Tests in a fixed order need no correction for their number, and the curve need not
fall steadily.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stevo_plugin.scoring.intervals import Z95

_ROUNDING = 1e-9
_HALF_A_PASS = 0.5


@dataclass(frozen=True)
class Halving:
    """In seconds asked for. Only the lengths that were tried can stand here."""

    seconds: float
    halved_by: float | None
    """The next length. None if progress is still at half at the longest, so `seconds` is a lower bound."""
    ci95: tuple[float, float | None]
    """Progress falls below half between these. None where it may not have by the longest length."""


def find_halving(lengths: Sequence[float], scenes: Sequence[Sequence[float]]) -> Halving | None:
    """Each scene has its share of passes at each of the rising `lengths`. None if none passes the first."""
    if not any(shares[0] for shares in scenes):
        return None
    last = len(lengths) - 1
    margins = [[shares[at] - shares[0] / 2 for shares in scenes] for at in range(len(lengths))]
    longest = max(at for at, margin in enumerate(margins) if sum(margin) > -_ROUNDING)
    low = 0
    while low < last and _score(margins[low + 1]) > Z95:
        low += 1
    high = last
    while high > 0 and _score(margins[high]) < -Z95:
        high -= 1
    following = [*lengths[1:], None]
    return Halving(lengths[longest], following[longest], (lengths[low], following[high]))


def _score(margins: Sequence[float]) -> float:
    """How many standard errors their sum lies from zero, by the variance that they would have at zero.

    As in McNemar's test, a continuity correction keeps a handful of scenes from deciding.
    """
    sizes = [abs(margin) for margin in margins if abs(margin) > _ROUNDING]
    if not sizes:
        return 0.0
    total = sum(margins)
    corrected = max(abs(total) - min(*sizes, _HALF_A_PASS), 0.0)
    return math.copysign(corrected, total) / math.hypot(*sizes)
