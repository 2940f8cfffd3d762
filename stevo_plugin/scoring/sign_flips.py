"""Exact tests that count every arrangement, by convolving each scene's chances."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np


def chance_at_most(observed: int, terms: Sequence[Mapping[int, int]]) -> float:
    """The chance that independent terms, each given as ways by value, add up to `observed` or less."""
    room = observed - sum(min(term) for term in terms)
    if room < 0:
        return 0.0
    # chances[i] is the chance of a sum i above the least. A sum past the observed one never comes back.
    chances = np.ones(1)
    for term in terms:
        least, ways = min(term), sum(term.values())
        stride = math.gcd(*(value - least for value in term)) or 1
        kernel = np.zeros((max(term) - least) // stride + 1)
        for value, count in term.items():
            kernel[(value - least) // stride] = count / ways
        chances = _convolved(chances, kernel, stride)[: room + 1]
    return min(1.0, float(chances.sum()))


def _convolved(chances: np.ndarray, kernel: np.ndarray, stride: int) -> np.ndarray:
    """With a kernel whose entries lie `stride` apart. Filling its gaps with zeros would be far slower."""
    rows = math.ceil(len(chances) / stride) + len(kernel) - 1
    padded = np.zeros(rows * stride)
    padded[: len(chances)] = chances
    # Sums that lie a stride apart form a column. The padding keeps each column out of the next.
    columns = padded.reshape(rows, stride).ravel(order="F")
    return np.convolve(columns, kernel)[: len(columns)].reshape(stride, rows).ravel(order="F")


def sign_flip_p(values: Iterable[int]) -> float:
    """The chance of a sum as low as theirs, if each value's sign were a coin's toss."""
    moved = [value for value in values if value]
    unit = math.gcd(*moved) or 1
    gained = sum(value for value in moved if value > 0) // unit
    # Values of one size make one binomial term.
    sizes = Counter(abs(value) // unit for value in moved)
    terms = [{size * up: math.comb(count, up) for up in range(count + 1)} for size, count in sizes.items()]
    return chance_at_most(gained, terms)
