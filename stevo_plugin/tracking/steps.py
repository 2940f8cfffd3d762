"""Reading a checkpoint's step from its path, as trainers name their folders."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

# 500, 1.5k or 2m; and 1_500, which is matched so that it can be refused.
_NUMBER = r"(\d{1,18}(?:\.\d{1,9}|[_,]\d{3}(?![a-z\d]))?[km]?)(?![a-z\d])"
_STEP_WORDS = r"(?:global)?steps?|iters?|iterations?|updates?|checkpoint|ckpt|chkpt"
# step500, checkpoint-1000
_AFTER_A_WORD = re.compile(rf"(?<![a-z])(?:{_STEP_WORDS})[-_=. ]?{_NUMBER}")
# 2000steps; but a "4step" model samples in four steps.
_BEFORE_THE_WORD = re.compile(r"(?<![a-z\d.])(\d{1,18}k?)[-_]?steps?(?![a-z]|[-_=. ]?\d)")
_EPOCH = re.compile(r"(?<![a-z])epoch[-_= ]?(\d{1,18})(?=[-_ ]|$)")
# wan_500, 5k
_BARE = re.compile(r"(?:^|(?<=[-_ ]))(\d{1,18}|\d{1,9}(?:\.\d{1,3})?k)(?=[-_ ]|$)")
_PADDED = re.compile(r"0\d{4,}")
_OTHER_NUMBERS = re.compile(
    r"(?<![a-z])(?:seed|rank|version|run|v|cfg|guidance|scale|shift|fps|frames|res|bs)[-_=]?\d+|\de-\d+"
)
_MULTIPLES = {"k": 1000, "m": 1_000_000}


@dataclass(frozen=True)
class StepReading:
    candidates: tuple[str, ...] = ()
    """Each number that could be the step, as it is written."""
    in_epochs: bool = False

    @property
    def step(self) -> int | None:
        """None unless the candidates agree on one whole number."""
        steps = {_whole_number(each) for each in self.candidates}
        return steps.pop() if len(steps) == 1 else None


def read_step(name: str, between: Sequence[str] = (), above: Sequence[str] = ()) -> StepReading:
    """`between` are the folder's parents below the one that the user gave, and `above` are the others.

    A number after a word such as "step" counts wherever it stands, and outranks a bare one. A bare number
    in `above` is the same for all checkpoints, so it is a job's or a date's.
    """
    own, between, above = name.lower(), [each.lower() for each in between], [each.lower() for each in above]
    if marked := _all(_AFTER_A_WORD, [*above, *between, own]):
        # Nobody pads a number of sampling steps, so in steps50_000500 the second number is a rival.
        unmarked = [_AFTER_A_WORD.sub("x", each) for each in (*between, own)]
        return _reading([*marked, *filter(_PADDED.fullmatch, _bare_numbers(unmarked))])
    epochs = _all(_EPOCH, [*between, own])
    others = [*_all(_BEFORE_THE_WORD, [*between, own]), *_bare_numbers([_EPOCH.sub("x", own)])]
    if epochs or others:
        numbered_parents = [each for each in between if _BARE.fullmatch(each)]
        return _reading([*numbered_parents, *epochs, *others], in_epochs=bool(epochs))
    if counted := _all(_BEFORE_THE_WORD, above):
        return _reading(counted)
    epochs = _all(_EPOCH, above)
    return _reading(epochs, in_epochs=bool(epochs))


def has_step_word(name: str) -> bool:
    """As in checkpoint-500 or 2000steps."""
    return any(pattern.search(name.lower()) for pattern in (_AFTER_A_WORD, _BEFORE_THE_WORD))


def _reading(candidates: Iterable[str], *, in_epochs: bool = False) -> StepReading:
    return StepReading(tuple(dict.fromkeys(candidates)), in_epochs)


def _all(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [number for name in names for number in pattern.findall(name)]


def _bare_numbers(names: Iterable[str]) -> list[str]:
    return _all(_BARE, (_OTHER_NUMBERS.sub("x", name) for name in names))


def _whole_number(text: str) -> int | None:
    """None for "1.5", and for "1_500", which may be one number or two."""
    if not re.fullmatch(r"[\d.]+[km]?", text):
        return None
    value = Fraction(text.rstrip("km")) * _MULTIPLES.get(text[-1], 1)
    return int(value) if value.denominator == 1 else None
