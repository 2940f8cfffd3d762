"""Simulated scenes in which a material flows, melts or swells."""

import math

from stevo_plugin.probes.drawing import (
    BRASS,
    INK,
    SECONDS,
    STEEL,
    TOUCH,
    WHITE,
    WOOD,
    Colour,
    Painter,
    Scene,
    arc,
    box,
    lathe,
    mixed,
    oval,
    placed,
    poke,
    ramp,
)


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
    extent=(76, 192),
)


def _pan(paint: Painter, x: float, y: float) -> None:
    """Hangs from (x, y)."""
    paint.stroke([(x - 41, y - 66), (x, y), (x + 41, y - 66)], mixed(BRASS, INK, 0.45), 1.3)
    paint.fill(arc(x, y - 66, 44, 12, 180, 360), BRASS, "round")
    paint.fill(oval(x, y, 3.5), BRASS, "ball")


def _balance(paint: Painter, time: float, colour: Colour) -> None:
    poured = time / SECONDS
    tilt = 19 - 40 * poured
    (weight_x, weight_y), (sand_x, sand_y) = placed([(-96, 0), (96, 0)], -20, 122, tilt)
    heap = 0.25 + 0.75 * poured**0.6
    paint.shadow(-20, 44)
    paint.shadow(160, 24)
    paint.fill(box(136, 0, 184, 7, 3), (70, 74, 82))
    paint.fill(box(157, 6, 163, 190), STEEL, "round")
    paint.fill(box(92, 180, 162, 185), STEEL)
    paint.fill(lathe(-20, [(44, 0), (42, 7), (14, 14), (6, 26), (4, 122)]), BRASS, "round")
    paint.fill(placed(box(-98, -3, 98, 3, 3), -20, 122, tilt), mixed(BRASS, INK, 0.2))
    paint.fill(placed([(-3, 0), (3, 0), (0, 30)], -20, 122, tilt), INK)
    paint.fill(oval(-20, 122, 7), BRASS, "ball")
    weight = [(19, 0), (19, 28), (6, 32), (5, 37), (9, 40), (7, 45)]
    paint.fill(placed(lathe(0, weight), weight_x, weight_y - 67), (84, 88, 98), "round")
    sand = [(40 * heap, 0), (22 * heap, 20 * heap), (7 * heap, 33 * heap), (0, 35 * heap)]
    paint.fill(placed(lathe(0, sand), sand_x, sand_y - 67), colour, "round")
    paint.stroke([(73, 168), (73, sand_y - 66)], colour, 2.4)
    _pan(paint, weight_x, weight_y)
    _pan(paint, sand_x, sand_y)
    left = 31 * (1 - 0.85 * poured) ** 0.5
    paint.fill(lathe(73, [(2, 162), (2, 168), (2 + left * 1.1, 168 + left)]), colour, "round")
    paint.glass(lathe(73, [(3.5, 162), (3.5, 168), (41, 202)]))


BALANCE = Scene(
    name="sand_balance",
    level=3,
    subject="the balance and the funnel",
    end_state="The pan under the funnel holds a heap of sand and hangs lower than the pan with the weight.",
    draw=_balance,
)


def _ice(paint: Painter, time: float, colour: Colour) -> None:
    melted = time / SECONDS
    half, top, water = 58 - 30 * melted, 158 - 74 * melted, 48 + 19 * melted
    paint.shadow(0, 112)
    for foot in (-92, 76):
        paint.fill(box(foot, 0, foot + 16, 6), INK)
    paint.fill(box(-108, 4, 108, 34, 7), colour)
    paint.fill(box(-96, 34, 96, 41, 2), (52, 50, 54))
    paint.fill(oval(70, 19, 9), STEEL, "ball")
    paint.stroke([(70, 19), (75, 25)], INK, 2)
    for vent in range(-88, -30, 9):
        paint.fill(box(vent, 12, vent + 3, 26, 1.5), mixed(colour, INK, 0.6), "flat")
    rounding = 8 + 14 * melted
    paint.fill(box(-half, 44, half, top, rounding), (104, 172, 220), "lit", 0.94)
    paint.fill(box(5 - half, 50, half - 7, top - 5, rounding), (196, 230, 250), "ball", 0.8)
    for x, y in ((-0.5, 0.75), (0.1, 0.6), (-0.2, 0.35)):
        start = (x * half, 44 + y * (top - 44))
        paint.stroke(placed([(0, 0), (half * 0.2, 5), (half * 0.4, 4)], *start, 25), WHITE, 1.2, 0.8)
    for drip, x in enumerate((-0.8, 0.45, 0.85)):
        y = top - 12 - (time * 0.6 + drip * 0.37) % 1 * max(0, top - 12 - water)
        paint.fill(oval(x * half, y, 1.8, 3), WHITE, "flat", 0.7)
    paint.fill(box(-99, 43, 99, water, 3), (84, 156, 212), "lit", 0.75)
    paint.glass(box(-102, 41, 102, 74, 6))


