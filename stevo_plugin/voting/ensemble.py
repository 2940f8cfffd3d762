"""Who votes on a criterion, how often, and how their votes are counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge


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


_Verdict_co = TypeVar("_Verdict_co", covariant=True)


class Judgeable(Protocol[_Verdict_co]):
    def judged_by(self, ensemble: "Ensemble") -> _Verdict_co: ...


class Ensemble:
    """`size` votes from each judge, counted together under `mode`.

    In a panel of several judges every vote is cast, and the first judge predicts.
    """

    def __init__(self, judges: Judge | Sequence[Judge], *, size: int = 3, mode: str = "majority") -> None:
        self.judges = tuple(judges) if isinstance(judges, Sequence) else (judges,)
        if not self.judges or not all(isinstance(judge, Judge) for judge in self.judges):
            raise SetupError(f"An ensemble needs judges, such as [make_judge('screen')], and got {judges!r}.")
        if not isinstance(size, int) or size < 1:
            raise SetupError(f"An ensemble's size must be a whole number from 1 up, not {size!r}.")
        if mode not in MODES:
            raise SetupError(f"Unknown ensemble mode {mode!r}. Use one of: {', '.join(MODES)}.")
        identities = [identity(judge) for judge in self.judges]
        if any(identities.count(each) > 1 for each in identities):
            raise SetupError("A panel names one judge twice. For more votes, raise --stevo-ensemble-size.")
        screening = any(judge.screening for judge in self.judges)
        if screening and len(self.judges) > 1:
            raise SetupError("A screening judge cannot sit on a panel. Run it alone, under its own run name.")
        self.size = 1 if screening else size
        self.mode = mode

    def verdict(self, item: Judgeable[_Verdict_co]) -> _Verdict_co:
        """This ensemble's verdict on a test item. The votes were cast ahead, in the background."""
        return item.judged_by(self)

    def __repr__(self) -> str:
        return f"Ensemble({[judge.name for judge in self.judges]}, size={self.size}, mode={self.mode!r})"


def identity(judge: Judge) -> dict[str, Any]:
    return {"provider": judge.provider, "model": judge.model, "settings": judge.fingerprint()}
