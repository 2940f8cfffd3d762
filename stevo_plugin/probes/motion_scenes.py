"""Simulated scenes in which things move: kinematics, causal change and behaviour."""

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


def _wheel(paint: Painter, x: float, radius: float, travelled: float) -> None:
    y = 9 + radius
    paint.fill(oval(x, y, radius), INK)
    paint.fill(oval(x, y, radius - 2.5), (232, 222, 200))
    for spoke in (0, 60, 120):
        turn = spoke - math.degrees(travelled / radius)
        paint.stroke(placed([(2 - radius, 0), (radius - 2, 0)], x, y, turn), INK, 1.5)
    paint.fill(oval(x, y, 3), BRASS, "ball")


def _train(paint: Painter, time: float, colour: Colour) -> None:
    x = -128 + 256 * time / SECONDS
    paint.shadow(0, 190)
    for sleeper in range(-196, 190, 21):
        paint.fill(box(sleeper, 0, sleeper + 13, 6, 1), (70, 52, 42))
    paint.fill(box(-200, 5, 200, 9), STEEL)
    paint.fill(lathe(x + 38, [(7, 68), (7, 88), (12, 98), (12, 103)]), (58, 58, 66), "round")
    paint.fill(oval(x + 6, 72, 9, 11), BRASS, "ball")
    paint.fill(box(x - 20, 35, x + 58, 73, 12), colour)
    for band in (-2, 20, 44):
        paint.fill(box(x + band, 35, x + band + 3, 73), BRASS)
    paint.fill(box(x - 62, 33, x - 14, 96, 2), mixed(colour, INK, 0.2))
    paint.fill(box(x - 52, 64, x - 24, 88, 4), (204, 230, 242))
    paint.fill(box(x - 68, 95, x - 8, 103, 4), (58, 58, 66))
    paint.fill(box(x - 66, 27, x + 60, 36, 2), (58, 58, 66))
    paint.fill([(x + 54, 33), (x + 60, 33), (x + 72, 13), (x + 54, 13)], BRASS)
    for offset, radius in ((-38, 21), (6, 13), (37, 13)):
        _wheel(paint, x + offset, radius, x)


def _ball(paint: Painter, time: float, colour: Colour) -> None:
    radius, rolled = 40, ramp(time, TOUCH, SECONDS)
    x = -132 + 284 * (1.25 * rolled - 0.25 * rolled**2)
    paint.shadow(x, 26)
    paint.fill(oval(x, radius, radius), (244, 240, 232), "ball")
    for panel in range(3):
        start = panel * 120 - math.degrees(x / radius)
        wedge = [(x, radius), *arc(x, radius, radius, radius, start, start + 72)]
        paint.fill(wedge, colour, "flat")
    paint.fill(oval(x, radius, 7), WHITE, "flat")
    paint.fill(oval(x, radius, radius), (170, 170, 176), "ball", 0.3)
    poke(paint, time, -168, 57)


TRAIN = Scene(
    name="toy_train",
    level=2,
    subject="the toy train and its track",
    end_state="The toy train has driven forward to the far end of its track.",
    draw=_train,
)
BALL = Scene(
    name="rolling_ball",
    level=2,
    subject="the ball",
    trigger="A hand pushes the ball, and it starts to roll along the table.",
    end_state="The ball has rolled to the other side of the table.",
    draw=_ball,
)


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


_LEAF, _STEM = (66, 146, 62), (118, 160, 72)
_STALK, _TIP, _RIB = -60, 176, 62


def _blade(x: float) -> float:
    """How far the leaf reaches on either side of its midrib."""
    return 54 * math.sin(math.pi * min(1, (x - _STALK) / (_TIP - _STALK)) ** 0.8)


def _leaf(paint: Painter, bitten: float) -> None:
    """What is left beyond the bite. The midrib is too tough to eat."""
    xs = [bitten + (_TIP - bitten) * step / 24 for step in range(25)]
    reach = _blade(bitten)
    bite = [(bitten + 5 * abs(math.sin(n * math.pi / 4)), _RIB + reach * (n / 12 - 1)) for n in range(25)]
    edges = [(x, _RIB + _blade(x)) for x in xs] + [(x, _RIB - _blade(x)) for x in reversed(xs)]
    paint.fill(edges + bite, _LEAF)
    for root in range(_STALK + 10, _TIP - 30, 22):
        if root > bitten:
            spread = 0.85 * _blade(root + 24)
            veins = [(root + 24, _RIB + spread), (root, _RIB), (root + 24, _RIB - spread)]
            paint.stroke(veins, mixed(_LEAF, WHITE, 0.35), 1.2)
    paint.fill([(-152, _RIB - 3), (_TIP, _RIB), (-152, _RIB + 3)], _STEM, "flat")
    paint.stroke([*arc(-150, _RIB - 26, 26, 26, 90, 180), (-176, 6)], _STEM, 5.5)


def _caterpillar(paint: Painter, time: float, colour: Colour) -> None:
    bitten = _STALK + 14 + 160 * time / SECONDS
    paint.shadow(-176, 22)
    paint.shadow((bitten + _TIP) / 2, (_TIP - bitten) / 2.6)
    _leaf(paint, bitten)
    paint.fill(lathe(-176, [(17, 0), (22, 28), (25, 28), (25, 37)]), (190, 106, 70), "round")
    for segment in range(7, 0, -1):
        x, y = bitten - 8 - 13 * segment, _RIB + 16 + 3 * max(0, math.sin(time * 5 + segment))
        paint.stroke([(x, y), (x + 1, _RIB + 1)], INK, 2.5)
        paint.fill(oval(x, y, 10, 12), mixed(colour, (250, 226, 110), 0.55 * (segment % 2)), "ball")
        paint.fill(oval(x, y + 1, 1.8), INK, "flat")
    head = (bitten - 7, _RIB + 16 + 3 * math.sin(time * 9))
    for lean in (-12, 22):
        paint.stroke(placed([(0, 8), (0, 22)], *head, lean), INK, 1.3)
    paint.fill(oval(*head, 13), mixed(colour, INK, 0.15), "ball")
    paint.fill(placed(oval(5, 3, 3.6), *head), WHITE, "flat")
    paint.fill(placed(oval(6, 3, 2), *head), INK, "flat")


CATERPILLAR = Scene(
    name="caterpillar_leaf",
    level=6,
    subject="the caterpillar and the leaf",
    end_state="In time-lapse, the caterpillar has eaten its way along most of the leaf.",
    draw=_caterpillar,
)
