"""A confusion table as a picture, as the reference's command draws one."""

import io
import textwrap
import unicodedata

from PIL import Image, ImageDraw, ImageFont

from stevo_plugin.agreement.measures import Confusion

_SIDE, _LEFT, _TOP = 280, 220, 250
_SIZE = (_LEFT + 2 * _SIDE + 80, _TOP + 2 * _SIDE + 110)
_INK, _MUTED = "#171b24", "#566072"
_EMPTY, _FULL = (238, 240, 244), (37, 83, 199)


def confusion_png(table: Confusion, title: str, notice: str) -> bytes:
    """People's answers are the rows, and the judge's the columns."""
    image = Image.new("RGB", _SIZE, "white")
    draw = ImageDraw.Draw(image)

    def write(x: float, y: float, text: str, size: int, colour: str = _INK) -> None:
        draw.text((x, y), text, colour, ImageFont.load_default(size), anchor="mm", align="center")

    write(_SIZE[0] / 2, 70, textwrap.fill(_plain(title), 46, max_lines=2, placeholder=" ..."), 32)
    write(_LEFT + _SIDE, _TOP - 85, "Judge", 28)
    write(75, _TOP + _SIDE, "People", 28)
    kappa = "n/a" if table.kappa is None else f"{table.kappa:.3f}"
    caption = f"N = {table.size}, accuracy {table.accuracy:.3f}, kappa {kappa}\n{notice}"
    write(_SIZE[0] / 2, _SIZE[1] - 55, caption.strip(), 24, _MUTED)
    rows = ((table.true_positive, table.false_negative), (table.false_positive, table.true_negative))
    for row, (answer, counts) in enumerate(zip(("true", "false"), rows, strict=True)):
        write(_LEFT + (row + 0.5) * _SIDE, _TOP - 30, answer, 24, _MUTED)
        write(_LEFT - 45, _TOP + (row + 0.5) * _SIDE, answer, 24, _MUTED)
        for column, count in enumerate(counts):
            share, x, y = count / table.size, _LEFT + column * _SIDE, _TOP + row * _SIDE
            fill = tuple(round(low + (high - low) * share) for low, high in zip(_EMPTY, _FULL, strict=True))
            draw.rectangle((x + 3, y + 3, x + _SIDE - 3, y + _SIDE - 3), fill)
            colour = "white" if share > 0.7 else _INK
            write(x + _SIDE / 2, y + _SIDE / 2 - 16, str(count), 64, colour)
            write(x + _SIDE / 2, y + _SIDE / 2 + 44, f"{share:.0%}", 24, colour)
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()


def _plain(text: str) -> str:
    """The built-in font draws a box for an accented letter or a long dash."""
    parts = unicodedata.normalize("NFKD", text)
    return "".join(
        "-" if unicodedata.category(c) == "Pd" else c for c in parts if not unicodedata.combining(c)
    )
