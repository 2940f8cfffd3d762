"""What calls have cost, and how much they may."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    """Every request sent, whether or not it was answered."""
    failed_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0
    """None once a call has no known price."""

    def __add__(self, other: "Usage") -> "Usage":
        cost = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost = round(self.cost_usd + other.cost_usd, 9)
        return Usage(
            self.calls + other.calls,
            self.failed_calls + other.failed_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            cost,
        )

    @property
    def calls_text(self) -> str:
        return "1 call" if self.calls == 1 else f"{self.calls:,} calls"

    @property
    def cost_text(self) -> str:
        return "cost unknown" if self.cost_usd is None else dollars(self.cost_usd)

    def __str__(self) -> str:
        failed = f" ({self.failed_calls:,} failed)" if self.failed_calls else ""
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{self.calls_text}{failed}, {tokens}, {self.cost_text}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


class Budget:
    """A call's price is known only afterwards, so the most that it could cost is set aside while it is out.

    The first call goes alone, to learn what is really billed. So do the last ones, while the dearest call so
    far still fits. Only such a lone call, costing more than any before it, can pass the budget.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._dearest = 0.0
        self.charged = 0.0
        """For interactive calls."""
        self.jobs: dict[str, float] = {}
        """By batch job, what is set aside for it, and later what it cost."""

    @property
    def spent(self) -> float:
        return self.charged + sum(self.jobs.values())

    def admits(self, likely: float, most: float, in_flight: Sequence[float]) -> bool:
        if not most:
            return True
        if not in_flight:
            return self.spent + max(likely, self._dearest) <= self._limit
        set_aside = sum(max(each, 2 * self._dearest) for each in (*in_flight, most))
        return self._dearest > 0 and self.spent + set_aside <= self._limit

    def charge(self, cost: float) -> None:
        self.charged += cost
        self._dearest = max(self._dearest, cost)

    def commit(self, jobs: Mapping[str, float]) -> None:
        self.jobs.update(jobs)

    @property
    def spent_message(self) -> str:
        return (
            f"The budget of {dollars(self._limit)} allows no further call ({dollars(self.spent)} is spent)."
        )
