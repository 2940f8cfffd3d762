"""Counting votes, and knowing exactly when more of them could not change the verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    """`yes` counts the raw field, whatever its polarity. A question that needs no call plans no vote."""

    yes: int
    cast: int
    planned: int

    @property
    def split(self) -> bool:
        return 0 < self.yes < self.cast

    def voting(self, answer: bool) -> int:
        return self.yes if answer else self.cast - self.yes

    def verdict(self, mode: str) -> bool | None:
        """None while the votes not yet cast could go either way."""
        if self.still_needed(mode):
            return None
        return self.yes >= self._yes_to_win(mode)

    def still_needed(self, mode: str) -> int:
        """The fewest further votes that could settle it. All of them must be cast, so they can go at once."""
        yes_to_win = self._yes_to_win(mode)
        no_to_win = self.planned - yes_to_win + 1
        return max(0, min(yes_to_win - self.yes, no_to_win - (self.cast - self.yes)))

    def _yes_to_win(self, mode: str) -> int:
        return {"majority": self.planned // 2 + 1, "unanimous": self.planned, "unanimous_true": 1}[mode]

    def __str__(self) -> str:
        if not self.planned:
            return "nothing was requested, so no vote"
        unneeded = f", {self.planned} planned" if self.cast < self.planned else ""
        return f"{self.yes} of {self.cast} voted true{unneeded}"
