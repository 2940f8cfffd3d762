"""Listing users' folders without the litter that tools and operating systems leave in them."""

import os
import unicodedata
from pathlib import Path

from stevo_plugin.errors import SetupError

_LITTER = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    """Sorted by name."""
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_litter(entry.name)), key=lambda e: e.name)
    except OSError as error:
        raise SetupError(
            f"Cannot list the folder {folder} ({error.strerror}). Check its path and permissions."
        ) from error


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads back to itself
        return False


def tidy(name: str) -> str:
    """Without stray spaces, and with one spelling of accents: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name.strip())
