"""What the pixel signals found in a clip. This module loads no video or array library."""

from dataclasses import dataclass
from typing import Literal

METHOD_VERSION = 4
"""Raise it with any change that can alter a finding, so that stored screening votes expire."""

How = Literal["darkness", "blocker", "pan"]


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
    changed: bool | None
    """Whether the scene moved on while it was hidden. None without a view on both sides of a gap."""
    cuts: tuple[float, ...]
    """When the picture, or a part of it, jumps in plain view."""
    frozen: bool
    """Nothing moves from the first frame to the last."""
    scene_cuts: tuple[float, ...] = ()
    """The cuts at which much of the picture is replaced."""
    change: float | None = None
    """The share of the aligned picture that differs across the gap."""
    reset: bool = False
    """The scene comes back as it was at the start, although it had moved on before it was hidden."""
    changed_overall: bool | None = None
    """Whether the last view differs from the first. None if they show different places."""
