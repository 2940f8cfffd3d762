"""Who votes on a criterion, how often, and how their votes are counted."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from stevo_plugin.criteria.criterion import MODES
from stevo_plugin.errors import SetupError
from stevo_plugin.judges.interface import Judge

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
