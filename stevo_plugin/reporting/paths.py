"""Keeping this machine's folders out of text that may be published."""

import re

# A folder's name may have a few words, but punctuation before a space ends the path.
_FOLDER = r"""(?:[^\s/\\.:,;'"]+ ){0,4}[^\s/\\]+[/\\]+"""
_FOLDERS = re.compile(rf"""(?<![^\s'"`(\[=])(?:/|[A-Za-z]:[/\\]+)(?:{_FOLDER})+""")


def without_folders(text: str) -> str:
    """It still names the files."""
    return _FOLDERS.sub("", text)
