"""What a scene is, and the hand that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass

from stevo_plugin.probes.paint import WHITE, Colour, Painter, mixed
from stevo_plugin.probes.shapes import box, ease, placed

SECONDS = 8.0
TOUCH = 0.55
"""When a trigger's hand arrives."""

_SKIN = (222, 168, 132)
_SLEEVE = (62, 84, 122)


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One process that is under way before 2 s and still going at `SECONDS`.

    It stands on y = 0, within 200 of x = 0. Nothing in it gives light, so darkness hides all of it.
    """

    name: str
    level: int
    subject: str
    end_state: str
    draw: Callable[[Painter, float, Colour], None]
    """Paints the scene at a time on its own clock, with its main object in the given colour."""
    trigger: str = ""
    """The action that starts the process. At time 0 it has not begun."""


def poke(paint: Painter, time: float, x: float, y: float, degrees: float = -25) -> None:
    """A hand that waits near (x, y), pushes there with one finger, and leaves."""
    away = 34 * (1 - ease(time, 0.05, TOUCH)) - 4 * ease(time, TOUCH, 0.7) + 300 * ease(time, 1.15, 2.0)
    if away > 290:
        return

    def part(left: float, bottom: float, right: float, top: float, radius: float, colour: Colour) -> None:
        paint.fill(placed(box(left - away, bottom, right - away, top, radius), x, y, degrees), colour)

    part(-92, -20, -54, 2, 6, _SKIN)
    for row in (3, 2, 1):
        part(-50, -4 - 7 * row, -20 - 2.5 * row, 4 - 7 * row, 4, mixed(_SKIN, (150, 96, 70), 0.18))
    part(-68, -25, -33, 6, 12, _SKIN)
    part(-48, -4, 0, 4.5, 4.5, _SKIN)
    part(-7, 0.5, -1, 4, 2, mixed(_SKIN, WHITE, 0.5))
    part(-58, -13, -27, -4, 4.5, mixed(_SKIN, WHITE, 0.1))
    part(-84, -23, -76, 5, 2, WHITE)
    sleeve = placed(box(-440 - away, -25, -81 - away, 7), x, y, degrees)
    paint.fill(sleeve, _SLEEVE, "flat")