def _balloon(paint: Painter, time: float, colour: Colour) -> None:
    radius = 13 + 47 * ramp(time, TOUCH, SECONDS) ** 0.8
    nozzle, pressed = 52, 5 * ramp(time, TOUCH, 0.7)
    paint.shadow(-20, 84)
    paint.fill(box(-109 + pressed, 24, -96, 42, 3), (214, 52, 44))
    paint.fill(box(-100, 0, -14, 56, 8), (74, 88, 104))
    paint.fill(oval(-57, 30, 17), STEEL, "ball")
    paint.fill(oval(-57, 30, 14), WHITE, "flat")
    paint.stroke(placed([(0, 0), (12, 0)], -57, 30, 210 - 30 * pressed), INK, 1.5)
    paint.fill(box(-14, 14, nozzle, 22), BRASS)
    paint.fill(lathe(nozzle, [(18, 0), (16, 6), (6, 9), (6, 40), (4, 50)]), BRASS, "round")
    angles = [math.pi * step / 30 for step in range(31)]
    profile = [
        (
            4 * (1 - a / math.pi) + radius * math.sin(a) * (1 - 0.2 * math.cos(a)),
            52 + 1.15 * radius * (1 - math.cos(a)),
        )
        for a in angles
    ]
    paint.fill(lathe(nozzle, profile), colour, "ball")
    paint.fill(box(nozzle - 6, 46, nozzle + 6, 54, 2), mixed(colour, INK, 0.25), "round")
    poke(paint, time, -109, 35, -15)


ICE = Scene(
    name="melting_ice",
    level=4,
    subject="the block of ice on the hot plate",
    end_state="In time-lapse, the ice has melted to a small lump, and its dish holds more water.",
    draw=_ice,
)
BALLOON = Scene(
    name="balloon_pump",
    level=4,
    subject="the pump and the balloon",
    trigger="A hand presses the red button on the electric pump.",
    end_state="The pump has blown the balloon up to several times its size.",
    draw=_balloon,
)


def _slowing(time: float) -> float:
    """From 0 towards 1, quickly at first: most of it is over before any hiding ends."""
    return 1 - math.exp(-time / 2.4)


def _foam(paint: Painter, time: float, colour: Colour) -> None:
    swollen, froth = _slowing(time), mixed(colour, WHITE, 0.55)
    paint.shadow(0, 40 + 110 * swollen)
    paint.fill(box(-26, 0, 26, 60, 4), colour, "round")
    paint.glass(box(-29, 0, 29, 84, 5))
    for lump in range(40):
        angle, reach = lump * 2.4, math.sqrt(lump / 40) * swollen
        x, y = 165 * reach * math.cos(angle), 70 + 105 * reach * math.sin(angle)
        paint.fill(oval(x, y, 12 + 36 * swollen), mixed(froth, WHITE, lump % 3 / 12), "flat")


def _batter(paint: Painter, time: float, colour: Colour) -> None:
    """A pan seen from above, which reaches past the bottom of the frame."""
    radius, batter = 14 + 190 * _slowing(time), mixed((240, 214, 150), colour, 0.1)
    paint.fill(oval(0, 60, 216, 146), STEEL, "flat")
    paint.fill(oval(0, 60, 208, 139), (58, 56, 60), "lit")
    paint.fill(oval(0, 50, radius, radius * 0.66), batter, "lit")
    paint.stroke([(2 * math.sin(time * 11), 50), (0, 270)], mixed(batter, WHITE, 0.3), 16)


def _dye(paint: Painter, time: float, colour: Colour) -> None:
    """A tall glass, close enough to reach past the bottom of the frame."""
    paint.fill(box(-104, -60, 104, 176), (214, 228, 232), "round", 0.5)
    for layer in range(6):
        depth = min(236, 520 * _slowing(time) * (1 - layer / 9))
        paint.fill(box(-104, 176 - depth, 104, 177, 20), mixed(colour, INK, time / 11), "flat", 0.3)
    paint.glass(box(-108, -60, 108, 200, 8))


def _pile(paint: Painter, time: float, colour: Colour) -> None:
    size = (0.08 + 0.92 * time / SECONDS) ** (1 / 3)
    paint.shadow(0, 66)
    paint.fill(lathe(0, [(44, 0), (66, 12)]), (236, 236, 230), "round")
    paint.fill(lathe(0, [(58 * size, 12), (26 * size, 12 + 44 * size), (3, 12 + 66 * size)]), colour, "round")
    for grain in range(14):
        y = 112 - (time * 2.7 + grain / 14) % 1 * (100 - 66 * size)
        paint.fill(oval(4 * math.sin(grain * 5 + time * 17), y, 2.6), colour, "flat")
    paint.fill(lathe(0, [(4, 108), (4, 114), (26, 134)]), STEEL, "round")
    paint.stroke([(24, 130), (62, 130), (62, 8)], STEEL, 3)


FOAM = Scene(
    name="swelling_foam",
    level=4,
    subject="the beaker and the foam",
    end_state="The foam has swollen to many times the size of the beaker.",
    draw=_foam,
)
BATTER = Scene(
    name="batter_pan",
    level=1,
    subject="the pan",
    end_state="The batter has spread over nearly all of the pan.",
    draw=_batter,
)
DYE = Scene(
    name="dye_glass",
    level=4,
    subject="the glass of water",
    end_state="The dye has clouded all of the water, which has grown much darker.",
    draw=_dye,
)
PILE = Scene(
    name="sand_pile",
    level=1,
    subject="the dish and the funnel",
    end_state="The pile of sand in the dish has grown taller and wider.",
    draw=_pile,
    extent=(66, 134),
)
