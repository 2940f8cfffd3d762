"""How fast calls may go out, and how much they may cost."""

from collections.abc import Sequence

from stevo_plugin.voting.usage import dollars

# A service has been seen to ask for a wait of 2**63 seconds.
LONGEST_SUGGESTED_WAIT = 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0
# Calls arrive with some jitter, and the service counts them on arrival.
_RATE_MARGIN = 1.02


class Pace:
    """Spaces calls evenly. A 429 pauses everyone and halves the calls in flight; answers restore them.

    Each back-off starts a new round, so that a burst of 429s to calls sent together counts once.
    """

    def __init__(self, concurrency: int, rpm: float | None = None) -> None:
        self.in_flight_limit = self._concurrency = concurrency
        self.paused_until = self._next_start = float("-inf")
        self._spacing = _RATE_MARGIN * 60 / rpm if rpm else 0.0
        self._round = 0
        self._pause = _FIRST_PAUSE

    def delay(self, now: float) -> float:
        return max(self.paused_until, self._next_start) - now

    def start(self, now: float) -> int:
        self._next_start = now + self._spacing
        return self._round

    def answered(self, sent_in_round: int) -> None:
        self._pause = _FIRST_PAUSE
        if sent_in_round == self._round:
            self.in_flight_limit = min(self._concurrency, self.in_flight_limit + 1)

    def throttled(self, sent_in_round: int, now: float, retry_after: float | None) -> None:
        pause = min(retry_after or 0.0, LONGEST_SUGGESTED_WAIT)
        if sent_in_round == self._round:
            self._round += 1
            self.in_flight_limit = max(1, self.in_flight_limit // 2)
            pause = max(pause, self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self.paused_until = max(self.paused_until, now + pause)


class Budget:
    """A call's price is known only afterwards, so the most that it could cost is set aside while it is out.

    The first call goes alone, to learn what is really billed. So do the last ones, while the dearest call so
    far still fits. Only such a lone call, costing more than any before it, can pass the budget.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._spent = self._dearest = 0.0

    def admits(self, likely: float, most: float, in_flight: Sequence[float]) -> bool:
        if not most:
            return True
        if not in_flight:
            return self._spent + max(likely, self._dearest) <= self._limit
        set_aside = sum(max(each, 2 * self._dearest) for each in (*in_flight, most))
        return self._dearest > 0 and self._spent + set_aside <= self._limit

    def charge(self, cost: float) -> None:
        self._spent += cost
        self._dearest = max(self._dearest, cost)

    @property
    def spent_message(self) -> str:
        return (
            f"The budget of {dollars(self._limit)} allows no further call ({dollars(self._spent)} is spent). "
            "Finished votes are kept: run again, or raise --stevo-budget, to resume."
        )
