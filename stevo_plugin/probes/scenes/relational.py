"""Two things that change places."""

from stevo_plugin.probes.paint import BRASS, INK, STEEL, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, Scene
from stevo_plugin.probes.shapes import arc, box, lathe, oval, placed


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
