"""Agreement between two raters on a yes-or-no question."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Confusion:
    """Counts of a rater's answers against those taken as the truth. A measure is None where undefined."""

    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Confusion":
        """From (the rater's answer, the truth) pairs."""
        counts = Counter(pairs)
        return cls(counts[True, True], counts[True, False], counts[False, True], counts[False, False])

    @property
    def size(self) -> int:
        return self.true_positive + self.false_positive + self.false_negative + self.true_negative

    @property
    def accuracy(self) -> float | None:
        return _ratio(self.true_positive + self.true_negative, self.size)

    @property
    def sensitivity(self) -> float | None:
        return _ratio(self.true_positive, self.true_positive + self.false_negative)

    @property
    def specificity(self) -> float | None:
        return _ratio(self.true_negative, self.true_negative + self.false_positive)

    @property
    def balanced_accuracy(self) -> float | None:
        """What the reference calls ROC-AUC."""
        return _midpoint(self.sensitivity, self.specificity)

    @property
    def mutual_balanced_accuracy(self) -> float | None:
        """Between equals, where neither is the truth: the mean of both directions."""
        swapped = Confusion(self.true_positive, self.false_negative, self.false_positive, self.true_negative)
        return _midpoint(self.balanced_accuracy, swapped.balanced_accuracy)

    @property
    def kappa(self) -> float | None:
        """Cohen's: by chance, each rater would say yes at their own rate."""
        first, second = self._yeses
        return self._beyond_chance(first * second + (self.size - first) * (self.size - second))

    @property
    def ac1(self) -> float | None:
        """Gwet's, which unlike kappa stays meaningful when nearly every answer is the same."""
        yeses = sum(self._yeses)
        return self._beyond_chance(yeses * (2 * self.size - yeses) / 2)

    @property
    def _yeses(self) -> tuple[int, int]:
        return self.true_positive + self.false_positive, self.true_positive + self.false_negative

    def _beyond_chance(self, chance: float) -> float | None:
        """`chance` is the chance agreement times the size squared, which keeps the arithmetic exact."""
        return _ratio((self.true_positive + self.true_negative) * self.size - chance, self.size**2 - chance)

    def figures(self, *, against_truth: bool) -> dict[str, Any]:
        return {
            "tasks": self.size,
            "accuracy": self.accuracy,
            "sensitivity": self.sensitivity if against_truth else None,
            "specificity": self.specificity if against_truth else None,
            "balanced_accuracy": self.balanced_accuracy if against_truth else self.mutual_balanced_accuracy,
            "kappa": self.kappa,
            "ac1": self.ac1,
            "confusion": asdict(self),
        }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _midpoint(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2
