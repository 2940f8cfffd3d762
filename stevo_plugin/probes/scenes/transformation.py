"""Something that changes its form."""

import math

from stevo_plugin.probes.paint import BRASS, INK, STEEL, WHITE, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, TOUCH, Scene, poke
from stevo_plugin.probes.shapes import box, lathe, oval, placed, ramp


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
