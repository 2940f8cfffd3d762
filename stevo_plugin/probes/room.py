"""The room behind a scene: a wall and a long table, furnished at random, wide enough to pan across."""

from functools import lru_cache
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from stevo_plugin.probes.drawing import (
    INK,
    OVERSAMPLING,
    WHITE,
    WOOD,
    Colour,
    Painter,
    box,
    lathe,
    mixed,
    oval,
    placed,
)

WIDTH, HEIGHT = 512, 288
PAN_REACH = 1.1
"""How far the camera turns, in frame widths."""
WALLS = ((214, 200, 176), (168, 192, 196), (186, 198, 170), (212, 182, 168), (182, 184, 208))

_ROOM_WIDTH = round(WIDTH * (1 + PAN_REACH)) + 1
_WALL_HEIGHT = 212
_TABLES = ((176, 128, 84), (132, 88, 58), (200, 164, 118))
_MUTED = ((160, 84, 74), (76, 108, 138), (196, 164, 92), (92, 128, 104), (122, 96, 132), (226, 218, 200))
_TRIM = (240, 236, 226)


def texture(random: Random, size: tuple[int, int], grain: tuple[int, int]) -> NDArray[np.float32]:
    """Smooth noise around zero, in blotches of about `grain` pixels, to multiply a colour with."""
    cells = (size[1] // grain[1] + 2, size[0] // grain[0] + 2)
    noise = np.random.default_rng(random.getrandbits(32)).standard_normal(cells, dtype=np.float32)
    return np.asarray(Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC))[..., None]


def picture_of(pixels: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@lru_cache(maxsize=12)
def room(seed: str, wall: int, turn: int) -> Image.Image:
    """The camera rests on the left end if it turns right (`turn` is 1), and on the right end otherwise."""
    random = Random(seed)
    canvas = _bare_room(random, WALLS[wall % len(WALLS)])
    canvas = canvas.resize((_ROOM_WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), Image.Resampling.NEAREST)
    paint = Painter(canvas, (0, _WALL_HEIGHT))
    near = random.sample([_picture, _shelf], 2)
    far = random.sample([_window, _bookcase, _plant], 3)
    for furnish, x in zip(near + far, (66, 446, 620, 800, 975), strict=True):
        furnish(paint, random, x + random.uniform(-12, 12))
    # The wall is a little out of focus, which sets the subject off.
    finished = canvas.reduce(OVERSAMPLING).filter(ImageFilter.GaussianBlur(0.6))
    return finished if turn == 1 else finished.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def _bare_room(random: Random, colour: Colour) -> Image.Image:
    size = (_ROOM_WIDTH, HEIGHT)
    y, x = np.ogrid[:HEIGHT, :_ROOM_WIDTH]
    course = random.randint(20, 28)
    along = x + (y // course) % 2 * course
    joints = random.choice([(y % course < 1) | (along % (2 * course) < 1), (x % (2 * course) < 2) & (y >= 0)])
    lamp = 0.9 + 0.13 * np.cos((x - 230) / 130) - 0.1 * ((y - 90) / 150) ** 2
    plaster = 0.012 * texture(random, size, (3, 3)) + 0.014 * texture(random, size, (36, 28))
    wall = ((lamp - 0.09 * joints)[..., None] + plaster) * colour
    depth = (y - _WALL_HEIGHT) / (HEIGHT - _WALL_HEIGHT)
    sheen = 0.8 + 0.24 * np.sqrt(depth.clip(0)) + 0.07 * np.cos((x - 230) / 130) - 0.3 * (depth > 0.86)
    grain = 0.04 * texture(random, size, (110, 2)) + 0.025 * texture(random, size, (18, 2))
    table = (sheen[..., None] + grain) * random.choice(_TABLES)
    return picture_of(np.where((depth >= 0)[..., None], table, wall))


def _frame(paint: Painter, left: float, bottom: float, right: float, top: float, colour: Colour) -> None:
    paint.fill(box(left + 2, bottom - 4, right + 3, top - 2), INK, "flat", 0.18)
    paint.fill(box(left, bottom, right, top), colour)


def _landscape(paint: Painter, random: Random, left: float, bottom: float, right: float, top: float) -> None:
    width, height = right - left, top - bottom
    paint.fill(box(left, bottom, right, top), (164, 204, 232))
    paint.fill(oval(left + width * random.uniform(0.2, 0.8), top - height * 0.22, 6), (255, 240, 190), "flat")
    for rise, colour in ((0.55, (128, 156, 170)), (0.3, (104, 146, 104))):
        ridge = [(left + width * n / 6, bottom + height * rise * random.uniform(0.6, 1.15)) for n in range(7)]
        paint.fill([(left, bottom), *ridge, (right, bottom)], colour)


def _picture(paint: Painter, random: Random, x: float) -> None:
    bottom = random.uniform(128, 146)
    _frame(paint, x - 38, bottom, x + 38, bottom + 56, WOOD)
    paint.fill(box(x - 34, bottom + 4, x + 34, bottom + 52), _TRIM, "flat")
    _landscape(paint, random, x - 29, bottom + 9, x + 29, bottom + 47)


def _books(paint: Painter, random: Random, left: float, right: float, bottom: float) -> None:
    while (end := left + random.uniform(6, 12)) < right:
        top = bottom + random.uniform(24, 37)
        paint.fill(box(left, bottom, end - 0.6, top), random.choice(_MUTED), "round")
        paint.fill(box(left + 1, top - 9, end - 1.6, top - 6), _TRIM, "flat", 0.6)
        left = end


def _shelf(paint: Painter, random: Random, x: float) -> None:
    top = random.uniform(148, 164)
    _frame(paint, x - 48, top - 5, x + 48, top, WOOD)
    _books(paint, random, x - 42, x + 16, top)
    vase = [(6, top), (11, top + 9), (10, top + 16), (4, top + 24), (6, top + 29)]
    paint.fill(lathe(x + 31, vase), random.choice(_MUTED), "round")


def _window(paint: Painter, random: Random, x: float) -> None:
    _frame(paint, x - 66, 48, x + 66, 192, _TRIM)
    _landscape(paint, random, x - 59, 55, x + 59, 185)
    paint.fill(box(x - 2, 55, x + 2, 185), _TRIM, "flat")
    paint.fill(box(x - 59, 128, x + 59, 132), _TRIM, "flat")
    _frame(paint, x - 73, 42, x + 73, 49, _TRIM)


def _bookcase(paint: Painter, random: Random, x: float) -> None:
    _frame(paint, x - 62, -8, x + 62, 176, WOOD)
    for bottom in (0, 44, 88, 132):
        paint.fill(box(x - 56, bottom, x + 56, bottom + 39), mixed(WOOD, INK, 0.65))
        _books(paint, random, x - 55, x + random.uniform(10, 55), bottom)


def _plant(paint: Painter, random: Random, x: float) -> None:
    _picture(paint, random, x + 20)
    for degrees in random.sample(range(30, 151, 10), 13):
        length = random.uniform(34, 52)
        green = mixed((52, 112, 66), WHITE, random.choice([0, 0.1, 0.2]))
        paint.fill(placed(oval(length, 0, length, 6), x, 16, degrees), green)
    paint.fill(oval(x + 3, -20, 28, 5), INK, "flat", 0.25)
    paint.fill(lathe(x, [(18, -20), (25, 16), (28, 16), (28, 25)]), (184, 104, 72), "round")
