"""Something that travels."""

import math

from stevo_plugin.probes.paint import BRASS, INK, STEEL, WHITE, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, TOUCH, Scene, poke
from stevo_plugin.probes.shapes import arc, box, lathe, oval, placed, ramp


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
