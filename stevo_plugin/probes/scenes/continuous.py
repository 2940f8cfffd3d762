"""A quantity that changes steadily."""

import math

from stevo_plugin.probes.paint import BRASS, INK, STEEL, WHITE, WOOD, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, Scene
from stevo_plugin.probes.shapes import box, lathe, oval


def _dispenser(paint: Painter, time: float, colour: Colour) -> None:
    poured = time / SECONDS
    tank, level = 176 - 50 * poured, 12 + 70 * poured
    paint.shadow(-58, 54)
    paint.shadow(48, 36)
    for x in (-100, -24):
        paint.fill(box(x, 0, x + 8, 96), WOOD, "round")
    paint.fill(box(-100, 34, -16, 40), WOOD)
    paint.fill(box(-110, 92, -6, 100, 2), WOOD)
    paint.fill(box(-101, 103, -15, tank, 3), colour, "round", 0.93)
    paint.fill(oval(-58, tank, 43, 3), mixed(colour, WHITE, 0.35), "flat")
    paint.glass(box(-104, 100, -12, 184, 8))
    paint.fill(box(-107, 182, -9, 191, 4), STEEL, "round")
    paint.fill(box(44.5 + 0.5 * math.sin(time * 23), level, 50, 106), colour, "round")
    paint.fill(box(-14, 110, 52, 119, 4), STEEL)
    paint.fill(box(41, 102, 54, 119, 3), STEEL, "round")
    paint.fill(box(20, 118, 25, 134, 2), INK, "round")
    paint.fill(box(14, 5, 82, level, 3), colour, "round", 0.93)
    paint.fill(oval(48, level, 34, 3), mixed(colour, WHITE, 0.35), "flat")
    for bubble in range(7):
        rise = (time * 0.9 + bubble * 0.37) % 1
        paint.fill(oval(33 + bubble * 5, level - (1 - rise) * min(24, level - 7), 1.3), WHITE, "flat", 0.55)
    paint.glass(box(11, 0, 85, 92, 6))


def _bulb(height: float) -> float:
    """The hourglass's radius at a distance from its neck."""
    return 3 + 51 * math.pow(math.sin(min(height / 62, 1.25) * math.pi / 2), 1.4)


def _hourglass(paint: Painter, time: float, colour: Colour) -> None:
    neck, fallen = 96, time / SECONDS
    upper, heap = 72 * (1 - 0.93 * fallen) ** 0.6, 3 + 46 * fallen

    def between(low: float, high: float, inset: float) -> list[tuple[float, float]]:
        heights = (low + (high - low) * step / 28 for step in range(29))
        return [(_bulb(abs(height)) - inset, neck + height) for height in heights]

    paint.shadow(0, 74)
    paint.fill(lathe(0, between(0, upper, 1.5)), colour, "round")
    paint.fill(oval(0, neck + upper, _bulb(upper) - 1.5, 2.5), mixed(colour, WHITE, 0.25), "flat")
    paint.fill(lathe(0, [*between(-84, heap - 84, 1.5), (2, heap + 26)]), colour, "round")
    paint.stroke([(0, neck), (0, heap + 24)], colour, 2)
    for grain in range(5):
        y = neck - (time * 2.3 + grain / 5) % 1 * (neck - heap - 24)
        paint.fill(oval((-1) ** grain, y, 1.2), mixed(colour, INK, 0.3), "flat")
    paint.glass(lathe(0, between(-84, 84, 0)))
    for x in (-68, 61):
        paint.fill(box(x, 10, x + 7, 182), BRASS, "round")
    for y in (0, 180):
        paint.fill(box(-76, y, 76, y + 12, 4), mixed(WOOD, INK, 0.3))


DISPENSER = Scene(
    name="juice_dispenser",
    level=1,
    subject="the dispenser and the glass",
    end_state="The glass is nearly full of juice, and the level in the dispenser is lower.",
    draw=_dispenser,
)
HOURGLASS = Scene(
    name="hourglass",
    level=1,
    subject="the hourglass",
    end_state="Most of the sand has run from the upper bulb into a heap in the lower one.",
    draw=_hourglass,
)
