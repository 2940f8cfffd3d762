"""Whether the scene moved on between two views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stevo_plugin.video.signals.differences import differing
from stevo_plugin.video.signals.gaps import Gap
from stevo_plugin.video.signals.motion import Template
from stevo_plugin.video.signals.reel import View

SMALLEST = 0.002


@dataclass(frozen=True)
class Change:
    area: float
    advanced: bool
    reset: bool


def changed_area(earlier: View, later: View) -> float:
    move = Template(earlier.details).find(later.details, [later.pose.since(earlier.pose)]).move
    return float(np.mean(differing(earlier.pixels, later.pixels, move)))


def change_across(views: Sequence[View], gap: Gap) -> Change | None:
    if gap.after is None:
        return None
    area = changed_area(views[gap.before], views[gap.after])
    reset = area > SMALLEST and changed_area(views[0], views[gap.after]) < area / 3
    return Change(area, area > SMALLEST and not reset, reset)
