"""An animal that gets on with what it was doing."""

import math

from stevo_plugin.probes.paint import INK, WHITE, Colour, Painter, mixed
from stevo_plugin.probes.scenes.scene import SECONDS, Scene
from stevo_plugin.probes.shapes import arc, lathe, oval, placed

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
