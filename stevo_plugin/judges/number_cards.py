"""Made-up pictures that show a number, with which a judge proves what it can see."""

import re

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def grainy_background(width: int, height: int) -> Image.Image:
    """Its JPEG is about as large as a real frame's."""
    grain = np.random.default_rng(0).integers(96, 160, (height // 4 or 1, width // 4 or 1), np.uint8)
    return Image.fromarray(grain).resize((width, height))


def with_number(picture: Image.Image, number: str) -> Image.Image:
    draw, side = ImageDraw.Draw(picture), min(picture.size)
    x, y = picture.width / 2, picture.height / 2
    draw.rectangle((x - 0.4 * side, y - 0.3 * side, x + 0.4 * side, y + 0.3 * side), fill="white")
    draw.text((x, y), number, fill="black", font=ImageFont.load_default(0.5 * side), anchor="mm")
    return picture


def numbers_read(text: str) -> list[str]:
    """Those of two digits, once each, without any times such as 0:04 or 7.96."""
    return list(dict.fromkeys(re.findall(r"(?<![\d.:])\d\d(?![.:]?\d)", text)))
