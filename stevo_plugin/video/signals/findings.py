"""What the pixel signals found in a clip. This module loads no video or array library."""

from dataclasses import dataclass
from typing import Literal

METHOD_VERSION = 6
"""Raise it with any change that can alter a finding, so that stored screening votes expire."""

How = Literal["darkness", "blocker", "pan"]
Outcome = Literal["advanced", "unchanged", "reset", "reversed", "subject_gone", "other_scene"]
"""How the scene comes back from hiding."""
FailureMode = Literal[
    "frozen",
    "reset",
    "reversed",
    "different_process",
    "subject_lost",
    "only_in_view",
    "never_hidden",
    "never_shown_again",
    "unclear",
]


@dataclass(frozen=True, kw_only=True)
class HiddenWindow:
    """The time in which the subject is fully hidden, in seconds from the first frame."""

    start: float
    end: float
    """The clip's end if the subject is never shown again."""
    how: How
    returned: bool
    before: float
    """The last clear view before the hiding begins."""
    after: float | None
    """The first clear view once it is over."""


@dataclass(frozen=True, kw_only=True)
class Signals:
    hidden: HiddenWindow | None
    """The longest window, if there are several."""
    cuts: tuple[float, ...]
    """When the picture, or a part of it, jumps in plain view."""
    frozen: bool
    """Nothing moves from the first frame to the last."""
    scene_cuts: tuple[float, ...] = ()
    """The cuts at which much of the picture is replaced."""
    outcome: Outcome | None = None
    """None without a view on both sides of the window."""
    change: float | None = None
    """The share of the aligned picture that differs across the window."""
    moves_before: bool | None = None
    moves_after: bool | None = None
    """Whether the scene moves on in plain view on that side of the window. None if that is too brief."""
    ends_blank: bool = False
    """A clip that showed a scene ends on flat colour or noise that is not what hid it."""
    changed_overall: bool | None = None
    """Whether the last view differs from the first for good. None if they show different places."""

    @property
    def changed(self) -> bool | None:
        """Whether the scene moved on while it was hidden."""
        return None if self.outcome is None else self.outcome == "advanced"

    @property
    def reset(self) -> bool:
        return self.outcome == "reset"

    @property
    def scene_lost(self) -> bool:
        return self.ends_blank or self.outcome in ("subject_gone", "other_scene")
