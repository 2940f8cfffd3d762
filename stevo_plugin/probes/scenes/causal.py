"""One event that sets off another."""

import math

from stevo_plugin.probes.paint import INK, STEEL, WHITE, WOOD, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, TOUCH, Scene, poke
from stevo_plugin.probes.shapes import box, oval, placed, ramp

_COUNT, _SPACING, _TALL, _THICK = 10, 34, 74, 12
_CONTACT = math.asin((_SPACING - _THICK) / _TALL)


def _leans(front: float) -> list[float]:
    """Each domino's angle, when the wave has passed `front` of them: each rests on the next."""
    leading = int(front)
    leans = [0.0] * _COUNT
    leans[leading] = _CONTACT * (front - leading)
    for index in reversed(range(leading)):
        after = leans[index + 1]
        leans[index] = after + math.asin((_SPACING * math.cos(after) - _THICK) / _TALL)
    return leans


def _dominoes(paint: Painter, time: float, colour: Colour) -> None:
    paint.shadow(0, 160)
    for index, lean in enumerate(_leans((_COUNT - 0.6) * ramp(time, TOUCH, SECONDS) ** 0.85)):
        at = (-146 + index * _SPACING, 0, -math.degrees(lean))
        paint.fill(placed(box(-_THICK, 0, 0, _TALL, 2), *at), mixed(colour, INK, 0.5), "flat")
        paint.fill(placed(box(1 - _THICK, 1, -1, _TALL - 1, 2), *at), colour)
        paint.stroke(placed([(2 - _THICK, _TALL / 2), (-2, _TALL / 2)], *at), WHITE)
        for y in (*(18, 9, 27)[: index % 3 + 1], *(56, 65, 47)[: index * 2 % 3 + 1]):
            paint.fill(placed(oval(-_THICK / 2, y, 2.2), *at), WHITE, "flat")
    poke(paint, time, -158, 64)


def _crane(paint: Painter, time: float, colour: Colour) -> None:
    yellow, lifted = (236, 178, 40), 104 * ramp(time, 0.7, SECONDS)
    paint.shadow(-70, 52)
    paint.shadow(78, 36 - lifted / 8)
    for y in range(36, 180, 18):
        paint.stroke([(-80, y), (-60, y + 9), (-80, y + 18)], mixed(yellow, INK, 0.3), 2)
    for x in (-83, -61):
        paint.fill(box(x, 34, x + 4, 184), yellow, "round")
    for x in range(-110, 80, 20):
        paint.stroke([(x, 180), (x + 10, 193), (x + 20, 180)], mixed(yellow, INK, 0.3), 2)
    for y in (178, 192):
        paint.fill(box(-114, y, 92, y + 4), yellow)
    paint.fill(box(-124, 164, -96, 190, 2), (96, 100, 108))
    paint.fill(box(-127 + 5 * ramp(time, TOUCH, 0.7), 16, -114, 32, 3), (48, 170, 84))
    paint.fill(box(-118, 0, -24, 40, 5), (66, 72, 84))
    paint.stroke([(-46, 30), (-46, 176), (78, 176), (78, lifted + 62)], INK, 1.3)
    for x, y, radius in ((-56, 22, 13), (78, 178, 7)):
        paint.fill(oval(x, y, radius), STEEL, "ball")
        paint.stroke(placed([(-radius, 0), (radius, 0)], x, y, -math.degrees(lifted / radius)), INK, 1.5)
    paint.stroke([(46, lifted + 50), (78, lifted + 63), (110, lifted + 50)], mixed(WOOD, INK, 0.5), 1.5)
    paint.fill(box(38, lifted, 118, lifted + 50, 2), colour)
    for x in range(45, 112, 10):
        paint.fill(box(x, lifted + 5, x + 4, lifted + 45), mixed(colour, INK, 0.3), "flat")
    poke(paint, time, -127, 27)


DOMINOES = Scene(
    name="domino_row",
    level=5,
    subject="the row of dominoes",
    trigger="A finger tips the first domino over.",
    end_state="In slow motion, the dominoes have knocked each other down along the row.",
    draw=_dominoes,
)
CRANE = Scene(
    name="toy_crane",
    level=5,
    subject="the toy crane and its load",
    trigger="A hand presses the green button on the toy crane.",
    end_state="The crane's winch has hoisted the container from the table up to the jib.",
    draw=_crane,
)
