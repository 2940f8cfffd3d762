"""Users' and judges' text on a terminal."""

from collections.abc import Collection
from pathlib import Path


def printable(text: str) -> str:
    """One line with no control characters, so it can neither steer a terminal nor pose as a CI command."""
    line = " ".join(text.split())
    return line if line.isprintable() else "".join(char if char.isprintable() else "?" for char in line)


def one_line(text: str, longest: int) -> str:
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def some(names: Collection[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more


def short_path(path: Path, here: Path) -> str:
    """Relative to `here` where it lies within it."""
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
